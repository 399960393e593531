//! Clusters, through the `pcluster` CLI. Waiting for them is the poller's job.

mod cli;
mod logs;
mod nodes;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_target::{Cause, ClusterAnswer, ClusterRef, ClusterSpec, Fault, Result};

pub use self::cli::check;
use self::cli::{Invocation, Reply};
use crate::ledger::Kind;
use crate::region::Region;
use crate::runner::private_folder;
use crate::shortage::shortage;
use crate::stacks::{Operation, Shape, Stack, Verb, explain};
use crate::{AwsSettings, lock};

pub struct Clusters {
    program: String,
    ssh_port: u16,
    /// Each cluster's `headNode`, as it was last described. The CLI takes seconds to start.
    heads: Mutex<HashMap<String, Value>>,
    /// By instance id.
    slurm_names: Mutex<HashMap<String, String>>,
    /// CloudWatch Logs runs one export at a time.
    exporting: tokio::sync::Mutex<()>,
}

impl Clusters {
    pub fn new(settings: &AwsSettings) -> Self {
        Self {
            program: settings.pcluster.clone(),
            ssh_port: settings.ssh_port,
            heads: Mutex::default(),
            slurm_names: Mutex::default(),
            exporting: Default::default(),
        }
    }
}

impl Region {
    pub async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let name = &spec.cluster.name;
        let reply = self.submit("create-cluster", spec, ["--rollback-on-failure", &spec.rollback.to_string()]).await?;
        let stack = match (reply.succeeded, reply.repeated) {
            (true, _) => self.find_stack(name).await?,
            (false, true) => self.own_stack(name).await?,
            (false, false) => None,
        };
        if let Some(stack) = &stack {
            self.ledger.made(Kind::Stack, name, &stack.id);
            let creation = Operation::new(&stack.id, Verb::Create, Shape::CLUSTER.family);
            self.stacks.began(name, creation, Some(Shape::CLUSTER));
        } else if reply.is_refusal() {
            self.ledger.absent(Kind::Stack, name);
        }
        self.answer(reply, stack.is_some(), "create", &spec.cluster).await
    }

    pub async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let name = &spec.cluster.name;
        let before = Stack::describe(&self.api, name).await?;
        let before = before.ok_or_else(|| Fault::cannot(format_args!("update cluster {name}"), "it does not exist"))?;
        let reply = self.submit("update-cluster", spec, ["--force-update", &spec.force.to_string()]).await?;
        let changed = |now: Stack| (now.status, now.updated) != (before.status.clone(), before.updated);
        let began = reply.succeeded || reply.repeated && Stack::describe(&self.api, name).await?.is_some_and(changed);
        if began {
            self.stacks.began(name, Operation::update(&before, Shape::CLUSTER.family), Some(Shape::CLUSTER));
        }
        self.answer(reply, began, "update", &spec.cluster).await
    }

    pub async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        let (stack, json) = loop {
            let stack = self.stacks.settled(&self.api, &cluster.name).await?;
            let json = self.describe_cluster(cluster).await?;
            if !status(&json).ends_with("_IN_PROGRESS") {
                break (stack, json);
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
        };
        let subject = format!("cluster {}", cluster.name);
        tracing::info!("{subject} is {}", status(&json));
        let mut fault = match (status(&json), stack) {
            ("CREATE_COMPLETE" | "UPDATE_COMPLETE", _) => return Ok(ClusterAnswer { json, fault: None }),
            ("CREATE_FAILED" | "UPDATE_FAILED", Some(stack)) if !stack.succeeded() => {
                let failure = explain(&self.api, &stack, &subject, Cause::Cluster).await;
                failure.root.is_some().then(|| failure.fault.clone()).ok_or(failure.fault)?
            }
            (status @ ("CREATE_FAILED" | "UPDATE_FAILED"), _) => {
                Fault::new(Cause::Cluster, format!("{subject} is {status}"))
            }
            (status, _) => {
                return Err(Fault::cannot(format_args!("wait for {subject}"), format_args!("it is {status}")));
            }
        };
        for failure in json["failures"].as_array().into_iter().flatten() {
            let [code, reason] = ["failureCode", "failureReason"].map(|key| failure[key].as_str().unwrap_or_default());
            fault.summary.push_str(&format!(" [{code}: {reason}]"));
        }
        if fault.cause == Cause::Cluster {
            fault.cause = shortage(&fault.summary).unwrap_or(Cause::Cluster);
        }
        // The head node launches the static nodes, so their lack of capacity reaches the stack only as its silence.
        let nodes_never_came = ["StaticNodeBootstrapFailure", "timed out"].iter().any(|it| fault.summary.contains(it));
        if fault.cause == Cause::Cluster
            && nodes_never_came
            && let Some((cause, line)) = self.launch_shortage(cluster).await
        {
            fault = Fault { cause, ..fault }.detail(line);
        }
        Ok(ClusterAnswer { json, fault: Some(fault) })
    }

    pub async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        let json = self.ask_pcluster(&asking("describe-cluster", cluster, vec![])).await?;
        if !json["clusterStatus"].is_string() {
            return Err(Fault::cannot(format_args!("describe cluster {}", cluster.name), "`pcluster` gave no status"));
        }
        lock(&self.clusters.heads).insert(cluster.name.clone(), json["headNode"].clone());
        Ok(json)
    }

    pub async fn request_cluster_deletion(&self, cluster: &str) -> Result<()> {
        lock(&self.clusters.heads).remove(cluster);
        let invocation =
            Invocation { command: "delete-cluster", cluster, arguments: vec![], creates: false, logs: None };
        self.ask_pcluster(&invocation).await.map(drop)
    }

    async fn submit(&self, command: &'static str, spec: &ClusterSpec, option: [&str; 2]) -> Result<Reply> {
        let write = || {
            // The configuration may hold presigned URLs. JSON is YAML, with every text quoted.
            let folder = private_folder()?;
            let file = folder.path().join("config.yaml");
            std::fs::write(&file, format!("{:#}\n", spec.config))?;
            std::io::Result::Ok((folder, file))
        };
        let (_folder, file) = write().map_err(|error| Fault::cannot("write the cluster's configuration", error))?;
        let mut arguments = vec!["--cluster-configuration".into(), file.display().to_string()];
        arguments.extend(option.map(String::from));
        if !spec.suppress_validators.is_empty() {
            arguments.push("--suppress-validators".into());
            arguments.extend(spec.suppress_validators.iter().cloned());
        }
        self.pcluster(&Invocation { creates: true, ..asking(command, &spec.cluster, arguments) }).await
    }

    /// Only a request that was judged and refused is the cluster's own fault, which a scenario may expect.
    async fn answer(&self, reply: Reply, began: bool, verb: &str, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        if reply.succeeded {
            return Ok(ClusterAnswer { json: reply.json, fault: None });
        }
        if began {
            return Ok(ClusterAnswer { json: json!({"cluster": self.describe_cluster(cluster).await?}), fault: None });
        }
        let fault = reply.fault(format_args!("{verb} cluster {}", cluster.name));
        match shortage(&fault.summary).or(reply.is_refusal().then_some(Cause::Cluster)) {
            Some(cause) => Ok(ClusterAnswer { json: reply.json, fault: Some(Fault { cause, ..fault }) }),
            None => Err(fault),
        }
    }
}

fn asking<'a>(command: &'static str, cluster: &'a ClusterRef, arguments: Vec<String>) -> Invocation<'a> {
    Invocation { command, cluster: &cluster.name, arguments, creates: false, logs: Some(&cluster.logs) }
}

fn status(description: &Value) -> &str {
    description["clusterStatus"].as_str().unwrap_or_default()
}
