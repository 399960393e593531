//! A cluster as it is now, in the words of the `pcluster` CLI.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_containers::{Folder, POLL, last_lines, name_of};
use shakedown_pcluster::replies::{self, Description, Instance, LoginPool, parse_status};
use shakedown_target::{
    ClusterAnswer, ClusterRef, ClusterStatus, Fault, Hop, Node, Phase, Problem, Result, Role, Route, Secrets, Subject,
};

use super::{Cluster, Record};
use crate::lacking;
use crate::twin::way_to;
use crate::way_into;

/// What ParallelCluster gives a node to boot in.
const BOOTSTRAP: Duration = Duration::from_secs(1800);

/// Why a creation or an update failed.
struct Failure {
    /// `Launch` and `Boot` are the target's own; the others are ParallelCluster's codes for custom actions.
    code: String,
    reason: String,
    /// As in its node.json.
    node: Value,
    log: String,
}

impl Cluster {
    pub(super) fn status(&self) -> ClusterStatus {
        let head = self.instance(&self.head());
        if head.has("failed") && !head.has("ready") {
            return ClusterStatus::CreationFailed;
        }
        self.folder
            .read("status")
            .filter(|_| self.is_alive())
            .map_or(ClusterStatus::Deleting, |word| parse_status(&word))
    }

    pub(super) fn summary(&self, record: &Record) -> Description {
        Description::new(&record.name, &record.region, &record.config, self.status())
    }

    pub(crate) fn describe(&self) -> Result<Description> {
        let record: Record = self.folder.load()?;
        let mut description = Description { creation_time: format!("{:.3}", record.created), ..self.summary(&record) };
        if record.rollback {
            description.mark_rolled_back();
        }
        if self.folder.has("protected") {
            description.mark_protected();
        }
        let head = self.instance(&self.head());
        if head.read("state").as_deref() == Some("running") {
            let facts = facts(&head);
            let [id, instance_type, launched] = ["instanceId", "instanceType", "launchTime"]
                .map(|key| facts[key].as_str().unwrap_or_default().to_owned());
            description.head_node = Some(Instance::running(id, instance_type, launched, head.read("address")));
        }
        let config = record.model()?;
        let wanted = if config.pools.is_empty() { Default::default() } else { self.wanted()? };
        let is_ready = |node: &str| wanted.iter().any(|(id, name)| name == node && self.instance(id).has("ready"));
        for (pool, count) in &config.pools {
            let healthy = config.nodes().filter(|node| std::ptr::eq(node.group, pool) && is_ready(&node.name)).count();
            description.login_nodes.push(LoginPool::new(&pool.name, healthy, *count as usize));
        }
        if description.status() == ClusterStatus::CreationFailed {
            description.failures.push(self.failure().describe());
        }
        Ok(description)
    }

    pub(crate) async fn settled(&self) -> Result<ClusterAnswer> {
        let wait = async {
            // What a failure took away should be gone by the time that anybody looks.
            let busy = |status: ClusterStatus| {
                status.is_in_progress() || status == ClusterStatus::CreationFailed && self.is_reconciled() == Ok(false)
            };
            while self.is_alive() && busy(self.status()) {
                tokio::time::sleep(POLL).await;
            }
        };
        let late = tokio::time::timeout(BOOTSTRAP, wait).await.is_err();
        let description = self.describe()?;
        let (name, json) = (&description.cluster_name, json!(description));
        let failed = |summary: String| Phase::Provisioning(Subject::Cluster).fault(Problem::WrongAnswer, summary);
        let (fault, reason) = match description.status() {
            _ if late => (failed(format!("cluster {name} did not settle in 30 minutes")), String::new()),
            ClusterStatus::Created | ClusterStatus::Updated => return Ok(ClusterAnswer::good(json)),
            ClusterStatus::Deleting => {
                return Err(Fault::cannot(format_args!("await cluster {name}"), "it is being removed"));
            }
            _ => {
                let (Failure { code, reason, node, log }, status) = (self.failure(), &description.cluster_status);
                let summary =
                    format!("cluster {name} is {status}: on {}: {reason}", node["name"].as_str().unwrap_or("?"));
                if ["Launch", "Boot"].contains(&&code[..]) {
                    return Err(Phase::Connecting.fault(Problem::WrongAnswer, summary).detail(log));
                }
                (failed(summary).detail(log), reason + &description.failure_lines())
            }
        };
        Ok(ClusterAnswer { json, fault: Some(fault), reason })
    }

    fn failure(&self) -> Failure {
        let head = self.instance(&self.head());
        let folder = self.folder.read("failure").map_or(head.clone(), |name| self.folder.below(&name));
        let failed = folder.read("failed").unwrap_or_default();
        let (code, reason) = failed.split_once(' ').unwrap_or(("Boot", "It left no reason."));
        // An update runs on the head node.
        let instance = if folder.has("node.json") { &folder } else { &head };
        let log = last_lines(&instance.read("boot.log").unwrap_or_default());
        Failure { code: code.into(), reason: reason.into(), node: facts(instance), log }
    }

    pub(crate) fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let through = |hop| way_to(hop).ok_or_else(|| lacking(format_args!("the bastion {hop}, which no twin made")));
        let bastion = cluster.bastion.as_ref().map(through).transpose()?;
        let node = |(id, name): (String, String)| {
            let instance = self.instance(&id);
            let facts = facts(&instance);
            if facts["role"] != super::instances::role_name(role) || instance.read("state")? != "running" {
                return None;
            }
            let hop = Hop { user: cluster.user.clone(), host: instance.read("address")?, port: 22 };
            let proxy = bastion.clone().unwrap_or_else(|| way_into(&name_of(&id)));
            let hops = cluster.bastion.iter().cloned().chain([hop]).collect();
            let route = Route { hops, proxy: Some(proxy), key: cluster.key.clone() };
            Some(Node { name, id, queue: facts["queue"].as_str().map(Into::into), route })
        };
        let mut nodes: Vec<_> = self.wanted()?.into_iter().filter_map(node).collect();
        nodes.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(nodes)
    }

    /// Also those of nodes that are gone.
    pub(crate) fn export_logs(&self, cluster: &ClusterRef, secrets: &Secrets) -> Result<()> {
        for id in self.folder.list("instances") {
            let instance = self.instance(&id);
            let into =
                cluster.logs.join("nodes").join(format!("{}.{id}", facts(&instance)["name"].as_str().unwrap_or("")));
            for name in instance.list("").iter().filter(|name| name.ends_with(".log")) {
                let text = secrets.redact(&instance.read(name).unwrap_or_default());
                fs::create_dir_all(&into)
                    .and_then(|()| fs::write(into.join(name), text + "\n"))
                    .map_err(|error| Fault::cannot(format_args!("write to {}", into.display()), error))?;
            }
        }
        Ok(())
    }
}

impl Failure {
    fn describe(&self) -> replies::Failure {
        match (self.node["role"].as_str(), self.reason.split_once(" script ")) {
            (Some("head"), Some((start, _))) => replies::Failure::new(&self.code, &format!("{start} script.")),
            (Some("compute"), Some(_)) => replies::Failure::of_static_nodes(),
            _ => replies::Failure::unexplained(),
        }
    }
}

fn facts(instance: &Folder) -> Value {
    instance.read("node.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
