//! The instances that a configuration may launch.

use serde_json::Value;
use shakedown_target::NodeGroup;

/// ParallelCluster's default for a compute resource.
const MAX_COUNT: u32 = 10;

pub(crate) fn node_groups(config: &Value) -> Vec<NodeGroup> {
    let group = |node, count| NodeGroup { instance_types: instance_types(node).map(Into::into).collect(), count };
    let pools = list(&config["LoginNodes"]["Pools"]).map(|pool| group(pool, count(&pool["Count"]).unwrap_or(1)));
    let resources = list(&config["Scheduling"]["SlurmQueues"]).flat_map(|queue| list(&queue["ComputeResources"]));
    let groups = [group(&config["HeadNode"], 1)].into_iter().chain(pools);
    let groups = groups.chain(resources.map(|resource| group(resource, max_count(resource))));
    groups.filter(|group| !group.instance_types.is_empty()).collect()
}

/// Of a head node, a login pool or a compute resource.
pub(crate) fn instance_types(node: &Value) -> impl Iterator<Item = &str> {
    list(&node["Instances"]).chain([node]).filter_map(|entry| entry["InstanceType"].as_str())
}

pub(crate) fn max_count(resource: &Value) -> u32 {
    count(&resource["MaxCount"]).unwrap_or(MAX_COUNT)
}

pub(crate) fn list(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().into_iter().flatten()
}

/// `pcluster` also takes a number in quotes.
fn count(value: &Value) -> Option<u32> {
    value.as_u64().and_then(|count| count.try_into().ok()).or_else(|| value.as_str()?.parse().ok())
}
