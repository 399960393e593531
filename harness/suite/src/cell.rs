//! One cell of a suite's matrix. These types are part of the journal's format.

use std::borrow::Cow;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_input::yaml;

/// One test in one place, on one instance type, OS and scheduler.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// `TEST[REGION-INSTANCE-OS-SCHEDULER-ZONE-AXES]`, unique in its run.
    pub id: String,
    pub test: Arc<Test>,
    pub place: Place,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub os: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scheduler: Option<Arc<str>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_config: Option<Arc<Value>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub benchmarks: Option<Arc<Value>>,
    /// Its value on each of its test's own axes, which is null where its entry lacks the axis.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub axes: Option<Arc<IndexMap<String, Value>>>,
    /// The values of the scenario's `variants`. Empty until they are applied.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub variant: IndexMap<String, Value>,
}

impl Cell {
    /// This cell with one value of a variant, which its id gains.
    pub fn with_variant(&self, name: &str, value: Value) -> Self {
        let mut cell = self.with_label(&label(&value));
        cell.variant.insert(name.to_owned(), value);
        cell
    }

    /// This cell with `label` at the end of its id's brackets.
    pub fn with_label(&self, label: &str) -> Self {
        let open = self.id.strip_suffix(']').unwrap_or(&self.id);
        Self { id: format!("{open}-{label}]"), ..self.clone() }
    }

    pub fn axes(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.axes.iter().flat_map(|axes| axes.iter())
    }

    /// The values that it has on its test's own axes, and those of its variants.
    pub fn own_values(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.axes().filter(|(_, value)| !value.is_null()).chain(&self.variant)
    }

    /// Those values as they stand in its id.
    pub fn own_labels(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.own_values().map(|(name, value)| (name.as_str(), label(value)))
    }

    pub fn has_own(&self, name: &str) -> bool {
        self.own_values().any(|(own, _)| own == name)
    }

    /// Its instance type, unless that is another service's.
    pub fn ec2_instance(&self) -> Option<&str> {
        self.instance.as_deref().filter(|name| !is_of_another_service(name))
    }

    /// `test_x[DIMENSIONS]`: its id without the suite and the file.
    pub fn short_id(&self) -> &str {
        self.id.get(self.test.name_length() - self.test.function.len()..).unwrap_or(&self.id)
    }

    /// What stands between the brackets of the id, before any label.
    pub(crate) fn id_parts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let dimensions = [&self.instance, &self.os, &self.scheduler].into_iter().filter_map(Option::as_deref);
        let zone = self.place.zone().or((!self.test.is_plain()).then_some("None"));
        let own = self.axes().filter(|(_, value)| !value.is_null()).map(|(_, value)| label(value));
        [self.place.label()].into_iter().chain(dimensions).chain(zone).map(Cow::from).chain(own)
    }

    /// The id that the suite gave the cell, before it gained the labels of variants.
    pub fn base_id(&self) -> Cow<'_, str> {
        let end = self.test.name_length() + self.id_parts().map(|part| 1 + part.len()).sum::<usize>();
        let Some(labels) = self.id.get(end..).filter(|rest| rest.starts_with('-')) else {
            return self.id.as_str().into();
        };
        let copy = labels[1..].split(['-', ']']).next().filter(|label| is_copy_label(label));
        format!("{}]", &self.id[..end + copy.map_or(0, |label| 1 + label.len())]).into()
    }

    /// All that a suite says of the cell.
    pub fn fingerprint(&self) -> String {
        let Self { test, place, instance, os, scheduler, test_config, benchmarks, axes, .. } = self;
        let mut all = serde_json::json!([test, place.name(), instance, os, scheduler, test_config, benchmarks, axes]);
        all.sort_all_objects();
        all.to_string()
    }

    /// The cell's value on an axis, as a suite file has it.
    pub fn value(&self, axis: Axis) -> Option<&str> {
        match axis {
            Axis::Regions => Some(self.place.name()),
            Axis::Instances => self.instance.as_deref(),
            Axis::Oss => self.os.as_deref(),
            Axis::Schedulers => self.scheduler.as_deref(),
        }
    }
}

fn label(value: &Value) -> Cow<'_, str> {
    value.as_str().or(yaml::spelling(value)).map_or_else(|| value.to_string().into(), Cow::from)
}

/// Whether a type is not EC2's, such as `db.t3.micro`, `cache.t4g.small` or `r6g.large.search`.
pub fn is_of_another_service(instance_type: &str) -> bool {
    const STARTS: [&str; 11] = ["cache", "dax", "db", "dc2", "dms", "express", "kafka", "ml", "mq", "ra3", "stream"];
    instance_type.split_once('.').is_some_and(|(start, _)| STARTS.contains(&start))
        || instance_type.rsplit_once('.').is_some_and(|(_, end)| ["search", "elasticsearch"].contains(&end))
}

