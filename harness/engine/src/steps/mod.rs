//! Plays steps: conditions, loops, tries and time limits.

mod actions;
mod command;
mod failures;
mod frame;
mod http;
mod judge;
mod metrics;
mod nodes;
mod reboot;
mod recorder;
mod resume;
mod workspace;

use std::time::Duration;

use futures::future::BoxFuture;
use shakedown_input::{Located, Period};
use shakedown_journal::{Cause, Fault, Outcome, StepStatus};
use shakedown_scenario::{Action, Repeat, Scope, Step, Value};
use shakedown_target::{FailedStep, Phase, Problem, Result};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

pub(crate) use self::frame::Frame;
use self::recorder::StepRecorder;
use self::workspace::Workspace;
use crate::attempt::AttemptContext;
use crate::coverage::Coverage;
use crate::evaluation::{cannot_evaluate, duration, render};
use crate::provision::{CellCluster, Provisioner};
use crate::time_limit::TimeLimit;

const EVERY: Duration = Duration::from_secs(5);
/// A try that is under way when `within` ends may take this much longer.
const OVERTIME: Duration = Duration::from_secs(30);

pub(crate) struct StepRunner<'a> {
    attempt: &'a AttemptContext,
    provisioner: Provisioner<'a>,
    recorder: StepRecorder<'a>,
    workspace: Workspace<'a>,
    coverage: Coverage,
    has_begun: bool,
    /// What the last action did, should the attempt fail at it.
    last_step: FailedStep,
    /// Those after which the steps went on.
    failures: Vec<Fault>,
}

impl<'a> StepRunner<'a> {
    pub fn new(attempt: &'a AttemptContext) -> Self {
        Self {
            attempt,
            provisioner: Provisioner::new(attempt),
            recorder: StepRecorder::new(attempt),
            workspace: Workspace::new(attempt),
            coverage: Coverage::new(attempt.target().kind, attempt.engine.project.cluster_format),
            has_begun: false,
            last_step: FailedStep::default(),
            failures: vec![],
        }
    }

    pub async fn set_up(&mut self) -> Result<()> {
        self.provisioner.set_up(&mut self.coverage).await
    }

