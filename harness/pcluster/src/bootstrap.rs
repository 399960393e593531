//! What ParallelCluster's cookbook derives from a cluster's configuration, for a target that runs the node package
//! without Chef. The names and formats of the files are those of version 3.16.1.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use shakedown_input::yaml;
use shakedown_target::Role;

use crate::changes::Strategy;
use crate::model::{ComputeResource, Config, ConfigError, NodeGroup, Result};
use crate::slurm::{kinds_of, nodes_and_partitions, range};

const PLUGIN: &str = "root/etc/parallelcluster/slurm_plugin";
const SHARED: &str = "/opt/slurm/etc/pcluster";
/// The daemons' waits, in seconds, where AWS has minutes.
const CLUSTERMGTD_PACE: &str = "loop_time = 1\ninsufficient_capacity_timeout = 20\ncompute_console_wait_time = 1\n\
                                orphaned_instance_timeout = 30\n";
const COMPUTEMGTD_PACE: &str = "loop_time = 5\nclustermgtd_timeout = 60\n";

/// What the cluster's stack and bucket hold for its head node.
#[derive(Deserialize)]
pub struct HeadNodeData {
    dna: Dna,
    /// The URL of the wait condition's handle. Each update has a new one.
    pub handle: String,
    config: String,
    change_set: String,
    instance_types: String,
}

/// The part `cluster` of dna.json.
#[derive(Deserialize)]
struct Dna {
    stack_name: String,
    region: String,
    cluster_user: String,
    slurm_ddb_table: String,
    hosted_zone: String,
    dns_domain: String,
    use_private_hostname: String,
    compute_node_bootstrap_timeout: u32,
    efs_fs_ids: String,
    efs_shared_dirs: String,
    volume: String,
    ebs_shared_dirs: String,
    raid_vol_ids: String,
    raid_shared_dir: String,
}

pub struct Head<'a> {
    pub instance_id: &'a str,
    pub hostname: &'a str,
    pub address: &'a str,
}

/// What a configuration asks for that only Chef, or real hardware, could give.
pub fn needs_more_than_daemons(config: &Value) -> Option<String> {
    let keys = [
        "/DevSettings/Cookbook/ChefCookbook",
        "/DevSettings/NodePackage",
        "/DeploymentSettings/DisableSudoAccessForDefaultUser",
    ];
    if let Some(path) = keys.iter().find(|path| config.pointer(path).is_some_and(|it| !it.is_null() && *it != false)) {
        return Some(path[1..].replace('/', "."));
    }
    match Config::read(config) {
        Ok(config) if !config.pools.is_empty() => Some("login nodes".into()),
        Ok(config) => (config.groups().flat_map(|group| &group.actions))
            .any(|action| action.url.starts_with("http"))
            .then(|| "custom actions from anywhere but s3://".into()),
        Err(ConfigError::Unsupported(what)) => Some(what),
        // `pcluster` has the word for it.
        Err(ConfigError::Invalid(_)) => None,
    }
}

/// The role and the queue of an instance with these tags, if it is a node of a cluster.
pub fn node_of(tags: &BTreeMap<String, String>) -> Option<(Role, &str)> {
    match tags.get("parallelcluster:node-type")?.as_str() {
        "HeadNode" => Some((Role::Head, "")),
        "Compute" => Some((Role::Compute, tags.get("parallelcluster:queue-name")?)),
        _ => None,
    }
}

impl HeadNodeData {
    pub fn user(&self) -> &str {
        &self.dna.cluster_user
    }

