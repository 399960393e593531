//! A time limit that knows whether the harness was suspended while it ran.

use std::time::Duration;

use shakedown_input::Period;
use shakedown_journal::Fault;
use shakedown_target::{Phase, Problem};
use tokio::time::Instant;

use crate::suspensions::Suspensions;

pub(crate) struct TimeLimit {
    pub length: Duration,
    pub started: Instant,
    suspensions: Suspensions,
    suspended_before: Duration,
}

impl TimeLimit {
    pub fn start(length: Duration, suspensions: &Suspensions) -> Self {
        Self {
            length,
            started: Instant::now(),
            suspended_before: suspensions.total(),
            suspensions: suspensions.clone(),
        }
    }

    pub fn end(&self) -> Instant {
        self.started + self.length
    }

    pub fn suspended(&self) -> Duration {
        self.suspensions.total() - self.suspended_before
    }

    /// The fault for a limit that has passed, if the harness was suspended at its end or for much of it.
    pub fn lost_to_suspension(&self) -> Option<Fault> {
        let (suspended, late) = (self.suspended(), self.end().elapsed());
        let summary = format!("the time limit of {} passed while shakedown was suspended", Period(self.length));
        (!suspended.is_zero()
            && (suspended * 10 >= self.length || late > Duration::from_millis(500) && late <= suspended))
            .then(|| Phase::Running.fault(Problem::Suspended, summary))
    }
}
