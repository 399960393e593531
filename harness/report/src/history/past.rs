//! One test's samples, folded run by run. A run is a position in the history.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::Outcome;

use super::digest::Sample;
use crate::counts::Counts;

#[derive(Debug, Default)]
pub(super) struct TestPast {
    pub runs: usize,
    pub counts: Counts,
    pub first_failure: Option<usize>,
    pub failing_since: Option<usize>,
    /// The last run in which one of its cells passed or failed.
    tested: Option<usize>,
    /// The signatures of the faults from that run on, each with the run since which it has been seen.
    open: HashMap<String, usize>,
    passes: Latest<25>,
    failures: Latest<25>,
    cells: HashMap<String, CellPast>,
}

#[derive(Debug, Default)]
struct CellPast {
    /// The last run in which it passed or failed.
    tested: Option<usize>,
    /// A signature, and the run since which it has been seen.
    failure: Option<(String, usize)>,
    /// Apart from the failure, which a night without capacity neither fixes nor makes new.
    error: Option<(String, usize)>,
    passes: Latest<5>,
}

impl TestPast {
    pub fn add(&mut self, run: usize, samples: Vec<Sample>) {
        let counts: Counts = samples.iter().map(|Sample(_, outcome, ..)| *outcome).collect();
        // Judged by the runs before this one, so before any of its samples is taken in.
        let since = |Sample(label, _, _, signature): &Sample| self.since(label, signature.as_ref()?);
        let known = samples.iter().map(since).collect_vec();
        self.runs += 1;
        if counts.passed + counts.flaky + counts.failed > 0 {
            self.tested = Some(run);
            self.open.clear();
            self.failing_since = (counts.failed > 0).then(|| self.failing_since.unwrap_or(run));
            self.first_failure = self.first_failure.or(self.failing_since);
        }
        for (Sample(label, outcome, millis, signature), since) in samples.into_iter().zip(known) {
            self.counts.add(outcome);
            let streak = signature.map(|signature| (signature, since.unwrap_or(run)));
            if let Some((signature, since)) = streak.clone() {
                self.open.entry(signature).and_modify(|earliest| *earliest = since.min(*earliest)).or_insert(since);
            }
            let cell = self.cells.entry(label).or_default();
            match outcome {
                Outcome::Passed | Outcome::Flaky => {
                    (cell.tested, cell.failure, cell.error) = (Some(run), None, None);
                    cell.passes.push(millis);
                    self.passes.push(millis);
                }
                Outcome::Failed => {
                    (cell.tested, cell.failure, cell.error) = (Some(run), streak, None);
                    self.failures.push(millis);
                }
                Outcome::Error => cell.error = streak,
                Outcome::Skipped => {}
            }
        }
    }

    /// Since when the cell has had this fault. If it was not in the test's last run, the cells that were answer for it.
    pub fn since(&self, label: &str, signature: &str) -> Option<usize> {
        let cell = self.cells.get(label);
        let own = cell.and_then(|cell| cell.failure.iter().chain(&cell.error).find(|(seen, _)| seen == signature));
        let rotated = cell.is_none_or(|cell| cell.tested != self.tested || cell.tested.is_none());
        own.map(|&(_, since)| since).or_else(|| self.open.get(signature).copied().filter(|_| rotated))
    }

    pub fn was_failing(&self, label: &str) -> bool {
        self.cells.get(label).is_some_and(|cell| cell.failure.is_some())
    }

    /// A failure stops early, so it is the last resort.
    pub fn duration(&self, label: Option<&str>) -> Option<Duration> {
        let own = label.and_then(|label| self.cells.get(label)?.passes.median());
        own.or_else(|| self.passes.median()).or_else(|| self.failures.median())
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
