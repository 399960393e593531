//! What an update changes, and whether ParallelCluster would allow that while the fleet runs.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::model::{MAX_COUNT, Result, integer, unsupported};

const QUEUE: &str = "Scheduling.SlurmQueues";
const STRATEGY: &str = "Scheduling.SlurmSettings.QueueUpdateStrategy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Policy {
    Supported,
    Unsupported,
    /// The queue's nodes are replaced, which needs a strategy.
    Replace,
    /// Nodes may be added; taking any away needs TERMINATE.
    Resize,
    StoppedFleet,
    StoppedPool,
}

/// By the start of a parameter's path, without the names in it. The first that matches counts.
const POLICIES: [(&str, Policy); 15] = [
    ("HeadNode.CustomActions.OnNodeUpdated", Policy::Supported),
    ("HeadNode.Iam", Policy::Supported),
    ("HeadNode.Networking.AdditionalSecurityGroups", Policy::Supported),
    ("HeadNode.Networking.SecurityGroups", Policy::Supported),
    ("HeadNode.Ssh.AllowedIps", Policy::Supported),
    ("HeadNode", Policy::Unsupported),
    ("Image", Policy::Unsupported),
    ("Region", Policy::Unsupported),
    ("LoginNodes.Pools.Count", Policy::Supported),
    ("LoginNodes.Pools.GracetimePeriod", Policy::Supported),
    ("LoginNodes.Pools.", Policy::StoppedPool),
    ("Scheduling.ScalingStrategy", Policy::Supported),
    ("Scheduling.SlurmSettings.CustomSlurmSettings", Policy::Supported),
    ("Scheduling.SlurmSettings.ScaledownIdletime", Policy::StoppedFleet),
    ("Tags", Policy::Supported),
];

