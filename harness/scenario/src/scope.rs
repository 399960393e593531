//! The names that expressions see.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object};
use minijinja::{Error, ErrorKind, Value};
use serde::Serialize;
use shakedown_input::{Diagnostic, Located};
use shakedown_journal::{Secrets, TargetKind};
use shakedown_suite::{Cell, ReservationKind};

use crate::expression::{ENVIRONMENT, environ};
use crate::features::Features;
use crate::random::{RANDOM_FUNCTIONS, random_password, uuid};
use crate::{Data, EvalError, Project, Source, Traced, as_typed, plain, to_value};

/// Known from the suite alone.
pub(crate) const CELL_NAMES: [&str; 11] = [
    "region",
    "instance",
    "os",
    "scheduler",
    "test_config",
    "benchmarks",
    "target",
    "target_has",
    "partition",
    "reserved",
    "capacity_block",
];
/// What set-up creates.
pub(crate) const SET_UP_NAMES: [&str; 6] = ["network", "bucket", "files", "stacks", "failures", "stack_info"];
pub(crate) const CLUSTER_NAMES: [&str; 2] = ["cluster", "reply"];
pub(crate) const COMMAND_NAMES: [&str; 4] = ["stdout", "stderr", "exit_code", "node"];
/// The names whose values differ from one target to another.
pub(crate) const TARGET_NAMES: [&str; 3] = ["target", "target_has", "instance_facts"];
/// The names that tell of a failure that was expected.
pub(crate) const FAILURE_NAMES: [&str; 3] = ["failures", "reply", "cluster"];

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

/// The same for the region and the runner. A scenario may give these names values of its own.
#[derive(Clone, Debug, Default, Serialize)]
pub struct RegionFacts {
    pub account_id: Option<String>,
    /// The current image of the cell's OS, for its instance type.
    pub ami: Option<String>,
    /// The names of the zones that may be chosen, and their ids in the same order.
    pub zones: Vec<String>,
    pub zone_ids: Vec<String>,
    pub excluded_zone_ids: Vec<String>,
    /// Absolute, since steps run in a copy of the scenario's folder.
    pub project_dir: String,
}

/// A copy costs the same however many names there are, since each step works on its own.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    names: imbl::OrdMap<String, Traced>,
    secrets: Secrets,
    /// A map of the names that only a cell's Jinja files see.
    pub(crate) template_names: Value,
}

impl Scope {
    /// What the suite says of a cell that runs in `region`.
    pub fn of_cell(cell: &Cell, region: &str, target: TargetKind, project: &Project) -> Self {
        let parts = cell.place.reservation().map_or(&[][..], |request| &request.parts);
        let handed_over = |json: &Option<Arc<serde_json::Value>>| json.as_deref().map_or(().into(), as_typed);
        let values = [
            to_value(region),
            to_value(&cell.instance),
            to_value(&cell.os),
            to_value(&cell.scheduler),
            handed_over(&cell.test_config),
            handed_over(&cell.benchmarks),
            to_value(target),
            to_value(Features::of(target)),
            to_value(project.facts.partition(region)),
            to_value(!parts.is_empty()),
            to_value(parts.iter().any(|part| part.kind == ReservationKind::Block)),
        ];
        let mut scope = Self { secrets: project.secrets.clone(), ..Self::default() };
        CELL_NAMES.into_iter().zip(values).for_each(|(name, value)| scope.set(name, value));
        scope.template_names =
            to_value(project.cluster_format.template_names(cell.scheduler.as_deref(), cell.instance.as_deref()));
        cell.axes().chain(&cell.variant).for_each(|(name, value)| scope.set(name, as_typed(value)));
        scope
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.names.get(name).map(|traced| &traced.value)
    }

    pub(crate) fn traced(&self, name: &str) -> Option<&Traced> {
        self.names.get(name)
    }

    /// Whether an expression can read the name: it has a value, or is a function.
    pub(crate) fn knows(&self, name: &str) -> bool {
        self.names.contains_key(name) || function_names().any(|function| function == name)
    }

    /// The value that an expression sees, which is undefined if there is none.
    pub(crate) fn read(&self, name: &str) -> Result<Traced, EvalError> {
        let Some(found) = self.names.get(name) else {
            let global = || ENVIRONMENT.globals().find(|(global, _)| *global == name).map(|(_, value)| value);
            return Ok(self.function(name).or_else(global).unwrap_or_default().into());
        };
        if let Some(Unreadable(reason)) = found.value.downcast_object_ref() {
            return Err(EvalError::BadValue(reason.clone()));
        }
        let mut found = found.clone();
        if TARGET_NAMES.contains(&name) || FAILURE_NAMES.contains(&name) {
            found.basis.insert(vec![name.into()]);
        }
        Ok(found)
    }

    fn function(&self, name: &str) -> Option<Value> {
        match name {
            "environ" => Some(environ(self.secrets.clone())),
            "random_password" => Some(random_password(self.secrets.clone())),
            "uuid" => Some(uuid()),
            _ => None,
        }
    }

    /// What is drawn at random now says nothing of what a run will draw.
    pub(crate) fn make_chance_unknown(&mut self) {
        for name in RANDOM_FUNCTIONS {
            let function = Self::default().function(name).unwrap_or_default();
            self.names.entry(name.into()).or_insert_with(|| Traced::new(function, Source::Unknown));
        }
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Sets a value that the thing under test had no part in.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.bind(name, value.into().into());
    }

    pub fn bind(&mut self, name: &str, value: Traced) {
        self.names.insert(name.to_owned(), value);
    }

    pub fn with(&self, name: &str, value: impl Into<Value>) -> Self {
        let mut scope = self.clone();
        scope.set(name, value);
        scope
    }

