//! The text with which a run closes.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use shakedown_journal::{Cause, Fate, Outcome, Run, TargetKind};

use crate::groups::{Group, blame, groups, signature};
use crate::report::{Report, caveat};
use crate::status::RunSet;
use crate::text::{count, plain, span};
use crate::{History, Trend, commands, quarantine, usage};

pub fn summary(run: &Run, folder: &Path, history: &History) -> String {
    render(&Report::of(vec![(folder, run)], RunSet::Own), folder, history)
}

/// For runs whose reports were written to `into`. It names the shards that are missing.
pub fn merged_summary(runs: &[(PathBuf, Run)], into: &Path, history: &History) -> String {
    render(&Report::new(runs, RunSet::Merged), into, history)
}

/// The verdict comes last, where the eye is when a run ends.
fn render(report: &Report, folder: &Path, history: &History) -> String {
    let mut paragraphs = groups(&report.entries).iter().map(|it| group(it, history)).collect_vec();
    let mut section = |title: &str, lines: Vec<String>| {
        paragraphs.extend((!lines.is_empty()).then(|| format!("{title}:\n  {}", lines.join("\n  "))));
    };
    section("Notes", report.notes().map(str::to_owned).collect());
    section("Kept", kept(report));
    section("Left behind", report.leaks().map(|(resource, why, _)| format!("{resource}: {why}")).collect());
    section("To remove what remains", report.clean_commands());
    section("Expired", report.expired.clone());
    section("Incomplete", report.gaps.clone());

    let mut closing = vec![format!("{}: {}.", report.status.title(), totals(report))];
    closing.extend(caveats(report));
    closing.push(format!("Report: {}", folder.join("report.html").display()));
    paragraphs.push(closing.join("\n"));
    plain(&paragraphs.join("\n\n")).into_owned()
}

/// `4 cells (3 passed, 1 failed) in 12.0s on the local target, run ID`.
pub(crate) fn totals(report: &Report) -> String {
    let (cells, time) = (count(report.counts.total(), "cell"), span(report.duration()));
    format!("{cells} ({}) in {time} on the {} target, {}", report.counts, report.target(), report.name())
}

/// What a reader must know to take the totals for what they are.
pub(crate) fn caveats(report: &Report) -> Vec<String> {
    let mut caveats = vec![];
    let left_out = report.entries.iter().filter_map(|entry| entry.run.info.policy.partial.as_ref()).unique();
    caveats.extend(
        left_out.map(|what| format!("This is a partial run of a kept cell, without {what}. It counts in no history.")),
    );
    caveats.extend(quarantine::remarks(report));
    let unjudged = report.entries.iter().flat_map(|entry| entry.metrics()).filter(|it| it.lacks_a_baseline()).count();
    if unjudged > 0 {
        caveats.push(format!(
            "There is no baseline yet for {}: a tolerance needs three passing runs.",
            count(unjudged, "metric")
        ));
    }
    let green = report.entries.iter().filter(|entry| entry.is_green());
    let skipped_steps = green.map(|entry| entry.skipped_steps()).sum();
    if skipped_steps > 0 {
        caveats.push(format!("The cells that passed skipped {}.", count(skipped_steps, "step")));
    }
    let unwaived = report.entries.iter().filter(|entry| !entry.run.info.allow_skips);
    if unwaived.filter_map(|entry| entry.fault.as_ref()).any(|fault| fault.cause == Cause::Lacking) {
        caveats.push("The target lacks what some cells need; --allow-skips accepts that.".to_owned());
    }
    match (report.target(), usage::total(report)) {
        (TargetKind::Aws, hours) if hours > 0.0 => {
            caveats
                .push(format!("It used up to {hours:.1} instance-hours{}.", usage::cost(report).unwrap_or_default()));
        }
        (target, _) => caveats.extend(caveat(target).map(str::to_owned)),
    }
    caveats
}

/// `6 cells failed (product; all 6 are rhel9; new)`.
pub(crate) fn heading(group: &Group, also: Option<String>) -> String {
    let (cells, number) = (count(group.entries.len(), "cell"), group.entries.len());
    let shared = group.shared.as_ref().and_then(|words| match number {
        1 => None,
        2 => Some(format!("both are {words}")),
        _ => Some(format!("all {number} are {words}")),
    });
    let about = [blame(group.fault.cause).to_owned()].into_iter().chain(shared).chain(also).join("; ");
    match group.outcome {
        Outcome::Failed => format!("{cells} failed ({about})"),
        Outcome::Error => format!("{cells} in error ({about})"),
        Outcome::Flaky | Outcome::Passed => format!("{cells} flaky ({about})"),
        Outcome::Quarantined => format!("{cells} quarantined ({})", group.entries[0].ticket().unwrap_or_default()),
        Outcome::Skipped | Outcome::Running => format!("{cells} {}", group.outcome),
    }
}

/// `new`, `known` or `2 new`.
pub(crate) fn news(group: &Group, history: &History) -> Option<String> {
    let trends = group.entries.iter().filter_map(|entry| history.trend_of(entry)).filter(|it| *it != Trend::Fixed);
    match trends.partition::<Vec<_>, _>(|trend| *trend == Trend::New) {
        (new, known) if new.is_empty() && known.is_empty() => None,
        (_, known) if known.is_empty() => Some("new".to_owned()),
        (new, _) if new.is_empty() => Some("known".to_owned()),
        (new, _) => Some(format!("{} new", new.len())),
    }
}

fn group(group: &Group, history: &History) -> String {
    let mut lines = vec![format!("{}: {}", heading(group, news(group, history)), group.title())];
    if group.outcome != Outcome::Skipped {
        lines.extend(group.fault.location.iter().map(|location| format!("at {location}")));
        let later = group.entries.iter().flat_map(|entry| &entry.fault).flat_map(|fault| &fault.more.also);
        lines
            .extend(later.unique_by(|fault| (signature(fault), &fault.location)).map(|fault| format!("also: {fault}")));
        lines.extend(group.entries.iter().map(|entry| entry.rerun()));
    }
    lines.join("\n  ")
}

fn kept(report: &Report) -> Vec<String> {
    let resources = report.runs.iter().flat_map(|(_, run)| &run.resources).filter(|record| record.fate == Fate::Kept);
    let ways_back = report.entries.iter().flat_map(|entry| commands::revisit(entry.folder, entry.record));
    resources.map(|record| record.resource.to_string()).chain(ways_back).collect()
}
