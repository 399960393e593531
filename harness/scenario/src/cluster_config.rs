//! Renders a ParallelCluster configuration, and fills in what it leaves to the run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_input::Diagnostic;
use shakedown_input::jinja::Rendered;
use shakedown_input::yaml::Node;

use crate::expression::ENVIRONMENT;
use crate::{Scenario, Scope, to_value};

impl Scenario {
    /// Renders the template `name`, with `vars` over everything in `scope`.
    pub fn render(&self, name: &str, scope: &Scope, vars: &Scope) -> Result<Rendered, Diagnostic> {
        self.render_noting_guesses(name, scope, vars, Arc::default())
    }

    /// `guessed` is set if the template read a stand-in that may have misled it.
    pub(crate) fn render_noting_guesses(
        &self,
        name: &str,
        scope: &Scope,
        vars: &Scope,
        guessed: Arc<AtomicBool>,
    ) -> Result<Rendered, Diagnostic> {
        let text = |name: &str| scope.get(name).and_then(|value| value.as_str());
        let batch = text("scheduler") == Some("awsbatch");
        let mut context = Scope::default();
        context.set("imds_secured", !batch);
        context.set("scheduler_prefix", if batch { "AwsBatch" } else { "Slurm" });
        context.set("shared_headnode_storage_type", "Efs");
        // Only the cell's own type consumes its reservation.
        context.set("flexible_instance_types", to_value(text("instance").as_slice()));
        scope.get("network").into_iter().for_each(|network| context.extend(network));
        context.add(scope);
        context.add(vars);
        self.configs[name].render(&ENVIRONMENT, context.over(scope).to_context(guessed))
    }

    pub fn render_config(&self, name: &str, scope: &Scope, vars: &Scope) -> Result<(Rendered, Node), Diagnostic> {
        parse_config(self.render(name, scope, vars)?)
    }
}

pub(crate) fn parse_config(rendered: Rendered) -> Result<(Rendered, Node), Diagnostic> {
    let root = rendered.parse_yaml()?;
    let is_map = root.as_map().map(drop).ok_or_else(|| root.expected("a cluster configuration"));
    is_map.and_then(|()| root.refuse_repeated_keys()).map_err(|fault| rendered.trace(fault))?;
    Ok((rendered, root))
}

/// What the command line says of every cluster.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InstallOptions {
    pub custom_ami: Option<String>,
    pub cookbook_url: Option<String>,
    pub node_url: Option<String>,
    pub pre_install: Option<String>,
    pub post_install: Option<String>,
}

/// What a configuration gets where it is silent.
#[derive(Clone, Debug, Default)]
pub struct Fill {
    pub install: InstallOptions,
    pub key_name: Option<String>,
    pub allowed_cidr: Option<String>,
    pub public_subnet: Option<String>,
    pub private_subnet: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// By instance type.
    pub placement_groups: BTreeMap<String, String>,
    pub blocks: BTreeMap<String, String>,
}

impl Fill {
    /// Whether some node of the configuration does not say who may open SSH to it.
    pub fn wants_cidr(config: &Value) -> bool {
        let pools = config["LoginNodes"]["Pools"].as_array().into_iter().flatten();
        pools.chain([&config["HeadNode"]]).any(|node| node["Ssh"]["AllowedIps"].is_null())
    }

    /// Whether the head node does not say which subnet it is in.
    pub fn wants_subnets(config: &Value) -> bool {
        config["HeadNode"].is_object() && config["HeadNode"]["Networking"]["SubnetId"].is_null()
    }

    pub fn apply(&self, config: &mut Value) {
        let install = &self.install;
        fill(config, &["Image", "CustomAmi"], install.custom_ami.as_ref());
        fill(config, &["DevSettings", "Cookbook", "ChefCookbook"], install.cookbook_url.as_ref());
        fill(config, &["DevSettings", "NodePackage"], install.node_url.as_ref());
        // ParallelCluster's own default leaves the log group behind.
        fill(config, &["Monitoring", "Logs", "CloudWatch", "DeletionPolicy"], Some("Delete"));
        fill(config, &["Tags"], Some(json!([])));
        if let Some(tags) = config["Tags"].as_array_mut() {
            tags.retain(|tag| !tag["Key"].as_str().is_some_and(|key| self.tags.contains_key(key)));
            tags.extend(self.tags.iter().map(|(key, value)| json!({ "Key": key, "Value": value })));
        }
        if let Some(head) = config.get_mut("HeadNode") {
            fill(head, &["Networking", "SubnetId"], self.public_subnet.as_ref());
            fill(head, &["Ssh", "KeyName"], self.key_name.as_ref());
            self.ssh(head);
            self.scripts(head);
        }
        items(config, "/LoginNodes/Pools").for_each(|pool| self.ssh(pool));
        let subnets = self.private_subnet.as_ref().map(|subnet| [subnet]);
        items(config, "/Scheduling/AwsBatchQueues")
            .for_each(|queue| fill(queue, &["Networking", "SubnetIds"], subnets));
        for queue in items(config, "/Scheduling/SlurmQueues") {
            fill(queue, &["Networking", "SubnetIds"], subnets);
            self.scripts(queue);
            self.reservation(queue);
        }
    }

    /// ParallelCluster's own default is the whole internet.
    fn ssh(&self, node: &mut Value) {
        fill(node, &["Ssh", "AllowedIps"], self.allowed_cidr.as_ref());
    }

    fn scripts(&self, node: &mut Value) {
        for (action, url) in
            [("OnNodeStart", &self.install.pre_install), ("OnNodeConfigured", &self.install.post_install)]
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
    fn reservation(&self, queue: &mut Value) {
        let queue_group = queue["Networking"]["PlacementGroup"].clone();
        let mut block = None;
        for resource in items(queue, "/ComputeResources") {
            let types = resource["Instances"].as_array().into_iter().flatten().chain([&*resource]);
            let types: Vec<_> = types.filter_map(|entry| entry["InstanceType"].as_str()).collect();
            let group = types.iter().find_map(|name| self.placement_groups.get(*name));
            block = block.or(types.iter().find_map(|name| self.blocks.get(*name)));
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