/// The same, for what lies below a queue or below one of its compute resources.
const QUEUE_POLICIES: [(&str, Policy); 15] = [
    ("CustomSlurmSettings", Policy::Supported),
    ("DisableSimultaneousMultithreading", Policy::StoppedFleet),
    ("DynamicNodePriority", Policy::Supported),
    ("HealthChecks", Policy::Supported),
    ("Iam.InstanceProfile", Policy::StoppedFleet),
    ("Iam", Policy::Supported),
    ("Instances", Policy::StoppedFleet),
    ("InstanceType", Policy::StoppedFleet),
    ("JobExclusiveAllocation", Policy::Supported),
    ("MaxCount", Policy::Resize),
    ("MinCount", Policy::Resize),
    ("Networking.AdditionalSecurityGroups", Policy::Supported),
    ("Networking.SecurityGroups", Policy::Supported),
    ("StaticNodePriority", Policy::Supported),
    ("", Policy::Replace),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strategy {
    Drain,
    Terminate,
}

impl Strategy {
    pub fn of(config: &Value) -> Option<Self> {
        match config["Scheduling"]["SlurmSettings"]["QueueUpdateStrategy"].as_str()? {
            "DRAIN" => Some(Self::Drain),
            "TERMINATE" => Some(Self::Terminate),
            _ => None,
        }
    }
}

/// One parameter that differs.
#[derive(Clone, Debug)]
struct Change<'a> {
    /// As `pcluster` prints it: `Scheduling.SlurmQueues[queue1].Image.CustomAmi`.
    parameter: String,
    /// The same, without the names.
    path: String,
    /// The queue or pool that it lies in.
    group: Option<&'a str>,
    old: &'a Value,
    new: &'a Value,
    /// The maps that hold it, before and after.
    beside: [&'a Value; 2],
}

pub struct Changes<'a> {
    changes: Vec<(Change<'a>, Policy)>,
    old: &'a Value,
    strategy: Option<Strategy>,
}

impl<'a> Changes<'a> {
    pub fn between(old: &'a Value, new: &'a Value) -> Result<Self> {
        let mut found = vec![];
        let (parameter, path) = Default::default();
        Change { parameter, path, group: None, old, new, beside: [old, new] }.split(&mut found);
        let changes = found.into_iter().filter(|change| change.path != STRATEGY).map(|change| {
            let policy = change.policy().ok_or_else(|| unsupported(format_args!("updates of {}", change.parameter)))?;
            Ok((change, policy))
        });
        Ok(Self { changes: changes.collect::<Result<_>>()?, old, strategy: Strategy::of(new) })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub fn change_set(&self) -> Value {
        self.changes.iter().map(|(change, _)| change.describe()).collect()
    }

    /// As `updateValidationErrors`.
    pub fn refusals(&self) -> Vec<Value> {
        let refusal = |(change, policy): &(Change, Policy)| {
            let mut error = change.describe();
            error["message"] = self.objection(change, *policy)?.into();
            Some(error)
        };
        self.changes.iter().filter_map(refusal).collect()
    }

    pub fn replaced_queues(&self) -> BTreeSet<&'a str> {
        let replacing = self.changes.iter().filter(|(_, policy)| *policy == Policy::Replace);
        replacing.filter_map(|(change, _)| change.group).collect()
    }

    fn objection(&self, change: &Change, policy: Policy) -> Option<String> {
        let stopped = "All compute nodes must be stopped";
        match policy {
            Policy::Supported => None,
            Policy::Unsupported => {
                Some(format!("Update actions are not currently supported for the '{}' parameter", change.key()))
            }
            Policy::Replace => self.strategy.is_none().then(|| format!("{stopped} or QueueUpdateStrategy must be set")),
            Policy::Resize => (self.strategy != Some(Strategy::Terminate) && !change.only_adds())
                .then(|| format!("{stopped} or QueueUpdateStrategy must be set to TERMINATE")),
            Policy::StoppedFleet => Some(stopped.into()),
            Policy::StoppedPool => {
                let pool = named(&self.old["LoginNodes"]["Pools"], change.group?);
                (integer(&pool["Count"]) != Some(0)).then(|| "All login nodes in the pool must be stopped".into())
            }
        }
    }
}

impl<'a> Change<'a> {
    /// Finds the smallest parts that differ. Items of lists are matched by their names.
    fn split(self, found: &mut Vec<Self>) {
        let (old, new) = (self.old, self.new);
        if old == new {
            return;
        }
        let both = |fits: fn(&Value) -> bool| [old, new].iter().all(|value| value.is_null() || fits(value));
        if both(Value::is_object) {
            for key in [new, old].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).unique() {
                let join = |start: &str| if start.is_empty() { key.clone() } else { format!("{start}.{key}") };
                let (parameter, path) = (join(&self.parameter), join(&self.path));
                Self { parameter, path, group: self.group, old: &old[key], new: &new[key], beside: [old, new] }
                    .split(found);
            }
        } else if both(|list| list.as_array().is_some_and(|items| items.iter().all(|item| name_of(item).is_some()))) {
            let items = [new, old].into_iter().filter_map(Value::as_array).flatten();
            for name in items.filter_map(name_of).unique() {
                let item = Self { old: named(old, name), new: named(new, name), ..self.clone() };
                if item.old.is_null() || item.new.is_null() {
                    found.push(item);
                } else {
                    let parameter = format!("{}[{name}]", self.parameter);
                    Self { parameter, group: self.group.or(Some(name)), ..item }.split(found);
                }
            }
        } else {
            found.push(self);
        }
    }

    fn key(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    /// `None` for what cannot be rehearsed.
    fn policy(&self) -> Option<Policy> {
        let (table, path) = match self.path.strip_prefix(QUEUE) {
            Some("" | ".ComputeResources") => return Some(Policy::Resize),
            Some(below) => (&QUEUE_POLICIES[..], below.strip_prefix(".ComputeResources.").unwrap_or(&below[1..])),
            None => (&POLICIES[..], &self.path[..]),
        };
        table.iter().find(|(start, _)| path.starts_with(start)).map(|(_, policy)| *policy)
    }

    /// ParallelCluster's rule for a resize that takes no node away.
    fn only_adds(&self) -> bool {
        let growth = |key: &str, default: u32| {
            let [old, new] = self.beside.map(|map| integer(&map[key]).unwrap_or(default.into()));
            new - old
        };
        let (min, max) = (growth("MinCount", 0), growth("MaxCount", MAX_COUNT));
        match self.key() {
            "MaxCount" => max >= 0,
            "MinCount" => max != 0 && max >= min,
            _ => self.old.is_null(),
        }
    }

    fn describe(&self) -> Value {
        let shown = |value: &Value| match value {
            Value::Null => "-".into(),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        json!({ "parameter": self.parameter, "requestedValue": shown(self.new), "currentValue": shown(self.old) })
    }
}

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().into_iter().flatten().find(|item| name_of(item) == Some(name)).unwrap_or(&Value::Null)
}

/// A tag's is its key.
fn name_of(item: &Value) -> Option<&str> {
    item["Name"].as_str().or(item["Key"].as_str())
}
