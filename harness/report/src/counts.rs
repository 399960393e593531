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
    #[serde(skip)]
    pub quarantined: usize,
    #[serde(skip)]
    pub running: usize,
}

impl Counts {
    pub(crate) fn add(&mut self, outcome: Outcome) {
        *match outcome {
            Outcome::Passed => &mut self.passed,
            Outcome::Flaky => &mut self.flaky,
            Outcome::Failed => &mut self.failed,
            Outcome::Error => &mut self.error,
            Outcome::Skipped => &mut self.skipped,
            Outcome::Quarantined => &mut self.quarantined,
            Outcome::Running => &mut self.running,
        } += 1;
    }

    pub fn total(&self) -> usize {
        self.passed + self.flaky + self.failed + self.error + self.skipped + self.quarantined + self.running
    }

    /// Under the names that users' CI reads.
    fn published(&self) -> [(&'static str, usize); 5] {
        [
            ("total", self.total()),
            ("skipped", self.skipped + self.quarantined + self.running),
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
        let rest = [
            (self.flaky, "flaky"),
            (self.failed, "failed"),
            (self.error, "in error"),
            (self.skipped, "skipped"),
            (self.quarantined, "quarantined"),
            (self.running, "running"),
        ];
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
    for (ticket, cells) in report.entries.iter().filter_map(Entry::ticket).counts().into_iter().sorted() {
        json["quarantine"][ticket] = Counts { quarantined: cells, ..Counts::default() }.json();
    }
    for entry in &report.entries {
        for metric in entry.metrics() {
            json["metrics"][entry.id()][&metric.name] = json!(metric);
        }
    }
    json
}

/// One CloudWatch datum.
#[derive(Clone, Debug, PartialEq)]
pub struct Metric {
    pub name: String,
    pub value: f64,
    pub kind: MetricKind,
    /// Its name and value; none for the figure over all cells.
    pub dimension: Option<(&'static str, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MetricKind {
    Count,
    Percent,
    /// By a step, in a unit of its own.
    Measured,
}

pub fn metrics<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Vec<Metric> {
    let entries = runs.into_iter().flat_map(|run| Entry::all(Path::new(""), run)).collect_vec();
    let mut metrics = metrics_of(entries.iter().map(|entry| entry.outcome).collect(), None);
    // Each value of each dimension is a metric that costs money, so the tests' own axes are left out.
    for (name, values) in DIMENSIONS.into_iter().zip(by_dimension(&entries).into_values()) {
        metrics.extend(values.into_iter().flat_map(|(value, counts)| metrics_of(counts, Some((name, value.into())))));
    }
    // CloudWatch refuses a whole request for one name that is too long, or is not ASCII.
    let fit =
        |text: &str, most| text.chars().map(|c| if matches!(c, ' '..='~') { c } else { '?' }).take(most).collect();
    for entry in entries.iter().filter(|entry| !entry.is_partial()) {
        metrics.extend(entry.metrics().map(|it| Metric {
            name: fit(&it.name, 255),
            value: it.value,
            kind: MetricKind::Measured,
            dimension: Some(("cell", fit(entry.id(), 1024))),
        }));
    }
    metrics
}

fn metrics_of(counts: Counts, dimension: Option<(&'static str, String)>) -> Vec<Metric> {
    let metric = |name: &str, value, kind| Metric { name: name.into(), value, kind, dimension: dimension.clone() };
    let red = counts.failed + counts.error;
    let rate = metric("failure_rate", 100.0 * red as f64 / counts.total().max(1) as f64, MetricKind::Percent);
    let numbers = counts.published().into_iter().chain([("failures_errors", red)]);
    numbers.map(|(name, number)| metric(name, number as f64, MetricKind::Count)).chain([rate]).collect()
}
