//! The life of one attempt at a cell: set-up, steps, the verdict, diagnostics, and the start of its teardown.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use shakedown_input::{Located, Period};
use shakedown_journal::{Cause, Event, Fault, Outcome};
use shakedown_scenario::Step;
use shakedown_scheduler::Verdict;
use shakedown_target::Result;
use tokio::time::{sleep, timeout};
use tracing::Instrument;

use crate::attempt::{AttemptContext, Disposal, Start};
use crate::engine::Engine;
use crate::progress::ProgressKeeper;
use crate::steps::{Frame, StepRunner};
use crate::{emulation, external, quarantine};

/// The span around all that is done for an attempt. Its field `log` is the path of the attempt's log.
pub const ATTEMPT_SPAN: &str = "attempt";
/// The limit for each of `on_failure`, the export of logs, and `finally`.
const AFTER_VERDICT_TIMEOUT: Duration = Duration::from_secs(20 * 60);
/// Once the run is interrupted, `finally` has this long before deletion is requested, since CI may allow only seconds.
const FINALLY_GRACE: Duration = Duration::from_secs(3);
/// It may then go on for this long.
const FINALLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How long reading the events of stacks that outran the time limit may hold up their deletion.
const EXAMINATION_TIMEOUT: Duration = Duration::from_secs(30);

/// Calls `ended` when teardown begins. Returns when it is over, with whether the attempt's instances are gone.
pub(crate) async fn run(engine: Arc<Engine>, start: Start, ended: impl FnOnce(Verdict)) -> bool {
    let may_retry = start.may_retry;
    let (attempt, placed) = AttemptContext::open(engine.clone(), start).await;
    let span = tracing::info_span!(ATTEMPT_SPAN, log = %attempt.folder.join("cell.log").display());
    let work = async {
        let mut life = Lifecycle {
            attempt: &attempt,
            steps: StepRunner::new(&attempt),
            frame: Frame::default(),
            progress: ProgressKeeper::default(),
        };
        let fault = match placed {
            Ok(()) => life.reach_verdict().await.map(|fault| quarantine::excuse(&attempt, fault)),
            Err(fault) => Some(fault),
        };
        tracing::info!("the verdict: {}", fault.as_ref().map_or("passed", |fault| &fault.summary));
        let (verdict, is_excused) =
            (verdict_of(fault.as_ref()), fault.as_ref().is_some_and(|it| it.more.ticket.is_some()));
        engine.record(Event::AttemptEnded { cell: attempt.index, fault });

        let disposal = disposal(&attempt, verdict, may_retry && !is_excused);
        if disposal != Disposal::Remove {
            life.save_progress();
        }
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
        // A quarantined failure is not tried again, and does not count towards `--max-failures`.
        ended(if is_excused { Verdict::Fine } else { verdict });
        attempt.resources.vacated().await
    };
    work.instrument(span).await
}

fn verdict_of(fault: Option<&Fault>) -> Verdict {
    match fault {
        Some(fault) if fault.cause == Cause::Capacity => Verdict::NoCapacity,
        Some(fault) if fault.transient => Verdict::Transient,
        Some(fault) if fault.outcome() == Outcome::Error => Verdict::Error,
        Some(fault) if fault.cause.outcome() == Outcome::Failed => Verdict::Failed,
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
    progress: ProgressKeeper,
}

impl Lifecycle<'_> {
    async fn reach_verdict(&mut self) -> Option<Fault> {
        let engine = &self.attempt.engine;
        let played = engine.unless_halted(self.play_in_time()).await;
        self.steps.fail_open_steps();
        let last = match played {
            Ok(()) => None,
            Err(fault) => Some(self.steps.unless_capacity_lacked(fault).await),
        };
        let fault = self.steps.with_failures_since(0, last);
        if fault.as_ref().is_none_or(|fault| fault.outcome() == Outcome::Failed)
            && let Err(incident) = engine.unless_halted(emulation::refuse_incidents(self.attempt)).await
            && (fault.is_none() || incident.cause != Cause::Interrupted)
        {
            return Some(fault.into_iter().fold(incident, |it, fault| it.detail(fault.summary).detail(fault.detail)));
        }
        fault
    }

    fn save_progress(&self) {
        let attempt = self.attempt;
        match self.progress.save(attempt, &self.steps.view(&Frame::default())) {
            Ok(folder) => attempt.resources.note_if_kept(|kept| {
                (kept.progress, kept.unique) = (Some(attempt.relative(&folder)), Some(attempt.unique().clone()));
            }),
            Err(fault) => attempt.note(fault.summary),
        }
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
        let options = &self.attempt.engine.options;
        let (left_out, steps) = scenario.steps.split_at(options.resumption.start.min(scenario.steps.len()));
        self.frame.scope = options.resumption.scope();
        self.steps.catch_up(left_out, &self.frame).await?;
        for step in steps {
            if options.keep_all || options.keep_failed {
                self.progress.begin(step, &self.frame.scope);
            }
            let failures = self.steps.failure_count();
            let ran = self.steps.run(std::slice::from_ref(step), &mut self.frame).await;
            self.progress.end(ran.is_ok() && self.steps.failure_count() == failures, &self.frame.scope);
            ran?;
        }
        if self.steps.failure_count() > 0 {
            return Ok(());
        }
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
                self.frame = Frame { scope: self.frame.scope.clone(), node: node.clone(), ..Frame::default() };
                let last = self.steps.run(std::slice::from_ref(step), &mut self.frame).await.err();
                for fault in self.steps.with_failures_since(0, last).iter().flat_map(Fault::all) {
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
