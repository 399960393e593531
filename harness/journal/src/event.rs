//! The journal's lines. A change here must keep every released journal readable.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_suite::Cell;

use crate::{Fault, Measurement, Outcome, Resource, ResourceId, RunPolicy};

/// The version of the format that this build writes.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub at: Timestamp,
    pub event: Event,
}

/// `cell` is a position in `RunStarted::cells`. An event about an attempt concerns that cell's latest one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    /// One line holds the whole plan, so that a crash cannot leave a run that seems to have fewer cells.
    RunStarted {
        format: u32,
        info: Box<RunInfo>,
        cells: Vec<Cell>,
    },
    /// The account behind a region's credentials, known before anything is created there.
    Account {
        region: String,
        account: String,
    },
    AttemptStarted {
        cell: usize,
        site: Site,
    },
    /// What the attempt is busy with: a step, or a part of its set-up.
    Doing {
        cell: usize,
        what: String,
    },
    StepEnded {
        cell: usize,
        step: Step,
    },
    /// Test cases that an external command reported, in a JUnit file relative to the run's folder.
    ExternalResults {
        cell: usize,
        file: PathBuf,
    },
    /// Without a fault, it passed.
    AttemptEnded {
        cell: usize,
        fault: Option<Fault>,
    },
    CellEnded {
        cell: usize,
        outcome: Outcome,
        fault: Option<Fault>,
    },
    CellKept {
        cell: usize,
        kept: Kept,
    },
    /// Trouble beside the verdict, such as a failed `finally` step or a validator's warning.
    Note {
        cell: Option<usize>,
        message: String,
    },
    /// About to be created. It must be removed before the resources that it `needs`. `cell` is its only user.
    Intent {
        id: ResourceId,
        resource: Resource,
        cell: Option<usize>,
        needs: Vec<ResourceId>,
    },
    Created {
        id: ResourceId,
    },
    /// A reservation's new count.
    Resized {
        id: ResourceId,
        count: u32,
    },
    Removing {
        id: ResourceId,
    },
    /// It is gone, or never came to be.
    Removed {
        id: ResourceId,
    },
    Leaked {
        id: ResourceId,
        reason: String,
    },
    /// It was left behind, and the user has taken it over.
    Forgotten {
        id: ResourceId,
    },
    /// Left on purpose, until `clean`.
    ResourceKept {
        id: ResourceId,
    },
    /// Nothing new starts from here on.
    Stopping {
        reason: String,
        signal: Option<i32>,
    },
    RunEnded {},
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    /// `20270102-081500-k3x9q2`. Ids sort by time.
    pub id: String,
    pub target: TargetKind,
    /// The time in the resources' tags. The run is over by then.
    pub expires: Timestamp,
    /// The suite file, as it was named.
    pub suite: Option<String>,
    /// The suite's variables, with the values that were used.
    pub variables: BTreeMap<String, Value>,
    /// The options of `run`, for `rerun` and `clean`.
    pub options: Value,
    pub allow_skips: bool,
    pub shard: Option<Shard>,
    /// Equal in the shards of one run, and only in those.
    pub shard_group: Option<String>,
    /// The id of the run that this one repeats.
    pub rerun_of: Option<String>,
    #[serde(default, skip_serializing_if = "RunPolicy::is_default")]
    pub policy: RunPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TargetKind {
    #[default]
    Local,
    Emulated,
    Aws,
}

impl fmt::Display for TargetKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Local => "local",
            Self::Emulated => "emulated",
            Self::Aws => "aws",
        })
    }
}

impl FromStr for TargetKind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Local, Self::Emulated, Self::Aws]
            .into_iter()
            .find(|kind| kind.to_string() == text)
            .ok_or("use `local`, `emulated` or `aws`")
    }
}

/// Shard `number` of `total`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub number: u32,
    pub total: u32,
}

/// Where an attempt runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub region: String,
    pub zone: Option<String>,
    /// The most instances that it may run at once, by type.
    pub instances: BTreeMap<String, u32>,
    /// Whether those take seats in a reservation.
    pub reserved: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub name: String,
    /// `file:line`.
    pub location: String,
    /// How many steps enclose it. An enclosing step ends, and is recorded, after those inside it.
    pub depth: u8,
    pub status: StepStatus,
    pub millis: u64,
    pub tries: u32,
    /// Its output, relative to the run's folder.
    pub log: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Measurement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepStatus {
    Passed,
    Failed,
    Skipped,
}

/// What `shell` and `rerun` need to return to a kept cell.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kept {
    pub cluster: Option<String>,
    /// The SSH user of the cluster's OS.
    pub user: Option<String>,
    /// The scenario's name for each stack, and the target's.
    pub stacks: BTreeMap<String, String>,
    pub key_name: Option<String>,
    pub key_path: Option<PathBuf>,
    /// `USER@HOST[:PORT]` of the cluster's bastion.
    pub bastion: Option<String>,
    /// The nodes that the scenario named: `USER@HOST[:PORT]` of each hop, the node's last.
    pub nodes: BTreeMap<String, Vec<String>>,
    /// The number of the attempt that was kept, if it is not the last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempt: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unique: Option<String>,
    /// The folder with its captures and its steps' files, relative to the run's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<PathBuf>,
}
