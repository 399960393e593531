//! Fills in what a configuration leaves to the run.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};
use shakedown_target::Fill;

use crate::blocks;
use crate::node_groups::instance_types;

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
    items(config, "/LoginNodes/Pools").for_each(|pool| {
        ssh(given, pool);
        lasting_scripts(given, pool);
    });
    let subnets = given.private_subnet.as_ref().map(|subnet| [subnet]);
    items(config, "/Scheduling/AwsBatchQueues").for_each(|queue| fill(queue, &["Networking", "SubnetIds"], subnets));
    for queue in items(config, "/Scheduling/SlurmQueues") {
        fill(queue, &["Networking", "SubnetIds"], subnets);
        scripts(given, queue);
        placement_group(given, queue);
    }
    blocks::fill_in(&given.blocks, config);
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
        allow_reading(node, url);
    }
    lasting_scripts(given, node);
}

/// A node fetches a script only when it is due, which may be hours later. One that cannot be let read the bucket keeps
/// its URLs as they were, since a change would refuse the update or replace the node, but for `OnNodeUpdated`.
fn lasting_scripts(given: &Fill, node: &mut Value) {
    let (may_read, mut readable) = (!has_own_role(node), BTreeSet::new());
    for (event, action) in node.get_mut("CustomActions").and_then(Value::as_object_mut).into_iter().flatten() {
        let steps = if action["Sequence"].is_array() { items(action, "/Sequence").collect() } else { vec![action] };
        for script in steps.into_iter().filter_map(|step| step.get_mut("Script")) {
            let Some(file) = script.as_str().and_then(|url| given.short_lived_urls.get(url)) else { continue };
            if may_read {
                *script = json!(file.s3);
                readable.insert(&file.s3);
            } else if event != "OnNodeUpdated" {
                *script = json!(file.first_https);
            }
        }
    }
    readable.into_iter().for_each(|url| allow_reading(node, url));
}

fn allow_reading(node: &mut Value, url: &str) {
    let Some((bucket, key)) = url.strip_prefix("s3://").and_then(|rest| rest.split_once('/')) else { return };
    let access = (!has_own_role(node)).then(|| json!([]));
    fill(node, &["Iam", "S3Access"], access);
    if let Some(access) = node.pointer_mut("/Iam/S3Access").and_then(Value::as_array_mut) {
        access.push(json!({ "BucketName": bucket, "KeyName": key }));
    }
}

/// An instance outside the reservation's placement group would not consume it.
fn placement_group(given: &Fill, queue: &mut Value) {
    let queue_group = queue["Networking"]["PlacementGroup"].clone();
    for resource in items(queue, "/ComputeResources") {
        let group = instance_types(resource).find_map(|name| given.placement_groups.get(name));
        let own = &resource["Networking"]["PlacementGroup"];
        let said = if own.is_null() { &queue_group } else { own };
        if group.is_some() && said["Enabled"] != false && said["Name"].is_null() && said["Id"].is_null() {
            fill(resource, &["Networking", "PlacementGroup", "Enabled"], Some(true));
            fill(resource, &["Networking", "PlacementGroup", "Name"], group);
        }
    }
}

/// `S3Access` may not stand beside either.
fn has_own_role(node: &Value) -> bool {
    !node["Iam"]["InstanceRole"].is_null() || !node["Iam"]["InstanceProfile"].is_null()
}

pub(crate) fn items<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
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
