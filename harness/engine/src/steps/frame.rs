//! The state of a list of steps.

use std::collections::BTreeMap;

use shakedown_scenario::Scope;

/// What a list of steps passes from one to the next.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// Captures, parameters, and the last output.
    pub scope: Scope,
    pub node: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The items of the loops around the steps, outermost first.
    pub items: Vec<String>,
}
