//! ParallelCluster as a kind of cluster.

use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_input::Diagnostic;
use shakedown_input::yaml::Node;
use shakedown_target::{ClusterFormat, ClusterStatus, ConfigNeeds, Download, EXPIRES_TAG, Fill, NodeGroup, RUN_TAG};

use crate::blocks;
use crate::custom_actions::custom_actions;
use crate::fill::complete;
use crate::node_groups::node_groups;
use crate::replies::Description;

#[derive(Debug)]
pub struct ParallelCluster;

impl ClusterFormat for ParallelCluster {
    fn template_names(&self, scheduler: Option<&str>, instance: Option<&str>) -> Value {
        let is_batch = scheduler == Some("awsbatch");
        json!({
            "imds_secured": !is_batch,
            "scheduler_prefix": if is_batch { "AwsBatch" } else { "Slurm" },
            "shared_headnode_storage_type": "Efs",
            // Only the cell's own type consumes its reservation.
            "flexible_instance_types": instance.as_slice(),
        })
    }

    /// A template is not YAML before it is rendered, so its keys are taken from its words.
    fn needs_of_template(&self, text: &str) -> ConfigNeeds {
        let uncommented = text.lines().flat_map(|line| line.split('#').next());
        let words = uncommented.flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric())).collect_vec();
        let is_cluster = words.contains(&"HeadNode");
        ConfigNeeds { network: is_cluster && !words.contains(&"SubnetId"), key_pair: is_cluster, allowed_cidr: false }
    }

    fn needs(&self, config: &Value) -> ConfigNeeds {
        let (head, pools) = (&config["HeadNode"], config["LoginNodes"]["Pools"].as_array().into_iter().flatten());
        ConfigNeeds {
            network: head.is_object() && head["Networking"]["SubnetId"].is_null(),
            key_pair: head["Ssh"]["KeyName"].is_null(),
            allowed_cidr: pools.chain([head]).any(|node| node["Ssh"]["AllowedIps"].is_null()),
        }
    }

    fn complete(&self, config: &mut Value, fill: &Fill) {
        complete(fill, config);
    }

    fn block_mistake(&self, config: &Value, block_types: &[&str]) -> Option<String> {
        blocks::mistake(config, block_types)
    }

    fn node_groups(&self, config: &Value) -> Vec<NodeGroup> {
        node_groups(config)
    }

    fn keep_run_tags(&self, config: &mut Value, description: &Value) {
        let is_ours = |key: Option<&str>| matches!(key, Some(RUN_TAG | EXPIRES_TAG));
        let had = Description::read(description).tags.into_iter().filter(|tag| is_ours(tag.key.as_str()));
        let had = had.map(|tag| json!({ "Key": tag.key, "Value": tag.value }));
        let others = config["Tags"].as_array().into_iter().flatten().filter(|tag| !is_ours(tag["Key"].as_str()));
        config["Tags"] = others.cloned().chain(had).collect();
    }

    fn os<'a>(&self, config: &'a Value) -> Option<&'a str> {
        config["Image"]["Os"].as_str()
    }

    fn downloads<'a>(&self, config: &'a Node) -> Vec<(Download, &'a Node)> {
        let scripts = custom_actions(config).flat_map(|action| action.items()).filter_map(|item| item.get("Script"));
        let paths: [&[&str]; 2] = [&["DevSettings", "Cookbook", "ChefCookbook"], &["DevSettings", "NodePackage"]];
        let packages = paths.into_iter().filter_map(|path| config.path(path));
        scripts.map(|url| (Download::Script, url)).chain(packages.map(|url| (Download::Package, url))).collect()
    }

    fn script_mistakes(&self, config: &Node) -> Vec<Diagnostic> {
        custom_actions(config).filter_map(|action| action.mistake()).collect()
    }

    fn status(&self, description: &Value) -> ClusterStatus {
        Description::read(description).status()
    }

    fn tells_of_failure(&self, key: &str) -> bool {
        ["failures", "clusterStatus", "cloudFormationStackStatus"].contains(&key)
    }
}
