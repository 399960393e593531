//! What the command line asks of every cell.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use regex::Regex;
use shakedown_target::InstallOptions;

use crate::suspensions::Suspensions;
use crate::{Resumption, ShowOutput};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Needed if any scenario has nodes.
    pub key: Option<Key>,
    /// Stacks to use in place of a scenario's. They are never changed or removed.
    pub existing: BTreeMap<StackKey, String>,
    pub existing_bucket: Option<String>,
    pub existing_cluster: Option<String>,
    /// In place of a new `unique`: the one that a kept cell had.
    pub unique: Option<String>,
    /// Ends the name of every stack and cluster.
    pub suffix: Option<String>,
    pub keep_all: bool,
    pub keep_failed: bool,
    /// The ids of the zones that are never chosen.
    pub excluded_zones: Vec<String>,
    /// For the external command.
    pub global_build_number: u64,
    pub install: InstallOptions,
    /// Added to the external command's arguments.
    pub external_arguments: Vec<String>,
    pub suspensions: Suspensions,
    pub show_output: Option<ShowOutput>,
    /// The pattern of each quarantine in the journal's policy.
    pub quarantine_patterns: Vec<Regex>,
    /// What a kept cell goes on from.
    pub resumption: Resumption,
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

/// Which of a cell's stacks one is. Flags and the journal have it as text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum StackKey {
    /// By the scenario's name for it.
    Declared(String),
    Vpc,
    Subnets,
    SecondSubnets,
    Bucket,
    /// It only carries the run's tags.
    Marker,
}

impl StackKey {
    const BUILT_IN: [Self; 5] = [Self::Vpc, Self::Subnets, Self::SecondSubnets, Self::Bucket, Self::Marker];

    /// For the name of the stack itself.
    pub(crate) fn short_name(&self) -> &str {
        match self {
            Self::Declared(name) => name,
            Self::Vpc => "vpc",
            Self::Subnets => "subnets",
            Self::SecondSubnets => "second",
            Self::Bucket => "bucket",
            Self::Marker => "marker",
        }
    }
}

impl fmt::Display for StackKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let group = match self {
            Self::Declared(_) => "",
            Self::Vpc | Self::Subnets | Self::SecondSubnets => "network:",
            Self::Bucket => "files:",
            Self::Marker => "run:",
        };
        write!(f, "{group}{}", self.short_name())
    }
}

impl From<&str> for StackKey {
    fn from(text: &str) -> Self {
        Self::BUILT_IN.into_iter().find(|key| key.to_string() == text).unwrap_or_else(|| Self::Declared(text.into()))
    }
}
