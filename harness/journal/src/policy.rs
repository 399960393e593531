//! What the settings and the flags said of judging a run, so that its reports need neither.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// Cells are positions in the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunPolicy {
    /// Dollars an hour, by instance type.
    pub prices: BTreeMap<String, f64>,
    /// The cells of each owner.
    pub owners: BTreeMap<String, Vec<usize>>,
    pub quarantine: Vec<Quarantine>,
    /// Whether the numbers of its passing cells are the new baselines.
    pub accepts_metrics: bool,
    /// What it leaves out, if it goes on from what an earlier run kept.
    pub partial: Option<String>,
}

impl RunPolicy {
    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quarantine {
    pub ticket: String,
    /// Its last day, in UTC.
    pub until: Date,
    pub is_expired: bool,
    /// In order.
    pub cells: Vec<usize>,
}
