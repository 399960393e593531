//! What earlier runs on one target say about a test or a cell.

mod digest;
mod past;
mod series;

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use shakedown_journal::{Outcome, Run, TargetKind};
use shakedown_suite::Cell;

pub(crate) use self::digest::{Digest, FILE_NAME};
use self::past::{CellPast, TestPast};
use crate::counts::Counts;
use crate::groups::signature_with_output;
use crate::report::Entry;

/// How much a run reads before it starts: five months of nights with 1,000 cells each.
const RECENT_BYTES: u64 = 12 << 20;

#[derive(Debug, Default)]
pub struct History {
    /// Oldest first.
    runs: Vec<PastRun>,
    tests: BTreeMap<String, TestPast>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PastRun {
    pub id: String,
    pub started: Timestamp,
}

/// How a cell's outcome compares with earlier runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trend<'a> {
    New,
    /// It has gone wrong in the same way since that run.
    Known(&'a PastRun),
    /// It passes at once, and failed when it was last tested.
    Fixed,
}

#[derive(Debug, Serialize)]
pub struct TestHistory<'a> {
    pub test: &'a str,
    /// Its id, if this is the history of one cell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cell: Option<String>,
    pub runs: usize,
    pub cells: Counts,
    /// In percent of the cells that passed or failed. Errors and skips say nothing about the product.
    pub pass_rate: Option<f64>,
    /// The percentage of the same cells that passed only on a retry, or that came and went between runs.
    pub flakiness: Option<f64>,
    /// The median of its latest cells.
    pub seconds: Option<f64>,
    pub first_failure: Option<&'a PastRun>,
    /// One of its cells has failed in every run that tested it from this one on.
    pub failing_since: Option<&'a PastRun>,
    /// The ids of the cells that have failed more than once, and never passed.
    pub always_failing: Vec<String>,
    pub metrics: Vec<MetricHistory<'a>>,
}

impl TestHistory<'_> {
    pub fn name(&self) -> &str {
        self.cell.as_deref().unwrap_or(self.test)
    }
}

#[derive(Debug, Serialize)]
pub struct MetricHistory<'a> {
    pub cell: String,
    pub name: &'a str,
    pub unit: &'a str,
    pub baseline: Option<f64>,
    /// Oldest first.
    pub values: Vec<PastValue<'a>>,
}

#[derive(Debug, Serialize)]
pub struct PastValue<'a> {
    pub run: &'a PastRun,
    pub value: f64,
    /// Whether its cell did.
    pub passed: bool,
}

/// By a metric's name and unit.
pub type Baselines = BTreeMap<(String, String), f64>;

impl History {
    /// The latest runs in `reports`, or those before the run with the id `before`, without that run's other shards.
    pub fn load(reports: &Path, target: TargetKind, before: Option<&str>) -> Self {
        let is_later = |name: &str| before.is_some_and(|before| second(name) > second(before));
        let mut bytes = 0;
        let mut digests = vec![];
        for (name, folder) in folders(reports).filter(|(name, _)| !is_later(name)) {
            let (digest, size) = Digest::read(&folder);
            digests.extend(digest.filter(|digest| digest.target == target));
            bytes += if before.is_some_and(|id| name.starts_with(id)) { 0 } else { size };
            if bytes > RECENT_BYTES {
                break;
            }
        }
        if let Some(own) = digests.iter().find(|digest| Some(digest.id.as_str()) == before) {
            let (started, run) = (own.started, own.whole_run().to_owned());
            digests.retain(|digest| digest.started < started && digest.whole_run() != run);
        }
        Self::fold(digests)
    }

    /// The last `runs` runs in `reports`, however much there is to read.
    pub fn load_last(reports: &Path, target: TargetKind, runs: usize) -> Self {
        // Names do not order the runs of one second.
        let seconds = folders(reports).chunk_by(|(name, _)| second(name));
        let digests = seconds.into_iter().flat_map(|(_, folders)| {
            folders.filter_map(|(_, folder)| Digest::read(&folder).0).sorted_by_key(|digest| digest.started).rev()
        });
        let mut seen = HashSet::new();
        let wanted = |digest: &Digest| {
            seen.insert(digest.whole_run().to_owned());
            seen.len() <= runs
        };
        Self::fold(digests.filter(|digest| digest.target == target).take_while(wanted).collect())
    }

    fn fold(digests: Vec<Digest>) -> Self {
        let mut history = Self::default();
        let digests = digests.into_iter().unique_by(|digest| digest.id.clone()).sorted_by_key(|digest| digest.started);
        // Shards are one run: a test that fails in one is not fixed by passing in the next.
        let mut runs = IndexMap::<_, Vec<_>>::new();
        for digest in digests {
            runs.entry(digest.whole_run().to_owned()).or_default().push(digest);
        }
        for Digest { id, started, tests, accepts_metrics, .. } in
            runs.into_values().filter_map(|shards| shards.into_iter().reduce(Digest::join))
        {
            for (test, samples) in tests {
                history.tests.entry(test).or_default().add(history.runs.len(), samples, accepts_metrics);
            }
            history.runs.push(PastRun { id, started });
        }
        history
    }

    /// Oldest first.
    pub fn runs(&self) -> &[PastRun] {
        &self.runs
    }

    /// How long one attempt usually takes. Rotation changes a cell's id, so its test stands in for a cell not yet seen.
    pub fn duration(&self, cell: &Cell) -> Option<Duration> {
        let (test, label) = key(cell);
        self.tests.get(&test)?.duration(Some(label))
    }

