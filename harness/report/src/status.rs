//! The verdict on a run, or on the shards of one.

use std::collections::BTreeSet;

use itertools::Itertools;
use shakedown_journal::{Cause, Ending, Outcome, Run};

/// The first of these that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Leaked,
    Interrupted(i32),
    Failed,
    Untested,
    NothingRan,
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
    let runs = runs.into_iter().collect_vec();
    Status::of(&runs, RunSet::of(runs.len())).code()
}

/// The exit status of `report`, for which one shard of several is not enough.
pub fn merged_exit_status<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u8 {
    Status::of(&runs.into_iter().collect_vec(), RunSet::Merged).code()
}

impl Status {
    pub fn of(runs: &[&Run], scope: RunSet) -> Self {
        let mut outcomes = BTreeSet::new();
        let mut lacking = false;
        for run in runs {
            for (outcome, fault) in run.cells.iter().map(|record| record.verdict()) {
                outcomes.insert(outcome);
                lacking |= !run.info.allow_skips && fault.is_some_and(|fault| fault.cause == Cause::Lacking);
            }
        }
        let is_part = |run: &&Run| run.info.shard.is_some_and(|shard| shard.total > 1);
        let idle_shard = outcomes.is_empty() && scope == RunSet::Own && runs.iter().any(is_part);
        if runs.iter().any(|run| run.leaks().next().is_some()) {
            Self::Leaked
        } else if let Some(signal) = runs.iter().find_map(|run| run.signal) {
            Self::Interrupted(signal)
        } else if outcomes.contains(&Outcome::Failed) {
            Self::Failed
        } else if outcomes.contains(&Outcome::Error) || lacking || !gaps(runs, scope).is_empty() {
            Self::Untested
        } else if outcomes.iter().all(|&outcome| outcome == Outcome::Skipped) && !idle_shard {
            Self::NothingRan
        } else {
            Self::Passed
        }
    }

    pub fn code(self) -> u8 {
        match self {
            Self::Leaked => 4,
            Self::Interrupted(signal) => 128 + signal.clamp(0, 127) as u8,
            Self::Failed => 1,
            Self::Untested => 3,
            Self::NothingRan => 5,
            Self::Passed => 0,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Leaked => "Resources were left behind",
            Self::Interrupted(_) => "Interrupted",
            Self::Failed => "Failed",
            Self::Untested => "Not everything was tested",
            Self::NothingRan => "Nothing ran",
            Self::Passed => "Passed",
        }
    }
}

/// Why the cells of `runs` may not be the whole story.
pub(crate) fn gaps(runs: &[&Run], scope: RunSet) -> Vec<String> {
    let open = runs.iter().filter(|run| run.ending == Ending::Open);
    let mut gaps =
        open.map(|run| format!("run {} has not ended: it is live, or it was killed", run.info.id)).collect_vec();
    let signalled = |run: &&Run| Some(format!("run {} was interrupted by signal {}", run.info.id, run.signal?));
    gaps.extend(runs.iter().filter_map(signalled));
    if scope == RunSet::Merged {
        gaps.extend(shard_gaps(runs));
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
