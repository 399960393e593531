//! A cluster as it is now, in the words of the `pcluster` CLI.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_target::{
    ClusterAnswer, ClusterRef, Fault, Hop, Node, Phase, Problem, Result, Role, Route, Secrets, Subject,
};

use super::config::Config;
use super::{Cluster, Record};
use crate::folder::{Folder, POLL};
use crate::lacking;
use crate::podman::{last_lines, name_of, ssh_proxy};
use crate::twin::way_to;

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
    pub(super) fn status(&self) -> String {
        let head = self.instance(&self.head());
        if head.has("failed") && !head.has("ready") {
            return "CREATE_FAILED".into();
        }
        self.folder.read("status").filter(|_| self.is_alive()).unwrap_or("DELETE_IN_PROGRESS".into())
    }

    pub(super) fn summary(&self, record: &Record) -> Value {
        json!({
            "clusterName": record.name,
            "region": record.region,
            "clusterStatus": self.status(),
            "scheduler": { "type": "slurm" },
        })
    }

    pub(crate) fn describe(&self) -> Result<Value> {
        let record: Record = self.folder.load()?;
        let mut json = self.summary(&record);
        let status = json["clusterStatus"].as_str().unwrap_or_default().to_owned();
        json["cloudFormationStackStatus"] = match &status[..] {
            "CREATE_FAILED" if record.rollback => "ROLLBACK_COMPLETE",
            other => other,
        }
        .into();
        json["creationTime"] = format!("{:.3}", record.created).into();
        let tags = record.config["Tags"].as_array().into_iter().flatten();
        json["tags"] = tags.map(|tag| json!({ "key": tag["Key"], "value": tag["Value"] })).collect();
        json["computeFleetStatus"] = match &status[..] {
            "CREATE_IN_PROGRESS" | "CREATE_FAILED" => "UNKNOWN",
            _ if self.folder.has("protected") => "PROTECTED",
            _ => "RUNNING",
        }
        .into();

        let head = self.instance(&self.head());
        if head.read("state").as_deref() == Some("running") {
            let facts = facts(&head);
            json["headNode"] = json!({ "state": "running", "privateIpAddress": head.read("address") });
            for key in ["instanceId", "instanceType", "launchTime"] {
                json["headNode"][key] = facts[key].clone();
            }
        }
        let config = Config::read(&record.config)?;
        if !config.pools.is_empty() {
            let wanted = self.wanted()?;
            let ready = |node: &str| wanted.iter().any(|(id, name)| name == node && self.instance(id).has("ready"));
            let pools = config.pools.iter().map(|(pool, count)| {
                let healthy = config.slots().filter(|slot| std::ptr::eq(slot.group, pool) && ready(&slot.name)).count();
                let status = if healthy == *count as usize { "active" } else { "pending" };
                json!({ "poolName": pool.name, "status": status, "healthyNodes": healthy })
            });
            json["loginNodes"] = pools.collect();
        }
        if status == "CREATE_FAILED" {
            json["failures"] = json!([self.failure().describe()]);
        }
        Ok(json)
    }

    pub(crate) async fn settled(&self) -> Result<ClusterAnswer> {
        let wait = async {
            // What a failure took away should be gone by the time that anybody looks.
            let busy = |status: String| {
                status.ends_with("_IN_PROGRESS") || (status == "CREATE_FAILED" && self.is_reconciled() == Ok(false))
            };
            while self.is_alive() && busy(self.status()) {
                tokio::time::sleep(POLL).await;
            }
        };
        let late = tokio::time::timeout(BOOTSTRAP, wait).await.is_err();
        let json = self.describe()?;
        let name = json["clusterName"].as_str().unwrap_or_default();
        let failed = |summary: String| Some(Phase::Provisioning(Subject::Cluster).fault(Problem::WrongAnswer, summary));
        let (fault, reason) = match json["clusterStatus"].as_str().unwrap_or_default() {
            _ if late => (failed(format!("cluster {name} did not settle in 30 minutes")), String::new()),
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" => return Ok(ClusterAnswer::good(json)),
            "DELETE_IN_PROGRESS" => {
                return Err(Fault::cannot(format_args!("await cluster {name}"), "it is being removed"));
            }
            status => {
                let Failure { code, reason, node, log } = self.failure();
                let summary =
                    format!("cluster {name} is {status}: on {}: {reason}", node["name"].as_str().unwrap_or("?"));
                if ["Launch", "Boot"].contains(&&code[..]) {
                    return Err(Phase::Connecting.fault(Problem::WrongAnswer, summary).detail(log));
                }
                let described = json["failures"].as_array().into_iter().flatten();
                let described =
                    described.flat_map(|it| [&it["failureCode"], &it["failureReason"]]).filter_map(|it| it.as_str());
                (failed(summary).map(|fault| fault.detail(log)), described.fold(reason, |all, more| all + "\n" + more))
            }
        };
        Ok(ClusterAnswer { json, fault, reason })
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
            let proxy = bastion.clone().unwrap_or_else(|| ssh_proxy(&name_of(&id)));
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
    fn describe(&self) -> Value {
        let of_action = self.reason.split_once(" script ").map(|(start, _)| format!("{start} script."));
        let (code, reason) = match (self.node["role"].as_str(), &of_action) {
            (Some("head"), Some(reason)) => (&self.code[..], &reason[..]),
            (Some("compute"), Some(_)) => (
                "StaticNodeBootstrapFailure",
                "Cluster has been set to PROTECTED mode due to failures detected in static node provisioning.",
            ),
            _ => ("ClusterCreationFailure", "Failed to create the cluster."),
        };
        json!({ "failureCode": code, "failureReason": reason })
    }
}

fn facts(instance: &Folder) -> Value {
    instance.read("node.json").and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}
