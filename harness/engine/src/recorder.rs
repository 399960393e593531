//! A run's journal, clock and target: all that creating and removing need.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use jiff::Timestamp;
use shakedown_journal::{Event, Fault, Journal};
use shakedown_target::{Result, RunContext, Target};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

/// How long before its expiry a run stops, so that it has removed everything by then.
pub const TEARDOWN: Duration = Duration::from_secs(3 * 3600);
/// The part of a run's folder that may hold secrets. It goes once nothing of the run is left.
pub const PRIVATE_FOLDER: &str = "private";

pub(crate) struct Recorder {
    pub journal: Arc<Journal>,
    pub target: Target,
    pub context: RunContext,
    /// Removals, and creations that must not be cut short.
    pub tasks: TaskTracker,
    /// When every removal is given up.
    pub give_up: Instant,
    halted: CancellationToken,
    reason: OnceLock<String>,
    /// Wall-clock times are reckoned from tokio's clock, which tests can pause.
    origin: (Instant, Timestamp),
}

impl Recorder {
    pub fn new(
        journal: Arc<Journal>,
        target: Target,
        context: RunContext,
        now: Timestamp,
        limit: Duration,
    ) -> Arc<Self> {
        let origin = (Instant::now(), now);
        let (tasks, halted, reason) = Default::default();
        Arc::new(Self { journal, target, context, tasks, give_up: origin.0 + limit, halted, reason, origin })
    }

    pub fn elapsed(&self) -> Duration {
        self.origin.0.elapsed()
    }

    pub fn instant(&self, elapsed: Duration) -> Instant {
        self.origin.0 + elapsed
    }

    pub fn timestamp(&self, elapsed: Duration) -> Timestamp {
        self.origin.1.saturating_add(elapsed).unwrap_or(Timestamp::MAX)
    }

    /// A journal that cannot be written halts the run, and teardown goes on without it.
    pub fn try_record(&self, event: Event) -> Result<()> {
        self.journal
            .record(self.timestamp(self.elapsed()), event)
            .inspect_err(|fault| self.halt(fault.summary.clone(), None))
    }

    pub fn record(&self, event: Event) {
        self.try_record(event).ok();
    }

    /// Starts nothing new, and interrupts the attempts that are running.
    pub fn halt(&self, reason: String, signal: Option<i32>) {
        if self.reason.set(reason.clone()).is_ok() || signal.is_some() {
            self.halted.cancel();
            self.record(Event::Stopping { reason, signal });
        }
    }

    pub async fn halted(&self) -> Fault {
        self.halted.cancelled().await;
        self.interruption()
    }

    pub async fn unless_halted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! { biased; fault = self.halted() => Err(fault), result = work => result }
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_cancelled()
    }

    pub fn interruption(&self) -> Fault {
        Fault::new(shakedown_journal::Cause::Interrupted, self.reason.get().map_or("the run stopped", String::as_str))
    }

    /// Waits for every removal, and drops the private files unless something still needs them.
    pub async fn finish(&self, keeps_progress: bool) {
        self.tasks.close();
        self.tasks.wait().await;
        let gone =
            |record: &shakedown_journal::ResourceRecord| matches!(record.fate, shakedown_journal::Fate::Removed(_));
        if !keeps_progress && self.journal.with_run(|run| run.resources.iter().all(gone)) {
            std::fs::remove_dir_all(self.context.folder.join(PRIVATE_FOLDER)).ok();
        }
    }
}
