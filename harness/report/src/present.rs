//! What a run is doing just now, for `status` and for a console that has long been quiet.

use std::path::Path;

use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{Attempt, CellRecord, Ending, Fate, Resource, ResourceRecord, Run};

use crate::report::{Report, between};
use crate::status::RunSet;
use crate::summary::totals;
use crate::text::{count, one_line, span};

/// Of the cells that wait for one thing.
const NAMED: usize = 3;

pub fn present_state(run: &Run, folder: &Path, now: Timestamp) -> String {
    let report = Report::of(vec![(folder, run)], RunSet::Own);
    let heading = match run.ending {
        Ending::Live => {
            let (cells, time) = (count(run.cells.len(), "cell"), span(between(run.started, now)));
            format!(
                "Run {} on the {} target is live, after {time}: {cells} ({}).",
                run.info.id, run.info.target, report.counts
            )
        }
        Ending::Open => format!("The run was killed: {}.", totals(&report)),
        Ending::Ended => format!("The run has ended. {}: {}.", report.status.title(), totals(&report)),
    };
    let is_live = run.ending == Ending::Live;
    let red = report.entries.iter().filter(|entry| entry.is_red() && entry.record.ended.is_some());
    let existing = run.resources.iter().filter(|record| !matches!(record.fate, Fate::Removed(_)));
    let sections = [
        ("Running", if is_live { running(run, now) } else { vec![] }),
        ("Waiting", if is_live { waiting(run) } else { vec![] }),
        ("Went wrong", red.filter_map(|entry| Some(format!("{}: {}", entry.id(), entry.fault.as_ref()?))).collect()),
        ("What exists", existing.map(|record| resource(run, record, now)).collect()),
        ("To remove it", report.clean_commands()),
    ];
    let filled = sections.iter().filter(|(_, lines)| !lines.is_empty());
    let sections =
        filled.map(|(title, lines)| format!("{title}:\n  {}", lines.iter().map(|line| one_line(line)).join("\n  ")));
    [heading].into_iter().chain(sections).join("\n\n")
}

/// The running cells, or when there is none, the resources that are being made or removed.
pub(crate) fn awaited(run: &Run, now: Timestamp) -> Vec<String> {
    let is_busy = |it: &&ResourceRecord| it.fate == Fate::Standing && (it.removing.is_some() || it.created.is_none());
    let busy =
        || run.resources.iter().filter(is_busy).map(|record| resource(run, record, now)).chain(waiting(run)).collect();
    Some(running(run, now)).filter(|lines| !lines.is_empty()).unwrap_or_else(busy)
}

fn under_way(record: &CellRecord) -> Option<&Attempt> {
    record.attempts.last().filter(|attempt| attempt.ended.is_none() && record.ended.is_none())
}

fn running(run: &Run, now: Timestamp) -> Vec<String> {
    let line = |record: &CellRecord| {
        let attempt = under_way(record)?;
        let [step, all] = [attempt.doing_since, attempt.started].map(|since| span(between(since, now)));
        let what = Some(attempt.doing.as_str()).filter(|what| !what.is_empty()).unwrap_or("starting");
        Some(format!("{}: {what} ({step} of {all})", record.cell.id))
    };
    run.cells.iter().filter_map(line).collect()
}

fn waiting(run: &Run) -> Vec<String> {
    let busy = run.cells.iter().filter_map(under_way).map(|attempt| attempt.site.region.as_str()).counts();
    let is_held = |wanted: &str| {
        let is_it = |it: &ResourceRecord| matches!(&it.resource, Resource::Reservation { instance_type, .. } if instance_type == wanted);
        run.resources.iter().any(|it| it.fate == Fate::Standing && it.created.is_some() && is_it(it))
    };
    let reason = |record: &&CellRecord| match (record.cell.place.reservation(), record.cell.place.label()) {
        _ if !record.attempts.is_empty() => "the end of an attempt's diagnosis and teardown".into(),
        (Some(request), _) if request.parts.iter().all(|part| is_held(&part.instance_type)) => {
            format!("seats of {}", request.variable)
        }
        (Some(request), _) => format!("capacity for {}", request.variable),
        (None, region) => {
            format!("a turn in {region}, which has {} running", count(busy.get(region).copied().unwrap_or(0), "cell"))
        }
    };
    let cells = run.cells.iter().filter(|record| record.ended.is_none() && under_way(record).is_none());
    let line = |(reason, cells): (String, Vec<&CellRecord>)| {
        let more = if cells.len() > NAMED { ", …" } else { "" };
        format!(
            "{} for {reason}: {}{more}",
            count(cells.len(), "cell"),
            cells.iter().take(NAMED).map(|it| &it.cell.id).join(", ")
        )
    };
    cells.into_group_map_by(reason).into_iter().sorted_by(|a, b| a.0.cmp(&b.0)).map(line).collect()
}

fn resource(run: &Run, record: &ResourceRecord, now: Timestamp) -> String {
    let (state, since) = match (&record.fate, record.removing, record.created) {
        (Fate::Leaked(_), ..) => ("left behind", record.intended),
        (Fate::Kept, ..) => ("kept", record.intended),
        (_, Some(since), _) => ("being removed", since),
        (_, None, Some(since)) => ("ready", since),
        (_, None, None) => ("being created", record.intended),
    };
    let user = record.cell.and_then(|cell| run.cells.get(cell)).map(|it| format!(", of {}", it.cell.id));
    format!("{}: {state} ({}){}", record.resource, span(between(since, now)), user.unwrap_or_default())
}
