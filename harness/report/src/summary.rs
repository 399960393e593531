//! The text with which a run closes.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use shakedown_journal::{Cause, Fate, Outcome, Run, TargetKind};

use crate::groups::{Group, blame, groups};
use crate::report::{Report, caveat};
use crate::status::RunSet;
use crate::text::{count, plain, span};
use crate::{commands, usage};

pub fn summary(run: &Run, folder: &Path) -> String {
    render(&Report::of(vec![(folder, run)], RunSet::Own), folder)
}

/// For runs whose reports were written to `into`. It names the shards that are missing.
pub fn merged_summary(runs: &[(PathBuf, Run)], into: &Path) -> String {
    render(&Report::new(runs, RunSet::Merged), into)
}

/// The verdict comes last, where the eye is when a run ends.
fn render(report: &Report, folder: &Path) -> String {
    let mut paragraphs = groups(&report.entries).iter().map(group).collect_vec();
    let mut section = |title: &str, lines: Vec<String>| {
        paragraphs.extend((!lines.is_empty()).then(|| format!("{title}:\n  {}", lines.join("\n  "))));
    };
    section("Notes", report.notes().map(str::to_owned).collect());
    section("Kept", kept(report));
    section("Left behind", report.leaks().map(|(resource, why, _)| format!("{resource}: {why}")).collect());
    section("To remove what remains", report.clean_commands());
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
    let green = report.entries.iter().filter(|entry| matches!(entry.outcome, Outcome::Passed | Outcome::Flaky));
    let skipped_steps = green.map(|entry| entry.skipped_steps()).sum();
    if skipped_steps > 0 {
        caveats.push(format!("The cells that passed skipped {}.", count(skipped_steps, "step")));
    }
    let unwaived = report.entries.iter().filter(|entry| !entry.run.info.allow_skips);
    if unwaived.filter_map(|entry| entry.fault.as_ref()).any(|fault| fault.cause == Cause::Lacking) {
        caveats.push("The target lacks what some cells need; --allow-skips accepts that.".to_owned());
    }
    match (report.target(), usage::total(report)) {
        (TargetKind::Aws, hours) if hours > 0.0 => caveats.push(format!("It used up to {hours:.1} instance-hours.")),
        (target, _) => caveats.extend(caveat(target).map(str::to_owned)),
    }
    caveats
}

/// `6 cells failed (product; all 6 are rhel9)`.
pub(crate) fn heading(group: &Group) -> String {
    let cells = count(group.entries.len(), "cell");
    let about = [blame(group.fault.cause)].into_iter().chain(group.shared.as_deref()).join("; ");
    match group.outcome {
        Outcome::Failed => format!("{cells} failed ({about})"),
        Outcome::Error => format!("{cells} in error ({about})"),
        Outcome::Flaky | Outcome::Passed => format!("{cells} flaky ({about})"),
        Outcome::Skipped => format!("{cells} skipped"),
    }
}

fn group(group: &Group) -> String {
    let mut lines = vec![format!("{}: {}", heading(group), group.fault.summary)];
    if group.outcome != Outcome::Skipped {
        lines.extend(group.fault.location.iter().map(|location| format!("at {location}")));
        lines.extend(group.entries.iter().map(|entry| entry.rerun()));
    }
    lines.join("\n  ")
}

fn kept(report: &Report) -> Vec<String> {
    let resources = report.runs.iter().flat_map(|(_, run)| &run.resources).filter(|record| record.fate == Fate::Kept);
    let ways_back = report.entries.iter().flat_map(|entry| commands::revisit(entry.folder, entry.record));
    resources.map(|record| record.resource.to_string()).chain(ways_back).collect()
}
