//! What a kind of step says of itself. The loader and the static pass know steps only by this.

use indexmap::IndexMap;
use shakedown_input::Located;

use crate::{Cluster, ClusterUpdate, Data, Script, StackUpdate, Step, Text, Wait};

pub(crate) type Vars = IndexMap<String, Located<Data>>;

pub struct Declaration<'a> {
    /// What reports call a step that has no name.
    pub label: String,
    /// In the order in which the step takes them.
    pub uses: Vec<Use<'a>>,
    pub gives: Gives,
    /// Whether passing it shows something of the thing under test. A cell that took no such step has not passed.
    pub is_a_check: bool,
}

/// Something that a step reads, holds or changes.
pub enum Use<'a> {
    Text(&'a Located<Text>),
    Wait(&'a Wait),
    Data(&'a Located<Data>),
    Script(&'a Script),
    /// A file or a folder in the scenario's folder.
    File(&'a Located<String>),
    /// A Jinja file in the scenario's folder, which gives any text.
    Template(&'a Located<String>, &'a Vars),
    /// The same, which gives a cluster's configuration.
    ClusterConfig(&'a Located<String>, &'a Vars),
    Steps(&'a [Located<Step>]),
    /// With its parameters.
    StepFile(&'a Located<String>, &'a Vars),
    NewCluster(&'a Located<Cluster>),
    /// The cluster that the cell has by then.
    Cluster,
    ClusterUpdate(&'a ClusterUpdate),
    /// A declared stack, by name, which set-up then leaves out.
    NewStack(&'a Located<String>),
    /// A stack that must be the cell's own, by name.
    OwnStack(&'a Located<String>),
    StackUpdate(&'a StackUpdate),
}

/// What the step's own `capture` and `expect` can read of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gives {
    /// The output of the last step before it, or inside it, stays in view.
    LastOutput,
    Nothing,
    /// `result`
    Result,
    /// `stdout`, `stderr`, `exit_code` and `node`
    CommandOutput,
}

impl<'a> Declaration<'a> {
    pub(crate) fn new(label: impl Into<String>, gives: Gives, uses: impl IntoIterator<Item = Use<'a>>) -> Self {
        Self { label: label.into(), uses: uses.into_iter().collect(), gives, is_a_check: true }
    }

    /// For a step that only arranges others.
    pub(crate) fn not_a_check(self) -> Self {
        Self { is_a_check: false, ..self }
    }
}