    /// Runs the steps in order, until one fails.
    pub fn run<'s>(&'s mut self, steps: &'s [Located<Step>], frame: &'s mut Frame) -> BoxFuture<'s, Result<()>> {
        Box::pin(async move {
            for step in steps {
                self.has_begun = true;
                self.step(step, frame).await.map_err(|fault| fault.at(&step.location))?;
            }
            Ok(())
        })
    }

    /// All that a step's expressions see.
    pub fn view(&self, frame: &Frame) -> Scope {
        frame.scope.over(&self.provisioner.scope())
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub fn cluster(&self) -> &CellCluster<'a> {
        &self.provisioner.cluster
    }

    pub async fn examine_busy_stacks(&mut self) -> Result<()> {
        self.provisioner.examine_busy_stacks().await
    }

    /// For an attempt in which nothing failed.
    pub fn verdict(&self) -> Result<()> {
        self.coverage.verdict()
    }

    /// Journals the steps that a time limit or an interruption cut short.
    pub fn fail_open_steps(&mut self) {
        self.recorder.close_steps(0);
    }

    /// Lets the `undo`s that are declared by now run with the rest of the teardown.
    pub fn release_undos(&mut self) {
        self.workspace.release_undos();
    }

    /// The fault for a time limit that struck. It takes the blame of whatever it cut short.
    pub async fn timed_out(&self, limit: &TimeLimit, summary: String) -> Fault {
        let AttemptContext { activity, region, engine, .. } = self.attempt;
        let summary = format!("{summary} at: {}", activity.description());
        let fault = match (limit.lost_to_suspension(), self.recorder.try_just_before()) {
            (Some(suspended), _) => suspended.detail(summary),
            (None, Some(before)) if before.outcome() == Outcome::Failed => {
                Phase::Running.fault(Problem::TimeLimit, summary)
            }
            (None, Some(before)) => Fault { summary, detail: String::new(), ..before.clone() },
            (None, None) => match activity.phase_or_outage(&*engine.target.account, region).await {
                Ok(phase) => phase.fault(Problem::TimeLimit, summary),
                Err(why) => Phase::Connecting.fault(Problem::NoAnswer, format!("{summary}: {why}")),
            },
        };
        self.recorder.explain(fault)
    }

    async fn step(&mut self, step: &Located<Step>, frame: &mut Frame) -> Result<()> {
        self.provisioner.renew_urls().await;
        if !self.attempt.scenario.needs.files_of_step.is_empty() {
            self.provisioner.supply_files(&step.location, &self.view(frame), &self.workspace.overlay()).await?;
        }
        let view = self.view(frame);
        let (mut wanted, of_its_stack) = match &step.action {
            Action::DeleteStack(name) => (self.attempt.resources.own_stack(name).is_some(), None),
            Action::CreateStack(name) => (true, self.attempt.scenario.stacks[&name.value].condition.as_ref()),
            _ => (true, None),
        };
        for condition in step.condition.iter().chain(of_its_stack) {
            if !condition.evaluate(&view).boolean().map_err(cannot_evaluate(condition, condition))? {
                self.coverage.left_out_by(condition, &view);
                wanted = false;
                break;
            }
        }
        if !wanted {
            self.coverage.skipped_a_step = true;
            // Its name may hold values that only exist when it runs.
            let name = step.name.as_ref().map(|name| name.render(&view).unwrap_or_else(|_| name.to_string()));
            self.recorder.open_step(name.unwrap_or_else(|| step.declare().label), step);
            self.recorder.close_step(StepStatus::Skipped);
            if !matches!(step.action, Action::Judge) {
                frame.scope.forget_output();
            }
            return Ok(());
        }
        let Some((item, list)) = &step.each else {
            let result = self.for_item(step, frame, None).await;
            return self.go_on_if_allowed(step, result).await;
        };
        let items = list.evaluate(&view).items().map_err(cannot_evaluate(list, list))?;
        if items.is_empty() {
            let summary = format!("`{list}` is empty, so the step would check nothing");
            return Err(Phase::Evaluating.fault(Problem::WrongAnswer, summary));
        }
        let outer = frame.scope.clone();
        let mut result = Ok(());
        for traced in items {
            let value = traced.value.clone();
            frame.scope.bind(item, traced);
            let shown = self.attempt.secrets().redact(&value.to_string());
            let shown: String = shown.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(100).collect();
            let of_item = |fault: &mut Fault| fault.summary += &format!(" (for {item} = {shown})");
            let earlier = self.failures.len();
            frame.items.push(shown.clone());
            result = self.for_item(step, frame, Some(&value)).await;
            frame.items.pop();
            self.failures[earlier..].iter_mut().chain(result.as_mut().err()).for_each(of_item);
            result = self.go_on_if_allowed(step, result).await;
            if result.is_err() {
                break;
            }
        }
        frame.scope.copy(item, &outer);
        result
    }

    /// The step for one item, with all its tries.
    async fn for_item(&mut self, step: &Located<Step>, frame: &mut Frame, item: Option<&Value>) -> Result<()> {
        let view = self.view(frame);
        let name = match (&step.name, item) {
            (Some(name), _) if name.as_literal().is_none() => render(name, &view)?,
            (_, item) => item.map_or_else(|| step.title(), |item| format!("{} ({item})", step.title())),
        };
        let (outer, failures) = ((frame.node.clone(), frame.env.clone(), frame.items.clone()), self.failures.len());
        let depth = self.recorder.open_step(name.clone(), step);
        let result = async {
            if let Some(node) = &step.node {
                frame.node = Some(render(node, &view)?);
            }
            for (key, text) in &step.env {
                frame.env.insert(key.clone(), render(text, &view)?);
            }
            if let Some(undo) = &step.undo {
                self.workspace.declare_undo(&name, &undo.strict, &frame.env)?;
            }
            let Some(limit) = step.timeout.as_ref().map(|limit| duration(limit, &view)).transpose()? else {
                return self.tries(step, frame, &view).await;
            };
            let limit = self.attempt.time_limit(limit);
            match timeout(limit.length, self.tries(step, frame, &view)).await {
                Ok(tried) => tried,
                Err(_) => {
                    Err(self.timed_out(&limit, format!("the time limit of {} was reached", Period(limit.length))).await)
                }
            }
        };
        let result = result.await;
        (frame.node, frame.env, frame.items) = outer;
        self.recorder.close_steps(depth + 1);
        let result = result.and_then(|()| self.measure(step, frame));
        self.recorder.close_step(if result.is_ok() && self.failures.len() == failures {
            StepStatus::Passed
        } else {
            StepStatus::Failed
        });
        result
    }

    async fn tries(&mut self, step: &Located<Step>, frame: &mut Frame, view: &Scope) -> Result<()> {
        let (length, every, until_it_passes) = match &step.repeat {
            // The step inside that failed has said how often it was tried.
            Repeat::Once if matches!(step.action, Action::Steps(_) | Action::Use { .. }) => {
                return self.try_once(step, frame).await;
            }
            Repeat::Once => return self.try_once(step, frame).await.map_err(|fault| fault.detail("tries: 1")),
            Repeat::Eventually { within, every } => (within, every, true),
            Repeat::Consistently { lasting, every } => (lasting, every, false),
        };
        let length = duration(length, view)?;
        let every = every.as_ref().map_or(Ok(EVERY), |every| duration(every, view))?.max(Duration::from_millis(10));
        let (window, before, mark) = (self.attempt.time_limit(length), frame.clone(), self.recorder.mark());
        for tries in 1.. {
            let begun = Instant::now();
            self.recorder.begin_try(&mark, tries);
            // Each try starts from the same captures, so that one which adds to a list adds once.
            frame.clone_from(&before);
            let failures = self.failures.len();
            let result = match until_it_passes {
                true => match timeout_at(window.end().max(begun) + OVERTIME, self.try_once(step, frame)).await {
                    Ok(result) => result,
                    Err(_) => {
                        Err(self.timed_out(&window, format!("a try was still running after {}", Period(length))).await)
                    }
                },
                false => self.try_once(step, frame).await,
            };
            self.recorder.close_steps(mark.depth);
            let result = self.with_failures_since(failures, result.err()).map_or(Ok(()), Err);
            let counted = |fault: Fault| {
                let elapsed = Period(Duration::from_secs(window.started.elapsed().as_secs()));
                fault.detail(format!("tries: {tries} in {elapsed}"))
            };
            // Time in which no try could be made shows nothing of what holds consistently.
            let end = window.end() + if until_it_passes { Duration::ZERO } else { window.suspended() };
            match result {
                Ok(()) if until_it_passes || begun >= end => break,
                Ok(()) => {}
                Err(fault) if !until_it_passes || !may_pass_later(&fault) => return Err(counted(fault)),
                Err(fault) if Instant::now() < end => self.recorder.try_failed(fault),
                Err(fault) => {
                    self.last_step.waited = true;
                    let suspended = window.lost_to_suspension();
                    return Err(counted(
                        suspended.map_or(fault.clone(), |it| it.detail(fault.summary).detail(fault.detail)),
                    ));
                }
            }
            sleep_until((Instant::now() + every).min(end)).await;
        }
        Ok(())
    }
}

fn may_pass_later(fault: &Fault) -> bool {
    matches!(
        fault.cause,
        Cause::Step | Cause::Timeout | Cause::Connection | Cause::Infrastructure | Cause::Cluster | Cause::Stack
    )
}
