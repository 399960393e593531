//! Cells counted by outcome, for `test_report.json` and CloudWatch.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_journal::{Outcome, Run};

use crate::report::{DIMENSIONS, Entry, Report};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Counts {
    pub passed: usize,
    pub flaky: usize,
    pub failed: usize,
    pub error: usize,
    pub skipped: usize,
}

impl Counts {
    pub(crate) fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Flaky => &mut self.flaky,
            Outcome::Failed => &mut self.failed,
            Outcome::Error => &mut self.error,
            Outcome::Skipped => &mut self.skipped,
        } += 1;
    }

    pub fn total(&self) -> usize {
        self.passed + self.flaky + self.failed + self.error + self.skipped
    }

    /// Under the names that users' CI reads.
    fn published(&self) -> [(&'static str, usize); 5] {
        [
            ("total", self.total()),
            ("skipped", self.skipped),
            ("failures", self.failed),
            ("errors", self.error),
            ("succeeded", self.passed + self.flaky),
        ]
    }

    fn json(&self) -> Value {
        self.published().into_iter().collect()
    }
}

impl FromIterator<Outcome> for Counts {
    fn from_iter<T: IntoIterator<Item = Outcome>>(outcomes: T) -> Self {
        let mut counts = Self::default();
        outcomes.into_iter().for_each(|outcome| counts.add(outcome));
        counts
    }
}

/// `3 passed, 1 failed`.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} passed", self.passed)?;
        let rest =
            [(self.flaky, "flaky"), (self.failed, "failed"), (self.error, "in error"), (self.skipped, "skipped")];
        rest.iter().filter(|(number, _)| *number > 0).try_for_each(|(number, word)| write!(f, ", {number} {word}"))
    }
}

fn by_dimension<'a>(entries: &[Entry<'a>]) -> IndexMap<&'a str, BTreeMap<Cow<'a, str>, Counts>> {
    let mut counts = IndexMap::from(DIMENSIONS.map(|name| (name, BTreeMap::<_, Counts>::new())));
    for entry in entries {
        for (name, value) in entry.dimensions() {
            counts.entry(name).or_default().entry(value).or_default().add(entry.outcome);
        }
    }
    counts
}

/// The content of `test_report.json`.
pub(crate) fn json(report: &Report) -> Value {
    let mut json = json!({ "all": report.counts.json() });
    for (name, values) in by_dimension(&report.entries) {
        json[name] = values.iter().map(|(value, counts)| (value.as_ref(), counts.json())).collect();
    }
    // In the shape of a dimension, because readers take every key but `all` for one.
    json["target"] = json!({ report.target().to_string(): report.counts.json() });
    json
}

/// One CloudWatch datum.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: &'static str,
    pub value: f64,
    /// Otherwise it is a count.
    pub is_percent: bool,
    /// Its name and value; none for the figure over all cells.
    pub dimension: Option<(&'static str, String)>,
}

pub fn metrics<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Metric> {
    let entries = runs.into_iter().flat_map(|run| Entry::all(Path::new(""), run)).collect_vec();
    let mut metrics = metrics_of(entries.iter().map(|entry| entry.outcome).collect(), None);
    // Each value of each dimension is a metric that costs money, so the tests' own axes are left out.
    for (name, values) in DIMENSIONS.into_iter().zip(by_dimension(&entries).into_values()) {
        metrics.extend(values.into_iter().flat_map(|(value, counts)| metrics_of(counts, Some((name, value.into())))));
    }
    metrics
}

fn metrics_of(counts: Counts, dimension: Option<(&'static str, String)>) -> Vec<Metric> {
    let metric = |name, value, is_percent| Metric { name, value, is_percent, dimension: dimension.clone() };
    let red = counts.failed + counts.error;
    let rate = metric("failure_rate", 100.0 * red as f64 / counts.total().max(1) as f64, true);
    let numbers = counts.published().into_iter().chain([("failures_errors", red)]);
    numbers.map(|(name, number)| metric(name, number as f64, false)).chain([rate]).collect()
}
