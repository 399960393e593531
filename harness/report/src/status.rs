//! The verdict on a run, or on the shards of one.

use std::collections::BTreeSet;
use std::path::Path;

use itertools::Itertools;
use shakedown_journal::{Cause, Ending, Outcome, Run};

use crate::quarantine;
use crate::report::{Entry, Report};

/// The first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Leaked,
    Interrupted(i32),
    Failed,
    Running,
    Untested,
    NothingRan,
    PartlyPassed,
    Passed,
}

/// What a set of runs is taken for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RunSet {
    /// One run, which answers only for its own cells, even if it is a shard.
    Own,
    /// All that there is: no shard may be missing.
    Merged,
}

impl RunSet {
    pub fn of(runs: usize) -> Self {
        if runs == 1 { Self::Own } else { Self::Merged }
    }
}

/// The exit status of `run`. One shard answers for itself; several must make a whole.
pub fn exit_status<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u8 {
    let runs = runs.into_iter().map(|run| (Path::new(""), run)).collect_vec();
    let scope = RunSet::of(runs.len());
    Report::of(runs, scope).status.code()
}

/// The exit status of `report`, for which one shard of several is not enough.
pub fn merged_exit_status<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u8 {
    Report::of(runs.into_iter().map(|run| (Path::new(""), run)).collect(), RunSet::Merged).status.code()
}

/// Those that no other has taken up again. What an interruption kept a run from shows in its cells.
fn not_rerun<'a>(runs: &[&'a Run]) -> Vec<&'a Run> {
    runs.iter()
        .copied()
        .filter(|run| !runs.iter().any(|other| other.info.rerun_of.as_ref() == Some(&run.info.id)))
        .collect()
}

impl Status {
    pub fn of(runs: &[&Run], entries: &[Entry], scope: RunSet) -> Self {
        let outcomes: BTreeSet<_> = entries.iter().map(|entry| entry.outcome).collect();
        let lacks =
            |it: &Entry| !it.run.info.allow_skips && it.fault.as_ref().is_some_and(|it| it.cause == Cause::Lacking);
        let is_part = |run: &&Run| run.info.shard.is_some_and(|shard| shard.total > 1);
        let idle_shard = outcomes.is_empty() && scope == RunSet::Own && runs.iter().any(is_part);
        if runs.iter().any(|run| run.leaks().next().is_some()) {
            Self::Leaked
        } else if let Some(signal) = not_rerun(runs).iter().find_map(|run| run.signal) {
            Self::Interrupted(signal)
        } else if outcomes.contains(&Outcome::Failed) || !quarantine::expired(runs).is_empty() {
            Self::Failed
        } else if runs.iter().any(|run| run.ending == Ending::Live) {
            Self::Running
        } else if outcomes.contains(&Outcome::Error) || entries.iter().any(lacks) || !gaps(runs, scope).is_empty() {
            Self::Untested
        } else if outcomes.iter().all(|&outcome| outcome == Outcome::Skipped) && !idle_shard {
            Self::NothingRan
        } else if entries.iter().any(Entry::is_partial) {
            Self::PartlyPassed
        } else {
            Self::Passed
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Leaked => 4,
            Self::Interrupted(signal) => 128 + signal.clamp(0, 127) as u8,
            Self::Failed => 1,
            Self::Running | Self::Untested => 3,
            Self::NothingRan => 5,
            Self::PartlyPassed | Self::Passed => 0,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Leaked => "Resources were left behind",
            Self::Interrupted(_) => "Interrupted",
            Self::Failed => "Failed",
            Self::Untested => "Not everything was tested",
            Self::NothingRan => "Nothing ran",
            Self::Running => "Still running",
            Self::PartlyPassed => "Partial pass",
            Self::Passed => "Passed",
        }
    }
}

/// Why the cells of `runs` may not be the whole story.
pub(crate) fn gaps(runs: &[&Run], scope: RunSet) -> Vec<String> {
    let gap = |run: &Run| match (run.ending, run.signal) {
        (_, Some(signal)) => Some(format!("run {} was interrupted by signal {signal}", run.info.id)),
        (Ending::Live, _) => Some(format!("run {} has not ended: it is live", run.info.id)),
        (Ending::Open, _) => Some(format!("run {} has not ended: it was killed", run.info.id)),
        (Ending::Ended, None) => None,
    };
    let mut gaps = not_rerun(runs).into_iter().filter_map(gap).collect_vec();
    if scope == RunSet::Merged {
        let is_a_rerun = |run: &&Run| runs.iter().any(|other| run.info.rerun_of.as_ref() == Some(&other.info.id));
        gaps.extend(shard_gaps(&runs.iter().copied().filter(|run| !is_a_rerun(run)).collect_vec()));
    }
    gaps
}

fn shard_gaps(runs: &[&Run]) -> Vec<String> {
    let Some((first, total)) = runs.iter().find_map(|run| Some((&run.info, run.info.shard?.total))) else {
        return runs.iter().map(|run| &run.info.id).duplicates().map(|id| format!("run {id} is given twice")).collect();
    };
    let mut gaps = vec![];
    let mut seen = BTreeSet::new();
    for info in runs.iter().map(|run| &run.info) {
        match info.shard.filter(|shard| shard.total == total && info.shard_group == first.shard_group) {
            Some(shard) if seen.insert(shard.number) => {}
            Some(shard) => gaps.push(format!("shard {}/{total} is given twice", shard.number)),
            None => gaps.push(format!(
                "run {} is not a shard of the same run as {}: the suite, selection or build number differs",
                info.id, first.id
            )),
        }
    }
    const NAMED: usize = 20;
    let mut missing = (1..=total).filter(|number| !seen.contains(number));
    gaps.extend(missing.by_ref().take(NAMED).map(|number| format!("shard {number}/{total} is missing")));
    gaps.extend(missing.next().map(|number| format!("more shards are missing, from {number}/{total} on")));
    gaps
}