/// Cells that would share an id get this and a number, from the second on.
pub(crate) const COPY_LABEL: &str = "dup";

pub(crate) fn is_copy_label(label: &str) -> bool {
    label.strip_prefix(COPY_LABEL).is_some_and(|number| number.parse::<u32>().is_ok())
}

/// A list of a `dimensions` entry whose values multiply the cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    Regions,
    Instances,
    Oss,
    Schedulers,
}

impl Axis {
    pub const ALL: [Self; 4] = [Self::Regions, Self::Instances, Self::Oss, Self::Schedulers];

    /// Its key in a suite file, and its flag's name.
    pub fn key(self) -> &'static str {
        match self {
            Self::Regions => "regions",
            Self::Instances => "instances",
            Self::Oss => "oss",
            Self::Schedulers => "schedulers",
        }
    }
}

/// A test's name: `web/deploys`, or as pytest has it, `storage/test_efs.py::test_multiple_efs`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Test {
    pub suite: String,
    /// Empty in a plain name.
    pub file: String,
    pub function: String,
}

impl Test {
    pub fn is_plain(&self) -> bool {
        self.file.is_empty()
    }

    /// How it stands in a suite file, under its suite.
    pub(crate) fn key(&self) -> String {
        if self.is_plain() { self.function.clone() } else { format!("{}::{}", self.file, self.function) }
    }

    pub(crate) fn name_length(&self) -> usize {
        let file = if self.is_plain() { 0 } else { self.file.len() + "::".len() };
        self.suite.len() + "/".len() + file + self.function.len()
    }

    /// The file's name without `.py`.
    pub fn module(&self) -> &str {
        self.file.strip_suffix(".py").unwrap_or(&self.file)
    }

    /// What `-f` selects: the file's name without `test_` and `.py`, or a plain name.
    pub fn feature(&self) -> &str {
        if self.is_plain() {
            return &self.function;
        }
        self.module().strip_prefix("test_").unwrap_or(self.module())
    }

    /// The scenario's folder, below `suites/`.
    pub fn folder(&self) -> PathBuf {
        [&self.suite, self.module(), &self.function].iter().collect()
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.suite, self.key())
    }
}

/// Where a cell runs, as its suite asked for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Region(Arc<str>),
    Zone {
        region: Arc<str>,
        zone: Arc<str>,
    },
    /// The zone is known only once capacity is found.
    Reserved(Arc<ReservationRequest>),
}

impl Place {
    /// The region, zone id or reservation variable that stands under `regions`.
    pub fn name(&self) -> &str {
        match self {
            Self::Region(name) | Self::Zone { zone: name, .. } => name,
            Self::Reserved(request) => &request.variable,
        }
    }

    /// The region, or `reserved`, which keeps a cell's id the same wherever it lands.
    pub fn label(&self) -> &str {
        self.region().unwrap_or("reserved")
    }

    pub fn region(&self) -> Option<&str> {
        match self {
            Self::Region(region) | Self::Zone { region, .. } => Some(region),
            Self::Reserved(_) => None,
        }
    }

    pub fn zone(&self) -> Option<&str> {
        match self {
            Self::Zone { zone, .. } => Some(zone),
            _ => None,
        }
    }

    pub fn reservation(&self) -> Option<&ReservationRequest> {
        match self {
            Self::Reserved(request) => Some(request),
            _ => None,
        }
    }

    /// Every region in which the cell may come to run.
    pub fn regions(&self) -> Vec<&str> {
        match self {
            Self::Reserved(request) => request.regions.iter().map(String::as_str).collect(),
            _ => self.region().into_iter().collect(),
        }
    }
}

/// What a reservation variable asks for. Its parts land in one zone, or not at all.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReservationRequest {
    pub variable: String,
    pub parts: Vec<ReservationPart>,
    /// Where to look, in order, once `--reserve-in` and `-r` have had their say.
    pub regions: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ReservationPart {
    pub kind: ReservationKind,
    pub instance_type: String,
    pub count: u32,
    pub hours: u32,
    pub platform: Platform,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReservationKind {
    OnDemand,
    /// On demand, inside a cluster placement group.
    Grouped,
    /// A capacity block that the account already holds. It is never bought, changed or cancelled.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Platform {
    Linux,
    Rhel,
}

impl Platform {
    pub fn of_os(os: &str) -> Self {
        if os.to_ascii_lowercase().contains("rhel") { Self::Rhel } else { Self::Linux }
    }

    /// The name that EC2 uses.
    pub fn name(self) -> &'static str {
        match self {
            Self::Linux => "Linux/UNIX",
            Self::Rhel => "Red Hat Enterprise Linux",
        }
    }
}
