//! The variables that a suite file sees. Each is worked out when it is first used.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use minijinja::value::{Enumerator, Object, Serde};
use minijinja::{Error, ErrorKind};
use parking_lot::Mutex;
use serde_json::{Value, json};
use shakedown_input::{Diagnostic, read_text, yaml};

use crate::rotation::{self, InstanceVariable};
use crate::{Facts, OfferedType, Offerings, ReservationPart, Selection, reservation};

/// All that decides how a suite file renders.
#[derive(Clone, Default)]
pub struct Inputs {
    pub facts: Facts,
    /// See [`rotation_seed`].
    pub seed: u64,
    /// These win over every other variable.
    pub overrides: IndexMap<String, Value>,
    /// Gives `TARGET`.
    pub target: String,
    pub available_x86: Vec<String>,
    pub available_arm: Vec<String>,
    pub instance_types_map: IndexMap<String, String>,
    /// If not empty, it replaces the facts' candidate regions.
    pub reserve_in: Vec<String>,
    /// Gives `REGIONS`, `INSTANCES`, `OSS` and `SCHEDULERS`. Loading does not apply it.
    pub selection: Selection,
    /// Without it, the rotating instance types stand still.
    pub offerings: Option<Offerings>,
}

/// The build number if that is not 0, else the days since 2020-01-01 in UTC.
pub fn rotation_seed(build_number: u64, now: jiff::Timestamp) -> u64 {
    const START_OF_2020: i64 = 1_577_836_800;
    if build_number != 0 { build_number } else { ((now.as_second() - START_OF_2020).max(0) / 86_400) as u64 }
}

/// Reads `NAME=VALUE`. A flow list or map, a whole number, `true` and `false` are what they are in YAML.
pub fn parse_assignment(text: &str) -> Result<(String, Value), Diagnostic> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let (name, value) = text
        .split_once('=')
        .filter(|(name, _)| is_name(name))
        .ok_or_else(|| Diagnostic::new("expected NAME=VALUE, with a name of letters, digits and `_`"))?;
    let value = match serde_json::from_str::<Value>(value) {
        Ok(typed) if typed.is_boolean() || typed.is_i64() => typed,
        _ if value.starts_with(['[', '{']) => yaml::without_spelling(yaml::parse(value, name)?.to_json_as_typed()),
        _ => value.into(),
    };
    Ok((name.to_owned(), value))
}

/// Reads a map of logical names to instance types: the whole file, or its `instance_types_map`.
pub fn read_instance_types_map(path: &Path) -> Result<IndexMap<String, String>, Diagnostic> {
    let text = read_text(path)?;
    let root = yaml::parse(&text, path)?;
    match (root.get("instance_types_map"), root.get("instance_types_data")) {
        (None, Some(_)) => Ok(IndexMap::new()),
        (map, _) => map.unwrap_or(&root).deserialize().map_err(|fault| fault.quoting(&text)),
    }
}

pub(crate) struct Variables {
    pub inputs: Inputs,
    used: Mutex<IndexMap<String, Value>>,
    offered: Mutex<HashMap<String, Result<Vec<OfferedType>, String>>>,
    missed_common: AtomicBool,
}

impl Variables {
    pub fn new(inputs: Inputs) -> Self {
        Self { inputs, used: Mutex::default(), offered: Mutex::default(), missed_common: AtomicBool::new(false) }
    }

    pub fn used(&self) -> IndexMap<String, Value> {
        self.used.lock().clone()
    }

    /// Whether a template looked for `common` without having imported it.
    pub fn missed_common(&self) -> bool {
        self.missed_common.load(Ordering::Relaxed)
    }

    pub fn reservation(&self, name: &str) -> Result<Vec<ReservationPart>, String> {
        reservation::parse(name, &|name| Ok(self.get(name)?.and_then(|value| value.as_str().map(str::to_owned))))
    }

