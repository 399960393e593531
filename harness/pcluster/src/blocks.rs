//! Puts compute resources on capacity blocks, in the one form that `pcluster` accepts: one `InstanceType`, only static
//! nodes, no allocation strategy, and nothing else in the queue.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_target::BlockSeats;

use crate::fill::items;
use crate::node_groups::{instance_types, list, max_count};

const TARGET: &str = "CapacityReservationTarget";
const BLOCK: &str = "CAPACITY_BLOCK";

pub(crate) fn mistake(config: &Value, block_types: &[&str]) -> Option<String> {
    list(&config["Scheduling"]["SlurmQueues"]).filter(|queue| is_left_to_the_run(queue)).find_map(|queue| {
        let block_type = |resource| instance_types(resource).find(|name| block_types.contains(name));
        let resources = list(&queue["ComputeResources"]);
        let (on_a_block, other) =
            (resources.clone().find_map(block_type)?, resources.clone().find(|it| block_type(it).is_none())?);
        Some(format!(
            "the queue {} cannot have both the capacity block's {on_a_block} and the compute resource {}: \
             move that to a queue of its own",
            queue["Name"], other["Name"]
        ))
    })
}

pub(crate) fn fill_in(blocks: &BTreeMap<String, BlockSeats>, config: &mut Value) {
    let block_type = |resource: &Value| instance_types(resource).find_map(|name| Some(blocks.get_key_value(name)?.0));
    let fits = |queue: &&mut Value| {
        let mut resources = list(&queue["ComputeResources"]).peekable();
        is_left_to_the_run(queue) && resources.peek().is_some() && resources.all(|it| block_type(it).is_some())
    };
    let mut resources = vec![];
    for queue in items(config, "/Scheduling/SlurmQueues").filter(fits) {
        queue["CapacityType"] = json!(BLOCK);
        remove(queue, "AllocationStrategy");
        resources.extend(items(queue, "/ComputeResources").filter_map(|it| Some((block_type(it)?, it))));
    }
    for (instance_type, sharing) in resources.into_iter().into_group_map() {
        let BlockSeats { id, count } = &blocks[instance_type];
        let wanted: u32 = sharing.iter().map(|resource| max_count(resource)).fold(0, u32::saturating_add);
        let most = if wanted <= *count { *count } else { (count / sharing.len() as u32).max(1) };
        for resource in sharing {
            let nodes = json!(max_count(resource).min(most));
            remove(resource, "Instances");
            resource["InstanceType"] = json!(instance_type);
            (resource["MinCount"], resource["MaxCount"]) = (nodes.clone(), nodes);
            resource[TARGET] = json!({ "CapacityReservationId": id });
        }
    }
}

/// A queue that names a reservation, or that asks for other capacity, stays as it is written.
fn is_left_to_the_run(queue: &Value) -> bool {
    let names_none = list(&queue["ComputeResources"]).chain([queue]).all(|it| it[TARGET].is_null());
    names_none && (queue["CapacityType"].is_null() || queue["CapacityType"] == BLOCK)
}

fn remove(map: &mut Value, key: &str) {
    map.as_object_mut().and_then(|map| map.shift_remove(key));
}
