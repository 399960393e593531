//! A cluster's nodes, and the way to each.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use shakedown_target::{ClusterRef, Command, Fault, Hop, Node, Result, Role, Route, Shell, Ssh};

use crate::cli::Cli;
use crate::replies::{Description, Instance, RUNNING};

/// Prints `NAME ADDRESS` for each node. ParallelCluster gives a node its instance's private address.
const SLURM_NODES: &str = "sinfo --all --Node --noheader --format '%N %o'";

pub struct Nodes {
    cli: Arc<Cli>,
    ssh_port: u16,
    /// The user's way to the first hop.
    proxy_command: Option<String>,
    /// Each cluster's running head node, as it was last described. The CLI takes seconds to start.
    heads: Mutex<HashMap<String, Option<Instance>>>,
    /// By instance id.
    slurm_names: Mutex<HashMap<String, String>>,
}

/// A reply of `describe-cluster-instances`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    instances: Vec<Instance>,
    next_token: Option<String>,
}

impl Nodes {
    pub fn new(cli: Arc<Cli>, ssh_port: u16, proxy_command: Option<String>) -> Self {
        Self { cli, ssh_port, proxy_command, heads: Mutex::default(), slurm_names: Mutex::default() }
    }

    /// The reply of `describe-cluster`, from which it learns of the head node.
    pub async fn describe(&self, cluster: &ClusterRef) -> Result<Value> {
        let json = self.cli.ask("describe-cluster", cluster, vec![]).await?;
        let description = Description::read(&json);
        if description.cluster_status.is_empty() {
            return Err(Fault::cannot(format_args!("describe cluster {}", cluster.name), "`pcluster` gave no status"));
        }
        self.heads.lock().insert(cluster.name.clone(), description.head_node.filter(|head| head.state == RUNNING));
        Ok(json)
    }

    pub fn forget_head(&self, cluster: &str) {
        self.heads.lock().remove(cluster);
    }

    pub async fn list(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let Some(head) = self.head(cluster).await? else { return Ok(vec![]) };
        let node_type = match role {
            Role::Head => return Ok(vec![head]),
            Role::Compute => "ComputeNode",
            Role::Login => "LoginNode",
        };
        let behind_head = |instance: &Instance| {
            let hops = [&head.route.hops[..], &[self.hop(cluster, &instance.private_ip_address)?]].concat();
            node(instance, Route { hops, ..head.route.clone() })
        };
        let mut nodes: Vec<_> = self.instances(cluster, node_type).await?.iter().filter_map(behind_head).collect();
        if role == Role::Compute {
            self.name_as_slurm_does(cluster, &head, &mut nodes).await;
        }
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(nodes)
    }

    pub(crate) async fn head(&self, cluster: &ClusterRef) -> Result<Option<Node>> {
        let known = self.heads.lock().get(&cluster.name).cloned().flatten();
        let head = match known {
            Some(head) => head,
            None => Description::read(&self.describe(cluster).await?).head_node.unwrap_or_default(),
        };
        let (public, private) =
            (self.hop(cluster, &head.public_ip_address), self.hop(cluster, &head.private_ip_address));
        let hops = match (public, private, cluster.bastion.clone()) {
            (None, Some(private), Some(bastion)) => vec![bastion, private],
            // Session Manager and Instance Connect know an instance by its id.
            (_, Some(private), _) if self.proxy_command.is_some() && is_an_id(&head.instance_id) => {
                vec![Hop { host: head.instance_id.clone(), ..private }]
            }
            (Some(direct), ..) | (_, Some(direct), _) => vec![direct],
            (None, None, _) => return Ok(None),
        };
        let mut route = Route { hops, proxy: None, key: cluster.key.clone() };
        if let Some(command) = &self.proxy_command {
            route.proxy = Some(route.hops[0].through(command, self.cli.environment.variables().await?));
        }
        Ok(node(&head, route))
    }

    fn hop(&self, cluster: &ClusterRef, address: &Option<String>) -> Option<Hop> {
        let host = address.as_ref()?.parse::<std::net::Ipv4Addr>().ok()?.to_string();
        Some(Hop { user: cluster.user.clone(), host, port: self.ssh_port })
    }

    async fn instances(&self, cluster: &ClusterRef, node_type: &str) -> Result<Vec<Instance>> {
        let (mut instances, mut token) = (vec![], None);
        loop {
            let mut arguments = vec!["--node-type".into(), node_type.into()];
            arguments.extend(token.map(|token| format!("--next-token={token}")));
            let page = Page::deserialize(self.cli.ask("describe-cluster-instances", cluster, arguments).await?);
            let unread =
                |_| Fault::cannot(format_args!("list the nodes of {}", cluster.name), "`pcluster` gave no list");
            let page = page.map_err(unread)?;
            instances.extend(page.instances);
            token = page.next_token;
            if token.is_none() {
                return Ok(instances);
            }
        }
    }

    /// Only Slurm knows its names. An instance keeps its name, so the head node is asked only about new ones.
    async fn name_as_slurm_does(&self, cluster: &ClusterRef, head: &Node, nodes: &mut [Node]) {
        let known = |node: &Node| self.slurm_names.lock().contains_key(&node.id);
        let table = if nodes.iter().all(known) { None } else { self.ask_head(cluster, head, SLURM_NODES).await };
        let rows: Vec<_> = table.iter().flat_map(|table| table.lines()).filter_map(|row| row.split_once(' ')).collect();
        let mut names = self.slurm_names.lock();
        for node in nodes {
            let address = node.route.hops.last().map(|hop| hop.host.as_str());
            if let Some(&(name, _)) = rows.iter().find(|(_, listed)| Some(listed.trim()) == address) {
                names.entry(node.id.clone()).or_insert_with(|| name.into());
            }
            node.name = names.get(&node.id).unwrap_or(&node.id).clone();
        }
    }

    /// The output of a script on the head node, for what can be done without.
    pub(crate) async fn ask_head(&self, cluster: &ClusterRef, head: &Node, script: &str) -> Option<String> {
        let (empty, aside) = (self.cli.context.private_folder().ok()?, self.cli.context.private_folder().ok()?);
        let (folder, log) = (empty.path().into(), aside.path().join("log"));
        let command = Command { script: script.into(), env: [].into(), folder, log };
        let shell = Ssh::new(&cluster.logs, &self.cli.context)
            .patience(Duration::from_secs(10))
            .sandbox(self.cli.sandbox.clone());
        let result = tokio::time::timeout(Duration::from_secs(60), shell.run(Some(head), &command)).await;
        shell.close().await;
        let why = match result {
            Ok(Ok(output)) if output.exit_code == 0 => return Some(output.stdout.shown().into()),
            Ok(Ok(output)) => output.stderr.shown().trim().into(),
            Ok(Err(fault)) => fault.summary,
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::info!("cannot run `{script}` on the head node: {why}");
        None
    }
}

/// `None` unless the instance is running.
fn node(instance: &Instance, route: Route) -> Option<Node> {
    let id = &instance.instance_id;
    (instance.state == RUNNING).then(|| Node {
        name: id.clone(),
        id: id.clone(),
        queue: instance.queue_name.clone(),
        route,
    })
}

fn is_an_id(text: &str) -> bool {
    text.strip_prefix("i-").is_some_and(|rest| rest.chars().all(|c| c.is_ascii_alphanumeric()))
}
