//! One metric of one cell over the runs.

use itertools::Itertools;

/// A baseline is the median of at most this many passing runs, and needs at least that many.
const MOST_RUNS: usize = 10;
const FEWEST_RUNS: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Series {
    /// Each with its run, and whether its cell passed.
    pub points: Vec<(usize, f64, bool)>,
    /// The position of the value that was last accepted as a new level.
    accepted: Option<usize>,
}

impl Series {
    pub fn add(&mut self, run: usize, value: f64, passed: bool, accepts: bool) {
        self.accepted = (passed && accepts).then_some(self.points.len()).or(self.accepted);
        self.points.push((run, value, passed));
    }

    /// An accepted level counts at once, so that no night goes unguarded.
    pub fn baseline(&self) -> Option<f64> {
        let passing = self.points[self.accepted.unwrap_or(0)..].iter().rev().filter(|(.., passed)| *passed);
        let values = passing.take(MOST_RUNS).map(|(_, value, _)| *value).sorted_by(f64::total_cmp).collect_vec();
        let is_enough = values.len() >= FEWEST_RUNS || self.accepted.is_some();
        is_enough.then(|| values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]))
    }
}