    /// By their paths:
    ///
    /// - `root/`: what goes on the head node, at the same path;
    /// - `nodes.conf`: the end of slurm.conf;
    /// - `storage`: a line `ID PLACE` for each shared folder;
    /// - `orders`: a line `STATE NODES` for what the update that brought this configuration replaces;
    /// - `head/` and `queues/NAME/`: `proxy`, and `EVENT/NUMBER/` with the `object` and the `arguments` of an action.
    pub fn files(&self, head: &Head) -> Result<Vec<(String, String)>> {
        let unreadable = |error: &dyn std::fmt::Display| ConfigError::Invalid(error.to_string());
        let json = yaml::parse(&self.config, "the configuration").map_err(|error| unreadable(&error))?.to_json();
        let [change_set, instance_types] =
            [&self.change_set, &self.instance_types].map(|text| serde_json::from_str(text).map_err(|e| unreadable(&e)));
        let config = Config::read(&json)?;
        let node_lists = config.queues.iter().map(|queue| (&queue.group.name, kinds_of(queue).map(range).join(",")));
        let mut files = vec![
            ("handle".into(), self.handle.clone()),
            ("nodes.conf".into(), self.slurm_conf(head, &json, &config, &instance_types?)),
            ("storage".into(), self.storage()),
            ("orders".into(), orders(&json, &config, &change_set?)),
            (format!("{PLUGIN}/fleet-config.json"), format!("{:#}\n", fleet_config(&json))),
            (
                format!("root{SHARED}/parallelcluster_partition_nodelist_mapping.json"),
                format!("{:#}\n", json!(node_lists.collect::<BTreeMap<_, _>>())),
            ),
        ];
        files.extend(self.daemon_settings(head, &json));
        files.extend(config.groups().flat_map(files_of_group));
        Ok(files)
    }

    fn slurm_conf(&self, head: &Head, json: &Value, config: &Config, instance_types: &Value) -> String {
        let hardware = |resource: &ComputeResource| {
            let facts = &instance_types[&resource.instance_type];
            let cpus = &facts["VCpuInfo"][if resource.one_thread_per_core { "DefaultCores" } else { "DefaultVCpus" }];
            let usual_mib = facts["MemoryInfo"]["SizeInMiB"].as_u64().unwrap_or_default() * 95 / 100;
            format!("CPUs={cpus} RealMemory={}", resource.schedulable_mib.map_or(usual_mib, Into::into))
        };
        let counts_memory = json["Scheduling"]["SlurmSettings"]["EnableMemoryBasedScheduling"] == true;
        format!(
            "ClusterName={}\nSlurmctldHost={}({})\nResumeTimeout={}\nSelectTypeParameters={}\n{}",
            self.dna.stack_name,
            head.hostname,
            head.address,
            self.dna.compute_node_bootstrap_timeout,
            if counts_memory { "CR_CPU_Memory" } else { "CR_CPU" },
            nodes_and_partitions(config, hardware),
        )
    }

    fn storage(&self) -> String {
        let dna = &self.dna;
        let kinds = [
            (&dna.efs_fs_ids, &dna.efs_shared_dirs),
            (&dna.volume, &dna.ebs_shared_dirs),
            (&dna.raid_vol_ids, &dna.raid_shared_dir),
        ];
        let mounts = kinds.into_iter().flat_map(|(ids, places)| ids.split(',').zip(places.split(',')));
        let mounts = mounts.filter(|(id, _)| !id.is_empty()).map(|(id, place)| (place.trim_matches('/'), id));
        // Sorted, so that a folder is mounted before those below it.
        mounts.sorted().map(|(place, id)| format!("{id} /{place}\n")).collect()
    }