    fn get(&self, name: &str) -> Result<Option<Value>, String> {
        if let Some(value) = self.used.lock().get(name) {
            return Ok(Some(value.clone()));
        }
        let value = self.work_out(name).transpose()?;
        self.used.lock().extend(value.clone().map(|value| (name.to_owned(), value)));
        Ok(value)
    }

    fn work_out(&self, name: &str) -> Option<Result<Value, String>> {
        let inputs = &self.inputs;
        let first = |values: &[String]| values.first().map(|value| Ok(json!(value)));
        let available = |given: &[String]| match given {
            [] => Some(Ok(json!(inputs.facts.os_pool(None)))),
            _ => Some(Ok(json!(given.iter().collect::<BTreeSet<_>>()))),
        };
        match name {
            _ if inputs.overrides.contains_key(name) => inputs.overrides.get(name).cloned().map(Ok),
            "TARGET" => Some(Ok(json!(inputs.target))),
            "REGIONS" => first(&inputs.selection.regions),
            "INSTANCES" => first(&inputs.selection.instances),
            "OSS" => first(&inputs.selection.oss),
            "SCHEDULERS" => first(&inputs.selection.schedulers),
            "AVAILABLE_AMIS_OSS_X86" => available(&inputs.available_x86),
            "AVAILABLE_AMIS_OSS_ARM" => available(&inputs.available_arm),
            "additional_instance_types_map" => Some(Ok(json!(inputs.instance_types_map))),
            // It stands for itself, and is a request only where the rendered suite has it under `regions`.
            _ if reservation::is_meant(name) => Some(Ok(json!(name))),
            _ => rotation::os(name, inputs).or_else(|| Some(self.instance(&InstanceVariable::parse(name, inputs)?))),
        }
    }

    fn instance(&self, variable: &InstanceVariable) -> Result<Value, String> {
        let Some(offerings) = &self.inputs.offerings else { return Ok(json!(variable.without_aws())) };
        let mut cache = self.offered.lock();
        let offered = cache.entry(variable.region.clone()).or_insert_with(|| offerings(&variable.region));
        variable.among(offered.as_ref().map_err(String::clone)?, self.inputs.seed).map(Value::from)
    }

    /// The names to suggest. The rotating ones have no end, so these are the first few of each.
    fn usual_names(&self) -> Vec<String> {
        let pools = self.inputs.facts.os_pool_names().map(|pool| format!("{pool}_")).chain([String::new()]);
        let lists: Vec<_> = pools.flat_map(|pool| ["X86", "ARM"].map(|arch| format!("{pool}OS_{arch}"))).collect();
        let types =
            ["US_EAST_1", "US_EAST_1_GPU", "US_WEST_2", "US_WEST_2_GPU"].map(|it| format!("{it}_INSTANCE_TYPE"));
        let numbered = |stems: &[String], end: &str| -> Vec<_> {
            stems.iter().flat_map(|stem| (0..10).map(move |index| format!("{stem}_{index}{end}"))).collect()
        };
        let others = ["AVAILABLE_AMIS_OSS_X86", "AVAILABLE_AMIS_OSS_ARM", "additional_instance_types_map"];
        let others = others.into_iter().map(str::to_owned).chain(self.inputs.overrides.keys().cloned()).collect();
        [numbered(&lists, ""), numbered(&types, ""), numbered(&types, "_AZ"), lists, others].concat()
    }
}

impl fmt::Debug for Variables {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Variables").field(&self.used).finish()
    }
}

impl Object for Variables {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        let name = key.as_str()?;
        self.missed_common.fetch_or(name == "common", Ordering::Relaxed);
        match self.get(name) {
            Ok(value) => value.map(|value| Serde(value).into()),
            Err(cause) => {
                Some(Error::new(ErrorKind::InvalidOperation, format!("cannot choose `{name}`: {cause}")).into())
            }
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.usual_names().into_iter().map(Into::into).collect())
    }
}
