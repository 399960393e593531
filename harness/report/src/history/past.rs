//! One test's samples, folded run by run. A run is a position in the history.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_journal::Outcome;

use super::digest::Sample;
use super::series::Series;
use crate::counts::Counts;

/// A cell that has not been in this many of its test's runs is taken to have left the suite. Rotation is quicker.
const RUNS_UNTIL_GONE: usize = 20;

#[derive(Debug, Default)]
pub(super) struct TestPast {
    pub runs: usize,
    /// The last run in which one of its cells passed or failed.
    tested: Option<usize>,
    /// The signatures of the faults from that run on, each with the run since which it has been seen.
    open: HashMap<String, usize>,
    passes: Latest<25>,
    failures: Latest<25>,
    /// By what follows the test's name in their ids.
    pub cells: BTreeMap<String, CellPast>,
}

#[derive(Debug, Default)]
pub(super) struct CellPast {
    pub counts: Counts,
    pub first_failure: Option<usize>,
    pub failing_since: Option<usize>,
    /// How often it went back on its last change, or failed anew after a fix.
    pub swings: usize,
    /// By name and unit.
    pub metrics: IndexMap<(String, String), Series>,
    /// Whether it failed, the last two times that it passed or failed.
    last_two: [Option<bool>; 2],
    /// The last run in which it passed or failed, and how many its test had had by then.
    tested: Option<(usize, usize)>,
    /// A signature, and the run since which it has been seen.
    failure: Option<(String, usize)>,
    /// Apart from the failure, which a night without capacity neither fixes nor makes new.
    error: Option<(String, usize)>,
    passes: Latest<5>,
}

impl TestPast {
    pub fn add(&mut self, run: usize, samples: Vec<Sample>, accepts_metrics: bool) {
        // Judged by the runs before this one, so before any of its samples is taken in.
        let since = |Sample(label, _, _, signature, _): &Sample| self.since(label, signature.as_ref()?);
        let known = samples.iter().map(since).collect_vec();
        self.runs += 1;
        if samples.iter().any(|sample| matches!(sample.1, Outcome::Passed | Outcome::Flaky | Outcome::Failed)) {
            self.tested = Some(run);
            self.open.clear();
        }
        for (Sample(label, outcome, millis, signature, metrics), since) in samples.into_iter().zip(known) {
            let streak = signature.map(|signature| (signature, since.unwrap_or(run)));
            if let Some((signature, since)) = streak.clone() {
                self.open.entry(signature).and_modify(|earliest| *earliest = since.min(*earliest)).or_insert(since);
            }
            let (cell, passed) =
                (self.cells.entry(label).or_default(), matches!(outcome, Outcome::Passed | Outcome::Flaky));
            cell.counts.add(outcome);
            for (name, unit, value) in metrics {
                cell.metrics.entry((name, unit)).or_default().add(run, value, passed, accepts_metrics);
            }
            match outcome {
                Outcome::Error => cell.error = streak,
                Outcome::Failed => {
                    cell.tested((run, self.runs), streak, true);
                    self.failures.push(millis);
                }
                _ if passed => {
                    cell.tested((run, self.runs), None, false);
                    cell.passes.push(millis);
                    self.passes.push(millis);
                }
                _ => {}
            }
        }
    }

    /// Since when the cell has had this fault. If it was not in the test's last run, the cells that were answer for it.
    pub fn since(&self, label: &str, signature: &str) -> Option<usize> {
        // One from the first release has nothing on the output.
        let forms = [signature, signature.lines().next().unwrap_or_default()];
        let cell = self.cells.get(label);
        let own =
            cell.and_then(|cell| cell.failure.iter().chain(&cell.error).find(|(seen, _)| forms.contains(&&**seen)));
        let rotated = cell.and_then(|cell| cell.tested).is_none_or(|(run, _)| Some(run) != self.tested);
        own.map(|&(_, since)| since)
            .or_else(|| forms.iter().find_map(|it| self.open.get(*it)).copied().filter(|_| rotated))
    }

    /// Whether the cell is still among those that run.
    pub fn is_current(&self, cell: &CellPast) -> bool {
        cell.tested.is_some_and(|(_, runs)| self.runs - runs < RUNS_UNTIL_GONE)
    }

    /// A failure stops early, so it is the last resort.
    pub fn duration(&self, label: Option<&str>) -> Option<Duration> {
        let own = label.and_then(|label| self.cells.get(label)?.duration());
        own.or_else(|| self.passes.median()).or_else(|| self.failures.median())
    }
}

impl CellPast {
    fn tested(&mut self, when: (usize, usize), failure: Option<(String, usize)>, failed: bool) {
        let [before, last] = self.last_two;
        let relapses = failed && self.first_failure.is_some();
        self.swings += usize::from(last == Some(!failed) && (before == Some(failed) || relapses));
        self.failing_since = failed.then(|| self.failing_since.unwrap_or(when.0));
        self.first_failure = self.first_failure.or(self.failing_since);
        (self.last_two, self.tested, self.failure, self.error) = ([last, Some(failed)], Some(when), failure, None);
    }

    pub fn duration(&self) -> Option<Duration> {
        self.passes.median()
    }
}

/// The last `N` durations, in milliseconds.
#[derive(Debug, Default)]
struct Latest<const N: usize>(VecDeque<u64>);

impl<const N: usize> Latest<N> {
    fn push(&mut self, millis: u64) {
        if self.0.len() == N {
            self.0.pop_front();
        }
        self.0.push_back(millis);
    }

    fn median(&self) -> Option<Duration> {
        self.0.iter().sorted().nth(self.0.len() / 2).map(|&millis| Duration::from_millis(millis))
    }
}
