//! The little of a run that history needs. It is saved beside the journal, which is some forty times larger.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use shakedown_journal::{Cause, Outcome, Run, TargetKind};

use crate::groups::signature;
use crate::report::Entry;

pub(crate) const FILE_NAME: &str = "history.json";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub id: String,
    pub target: TargetKind,
    pub started: Timestamp,
    pub shard_group: Option<String>,
    pub tests: BTreeMap<String, Vec<Sample>>,
}

/// What follows the test's name in a cell's id, its outcome, its last attempt's milliseconds, and its fault's signature.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Sample(pub String, pub Outcome, pub u64, pub Option<String>);

impl Digest {
    pub fn of(run: &Run) -> Self {
        let mut tests = BTreeMap::<_, Vec<_>>::new();
        for entry in Entry::all(Path::new(""), run) {
            if entry.fault.as_ref().is_some_and(|fault| fault.cause == Cause::Interrupted) {
                continue;
            }
            let (test, label) = super::key(&entry.record.cell);
            let millis = entry.record.attempts.last().map_or(0, |last| entry.duration_of(last).as_millis() as u64);
            let signature = entry.fault.as_ref().filter(|_| entry.is_red()).map(signature);
            tests.entry(test).or_default().push(Sample(label.to_owned(), entry.outcome, millis, signature));
        }
        let info = &run.info;
        Self {
            id: info.id.clone(),
            target: info.target,
            started: run.started,
            shard_group: info.shard_group.clone(),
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
        match serde_json::from_slice(&saved) {
            Ok(digest) => (Some(digest), saved.len() as u64),
            Err(_) => {
                let size = fs::metadata(folder.join(shakedown_journal::FILE_NAME)).map_or(0, |file| file.len());
                (shakedown_journal::read(folder).ok().map(|run| Self::of(&run)), size)
            }
        }
    }
}
