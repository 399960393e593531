//! What an attempt has really checked. One that checked nothing has not passed.

use shakedown_journal::{Cause, Fault, TargetKind};
use shakedown_scenario::{ExpectedFailure, Expr, Failing, Scope, Traced, may_hold_elsewhere};
use shakedown_target::{ClusterFormat, Result};

pub(crate) struct Coverage {
    target: TargetKind,
    cluster_format: &'static dyn ClusterFormat,
    /// Whether a step acted or expected.
    pub ran_a_step: bool,
    /// Whether a declared stack or cluster came up, or failed as expected.
    pub provisioned: bool,
    pub skipped_a_step: bool,
    /// A condition that may be false only because of the target.
    lacking: Option<String>,
    /// The failures that were expected with no reason, and that no `expect` has read.
    unread: Vec<Failing>,
}

impl Coverage {
    pub fn new(target: TargetKind, cluster_format: &'static dyn ClusterFormat) -> Self {
        let (ran_a_step, provisioned, skipped_a_step, lacking, unread) = Default::default();
        Self { target, cluster_format, ran_a_step, provisioned, skipped_a_step, lacking, unread }
    }

    /// Notes that something has ended as expected, in case the reason of its failure is left to a later `expect`.
    pub fn await_reason(&mut self, expected: &ExpectedFailure, failing: Failing) {
        self.unread.extend(matches!(expected, ExpectedFailure::JudgedLater).then_some(failing));
    }

    /// Notes a condition that kept a step or a stack out.
    pub fn left_out_by(&mut self, condition: &Expr, scope: &Scope) {
        if self.lacking.is_none() && may_hold_elsewhere(condition, scope, self.target) {
            self.lacking = Some(condition.to_string());
        }
    }

    /// Notes an expectation that held.
    pub fn confirmed(&mut self, expectation: &Traced) {
        self.unread
            .retain(|failing| !expectation.basis.iter().any(|path| failing.is_told_by(path, self.cluster_format)));
    }

    /// For an attempt in which nothing failed.
    pub fn verdict(&self) -> Result<()> {
        let summary = match self.unread.first() {
            Some(failing) => {
                format!("no `expect` that reads {failing} ran, so the reason of the failure is not checked")
            }
            None if self.ran_a_step || self.provisioned && !self.skipped_a_step => return Ok(()),
            None if self.skipped_a_step => "every step was skipped".into(),
            None => "no step ran, and no stack or cluster was created".into(),
        };
        Err(match &self.lacking {
            Some(condition) => Fault::new(Cause::Lacking, format!("{summary}: the scenario requires {condition}")),
            None => Fault::new(Cause::NotApplicable, summary),
        })
    }
}
