//! Plays steps: conditions, loops, tries and time limits.

mod actions;
mod command;
mod coverage;
mod judge;
mod nodes;
mod trail;
mod workspace;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;
use shakedown_input::{Located, Period};
use shakedown_journal::{Cause, Fault, StepStatus};
use shakedown_scenario::{Action, EvalError, Repeat, Scope, Step, Text, Value, Wait};
use shakedown_target::{Phase, Problem, Result};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

pub(crate) use self::trail::Trail;
pub(crate) use self::workspace::read_clean;
use crate::attempt::Attempt;

const EVERY: Duration = Duration::from_secs(5);
/// A try that is under way when `within` ends may take this much longer.
const OVERTIME: Duration = Duration::from_secs(30);

/// What a list of steps passes from one to the next.
#[derive(Clone, Default)]
pub(crate) struct Frame {
    /// Captures, parameters, and the last output.
    pub scope: Scope,
    pub node: Option<String>,
    pub env: BTreeMap<String, String>,
}

pub(crate) fn render(text: &Located<Text>, scope: &Scope) -> Result<String> {
    text.render(scope).map_err(|error| evaluation_fault("", &error).at(&text.location))
}

/// "WHAT: ERROR", or the error alone.
pub(crate) fn evaluation_fault(what: impl std::fmt::Display, error: &EvalError) -> Fault {
    let problem = match error {
        EvalError::BadScenario(_) => Problem::BadScenario,
        EvalError::BadValue(_) => Problem::WrongAnswer,
    };
    Phase::Evaluating.fault(problem, format!("{what}: {error}").trim_start_matches(": "))
}

fn duration(wait: &Wait, scope: &Scope) -> Result<Duration> {
    wait.evaluate(scope).map_err(|error| evaluation_fault("", &error))
}

impl Attempt {
    /// Runs the steps in order, until one fails.
    pub fn steps<'a>(&'a mut self, steps: &'a [Located<Step>], frame: &'a mut Frame) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            for step in steps {
                self.trail.began = true;
                self.step(step, frame).await.map_err(|fault| fault.at(&step.location))?;
            }
            Ok(())
        })
    }

    /// All that a step's expressions see.
    fn view(&self, frame: &Frame) -> Scope {
        frame.scope.over(&self.scope)
    }

    async fn step(&mut self, step: &Located<Step>, frame: &mut Frame) -> Result<()> {
        let view = self.view(frame);
        let mut wanted = !matches!(&step.action, Action::DeleteStack(name) if self.supply.own_stack(name).is_none());
        if let Some(condition) = &step.condition {
            let unclear =
                |error| evaluation_fault(format_args!("cannot evaluate `{condition}`"), &error).at(&condition.location);
            if !condition.evaluate(&view).boolean().map_err(unclear)? {
                self.trail.coverage.left_out_by(condition, &view);
                wanted = false;
            }
        }
        if !wanted {
            self.trail.coverage.skipped_a_step = true;
            // Its name may hold values that only exist when it runs.
            let name = step.name.as_ref().map(|name| name.render(&view).unwrap_or_else(|_| name.to_string()));
            self.open_step(name.unwrap_or_else(|| step.label()), step);
            self.close_step(StepStatus::Skipped);
            if !matches!(step.action, Action::Judge) {
                frame.scope.forget_output();
            }
            return Ok(());
        }
        let Some((item, list)) = &step.each else { return self.once(step, frame, None).await };
        let unclear = |error| evaluation_fault(format_args!("cannot evaluate `{list}`"), &error).at(&list.location);
        let items = list.evaluate(&view).items().map_err(unclear)?;
        if items.is_empty() {
            let summary = format!("`{list}` is empty, so the step would check nothing");
            return Err(Phase::Evaluating.fault(Problem::WrongAnswer, summary));
        }
        let outer = frame.scope.clone();
        let mut result = Ok(());
        for traced in items {
            let value = traced.value.clone();
            frame.scope.bind(item, traced);
            result = self.once(step, frame, Some(&value)).await.map_err(|fault| {
                let shown = self.supply.engine.context.secrets.redact(&value.to_string());
                let shown: String = shown.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(100).collect();
                Fault { summary: format!("{} (for {item} = {shown})", fault.summary), ..fault }
            });
            if result.is_err() {
                break;
            }
        }
        frame.scope.copy(item, &outer);
        result
    }

    /// The step for one item, with all its tries.
    async fn once(&mut self, step: &Located<Step>, frame: &mut Frame, item: Option<&Value>) -> Result<()> {
        let view = self.view(frame);
        let name = match (&step.name, item) {
            (Some(name), _) if name.as_literal().is_none() => render(name, &view)?,
            (name, item) => {
                let name = name.as_ref().map_or_else(|| step.label(), ToString::to_string);
                item.map_or(name.clone(), |item| format!("{name} ({item})"))
            }
        };
        let outer = (frame.node.clone(), frame.env.clone());
        let depth = self.open_step(name.clone(), step);
        let result = async {
            if let Some(node) = &step.node {
                frame.node = Some(render(node, &view)?);
            }
            for (key, text) in &step.env {
                frame.env.insert(key.clone(), render(text, &view)?);
            }
            if let Some(undo) = &step.undo {
                self.declare_undo(&name, &undo.strict, &frame.env)?;
            }
            let Some(limit) = step.timeout.as_ref().map(|limit| duration(limit, &view)).transpose()? else {
                return self.tries(step, frame, &view).await;
            };
            let limit = self.supply.time_limit(limit);
            match timeout(limit.length, self.tries(step, frame, &view)).await {
                Ok(tried) => tried,
                Err(_) => {
                    Err(self.timed_out(&limit, format!("the time limit of {} was reached", Period(limit.length))).await)
                }
            }
        };
        let result = result.await;
        (frame.node, frame.env) = outer;
        self.close_steps(depth + 1);
        self.close_step(if result.is_ok() { StepStatus::Passed } else { StepStatus::Failed });
        result
    }

    async fn tries(&mut self, step: &Located<Step>, frame: &mut Frame, view: &Scope) -> Result<()> {
        let (length, every, until_it_passes) = match &step.repeat {
            // The step inside that failed has said how often it was tried.
            Repeat::Once if matches!(step.action, Action::Steps(_) | Action::Use { .. }) => {
                return self.act(step, frame).await;
            }
            Repeat::Once => return self.act(step, frame).await.map_err(|fault| fault.detail("tries: 1")),
            Repeat::Eventually { within, every } => (within, every, true),
            Repeat::Consistently { lasting, every } => (lasting, every, false),
        };
        let length = duration(length, view)?;
        let every = every.as_ref().map_or(Ok(EVERY), |every| duration(every, view))?.max(Duration::from_millis(10));
        let (window, before, mark) = (self.supply.time_limit(length), frame.clone(), self.trail.mark());
        for tries in 1.. {
            let begun = Instant::now();
            self.trail.retry(&mark, tries);
            // Each try starts from the same captures, so that one which adds to a list adds once.
            frame.clone_from(&before);
            let result = match until_it_passes {
                true => match timeout_at(window.end().max(begun) + OVERTIME, self.act(step, frame)).await {
                    Ok(result) => result,
                    Err(_) => {
                        Err(self.timed_out(&window, format!("a try was still running after {}", Period(length))).await)
                    }
                },
                false => self.act(step, frame).await,
            };
            self.close_steps(mark.depth);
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
                Err(fault) if Instant::now() < end => self.trail.remember(fault),
                Err(fault) => {
                    self.trail.last_step.waited = true;
                    let suspended = window.spoiled();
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
