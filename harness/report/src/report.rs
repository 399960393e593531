//! What all reports show: the cells of one or more runs, each with its verdict.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{
    Attempt, Cause, CellRecord, Ending, Fate, Fault, Measurement, Outcome, Run, StepStatus, TargetKind,
};

use crate::counts::Counts;
use crate::status::{RunSet, Status, gaps};
use crate::{commands, merge, quarantine};

/// What a reader must know so as not to take the run for one on AWS.
pub(crate) fn caveat(target: TargetKind) -> Option<&'static str> {
    match target {
        TargetKind::Local => Some("On the local target, region, instance and OS are only labels."),
        TargetKind::Emulated => Some("On the emulated target, AWS is moto, and every instance is a Debian container."),
        TargetKind::Aws => None,
    }
}

pub(crate) struct Report<'a> {
    pub runs: Vec<(&'a Path, &'a Run)>,
    pub entries: Vec<Entry<'a>>,
    pub counts: Counts,
    pub status: Status,
    pub gaps: Vec<String>,
    /// A line for each quarantine that has expired.
    pub expired: Vec<String>,
}

impl<'a> Report<'a> {
    pub fn new(runs: &'a [(PathBuf, Run)], scope: RunSet) -> Self {
        Self::of(runs.iter().map(|(folder, run)| (folder.as_path(), run)).collect(), scope)
    }

    pub fn of(runs: Vec<(&'a Path, &'a Run)>, scope: RunSet) -> Self {
        let (entries, bare) = (merge::entries(&runs), runs.iter().map(|&(_, run)| run).collect_vec());
        let counts = entries.iter().map(|entry| entry.outcome).collect();
        Self {
            status: Status::of(&bare, &entries, scope),
            gaps: gaps(&bare, scope),
            expired: quarantine::expired(&bare),
            counts,
            entries,
            runs,
        }
    }

    pub fn target(&self) -> TargetKind {
        self.runs.first().map(|(_, run)| run.info.target).unwrap_or_default()
    }

    /// `run ID`, `run ID (shard 1/3)` or `3 runs`.
    pub fn name(&self) -> String {
        match self.runs[..] {
            [(_, Run { info, .. })] => match info.shard {
                Some(shard) => format!("run {} (shard {}/{})", info.id, shard.number, shard.total),
                None => format!("run {}", info.id),
            },
            _ => format!("{} runs", self.runs.len()),
        }
    }

    pub fn started(&self) -> Timestamp {
        self.runs.iter().map(|(_, run)| run.started).min().unwrap_or_default()
    }

    pub fn duration(&self) -> Duration {
        between(self.started(), self.runs.iter().map(|(_, run)| run.last_seen).max().unwrap_or_default())
    }

    /// Each resource that was left behind, with the reason and its run's folder.
    pub fn leaks(&self) -> impl Iterator<Item = (String, &'a str, &'a Path)> {
        let of_run =
            |&(folder, run): &(&'a Path, &'a Run)| run.leaks().map(move |(r, why)| (r.to_string(), why, folder));
        self.runs.iter().flat_map(of_run)
    }

    /// One command for each run that leaked or kept something.
    pub fn clean_commands(&self) -> Vec<String> {
        let has_remains = |folder: &Path, run: &Run| {
            let mut saved = run.cells.iter().filter_map(|record| record.kept.as_ref()?.progress.as_ref());
            run.resources.iter().any(|record| !matches!(record.fate, Fate::Removed(_)))
                || saved.any(|it| folder.join(it).exists())
        };
        self.runs
            .iter()
            .filter(|(folder, run)| run.ending != Ending::Live && has_remains(folder, run))
            .map(|(folder, _)| commands::clean(folder))
            .collect()
    }

    pub fn notes(&self) -> impl Iterator<Item = &'a str> {
        self.runs.iter().flat_map(|(_, run)| &run.notes).map(String::as_str).unique()
    }
}

/// The properties by which cells are counted, under the names that users' CI knows.
pub(crate) const DIMENSIONS: [&str; 5] = ["region", "instance", "os", "scheduler", "feature"];
/// What reports call an axis whose name already means something else in them.
const NAMES_TAKEN: [(&str, &str); 5] = [
    ("metrics", "axis_metrics"),
    ("quarantine", "axis_quarantine"),
    ("all", "axis_all"),
    ("feature", "axis_feature"),
    ("flaky", "axis_flaky"),
];

