//! A cluster's nodes, and the way to each.

use std::time::Duration;

use serde_json::Value;
use shakedown_target::{ClusterRef, Command, Fault, Hop, Node, Result, Role, Route, Shell, Ssh};

use super::asking;
use crate::lock;
use crate::region::Region;

/// Prints `NAME ADDRESS` for each node. ParallelCluster gives a node its instance's private address.
const SLURM_NODES: &str = "sinfo --all --Node --noheader --format '%N %o'";

impl Region {
    pub async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let Some(head) = self.head(cluster).await? else { return Ok(vec![]) };
        let node_type = match role {
            Role::Head => return Ok(vec![head]),
            Role::Compute => "ComputeNode",
            Role::Login => "LoginNode",
        };
        let behind_head = |instance: &Value| {
            let hops = [&head.route.hops[..], &[self.hop(cluster, &instance["privateIpAddress"])?]].concat();
            node(cluster, instance, hops)
        };
        let mut nodes: Vec<_> = self.instances(cluster, node_type).await?.iter().filter_map(behind_head).collect();
        if role == Role::Compute {
            self.name_as_slurm_does(cluster, &head, &mut nodes).await;
        }
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(nodes)
    }

    pub(super) async fn head(&self, cluster: &ClusterRef) -> Result<Option<Node>> {
        let known = lock(&self.clusters.heads).get(&cluster.name).filter(|head| head["state"] == "running").cloned();
        let head = match known {
            Some(head) => head,
            None => self.describe_cluster(cluster).await?["headNode"].take(),
        };
        let hops = match self.hop(cluster, &head["publicIpAddress"]) {
            Some(public) => Some(vec![public]),
            None => (self.hop(cluster, &head["privateIpAddress"]))
                .map(|private| cluster.bastion.iter().cloned().chain([private]).collect()),
        };
        Ok(hops.and_then(|hops| node(cluster, &head, hops)))
    }

    fn hop(&self, cluster: &ClusterRef, address: &Value) -> Option<Hop> {
        let host = address.as_str()?.parse::<std::net::Ipv4Addr>().ok()?.to_string();
        Some(Hop { user: cluster.user.clone(), host, port: self.clusters.ssh_port })
    }

    async fn instances(&self, cluster: &ClusterRef, node_type: &str) -> Result<Vec<Value>> {
        let (mut instances, mut token) = (vec![], None);
        loop {
            let mut arguments = vec!["--node-type".into(), node_type.into()];
            arguments.extend(token.map(|token| format!("--next-token={token}")));
            let mut page = self.ask_pcluster(&asking("describe-cluster-instances", cluster, arguments)).await?;
            let Some(Value::Array(listed)) = page.get_mut("instances").map(Value::take) else {
                return Err(Fault::cannot(
                    format_args!("list the nodes of {}", cluster.name),
                    "`pcluster` gave no list",
                ));
            };
            instances.extend(listed);
            token = page["nextToken"].as_str().map(String::from);
            if token.is_none() {
                return Ok(instances);
            }
        }
    }

    /// Only Slurm knows its names. An instance keeps its name, so the head node is asked only about new ones.
    async fn name_as_slurm_does(&self, cluster: &ClusterRef, head: &Node, nodes: &mut [Node]) {
        let known = |node: &Node| lock(&self.clusters.slurm_names).contains_key(&node.id);
        let table = if nodes.iter().all(known) { None } else { self.ask_head(cluster, head, SLURM_NODES).await };
        let rows: Vec<_> = table.iter().flat_map(|table| table.lines()).filter_map(|row| row.split_once(' ')).collect();
        let mut names = lock(&self.clusters.slurm_names);
        for node in nodes {
            let address = node.route.hops.last().map(|hop| hop.host.as_str());
            if let Some(&(name, _)) = rows.iter().find(|(_, listed)| Some(listed.trim()) == address) {
                names.entry(node.id.clone()).or_insert_with(|| name.into());
            }
            node.name = names.get(&node.id).unwrap_or(&node.id).clone();
        }
    }

    /// The output of a script on the head node, for what can be done without.
    pub(super) async fn ask_head(&self, cluster: &ClusterRef, head: &Node, script: &str) -> Option<String> {
        let (empty, aside) = (self.context.private_folder().ok()?, self.context.private_folder().ok()?);
        let (folder, log) = (empty.path().into(), aside.path().join("log"));
        let command = Command { script: script.into(), env: [].into(), folder, log };
        let shell = Ssh::new(&cluster.logs, &self.context).patience(Duration::from_secs(10));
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
fn node(cluster: &ClusterRef, instance: &Value, hops: Vec<Hop>) -> Option<Node> {
    let id = instance["instanceId"].as_str().filter(|_| instance["state"] == "running")?;
    let route = Route { hops, proxy: None, key: cluster.key.clone() };
    Some(Node { name: id.into(), id: id.into(), queue: instance["queueName"].as_str().map(Into::into), route })
}
