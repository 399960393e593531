//! `[local]` in shakedown.toml.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

/// The local target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct LocalSettings {
    /// A podman image for the nodes, in place of the one that shakedown builds. It must be on this machine already.
    pub image: Option<String>,
    /// How many clusters run at once. By default it follows from the machine's cores and memory.
    pub max_clusters: Option<NonZeroUsize>,
}
