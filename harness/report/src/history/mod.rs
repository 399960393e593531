//! What earlier runs on one target say about a test or a cell.

mod digest;
mod past;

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
use self::past::TestPast;
use crate::counts::Counts;
use crate::groups::signature;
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
    pub runs: usize,
    pub cells: Counts,
    /// In percent of the cells that passed or failed. Errors and skips say nothing about the product.
    pub pass_rate: Option<f64>,
    /// The percentage of the same cells that passed only on a retry.
    pub flakiness: Option<f64>,
    /// The median of its latest cells.
    pub seconds: Option<f64>,
    pub first_failure: Option<&'a PastRun>,
    /// Every run that tested it from this one on has had a failure.
    pub failing_since: Option<&'a PastRun>,
}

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
        for Digest { id, started, tests, .. } in
            runs.into_values().filter_map(|shards| shards.into_iter().reduce(Digest::join))
        {
            for (test, samples) in tests {
                history.tests.entry(test).or_default().add(history.runs.len(), samples);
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
            _ if self.runs.is_empty() => None,
            Outcome::Passed => past?.was_failing(label).then_some(Trend::Fixed),
            Outcome::Failed | Outcome::Error => {
                let signature = signature(entry.fault.as_ref()?);
                let since = past.and_then(|past| past.since(label, &signature));
                Some(since.map_or(Trend::New, |run| Trend::Known(&self.runs[run])))
            }
            Outcome::Flaky | Outcome::Skipped => None,
        }
    }

    /// By name.
    pub fn tests(&self) -> impl Iterator<Item = TestHistory<'_>> {
        self.tests.iter().map(|(test, past)| {
            let Counts { passed, flaky, failed, .. } = past.counts;
            let tested = passed + flaky + failed;
            let percent = |cells: usize| (tested > 0).then(|| 100.0 * cells as f64 / tested as f64);
            TestHistory {
                test,
                runs: past.runs,
                cells: past.counts,
                pass_rate: percent(passed + flaky),
                flakiness: percent(flaky),
                seconds: past.duration(None).map(|duration| duration.as_secs_f64()),
                first_failure: past.first_failure.map(|run| &self.runs[run]),
                failing_since: past.failing_since.map(|run| &self.runs[run]),
            }
        })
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
