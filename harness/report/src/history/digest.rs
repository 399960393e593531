//! The little of a run that history needs. It is saved beside the journal, which is some forty times larger.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shakedown_journal::{Cause, Outcome, Run, TargetKind};

use crate::groups::signature_with_output;
use crate::report::Entry;

pub(crate) const FILE_NAME: &str = "history.json";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub id: String,
    pub target: TargetKind,
    pub started: Timestamp,
    pub shard_group: Option<String>,
    /// Whether its cells' numbers are a new start for their baselines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub accepts_metrics: bool,
    /// It went on from a kept cell, and counts for nothing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    pub tests: BTreeMap<String, Vec<Sample>>,
}

/// What follows the test's name in a cell's id, its outcome, its last attempt's milliseconds, its fault's signature,
/// and the name, the unit and the value of each of its metrics.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sample(
    pub String,
    pub Outcome,
    pub u64,
    pub Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")] pub Vec<(String, String, f64)>,
);

impl Digest {
    pub fn of(run: &Run) -> Self {
        let mut tests = BTreeMap::<_, Vec<_>>::new();
        for entry in Entry::all(Path::new(""), run) {
            let is_cut_short = entry.fault.as_ref().is_some_and(|fault| fault.cause == Cause::Interrupted);
            if is_cut_short || entry.is_partial() || entry.outcome == Outcome::Running {
                continue;
            }
            let (test, label) = super::key(&entry.record.cell);
            let millis = entry.record.attempts.last().map_or(0, |last| entry.duration_of(last).as_millis() as u64);
            let outcome = if entry.outcome == Outcome::Quarantined { Outcome::Failed } else { entry.outcome };
            let signature = entry.fault.as_ref().filter(|_| matches!(outcome, Outcome::Failed | Outcome::Error));
            let metrics = entry.metrics().map(|it| (it.name.clone(), it.unit.clone(), it.value)).collect();
            let sample = Sample(label.to_owned(), outcome, millis, signature.map(signature_with_output), metrics);
            tests.entry(test).or_default().push(sample);
        }
        let info = &run.info;
        Self {
            id: info.id.clone(),
            target: info.target,
            started: run.started,
            shard_group: info.shard_group.clone(),
            accepts_metrics: info.policy.accepts_metrics,
            is_partial: info.policy.partial.is_some(),
            tests,
        }
    }

    /// Equal for the shards of one run.
    pub fn whole_run(&self) -> &str {
        self.shard_group.as_ref().unwrap_or(&self.id)
    }

    pub fn join(mut self, shard: Self) -> Self {
        for (test, samples) in shard.tests {
            self.tests.entry(test).or_default().extend(samples);
        }
        self
    }

    /// The digest of the run in `folder`, if it is one, and the bytes that were read for it.
    pub fn read(folder: &Path) -> (Option<Self>, u64) {
        let saved = fs::read(folder.join(FILE_NAME)).unwrap_or_default();
        let counts = |digest: &Self| !digest.is_partial;
        match serde_json::from_slice(&saved) {
            Ok(digest) => (Some(digest).filter(counts), saved.len() as u64),
            Err(_) => {
                let size = fs::metadata(folder.join(shakedown_journal::FILE_NAME)).map_or(0, |file| file.len());
                (shakedown_journal::read(folder).ok().map(|run| Self::of(&run)).filter(counts), size)
            }
        }
    }
}
