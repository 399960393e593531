//! Fills in what a configuration leaves to the run.

use serde::Serialize;
use serde_json::{Value, json};
use shakedown_target::Fill;

pub(crate) fn complete(given: &Fill, config: &mut Value) {
    let install = &given.install;
    fill(config, &["Image", "CustomAmi"], install.custom_ami.as_ref());
    fill(config, &["DevSettings", "Cookbook", "ChefCookbook"], install.cookbook_url.as_ref());
    fill(config, &["DevSettings", "NodePackage"], install.node_url.as_ref());
    // ParallelCluster's own default leaves the log group behind.
    fill(config, &["Monitoring", "Logs", "CloudWatch", "DeletionPolicy"], Some("Delete"));
    fill(config, &["Tags"], Some(json!([])));
    if let Some(tags) = config["Tags"].as_array_mut() {
        tags.retain(|tag| !tag["Key"].as_str().is_some_and(|key| given.tags.contains_key(key)));
        tags.extend(given.tags.iter().map(|(key, value)| json!({ "Key": key, "Value": value })));
    }
    if let Some(head) = config.get_mut("HeadNode") {
        fill(head, &["Networking", "SubnetId"], given.public_subnet.as_ref());
        fill(head, &["Ssh", "KeyName"], given.key_name.as_ref());
        ssh(given, head);
        scripts(given, head);
    }
    items(config, "/LoginNodes/Pools").for_each(|pool| ssh(given, pool));
    let subnets = given.private_subnet.as_ref().map(|subnet| [subnet]);
    items(config, "/Scheduling/AwsBatchQueues").for_each(|queue| fill(queue, &["Networking", "SubnetIds"], subnets));
    for queue in items(config, "/Scheduling/SlurmQueues") {
        fill(queue, &["Networking", "SubnetIds"], subnets);
        scripts(given, queue);
        reservation(given, queue);
    }
}

/// ParallelCluster's own default is the whole internet.
fn ssh(given: &Fill, node: &mut Value) {
    fill(node, &["Ssh", "AllowedIps"], given.allowed_cidr.as_ref());
}

fn scripts(given: &Fill, node: &mut Value) {
    for (action, url) in
        [("OnNodeStart", &given.install.pre_install), ("OnNodeConfigured", &given.install.post_install)]
    {
        let Some(url) = url.as_ref().filter(|_| node["CustomActions"][action].is_null()) else { continue };
        fill(node, &["CustomActions", action, "Script"], Some(url));
        if let Some((bucket, key)) = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')) {
            let access = (!has_own_role(node)).then(|| json!([]));
            fill(node, &["Iam", "S3Access"], access);
            if let Some(access) = node.pointer_mut("/Iam/S3Access").and_then(Value::as_array_mut) {
                access.push(json!({ "BucketName": bucket, "KeyName": key }));
            }
        }
    }
}

/// An instance outside the reservation's placement group, or without its block's id, would not consume it.
fn reservation(given: &Fill, queue: &mut Value) {
    let queue_group = queue["Networking"]["PlacementGroup"].clone();
    let mut block = None;
    for resource in items(queue, "/ComputeResources") {
        let types = resource["Instances"].as_array().into_iter().flatten().chain([&*resource]);
        let types: Vec<_> = types.filter_map(|entry| entry["InstanceType"].as_str()).collect();
        let group = types.iter().find_map(|name| given.placement_groups.get(*name));
        block = block.or(types.iter().find_map(|name| given.blocks.get(*name)));
        let own = &resource["Networking"]["PlacementGroup"];
        let said = if own.is_null() { &queue_group } else { own };
        if group.is_some() && said["Enabled"] != false && said["Name"].is_null() && said["Id"].is_null() {
            fill(resource, &["Networking", "PlacementGroup", "Enabled"], Some(true));
            fill(resource, &["Networking", "PlacementGroup", "Name"], group);
        }
    }
    fill(queue, &["CapacityType"], block.map(|_| "CAPACITY_BLOCK"));
    fill(queue, &["CapacityReservationTarget"], block.map(|id| json!({ "CapacityReservationId": id })));
}

/// `S3Access` may not stand beside either.
fn has_own_role(node: &Value) -> bool {
    !node["Iam"]["InstanceRole"].is_null() || !node["Iam"]["InstanceProfile"].is_null()
}

fn items<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

/// Sets the value at `path` if there is none. A configuration of the wrong shape is left for `pcluster` to refuse.
fn fill(mut at: &mut Value, path: &[&str], value: Option<impl Serialize>) {
    let Some(value) = value else { return };
    for key in path {
        if !at.is_object() && !at.is_null() {
            return;
        }
        at = &mut at[key];
    }
    if at.is_null() {
        *at = json!(value);
    }
}
