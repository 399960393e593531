//! `[emulated]` in shakedown.toml.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

/// The emulated target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct EmulatedSettings {
    /// How many clusters run at once. By default it follows from the machine's cores and memory.
    pub max_clusters: Option<NonZeroUsize>,
}