    /// Gives a name the value that it has in `other`, or none.
    pub fn copy(&mut self, name: &str, other: &Self) {
        match other.names.get(name) {
            Some(value) => self.bind(name, value.clone()),
            None => self.remove(name),
        }
    }

    /// Takes all the names of `other`.
    pub fn add(&mut self, other: &Self) {
        self.names.extend(other.names.clone());
    }

    pub(crate) fn remove(&mut self, name: &str) {
        self.names.remove(name);
    }

    /// Its names, and those of `outer` that it lacks.
    pub fn over(&self, outer: &Self) -> Self {
        let mut names = self.names.clone();
        names.extend(outer.names.clone().into_iter().filter(|(name, _)| !self.names.contains_key(name)));
        Self { names, ..outer.clone() }
    }

    /// Sets `name.key` to an output, and keeps the other keys.
    pub fn set_key(&mut self, name: &str, key: &str, value: impl Into<Value>) {
        let mut more = Self::default();
        more.bind(name, Traced::new(Value::from_pairs([(key, value.into())]), Source::Output));
        self.merge(&more);
    }

    /// Adds the keys of each of the other's maps to the map of that name.
    pub fn merge(&mut self, other: &Self) {
        for (name, more) in &other.names {
            let mut map = Self::default();
            self.get(name).into_iter().chain([&more.value]).for_each(|keys| map.extend(keys));
            self.bind(name, Traced { value: map.to_map().value, ..more.clone() });
        }
    }

    /// Makes a name of each key of a map.
    pub fn extend(&mut self, map: &Value) {
        let entries = map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten();
        entries.for_each(|(key, value)| self.set(&key.to_string(), value));
    }

    /// Adds the facts under those of their names that are free.
    pub fn offer(&mut self, facts: &RegionFacts, source: Source) {
        let mut offered = Self::default();
        offered.extend(&to_value(facts));
        for (name, fact) in offered.names {
            self.names.entry(name).or_insert_with(|| Traced::new(fact.value, source));
        }
    }

    /// For each name, the list of its values in all these scopes.
    pub fn in_lists(scopes: &[Self]) -> Self {
        let mut lists = Self::default();
        for name in scopes.iter().take(1).flat_map(Self::names) {
            let each = || scopes.iter().filter_map(|scope| scope.names.get(name));
            lists.bind(name, Traced { value: each().map(|it| it.value.clone()).collect(), ..Traced::of_all(each()) });
        }
        lists
    }

    /// A name that fails, with this reason, when it is read.
    pub fn forbid(&mut self, name: &str, reason: String) {
        self.set(name, Value::from_object(Unreadable(reason)));
    }

    /// So that no step judges the output of another than the command just before it.
    pub fn forget_output(&mut self) {
        COMMAND_NAMES.iter().chain(&["result"]).for_each(|name| self.remove(name));
    }

    /// Evaluates variables in order, each of which sees those before it, and returns just them.
    pub fn define(&mut self, vars: &IndexMap<String, Located<Data>>) -> Result<Self, Diagnostic> {
        let mut defined = Self::default();
        for (name, data) in vars {
            self.define_one(name, data)?;
            defined.copy(name, self);
        }
        Ok(defined)
    }

    pub fn define_one(&mut self, name: &str, data: &Located<Data>) -> Result<(), Diagnostic> {
        let wrong = |error| Diagnostic::new(format!("cannot evaluate `{name}`: {error}")).at(&data.location);
        self.bind(name, data.evaluate(self).map_err(wrong)?);
        Ok(())
    }

    /// The scope as far as it is known for the same cell on another target.
    pub(crate) fn on(&self, target: TargetKind) -> Self {
        let is_of_target = |name: &String| TARGET_NAMES.contains(&name.as_str());
        let mut scope = self.clone();
        for (name, value) in &self.names {
            if is_of_target(name) || value.basis.iter().any(|path| is_of_target(&path[0])) {
                scope.bind(name, Traced::unknown());
            }
        }
        scope.with("target", to_value(target)).with("target_has", to_value(Features::of(target)))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.names.keys().map(String::as_str)
    }

    /// Its names and values as one map.
    pub fn to_map(&self) -> Traced {
        let value = Value::from_pairs(self.names.iter().map(|(name, traced)| (name, traced.value.clone())));
        Traced { value, ..Traced::of_all(self.names.values()) }
    }

    /// What minijinja renders a template with.
    pub(crate) fn to_context(&self, stand_ins: Arc<StandInsRead>) -> Value {
        Value::from_object(Context { scope: self.clone(), stand_ins })
    }
}

pub(crate) fn function_names<'a>() -> impl Iterator<Item = &'a str> {
    ENVIRONMENT.globals().map(|(name, _)| name).chain(["environ"]).chain(RANDOM_FUNCTIONS)
}

/// Whether a template has read values that only a run can know.
#[derive(Debug, Default)]
pub(crate) struct StandInsRead {
    pub any: AtomicBool,
    /// One that stands for more than a name or an id.
    pub misleading: AtomicBool,
}

#[derive(Debug)]
struct Unreadable(String);

impl Object for Unreadable {}

#[derive(Debug)]
struct Context {
    scope: Scope,
    stand_ins: Arc<StandInsRead>,
}

impl Object for Context {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let Some(found) = self.scope.names.get(name.as_str()?) else { return self.scope.function(name.as_str()?) };
        if let Some(Unreadable(reason)) = found.value.downcast_object_ref() {
            return Some(Error::new(ErrorKind::InvalidOperation, reason.clone()).into());
        }
        self.stand_ins.any.fetch_or(found.source == Source::Unknown, Ordering::Relaxed);
        self.stand_ins.misleading.fetch_or(found.may_mislead(), Ordering::Relaxed);
        Some(plain(&found.value))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.scope.names().map(Value::from).collect())
    }
}
