//! One attempt at a cell: set-up, steps, diagnostics, and the start of its teardown.

mod cluster;
mod expected;
mod external;
mod network;
mod set_up;
mod stacks;
mod supply;
mod time_limit;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use shakedown_input::Period;
use shakedown_journal::{Cause, Event, Fault, Outcome};
use shakedown_scenario::{Scenario, Scope};
use shakedown_scheduler::Verdict;
use shakedown_suite::Cell;
use shakedown_target::{Phase, Result, Shell};
use tokio::time::{sleep, timeout};
use tracing::Instrument;

pub(crate) use self::cluster::LiveCluster;
pub(crate) use self::expected::Expected;
pub use self::external::external_variants;
pub(crate) use self::set_up::hop_of;
pub(crate) use self::stacks::{interests, settle};
pub(crate) use self::supply::{Parked, Supply, cannot_write};
use crate::Work;
use crate::engine::Engine;
use crate::holds::Seating;
use crate::steps::{Frame, Trail};

/// The span around all that is done for an attempt. Its field `log` is the path of the attempt's log.
pub const ATTEMPT_SPAN: &str = "attempt";
/// The limit for each of `on_failure`, the export of logs, and `finally`.
const AFTERMATH: Duration = Duration::from_secs(20 * 60);
/// Once the run is interrupted, `finally` has this long before deletion is requested, since CI may allow only seconds.
const HEAD_START: Duration = Duration::from_secs(3);
/// And it has this long in all.
const LAST_CALL: Duration = Duration::from_secs(60);

pub(crate) struct Start {
    /// The cell's position in the journal.
    pub index: usize,
    pub cell: Arc<Cell>,
    pub work: Work,
    pub region: String,
    pub seating: Option<Seating>,
    pub other_zone: bool,
    /// Whether a failure would be followed by another attempt.
    pub may_retry: bool,
}

pub(crate) struct Attempt {
    pub supply: Arc<Supply>,
    pub scenario: Arc<Scenario>,
    pub shell: Arc<dyn Shell>,
    /// What set-up defined, which every step sees.
    pub scope: Scope,
    pub cluster: Option<LiveCluster>,
    pub trail: Trail,
}

/// Calls `ended` when teardown begins. Returns when it is over, with whether the attempt's instances are gone.
pub(crate) async fn run(engine: Arc<Engine>, start: Start, ended: impl FnOnce(Verdict)) -> bool {
    let (may_retry, scenario) = (start.may_retry, start.work.scenario.clone());
    let (supply, placed) = Supply::open(engine.clone(), start).await;
    let span = tracing::info_span!(ATTEMPT_SPAN, log = %supply.folder.join("cell.log").display());
    let shell = engine.target.shell(&supply.folder);
    let mut attempt = Attempt {
        supply: supply.clone(),
        scenario,
        shell,
        scope: Scope::default(),
        cluster: None,
        trail: Trail::default(),
    };
    let work = async {
        let mut frame = Frame::default();
        let fault = match placed {
            Ok(()) => attempt.reach_verdict(&mut frame).await,
            Err(fault) => Some(fault),
        };
        tracing::info!("the verdict: {}", fault.as_ref().map_or("passed", |fault| &fault.summary));
        engine.record(Event::AttemptEnded { cell: supply.index, fault: fault.clone() });

        let verdict = match &fault {
            Some(fault) if fault.cause == Cause::Capacity => Verdict::NoCapacity,
            Some(fault) if fault.transient => Verdict::Transient,
            Some(fault) if fault.outcome() == Outcome::Error => Verdict::Error,
            Some(fault) if fault.outcome() == Outcome::Failed => Verdict::Failed,
            _ => Verdict::Fine,
        };
        let disposal = supply.disposal(verdict, may_retry);
        // Those of the steps may go with the rest. One of `finally` must wait until its step has ended.
        attempt.trail.undos.clear();
        let hurry = async {
            engine.halted().await;
            sleep(HEAD_START).await;
            supply.let_go(disposal);
            sleep(LAST_CALL).await;
            supply.note("`finally` was cut short, since the run was interrupted".into());
        };
        tokio::select! { biased; _ = survive(attempt.aftermath(verdict, &mut frame).map(Ok)) => {}, () = hurry => {} }
        attempt.close_steps(0);
        // First, so that no command of a step is still at work when its `undo` runs.
        timeout(HEAD_START, attempt.shell.close()).await.ok();
        supply.let_go(disposal);
        drop(attempt);
        ended(verdict);
        supply.vacated().await
    };
    work.instrument(span).await
}

