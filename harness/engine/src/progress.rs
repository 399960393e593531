//! How far a kept attempt came, so that a later run can go on from any of its steps.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_input::{Diagnostic, Located};
use shakedown_journal::{Fault, Secrets};
use shakedown_scenario::{Action, Scenario, Scope, Source, Step, Traced, plain, to_value};
use shakedown_target::Result;

use crate::attempt::AttemptContext;
use crate::files::cannot_write;
use crate::sealed;

const FILE_NAME: &str = "progress";

/// It may hold secrets.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    /// The `vars` that were drawn at random, and that its stacks may have been given.
    pub drawn: BTreeMap<String, Value>,
    /// The scenario's outermost steps, as far as they began.
    steps: Vec<TakenStep>,
    /// Those among the values above.
    secrets: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct TakenStep {
    title: String,
    passed: bool,
    /// The captures that it changed, and the output that was in view after it.
    names: BTreeMap<String, Value>,
}

/// What an attempt takes over from a kept one. The default is nothing.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    /// The position of the first step to take.
    pub start: usize,
    /// With only the steps before that.
    pub(crate) progress: Progress,
    /// Holds the files that those steps made.
    pub(crate) folder: Option<PathBuf>,
}

impl Resumption {
    /// From the first step. `folder` is the kept attempt's private one.
    pub fn from_start(folder: &Path, secrets: &Secrets) -> Result<Self> {
        Ok(Self { progress: Progress { steps: vec![], ..Progress::read(folder, secrets)? }, ..Self::default() })
    }

    /// From the step with this name, or else from the one that failed. The scenario may have been edited since.
    pub fn from_step(folder: &Path, secrets: &Secrets, scenario: &Scenario, name: Option<&str>) -> Result<Self> {
        let (mut progress, titles) =
            (Progress::read(folder, secrets)?, scenario.steps.iter().map(|it| it.title()).collect_vec());
        let taken = &progress.steps;
        let (start, before) = match name {
            Some(name) => {
                let start = position_of(name, &scenario.steps)?;
                let passed_first = |(_, it): &(_, &TakenStep)| titles[..start].contains(&it.title);
                let last_before = taken.iter().enumerate().rfind(passed_first).map_or(0, |(at, _)| at + 1);
                (start, taken.iter().position(|it| it.title == titles[start]).unwrap_or(last_before))
            }
            None => {
                let none_failed = || Diagnostic::new("no step of the kept cell failed: give `--from-step` a name");
                let failed = taken.iter().position(|it| !it.passed).ok_or_else(none_failed)?;
                match titles.iter().positions(|title| *title == taken[failed].title).exactly_one() {
                    Ok(start) => (start, failed),
                    // A step with no name is called by its command, which is what gets edited.
                    Err(_) => {
                        let same =
                            titles.iter().zip(&taken[..failed]).take_while(|(title, it)| **title == it.title).count();
                        (same.min(titles.len().saturating_sub(1)), same.min(titles.len().saturating_sub(1)))
                    }
                }
            }
        };
        progress.steps.truncate(before);
        Ok(Self { start, progress, folder: Some(folder.into()) })
    }

    /// The captures and the output that the first step sees.
    pub(crate) fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        for TakenStep { names, .. } in &self.progress.steps {
            scope.forget_output();
            names.iter().for_each(|(name, value)| scope.bind(name, Traced::new(to_value(value), Source::Parsed)));
        }
        scope
    }
}

/// Of the outermost step that has this name, or that holds one which has.
fn position_of(name: &str, steps: &[Located<Step>]) -> Result<usize, Diagnostic> {
    fn holds(step: &Step, name: &str) -> bool {
        step.title() == name || matches!(&step.action, Action::Steps(inner) if inner.iter().any(|it| holds(it, name)))
    }
    let titles = steps.iter().map(|step| step.title()).collect_vec();
    match steps.iter().positions(|step| holds(step, name)).collect_vec()[..] {
        [only] => Ok(only),
        [] => Err(Diagnostic::new(format!("there is no step `{name}`. The steps are:\n  {}", titles.join("\n  ")))),
        _ => Err(Diagnostic::new(format!("several steps are called `{name}`: give one a name of its own"))),
    }
}

impl Progress {
    fn read(folder: &Path, secrets: &Secrets) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        let read = sealed::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Self>(&bytes)?));
        let progress = read.map_err(|error| Fault::cannot(format_args!("read {}", path.display()), error))?;
        progress.secrets.iter().for_each(|secret| secrets.add(secret));
        Ok(progress)
    }
}

/// Notes the scope after each outermost step. Copies of a scope share their values, so that costs little.
#[derive(Default)]
pub(crate) struct ProgressKeeper(Vec<(String, bool, Scope)>);

impl ProgressKeeper {
    /// A step counts as failed until it has ended.
    pub fn begin(&mut self, step: &Step, scope: &Scope) {
        self.0.push((step.title(), false, scope.clone()));
    }

    pub fn end(&mut self, passed: bool, scope: &Scope) {
        if let Some(last) = self.0.last_mut() {
            (last.1, last.2) = (passed, scope.clone());
        }
    }

    /// `set_up` has the scenario's `vars`. Gives the folder that a [`Resumption`] is read from.
    pub fn save(&self, attempt: &AttemptContext, set_up: &Scope) -> Result<PathBuf> {
        let json =
            |scope: &Scope, name: &str| Some((name.to_owned(), serde_json::to_value(plain(scope.get(name)?)).ok()?));
        let resumption = &attempt.engine.options.resumption;
        let (mut steps, mut before) = (resumption.progress.steps.clone(), resumption.scope());
        for (title, passed, after) in &self.0 {
            before.forget_output();
            let changed = after.names().filter(|name| after.get(name) != before.get(name));
            steps.push(TakenStep {
                title: title.clone(),
                passed: *passed,
                names: changed.filter_map(|it| json(after, it)).collect(),
            });
            before = after.clone();
        }
        let drawn = attempt.scenario.vars.iter().filter(|(_, data)| data.is_drawn());
        let drawn: BTreeMap<_, _> = drawn.filter_map(|(name, _)| json(set_up, name)).collect();
        let values = drawn.values().chain(steps.iter().flat_map(|step| step.names.values()));
        let secrets = attempt.secrets().found_in(&values.flat_map(texts_in).join("\n"));
        let folder = attempt.private_folder("")?;
        let (path, text) = (folder.join(FILE_NAME), serde_json::json!(Progress { drawn, steps, secrets }).to_string());
        sealed::write(&path, text.into()).map_err(cannot_write(&path))?;
        Ok(folder)
    }
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(map) => map.values().flat_map(texts_in).collect(),
        scalar => Vec::from_iter(scalar.as_str()),
    }
}
