//! The scenarios that ship in `suites/`.

mod dry_run;
mod files;
mod play;
mod podman;
mod script;
mod scripted;
mod scripts;
mod stand_in;

use std::path::Path;

use shakedown_journal::{CellRecord, Outcome, StepStatus};

use crate::project::Project;

/// Replaces a text that the file must hold, so that a test cannot go on passing when its edit no longer applies.
#[track_caller]
fn edit(project: &Project, file: impl AsRef<Path>, from: &str, to: &str) {
    let (file, text) = (file.as_ref(), project.read(&file));
    assert!(text.contains(from), "{} does not hold {from:?}", file.display());
    project.write(file.to_str().unwrap(), text.replace(from, to));
}

/// The names of the cell's steps that ended so.
fn steps(cell: &CellRecord, status: StepStatus) -> Vec<&str> {
    let steps = cell.attempts.iter().flat_map(|attempt| &attempt.steps);
    steps.filter(|step| step.status == status).map(|step| step.name.as_str()).collect()
}

/// Whether the cell failed in this step, or with none in its set-up, and for this reason.
fn failed(cell: &CellRecord, step: Option<&str>, saying: &str) -> Result<(), String> {
    let (Outcome::Failed, Some(fault)) = cell.verdict() else { return Err(verdict(cell)) };
    let failed = steps(cell, StepStatus::Failed);
    let there = step.map_or(failed.is_empty(), |step| failed.contains(&step));
    // An expression that cannot be evaluated shows the same values, and judges nothing.
    let judged = !["cannot evaluate", "cannot capture"].iter().any(|words| fault.summary.contains(words));
    if there && judged && format!("{}\n{}", fault.summary, fault.detail).contains(saying) {
        return Ok(());
    }
    Err(format!("expected a failure in {step:?} that says {saying:?}, but: {}", verdict(cell)))
}

fn verdict(cell: &CellRecord) -> String {
    let (outcome, fault) = cell.verdict();
    let fault =
        fault.map(|fault| format!("{}: {}\n{}", fault.location.unwrap_or_default(), fault.summary, fault.detail));
    format!("{} {outcome} in {:?}\n{}", cell.cell.id, steps(cell, StepStatus::Failed), fault.unwrap_or_default())
}
