//! The names that expressions see.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::Serde;
use serde::Serialize;
use shakedown_input::{Diagnostic, Located};
use shakedown_journal::TargetKind;
use shakedown_suite::{Cell, Facts, ReservationKind};

use crate::Data;
use crate::filters::invalid;

/// Known from the suite alone.
pub(crate) const CELL_NAMES: [&str; 10] = [
    "region",
    "instance",
    "os",
    "scheduler",
    "test_config",
    "benchmarks",
    "target",
    "partition",
    "reserved",
    "capacity_block",
];
/// What set-up creates.
pub(crate) const SET_UP_NAMES: [&str; 5] = ["network", "bucket", "files", "stacks", "failures"];
pub(crate) const CLUSTER_NAMES: [&str; 2] = ["cluster", "reply"];
pub(crate) const COMMAND_NAMES: [&str; 4] = ["stdout", "stderr", "exit_code", "node"];

/// Known once an attempt has its place, before it creates anything. What its scenario never names is `None`.
#[derive(Clone, Debug, Default, Serialize)]
pub struct SiteFacts {
    pub az_id: Option<String>,
    pub availability_zone: Option<String>,
    pub instance_facts: Option<Value>,
    pub unique: String,
    pub tags: BTreeMap<String, String>,
    pub ssh_user: Option<String>,
    pub key_name: Option<String>,
    pub ssh_allowed_cidr: Option<String>,
    pub capacity_reservation_framework_placement_group: Option<String>,
    pub capacity_block_id: Option<String>,
}

pub fn to_value(value: impl Serialize) -> Value {
    Serde(value).into()
}

#[derive(Clone, Debug, Default)]
pub struct Scope(BTreeMap<String, Value>);

impl Scope {
    /// What the suite says of a cell that runs in `region`.
    pub fn of_cell(cell: &Cell, region: &str, target: TargetKind, facts: &Facts) -> Self {
        let parts = cell.place.reservation().map_or(&[][..], |request| &request.parts);
        let values = [
            to_value(region),
            to_value(&cell.instance),
            to_value(&cell.os),
            to_value(&cell.scheduler),
            to_value(&cell.test_config),
            to_value(&cell.benchmarks),
            to_value(target),
            to_value(facts.partition(region)),
            to_value(!parts.is_empty()),
            to_value(parts.iter().any(|part| part.kind == ReservationKind::Block)),
        ];
        let mut scope = Self(CELL_NAMES.map(str::to_owned).into_iter().zip(values).collect());
        scope.extend(&to_value(&cell.variant));
        scope
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name)
    }

    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }

    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut scope = self.clone();
        scope.set(name, value);
        scope
    }

    /// Gives a name the value that it has in `other`, or none.
    pub fn copy(&mut self, name: &str, other: &Self) {
        match other.get(name) {
            Some(value) => self.set(name, value),
            None => drop(self.0.remove(name)),
        }
    }

    /// Sets `name.key`, and keeps the other keys.
    pub fn set_key(&mut self, name: &str, key: &str, value: impl Into<Value>) {
        self.merge(&Self::default().with(name, Self::default().with(key, value).to_value()));
    }

    /// Adds the keys of each of the other's maps to the map of that name.
    pub fn merge(&mut self, other: &Self) {
        for (name, more) in &other.0 {
            let mut map = Self::default();
            self.get(name).into_iter().chain([more]).for_each(|keys| map.extend(keys));
            self.set(name, map.to_value());
        }
    }

    /// Makes a name of each key of a map.
    pub fn extend(&mut self, map: &Value) {
        let entries = map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten();
        self.0.extend(entries.map(|(key, value)| (key.to_string(), value)));
    }

    /// A name that fails, with this reason, when it is read.
    pub fn forbid(&mut self, name: &str, reason: String) {
        self.set(name, invalid(reason));
    }

    /// So that no step judges the output of another than the command just before it.
    pub fn forget_output(&mut self) {
        self.0.retain(|name, _| !COMMAND_NAMES.contains(&name.as_str()) && name != "result");
    }

    /// Evaluates variables in order, each of which sees those before it, and returns just them.
    pub fn define(&mut self, vars: &IndexMap<String, Located<Data>>) -> Result<Self, Diagnostic> {
        let mut defined = Self::default();
        for (name, data) in vars {
            let wrong = |trouble| Diagnostic::new(format!("cannot evaluate `{name}`: {trouble}")).at(&data.location);
            self.set(name, data.evaluate(self).map_err(wrong)?);
            defined.copy(name, self);
        }
        Ok(defined)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn to_value(&self) -> Value {
        Value::from_object(self.0.clone())
    }
}