    fn daemon_settings(&self, head: &Head, json: &Value) -> Vec<(String, String)> {
        let Dna { stack_name, region, slurm_ddb_table, hosted_zone, dns_domain, use_private_hostname, .. } = &self.dna;
        let Head { instance_id, hostname, address } = head;
        let (timeout, heartbeat) =
            (self.dna.compute_node_bootstrap_timeout, format!("{SHARED}/.slurm_plugin/clustermgtd_heartbeat"));
        let strategy = json["Scheduling"]["ScalingStrategy"].as_str().unwrap_or("all-or-nothing");
        let cluster = format!("cluster_name = {stack_name}\nregion = {region}\n");
        let launching = format!(
            "{cluster}dynamodb_table = {slurm_ddb_table}\nhosted_zone = {hosted_zone}\ndns_domain = {dns_domain}\n\
             use_private_hostname = {use_private_hostname}\nhead_node_private_ip = {address}\n\
             head_node_hostname = {hostname}\ninstance_id = {instance_id}\n"
        );
        let watching = format!("clustermgtd_heartbeat_file_path = {heartbeat}\n");
        let managing = format!("heartbeat_file_path = {heartbeat}\nnode_replacement_timeout = {timeout}\n");
        let on_every_node = format!("root{SHARED}/.slurm_plugin");
        let all = [
            (PLUGIN, "clustermgtd", format!("{launching}{managing}{CLUSTERMGTD_PACE}")),
            (PLUGIN, "slurm_resume", format!("{launching}{watching}scaling_strategy = {strategy}\n")),
            (PLUGIN, "slurm_suspend", watching.clone()),
            (PLUGIN, "slurm_fleet_status_manager", cluster.clone()),
            (&on_every_node, "computemgtd", format!("{cluster}{watching}{COMPUTEMGTD_PACE}")),
        ];
        all.map(|(folder, name, body)| (format!("{folder}/parallelcluster_{name}.conf"), format!("[{name}]\n{body}")))
            .into()
    }
}

fn files_of_group(group: &NodeGroup) -> Vec<(String, String)> {
    let folder = if group.role == Role::Head { "head".into() } else { format!("queues/{}", group.name) };
    let mut files = vec![(format!("{folder}/proxy"), group.proxy.clone())];
    for action in &group.actions {
        let place = format!("{folder}/{}/{}", action.event, action.number);
        let mut object = url::Url::parse("http://s3").expect("it is a URL");
        object.path_segments_mut().expect("it has a host").extend(action.url.trim_start_matches("s3://").split('/'));
        files.push((format!("{place}/object"), object.path().into()));
        files.push((format!("{place}/arguments"), action.arguments.iter().flat_map(|it| [it, "\0"]).collect()));
    }
    files
}

/// How the daemons launch each compute resource's instances.
fn fleet_config(config: &Value) -> Value {
    let by_name = |list: &Value, entry: &dyn Fn(&Value) -> Value| -> Value {
        let items = list.as_array().into_iter().flatten();
        items.filter_map(|item| Some((item["Name"].as_str()?.to_owned(), entry(item)))).collect::<Map<_, _>>().into()
    };
    by_name(&config["Scheduling"]["SlurmQueues"], &|queue| {
        by_name(&queue["ComputeResources"], &|resource| {
            let mut launch = match resource["Instances"].is_array() {
                true => json!({
                    "Api": "create-fleet",
                    "Instances": resource["Instances"],
                    "AllocationStrategy": queue["AllocationStrategy"],
                    "Networking": {"SubnetIds": queue["Networking"]["SubnetIds"]},
                }),
                false => json!({"Api": "run-instances", "Instances": [{"InstanceType": resource["InstanceType"]}]}),
            };
            launch["CapacityType"] = if queue["CapacityType"] == "SPOT" { "spot" } else { "on-demand" }.into();
            launch
        })
    })
}

/// `pcluster` marks the changes that replace a queue's nodes.
fn orders(json: &Value, config: &Config, change_set: &Value) -> String {
    let Some(strategy) = Strategy::of(json) else { return String::new() };
    let changes = change_set["changeSet"].as_array().into_iter().flatten();
    let replacing = changes.filter(|change| change["updatePolicy"] == "QUEUE_UPDATE_STRATEGY");
    let parameters = replacing.filter_map(|change| change["parameter"].as_str()).collect_vec();
    let queues = config.queues.iter().filter(|queue| {
        let start = format!("Scheduling.SlurmQueues[{}]", queue.group.name);
        parameters.iter().any(|parameter| parameter.starts_with(&start))
    });
    let order = |kind: &crate::model::NodeKind| match strategy {
        Strategy::Drain if kind.is_static => "DRAIN",
        Strategy::Drain => "POWER_DOWN_ASAP",
        Strategy::Terminate => "POWER_DOWN_FORCE",
    };
    queues.flat_map(kinds_of).map(|kind| format!("{} {}\n", order(kind), range(kind))).collect()
}
