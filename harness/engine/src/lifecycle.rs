//! The life of one attempt at a cell: set-up, steps, the verdict, diagnostics, and the start of its teardown.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use shakedown_input::{Located, Period};
use shakedown_journal::{Cause, Event, Fault, Outcome};
use shakedown_scenario::Step;
use shakedown_scheduler::Verdict;
use shakedown_target::{Phase, Result};
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use crate::attempt::{AttemptContext, Disposal, Start};
use crate::engine::Engine;
use crate::steps::{Frame, StepRunner};
use crate::{emulation, external};

/// The span around all that is done for an attempt. Its field `log` is the path of the attempt's log.
pub const ATTEMPT_SPAN: &str = "attempt";
/// The limit for each of `on_failure`, the export of logs, and `finally`.
const AFTER_VERDICT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
/// Once the run is interrupted, `finally` has this long before deletion is requested, since CI may allow only seconds.
const FINALLY_GRACE: Duration = Duration::from_secs(3);
/// It may then go on for this long.
const FINALLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long the search for a lack of capacity may hold up a failed step's verdict.
const SHORTAGE_TIMEOUT: Duration = Duration::from_secs(60);

/// How long reading the events of stacks that outran the time limit may hold up their deletion.
const EXAMINATION_TIMEOUT: Duration = Duration::from_secs(30);

/// Calls `ended` when teardown begins. Returns when it is over, with whether the attempt's instances are gone.
pub(crate) async fn run(engine: Arc<Engine>, start: Start, ended: impl FnOnce(Verdict)) -> bool {
    let may_retry = start.may_retry;
    let (attempt, placed) = AttemptContext::open(engine.clone(), start).await;
    let span = tracing::info_span!(ATTEMPT_SPAN, log = %attempt.folder.join("cell.log").display());
    let work = async {
        let mut life = Lifecycle { attempt: &attempt, steps: StepRunner::new(&attempt), frame: Frame::default() };
        let fault = match placed {
            Ok(()) => life.reach_verdict().await,
            Err(fault) => Some(fault),
        };
        tracing::info!("the verdict: {}", fault.as_ref().map_or("passed", |fault| &fault.summary));
        let verdict = verdict_of(fault.as_ref());
        engine.record(Event::AttemptEnded { cell: attempt.index, fault });

        let disposal = disposal(&attempt, verdict, may_retry);
        // Those of the steps may go with the rest. One of `finally` must wait until its step has ended.
        life.steps.release_undos();
        let hurry = async {
            engine.halted().await;
            sleep(FINALLY_GRACE).await;
            attempt.resources.let_go(disposal);
            sleep(FINALLY_TIMEOUT).await;
            attempt.note("`finally` was cut short, since the run was interrupted".into());
        };
        tokio::select! { biased; _ = survive(life.after_verdict(verdict).map(Ok)) => {}, () = hurry => {} }
        life.steps.fail_open_steps();
        // First, so that no command of a step is still at work when its `undo` runs.
        timeout(FINALLY_GRACE, attempt.shell.close()).await.ok();
        attempt.resources.let_go(disposal);
        drop(life);
        ended(verdict);
        attempt.resources.vacated().await
    };
    work.instrument(span).await
}

fn verdict_of(fault: Option<&Fault>) -> Verdict {
    match fault {
        Some(fault) if fault.cause == Cause::Capacity => Verdict::NoCapacity,
        Some(fault) if fault.transient => Verdict::Transient,
        Some(fault) if fault.outcome() == Outcome::Error => Verdict::Error,
        Some(fault) if fault.outcome() == Outcome::Failed => Verdict::Failed,
        _ => Verdict::Fine,
    }
}

fn disposal(attempt: &AttemptContext, verdict: Verdict, may_retry: bool) -> Disposal {
    let options = &attempt.engine.options;
    match options.keep_failed && verdict == Verdict::Failed {
        _ if options.keep_all => Disposal::Keep,
        true if !may_retry || attempt.engine.is_halted() => {
            // This failure takes the place of an earlier one.
            attempt.resources.clear_parking();
            Disposal::Keep
        }
        // The retry needs the seats.
        true if attempt.resources.seats().is_some() => Disposal::Remove,
        true => Disposal::Park,
        false => Disposal::Remove,
    }
}

