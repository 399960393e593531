//! The words for each line of the journal.

use std::path::Path;
use std::time::Duration;

use shakedown_journal::{Event, Outcome, Resource, ResourceId, Run, Site, Step, StepStatus};

use crate::report::{Entry, caveat};
use crate::text::{count, explain, indent, span};

/// Nothing for a line that is not worth a reader's attention.
pub(super) fn describe(run: &Run, event: &Event, shows_steps: bool) -> Option<String> {
    let id = |cell: &usize| run.cells.get(*cell).map(|record| &record.cell.id);
    let resource = |id: &ResourceId| run.resources.get(*id).map(|record| &record.resource);
    // A cell's own stacks are part of that cell's story.
    let shared = |id: &ResourceId| run.resources.get(*id).filter(|record| record.cell.is_none());
    let (word, text) = match event {
        Event::RunStarted { info, cells, .. } => {
            let text = format!("{}: {} on the {} target", info.id, count(cells.len(), "cell"), info.target);
            ("run", caveat(info.target).map_or(text.clone(), |caveat| format!("{text}\n{caveat}")))
        }
        Event::Account { region, account } => ("account", format!("{account} in {region}")),
        Event::AttemptStarted { cell, site } => match &run.cells.get(*cell)?.attempts[..] {
            [.., before, _] => {
                let why = before.fault.as_ref().map_or("", |fault| &fault.summary);
                ("retry", format!("{}{}\n{why}", id(cell)?, seat(site)))
            }
            _ => ("start", format!("{}{}", id(cell)?, seat(site))),
        },
        Event::StepEnded { cell, step } if shows_steps => ("step", format!("{}: {}", id(cell)?, ended(step))),
        Event::CellEnded { cell, .. } => verdict(&Entry::new(Path::new(""), run, run.cells.get(*cell)?)),
        Event::CellKept { cell, .. } => ("kept", id(cell)?.clone()),
        Event::Note { cell: Some(cell), message } => ("note", format!("{}: {message}", id(cell)?)),
        Event::Note { cell: None, message } => ("note", message.clone()),
        Event::Created { id } => match resource(id)? {
            reservation @ Resource::Reservation { count: seats, .. } => {
                ("reserved", format!("{reservation}: {}", count(*seats as usize, "seat")))
            }
            _ => ("created", shared(id)?.resource.to_string()),
        },
        Event::Resized { id, count: seats } => {
            ("resized", format!("{}: {}", resource(id)?, count(*seats as usize, "seat")))
        }
        Event::Removed { id } => {
            ("removed", shared(id).filter(|record| record.created.is_some())?.resource.to_string())
        }
        Event::Leaked { id, reason } => ("LEAKED", format!("{}\n{reason}", resource(id)?)),
        Event::ResourceKept { id } => ("kept", resource(id)?.to_string()),
        Event::Stopping { reason, .. } => ("stopping", reason.clone()),
        _ => return None,
    };
    // Indented, a test's output cannot pass for a line of ours.
    Some(format!("{word:<8} {}", indent(&crate::plain(&text), 4).trim_start()))
}

fn seat(site: &Site) -> String {
    if site.reserved { format!(" in {}", site.zone.as_ref().unwrap_or(&site.region)) } else { String::new() }
}

fn verdict(entry: &Entry) -> (&'static str, String) {
    let mut text = entry.id().to_owned();
    if !entry.record.attempts.is_empty() {
        text += &format!(" in {}", span(entry.duration()));
    }
    if entry.skipped_steps() > 0 {
        text += &format!(", {} skipped", count(entry.skipped_steps(), "step"));
    }
    if entry.is_partial() && entry.is_green() {
        text += ", partial";
    }
    text.extend(entry.ticket().map(|ticket| format!(", under {ticket}")));
    match &entry.fault {
        Some(fault) if entry.is_red() => text += &format!("\n{}", explain(fault)),
        Some(fault) => text += &format!("\n{fault}"),
        None => {}
    }
    let word = match entry.outcome {
        Outcome::Passed => "passed",
        Outcome::Flaky => "FLAKY",
        Outcome::Failed => "FAILED",
        Outcome::Error => "ERROR",
        Outcome::Skipped => "skipped",
        Outcome::Quarantined => "quarantined",
        Outcome::Running => "running",
    };
    (word, text)
}

fn ended(step: &Step) -> String {
    let time = span(Duration::from_millis(step.millis));
    let ending = match step.status {
        StepStatus::Passed => format!("passed in {time}"),
        StepStatus::Failed => format!("failed in {time}"),
        StepStatus::Skipped => "skipped".to_owned(),
    };
    let metrics = step.metrics.iter().map(|it| format!("\n{} = {}", it.name, it.show(it.value)));
    format!("{} ({ending}){}", step.name, metrics.collect::<String>())
}