/// A cell with its verdict.
pub(crate) struct Entry<'a> {
    /// Its run's.
    pub folder: &'a Path,
    pub run: &'a Run,
    pub record: &'a CellRecord,
    pub outcome: Outcome,
    /// For a flaky cell, what went wrong before it passed.
    pub fault: Option<Fault>,
    /// The same cell in the report's other runs, oldest first.
    pub others: Vec<Entry<'a>>,
}

impl<'a> Entry<'a> {
    pub fn new(folder: &'a Path, run: &'a Run, record: &'a CellRecord) -> Self {
        let is_running = run.ending == Ending::Live && record.ended.is_none();
        let (outcome, fault) = if is_running { (Outcome::Running, None) } else { record.verdict() };
        let earlier = || record.first_failure().filter(|_| outcome == Outcome::Flaky).cloned();
        Self { folder, run, record, outcome, fault: fault.or_else(earlier), others: vec![] }
    }

    pub fn all(folder: &'a Path, run: &'a Run) -> impl Iterator<Item = Self> {
        run.cells.iter().map(move |record| Self::new(folder, run, record))
    }

    pub fn id(&self) -> &'a str {
        &self.record.cell.id
    }

    pub fn is_red(&self) -> bool {
        matches!(self.outcome, Outcome::Failed | Outcome::Error)
    }

    pub fn is_green(&self) -> bool {
        matches!(self.outcome, Outcome::Passed | Outcome::Flaky)
    }

    /// Whether it went on from what an earlier run kept.
    pub fn is_partial(&self) -> bool {
        self.run.info.policy.partial.is_some()
    }

    /// Whether it was tested at all, and to its end.
    pub fn has_run(&self) -> bool {
        let is_cut_short = self.fault.as_ref().is_some_and(|fault| fault.cause == Cause::Interrupted);
        !self.record.attempts.is_empty() && !is_cut_short && self.outcome != Outcome::Running
    }

    /// That of its quarantine.
    pub fn ticket(&self) -> Option<&str> {
        self.fault.as_ref().filter(|_| self.outcome == Outcome::Quarantined)?.more.ticket.as_deref()
    }

    /// Those of its last attempt.
    pub fn metrics(&self) -> impl Iterator<Item = &'a Measurement> + use<'a> {
        self.record.attempts.last().into_iter().flat_map(|attempt| &attempt.steps).flat_map(|step| &step.metrics)
    }

    /// Itself and the others, oldest first.
    pub fn in_all_runs(&self) -> impl Iterator<Item = &Self> {
        self.others.iter().chain([self]).sorted_by_key(|entry| entry.run.started)
    }

    /// Where it ran, which for a reserved cell its id does not say.
    pub fn region(&self) -> &'a str {
        let site = self.record.attempts.last().map(|attempt| attempt.site.region.as_str());
        self.record.cell.place.region().or(site).unwrap_or("reserved")
    }

    /// Its value on each of [`DIMENSIONS`] that it has, and then on its test's own axes and variants.
    pub fn dimensions(&self) -> impl Iterator<Item = (&'a str, Cow<'a, str>)> + use<'a> {
        let cell = &self.record.cell;
        let (instance, os, scheduler) = (cell.instance.as_deref(), cell.os.as_deref(), cell.scheduler.as_deref());
        let values = [Some(self.region()), instance, os, scheduler, Some(cell.test.feature())];
        let common = DIMENSIONS.into_iter().zip(values).filter_map(|(name, value)| Some((name, value?.into())));
        let renamed =
            |name: &'a str| NAMES_TAKEN.into_iter().find(|(taken, _)| *taken == name).map_or(name, |(_, other)| other);
        common.chain(cell.own_labels().map(move |(name, value)| (renamed(name), value)))
    }

    /// Of all its attempts.
    pub fn duration(&self) -> Duration {
        self.record.attempts.iter().map(|attempt| self.duration_of(attempt)).sum()
    }

    pub fn duration_of(&self, attempt: &Attempt) -> Duration {
        between(attempt.started, attempt.ended.unwrap_or(self.run.last_seen))
    }

    pub fn skipped_steps(&self) -> usize {
        let steps = self.record.attempts.last().into_iter().flat_map(|attempt| &attempt.steps);
        steps.filter(|step| step.status == StepStatus::Skipped).count()
    }

    pub fn rerun(&self) -> String {
        commands::rerun(self.folder, self.record)
    }
}

/// Zero if the clock was set back.
pub(crate) fn between(from: Timestamp, to: Timestamp) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}