/// A bug of ours ends one cell in error, and its teardown still runs.
async fn survive(work: impl Future<Output = Result<()>>) -> Result<()> {
    let panicked = |_| Err(Fault::new(Cause::Infrastructure, "shakedown panicked: its standard error has the place"));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
}

struct Lifecycle<'a> {
    attempt: &'a AttemptContext,
    steps: StepRunner<'a>,
    /// `on_failure` and `finally` see the captures of the steps.
    frame: Frame,
}

impl Lifecycle<'_> {
    async fn reach_verdict(&mut self) -> Option<Fault> {
        let engine = &self.attempt.engine;
        let played = engine.unless_halted(self.play_in_time()).await;
        self.steps.fail_open_steps();
        if played.as_ref().err().is_none_or(|fault| fault.outcome() == Outcome::Failed)
            && let Err(incident) = engine.unless_halted(emulation::refuse_incidents(self.attempt)).await
        {
            return Some(
                played.err().into_iter().fold(incident, |it, fault| it.detail(fault.summary).detail(fault.detail)),
            );
        }
        let fault = played.err()?;
        if !matches!(fault.cause, Cause::Step | Cause::Timeout) {
            return Some(fault);
        }
        let shortage = timeout(SHORTAGE_TIMEOUT, self.steps.shortage_at_last_step(fault.cause == Cause::Timeout));
        Some(match engine.unless_halted(shortage.map(Ok)).await {
            Ok(Ok(Some(shortage))) => {
                let kept_away = Phase::Running.fault(shortage.problem, shortage.summary);
                Fault { location: fault.location, ..kept_away.detail(fault.summary).detail(fault.detail) }
            }
            _ => fault,
        })
    }

    async fn play_in_time(&mut self) -> Result<()> {
        let limit = self.attempt.time_limit(self.attempt.scenario.time_limit());
        let summary = format!("the cell reached its time limit of {}", Period(limit.length));
        match timeout(limit.length, survive(self.play())).await {
            Ok(played) => played,
            Err(_) => Err(self.steps.timed_out(&limit, summary).await),
        }
    }

    async fn play(&mut self) -> Result<()> {
        let scenario = &self.attempt.scenario;
        self.steps.set_up().await?;
        if let Some(command) = &scenario.external {
            return external::run(self.attempt, command, &self.steps.view(&self.frame)).await;
        }
        self.steps.run(&scenario.steps, &mut self.frame).await?;
        self.steps.verdict()
    }

    async fn after_verdict(&mut self, verdict: Verdict) {
        let (attempt, scenario) = (self.attempt, &self.attempt.scenario);
        if !self.steps.has_begun() && !attempt.resources.has_made_anything() {
            return;
        }
        if verdict != Verdict::Fine {
            let diagnose = async {
                if let Ok(Err(fault)) = timeout(EXAMINATION_TIMEOUT, self.steps.examine_busy_stacks()).await {
                    attempt.note(fault.summary);
                }
                self.run_regardless("on_failure", &scenario.on_failure).await;
                match timeout(AFTER_VERDICT_TIMEOUT, self.steps.cluster().export_logs()).await {
                    Ok(Ok(())) => {}
                    Ok(Err(fault)) => attempt.note(fault.summary),
                    Err(_) => attempt.note("the export of the cluster's logs took too long".into()),
                }
            };
            attempt.engine.unless_halted(diagnose.map(Ok)).await.ok();
            self.steps.fail_open_steps();
        }
        self.run_regardless("finally", &scenario.finally).await;
    }

    /// Runs each step, whatever becomes of the others.
    async fn run_regardless(&mut self, section: &str, steps: &[Located<Step>]) {
        let attempt = self.attempt;
        // With no cluster, a step meant for the head node must not run on the runner.
        let node = attempt.scenario.needs.cluster.then(|| "head".to_owned());
        let all = async {
            self.frame.scope.forget_output();
            for step in steps {
                // A step that was cut short may have left its own settings behind.
                (self.frame.node, self.frame.env) = (node.clone(), Default::default());
                if let Err(fault) = self.steps.run(std::slice::from_ref(step), &mut self.frame).await {
                    attempt.note(format!("in `{section}`, at {}: {fault}", step.location));
                }
            }
        };
        if timeout(AFTER_VERDICT_TIMEOUT, all).await.is_err() {
            attempt.note(format!("`{section}` reached its time limit of {}", Period(AFTER_VERDICT_TIMEOUT)));
            self.steps.fail_open_steps();
        }
    }
}
