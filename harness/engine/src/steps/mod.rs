//! Plays steps: conditions, loops, tries and time limits.

mod actions;
mod command;
mod judge;
mod trail;

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::BoxFuture;
use shakedown_input::{Located, Period};
use shakedown_journal::{Cause, Fault, StepStatus};
use shakedown_scenario::{Action, Repeat, Scope, Step, Text, Trouble, Value, Wait, holds};
use shakedown_target::Result;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

pub(crate) use self::trail::Trail;
use crate::attempt::Attempt;
use crate::job::unsound;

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
    text.render(scope).map_err(|trouble| Fault::new(Cause::Input, trouble.to_string()).at(&text.location))
}

/// Values that do not fit an expression come from the thing under test.
fn blame(trouble: &Trouble) -> Cause {
    match trouble {
        Trouble::Unsound(_) => Cause::Input,
        Trouble::Unfit(_) => Cause::Step,
    }
}

fn duration(wait: &Wait, scope: &Scope) -> Result<Duration> {
    wait.evaluate(scope).map_err(|trouble| Fault::new(Cause::Input, trouble.to_string()))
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
        let mut view = self.scope.clone();
        view.extend(&frame.scope.to_value());
        view
    }

    async fn step(&mut self, step: &Located<Step>, frame: &mut Frame) -> Result<()> {
        let view = self.view(frame);
        let wanted = step.condition.as_ref().map_or(Ok(true), |condition| holds(condition, &view)).map_err(unsound)?;
        let foreign = matches!(&step.action, Action::DeleteStack(name) if self.supply.own_stack(name).is_none());
        if !wanted || foreign {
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
        let items = list.evaluate(&view).result.map_err(|trouble| {
            Fault::new(blame(&trouble), format!("cannot evaluate `{list}`: {trouble}")).at(&list.location)
        })?;
        let is_list = items.as_str().is_none() && !items.is_none();
        let items = items.try_iter().ok().filter(|_| is_list);
        let items: Vec<_> = items.ok_or_else(|| Fault::new(Cause::Input, format!("`{list}` is not a list")))?.collect();
        if items.is_empty() {
            return Err(Fault::new(Cause::Step, format!("`{list}` is empty, so the step would check nothing")));
        }
        let outer = frame.scope.clone();
        let mut result = Ok(());
        for value in items {
            frame.scope.set(item, value.clone());
            result = self.once(step, frame, Some(&value)).await;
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
                self.declare_undo(&name, undo, &frame.env)?;
            }
            let Some(limit) = step.timeout.as_ref().map(|limit| duration(limit, &view)).transpose()? else {
                return self.tries(step, frame, &view).await;
            };
            let tried = timeout(limit, self.tries(step, frame, &view)).await;
            tried.unwrap_or_else(|_| Err(self.timed_out(format!("the time limit of {} was reached", Period(limit)))))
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
        let (started, before) = (Instant::now(), frame.clone());
        let end = started + length;
        let mark = self.trail.mark();
        for tries in 1.. {
            let begun = Instant::now();
            self.trail.retry(&mark, tries);
            // Each try starts from the same captures, so that one which adds to a list adds once.
            frame.clone_from(&before);
            let result = match until_it_passes {
                true => timeout_at(end + OVERTIME, self.act(step, frame)).await.unwrap_or_else(|_| {
                    Err(self.timed_out(format!("a try was still running after {}", Period(length))))
                }),
                false => self.act(step, frame).await,
            };
            self.close_steps(mark.depth);
            let counted = |fault: Fault| {
                let elapsed = Period(Duration::from_secs(started.elapsed().as_secs()));
                fault.detail(format!("tries: {tries} in {elapsed}"))
            };
            match result {
                Ok(()) if until_it_passes || begun >= end => break,
                Ok(()) => {}
                Err(fault) if until_it_passes && may_pass_later(&fault) && Instant::now() < end => {
                    self.trail.remember(fault);
                }
                Err(fault) => return Err(counted(fault)),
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
