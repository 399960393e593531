//! What the command line asks of every cell.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shakedown_scenario::InstallOptions;

use crate::Suspensions;

/// What [`Options::existing`] calls the stacks behind `network` and `bucket`.
pub const VPC_STACK: &str = "network:vpc";
pub const BUCKET_STACK: &str = "files:bucket";

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Needed if any scenario has nodes.
    pub key: Option<Key>,
    /// Stacks to use in place of a scenario's, by the scenario's name for them. They are never changed or removed.
    pub existing: BTreeMap<String, String>,
    pub existing_bucket: Option<String>,
    pub existing_cluster: Option<String>,
    /// In place of a new `unique`: the one that a kept cell had.
    pub unique: Option<String>,
    /// Ends the name of every stack and cluster.
    pub suffix: Option<String>,
    pub keep_all: bool,
    pub keep_failed: bool,
    pub install: InstallOptions,
    /// Added to the external command's arguments.
    pub external_arguments: Vec<String>,
    pub suspensions: Suspensions,
}

#[derive(Clone, Debug)]
pub enum Key {
    /// A key pair that exists.
    Given { name: String, path: PathBuf },
    /// Made for this run, and imported into each region that needs it.
    Own { path: PathBuf, public: String },
}

impl Key {
    pub fn path(&self) -> &PathBuf {
        let (Self::Given { path, .. } | Self::Own { path, .. }) = self;
        path
    }
}
