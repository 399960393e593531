//! What the rest of shakedown needs to know of a kind of cluster, without knowing its keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_input::Diagnostic;
use shakedown_input::yaml::Node;

/// Reads and completes the configurations and replies of one kind of cluster. It does no I/O.
pub trait ClusterFormat: std::fmt::Debug + Send + Sync {
    /// A map of the names that a configuration's template sees besides the scenario's.
    fn template_names(&self, scheduler: Option<&str>, instance: Option<&str>) -> Value;

    /// What a template surely leaves to the run, by its text without the Jinja.
    fn needs_of_template(&self, text: &str) -> ConfigNeeds;

    fn needs(&self, config: &Value) -> ConfigNeeds;

    /// Fills in what the configuration leaves to the run.
    fn complete(&self, config: &mut Value, fill: &Fill);

    /// Why the configuration cannot run on capacity blocks of these instance types, if it cannot.
    fn block_mistake(&self, config: &Value, block_types: &[&str]) -> Option<String>;

    /// The groups of nodes that it has, each at its largest.
    fn node_groups(&self, config: &Value) -> Vec<NodeGroup>;

    /// Gives an update the run tags that the cluster already has, in place of this run's.
    fn keep_run_tags(&self, config: &mut Value, description: &Value);

    fn os<'a>(&self, config: &'a Value) -> Option<&'a str>;

    /// What its nodes will download.
    fn downloads<'a>(&self, config: &'a Node) -> Vec<(Download, &'a Node)>;

    /// What is wrong with the scripts that its nodes are to run.
    fn script_mistakes(&self, config: &Node) -> Vec<Diagnostic>;

    fn status(&self, description: &Value) -> ClusterStatus;

    /// Whether this key of a description says something of a failure.
    fn tells_of_failure(&self, key: &str) -> bool;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ConfigNeeds {
    pub network: bool,
    pub key_pair: bool,
    /// The addresses that may open SSH.
    pub allowed_cidr: bool,
}

/// Instances, each of which has one of these types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeGroup {
    pub instance_types: Vec<String>,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Download {
    Script,
    Package,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClusterStatus {
    Creating,
    Created,
    CreationFailed,
    Updating,
    Updated,
    UpdateFailed,
    Deleting,
    Other,
}

impl ClusterStatus {
    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Creating | Self::Updating | Self::Deleting)
    }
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
    pub blocks: BTreeMap<String, BlockSeats>,
    /// The presigned URLs that may end before a node needs them, each with its file.
    pub short_lived_urls: BTreeMap<String, FileUrls>,
}

#[derive(Clone, Debug)]
pub struct FileUrls {
    pub s3: String,
    /// The first that was presigned for it.
    pub first_https: String,
}

/// A cell's share of a capacity block.
#[derive(Clone, Debug)]
pub struct BlockSeats {
    pub id: String,
    pub count: u32,
}