/// A bug of ours ends one cell in error, and its teardown still runs.
async fn survive(work: impl Future<Output = Result<()>>) -> Result<()> {
    let panicked = |_| Err(Fault::new(Cause::Infrastructure, "shakedown panicked: its standard error has the place"));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}

impl Attempt {
    async fn reach_verdict(&mut self, frame: &mut Frame) -> Option<Fault> {
        let engine = self.supply.engine.clone();
        let fault = tokio::select! {
            biased;
            fault = engine.halted() => fault,
            played = self.play_in_time(frame) => played.err()?,
        };
        self.close_steps(0);
        let (Cause::Step | Cause::Timeout, Some(cluster)) = (fault.cause, &self.cluster) else { return Some(fault) };
        self.trail.last_step.waited |= fault.cause == Cause::Timeout;
        let shortage = timeout(LAST_CALL, engine.target.capacity_shortage(&cluster.reference, &self.trail.last_step));
        Some(match tokio::select! { biased; _ = engine.halted() => Ok(None), found = shortage => found } {
            Ok(Some(shortage)) => {
                let kept_away = Phase::Running.fault(shortage.problem, shortage.summary);
                Fault { location: fault.location, ..kept_away.detail(fault.summary).detail(fault.detail) }
            }
            _ => fault,
        })
    }

    async fn play_in_time(&mut self, frame: &mut Frame) -> Result<()> {
        let limit = self.supply.time_limit(self.scenario.time_limit());
        match timeout(limit.length, survive(self.play(frame))).await {
            Ok(played) => played,
            Err(_) => Err(self
                .timed_out(&limit, format!("the cell reached its time limit of {}", Period(limit.length)))
                .await),
        }
    }

    async fn play(&mut self, frame: &mut Frame) -> Result<()> {
        self.set_up().await?;
        let scenario = self.scenario.clone();
        if let Some(external) = &scenario.external {
            return self.run_external(external).await;
        }
        self.steps(&scenario.steps, frame).await?;
        self.trail.coverage.verdict()
    }

    async fn aftermath(&mut self, verdict: Verdict, frame: &mut Frame) {
        if !self.trail.began && !self.supply.has_made_anything() {
            return;
        }
        let (engine, scenario) = (self.supply.engine.clone(), self.scenario.clone());
        // With no cluster, a step meant for the head node must not run on the runner.
        frame.node = scenario.needs.cluster.then(|| "head".into());
        if verdict != Verdict::Fine {
            let diagnose = async {
                self.each_regardless("on_failure", &scenario.on_failure, frame).await;
                if let Some(cluster) = self.cluster.as_ref().filter(|cluster| cluster.is_own) {
                    self.supply.doing("exporting the cluster's logs");
                    match timeout(AFTERMATH, engine.target.export_cluster_logs(&cluster.reference)).await {
                        Ok(Ok(())) => {}
                        Ok(Err(fault)) => self.supply.note(fault.summary),
                        Err(_) => self.supply.note("the export of the cluster's logs took too long".into()),
                    }
                }
            };
            tokio::select! { biased; _ = engine.halted() => {}, () = diagnose => {} }
            self.close_steps(0);
        }
        self.each_regardless("finally", &scenario.finally, frame).await;
    }

    async fn each_regardless(
        &mut self,
        part: &str,
        steps: &[shakedown_input::Located<shakedown_scenario::Step>],
        frame: &mut Frame,
    ) {
        let (supply, node) = (self.supply.clone(), frame.node.clone());
        let all = async {
            frame.scope.forget_output();
            for step in steps {
                // A step that was cut short may have left its own settings behind.
                (frame.node, frame.env) = (node.clone(), Default::default());
                if let Err(fault) = self.steps(std::slice::from_ref(step), frame).await {
                    supply.note(format!("in `{part}`, at {}: {fault}", step.location));
                }
            }
        };
        if timeout(AFTERMATH, all).await.is_err() {
            supply.note(format!("`{part}` reached its time limit of {}", Period(AFTERMATH)));
            self.close_steps(0);
        }
        frame.node = node;
    }
}