    /// Of the cell at position `cell` in `run`. With no earlier run, nothing is new.
    pub fn trend(&self, run: &Run, cell: usize) -> Option<Trend<'_>> {
        self.trend_of(&Entry::new(Path::new(""), run, run.cells.get(cell)?))
    }

    pub(crate) fn trend_of(&self, entry: &Entry) -> Option<Trend<'_>> {
        let (test, label) = key(&entry.record.cell);
        let past = self.tests.get(&test);
        match entry.outcome {
            _ if self.runs.is_empty() || !entry.has_run() => None,
            Outcome::Passed => {
                past?.cells.get(label)?.failing_since.filter(|_| !entry.is_partial()).map(|_| Trend::Fixed)
            }
            Outcome::Failed | Outcome::Error => {
                let signature = signature_with_output(entry.fault.as_ref()?);
                let since = past.and_then(|past| past.since(label, &signature));
                Some(since.map_or(Trend::New, |run| Trend::Known(&self.runs[run])))
            }
            Outcome::Flaky | Outcome::Skipped | Outcome::Quarantined | Outcome::Running => None,
        }
    }

    pub fn baselines(&self, cell: &Cell) -> Baselines {
        self.metrics(cell).filter_map(|it| Some(((it.name.into(), it.unit.into()), it.baseline?))).collect()
    }

    pub(crate) fn metrics(&self, cell: &Cell) -> impl Iterator<Item = MetricHistory<'_>> {
        let (test, label) = key(cell);
        let past = self.tests.get(&test).and_then(|past| past.cells.get(label));
        past.into_iter().flat_map(|past| self.metrics_of(cell.id.clone(), past))
    }

    fn metrics_of<'a>(&'a self, id: String, past: &'a CellPast) -> impl Iterator<Item = MetricHistory<'a>> {
        past.metrics.iter().map(move |((name, unit), series)| {
            let values =
                series.points.iter().map(|&(run, value, passed)| PastValue { run: &self.runs[run], value, passed });
            MetricHistory { cell: id.clone(), name, unit, baseline: series.baseline(), values: values.collect() }
        })
    }

    /// By name.
    pub fn tests(&self) -> impl Iterator<Item = TestHistory<'_>> {
        self.tests.iter().map(|(test, past)| self.sum_up(test, past, past.cells.iter().collect()))
    }

    /// By id.
    pub fn cells(&self) -> impl Iterator<Item = TestHistory<'_>> {
        self.tests.iter().flat_map(move |(test, past)| {
            past.cells.iter().map(move |(label, cell)| TestHistory {
                cell: Some(format!("{test}{label}")),
                runs: cell.counts.total(),
                seconds: cell.duration().map(|duration| duration.as_secs_f64()),
                ..self.sum_up(test, past, vec![(label, cell)])
            })
        })
    }

    fn sum_up<'a>(&'a self, test: &'a str, past: &TestPast, cells: Vec<(&String, &'a CellPast)>) -> TestHistory<'a> {
        let sum = |of: fn(&CellPast) -> usize| cells.iter().map(|(_, cell)| of(cell)).sum::<usize>();
        let counts = Counts {
            passed: sum(|it| it.counts.passed),
            flaky: sum(|it| it.counts.flaky),
            failed: sum(|it| it.counts.failed),
            error: sum(|it| it.counts.error),
            skipped: sum(|it| it.counts.skipped),
            ..Counts::default()
        };
        let tested = counts.passed + counts.flaky + counts.failed;
        let percent = |cells: usize| (tested > 0).then(|| 100.0 * cells.min(tested) as f64 / tested as f64);
        let current = || cells.iter().filter(|(_, cell)| past.is_current(cell));
        let never_passed = current().filter(|(_, it)| it.counts.failed > 1 && it.counts.passed + it.counts.flaky == 0);
        TestHistory {
            test,
            cell: None,
            runs: past.runs,
            cells: counts,
            pass_rate: percent(counts.passed + counts.flaky),
            flakiness: percent(counts.flaky + sum(|it| it.swings)),
            seconds: past.duration(None).map(|duration| duration.as_secs_f64()),
            first_failure: cells.iter().filter_map(|(_, cell)| cell.first_failure).min().map(|run| &self.runs[run]),
            failing_since: current().filter_map(|(_, cell)| cell.failing_since).min().map(|run| &self.runs[run]),
            always_failing: never_passed.map(|(label, _)| format!("{test}{label}")).collect(),
            metrics: cells.iter().flat_map(|(label, cell)| self.metrics_of(format!("{test}{label}"), cell)).collect(),
        }
    }
}

/// A cell's test, and the rest of its id.
fn key(cell: &Cell) -> (String, &str) {
    let test = cell.test.to_string();
    let label = cell.id.strip_prefix(&test).unwrap_or(&cell.id);
    (test, label)
}

/// The date and time at the start of a run's id.
fn second(id: &str) -> String {
    id.chars().take("20270102-081500".len()).collect()
}

/// The run folders with their names, newest first.
fn folders(reports: &Path) -> impl Iterator<Item = (String, PathBuf)> {
    let entries = fs::read_dir(reports).into_iter().flatten().flatten();
    let named = entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    named.filter(|(name, _)| name.ends_with(".out")).sorted().rev()
}
