//! What a run creates, in just the detail that removing it needs.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A resource's position among those of its run.
pub type ResourceId = usize;

/// Each is named before it is created, so that it can be found when the reply to its creation was lost.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    Stack {
        region: String,
        name: String,
    },
    Cluster {
        region: String,
        name: String,
    },
    /// `name` is its client token and the value of its name tag.
    Reservation {
        region: String,
        name: String,
        zone: String,
        instance_type: String,
        count: u32,
    },
    PlacementGroup {
        region: String,
        name: String,
    },
    KeyPair {
        region: String,
        name: String,
    },
    /// What the run put below `prefix` in a bucket that it does not own.
    Objects {
        region: String,
        bucket: String,
        prefix: String,
    },
    /// The stacks that an external command made: they carry no tags of ours, but their names end in `suffix`.
    Suffixed {
        region: String,
        suffix: String,
    },
    /// The emulated AWS that the run `run` started, with the containers of its instances.
    Emulator {
        run: String,
    },
    /// Whatever a step made, which `command` removes when run in `folder`, relative to the run's folder.
    Undo {
        region: String,
        step: String,
        command: String,
        env: BTreeMap<String, String>,
        /// The rest of its environment, which holds secrets.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        secret_env: BTreeMap<String, Vec<Piece>>,
        folder: PathBuf,
    },
}

/// A part of a value that is recorded without its secrets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Piece {
    Text(String),
    /// The value of this variable of the runner's environment.
    Variable(String),
}

impl Resource {
    /// Its name, for one that carries our tags.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Stack { name, .. }
            | Self::Cluster { name, .. }
            | Self::Reservation { name, .. }
            | Self::PlacementGroup { name, .. }
            | Self::KeyPair { name, .. } => Some(name),
            Self::Objects { .. } | Self::Suffixed { .. } | Self::Emulator { .. } | Self::Undo { .. } => None,
        }
    }

    pub fn region(&self) -> &str {
        match self {
            Self::Stack { region, .. }
            | Self::Cluster { region, .. }
            | Self::Reservation { region, .. }
            | Self::PlacementGroup { region, .. }
            | Self::KeyPair { region, .. }
            | Self::Objects { region, .. }
            | Self::Suffixed { region, .. }
            | Self::Undo { region, .. } => region,
            Self::Emulator { .. } => "all regions",
        }
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack { name, .. } => write!(f, "stack {name}"),
            Self::Cluster { name, .. } => write!(f, "cluster {name}"),
            Self::Reservation { name, zone, instance_type, .. } => {
                write!(f, "reservation {name} of {instance_type} at {zone}")
            }
            Self::PlacementGroup { name, .. } => write!(f, "placement group {name}"),
            Self::KeyPair { name, .. } => write!(f, "key pair {name}"),
            Self::Objects { bucket, prefix, .. } => write!(f, "objects s3://{bucket}/{prefix}"),
            Self::Suffixed { suffix, .. } => write!(f, "stacks *{suffix}"),
            Self::Emulator { run } => return write!(f, "emulator of the run {run}"),
            Self::Undo { step, .. } => write!(f, "what step `{step}` made"),
        }?;
        write!(f, " in {}", self.region())
    }
}
