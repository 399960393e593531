//! Whose a step's failure is, and whether the next steps still run.

use std::time::Duration;

use futures::FutureExt;
use shakedown_input::Located;
use shakedown_journal::{Cause, Fault, Outcome};
use shakedown_scenario::Step;
use shakedown_target::{Phase, Result};
use tokio::time::timeout;

use super::StepRunner;

/// How long the search for a lack of capacity may hold up a failed step's verdict.
const SHORTAGE_TIMEOUT: Duration = Duration::from_secs(60);

impl StepRunner<'_> {
    /// The fault, or the lack of capacity that kept away the nodes which the last step waited for.
    pub async fn unless_capacity_lacked(&mut self, fault: Fault) -> Fault {
        if !matches!(fault.cause, Cause::Step | Cause::Timeout) {
            return fault;
        }
        self.last_step.waited |= fault.cause == Cause::Timeout;
        let shortage = timeout(SHORTAGE_TIMEOUT, self.provisioner.cluster.shortage(&self.last_step));
        match self.attempt.engine.unless_halted(shortage.map(Ok)).await {
            Ok(Ok(Some(shortage))) => {
                let kept_away = Phase::Running.fault(shortage.problem, shortage.summary);
                Fault { location: fault.location, ..kept_away.detail(fault.summary).detail(fault.detail) }
            }
            _ => fault,
        }
    }

    /// `continue_on_failure` is only for failures. After an error, the next steps would say nothing of the product.
    pub(super) async fn go_on_if_allowed(&mut self, step: &Located<Step>, result: Result<()>) -> Result<()> {
        let fault = match result {
            Err(fault) if step.continue_on_failure => self.unless_capacity_lacked(fault.at(&step.location)).await,
            result => return result,
        };
        if fault.outcome() != Outcome::Failed {
            return Err(fault);
        }
        self.failures.push(fault);
        Ok(())
    }

    /// How many failures the steps have gone on after.
    pub fn failure_count(&self) -> usize {
        self.failures.len()
    }

    /// Takes those beyond the first `count`, and makes one fault of them and of `last`.
    pub fn with_failures_since(&mut self, count: usize, last: Option<Fault>) -> Option<Fault> {
        self.failures.drain(count..).chain(last).reduce(Fault::and)
    }
}
