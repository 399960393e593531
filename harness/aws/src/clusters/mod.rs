//! Clusters, through the `pcluster` CLI. Waiting for them is the poller's job.

mod cli;
mod logs;
mod nodes;
mod shortage;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::{Value, json};
use shakedown_target::{ClusterAnswer, ClusterRef, ClusterSpec, Fault, Phase, Problem, Result, Subject};

pub use self::cli::check;
use self::cli::{Invocation, Reply};
use crate::api::one_line;
use crate::ledger::Kind;
use crate::region::Region;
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
        let (what, mut reason, mut detail) = match (status(&json), stack) {
            ("CREATE_COMPLETE" | "UPDATE_COMPLETE", _) => return Ok(ClusterAnswer::good(json)),
            ("CREATE_FAILED" | "UPDATE_FAILED", Some(stack)) if !stack.succeeded() => {
                let failure = explain(&self.api, &stack, &subject, Subject::Cluster).await;
                let root = failure.root.ok_or_else(|| failure.fault.clone())?;
                let what = format!("{subject} is {}: {} ({})", root.status, root.resource, root.resource_type);
                (what, root.reason, failure.fault.detail)
            }
            (status @ ("CREATE_FAILED" | "UPDATE_FAILED"), _) => {
                (format!("{subject} is {status}"), String::new(), String::new())
            }
            (status, _) => {
                return Err(Fault::cannot(format_args!("wait for {subject}"), format_args!("it is {status}")));
            }
        };
        for failure in json["failures"].as_array().into_iter().flatten() {
            let [code, words] = ["failureCode", "failureReason"].map(|key| failure[key].as_str().unwrap_or_default());
            reason.push_str(&format!("\n[{code}: {words}]"));
        }
        let mut problem = Problem::in_reason(&reason);
        let summary = format!("{what}: {}", one_line(&reason));
        // The head node launches the static nodes, so their lack of capacity reaches the stack only as its silence.
        let nodes_never_came = ["StaticNodeBootstrapFailure", "timed out"].iter().any(|it| reason.contains(it));
        if problem == Problem::WrongAnswer
            && nodes_never_came
            && let Some(shortage) = self.launch_shortage(cluster).await
        {
            (problem, detail) = (shortage.problem, format!("{detail}\n{}", shortage.summary));
            reason = format!("{reason}\n{}", shortage.summary);
        }
        let fault = Phase::Provisioning(Subject::Cluster).fault(problem, summary).detail(detail.trim());
        Ok(ClusterAnswer { json, fault: Some(fault), reason })
    }

    pub async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        let json = self.ask_pcluster(&asking("describe-cluster", cluster, vec![])).await?;
        if !json["clusterStatus"].is_string() {
            return Err(Fault::cannot(format_args!("describe cluster {}", cluster.name), "`pcluster` gave no status"));
        }
        lock(&self.clusters.heads).insert(cluster.name.clone(), json["headNode"].clone());
        Ok(json)
    }

    pub fn forget_head(&self, cluster: &str) {
        lock(&self.clusters.heads).remove(cluster);
    }

    pub async fn request_cluster_deletion(&self, cluster: &str) -> Result<()> {
        self.forget_head(cluster);
        let invocation =
            Invocation { command: "delete-cluster", cluster, arguments: vec![], creates: false, logs: None };
        self.ask_pcluster(&invocation).await.map(drop)
    }

    async fn submit(&self, command: &'static str, spec: &ClusterSpec, option: [&str; 2]) -> Result<Reply> {
        let write = || {
            // The configuration may hold presigned URLs. JSON is YAML, with every text quoted.
            let folder = self.context.private_folder()?;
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

    /// Only a request that was judged and refused is an answer, which a scenario may expect.
    async fn answer(&self, reply: Reply, began: bool, verb: &str, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        let action = format!("{verb} cluster {}", cluster.name);
        if reply.succeeded {
            Ok(ClusterAnswer::good(reply.json))
        } else if began {
            Ok(ClusterAnswer::good(json!({"cluster": self.describe_cluster(cluster).await?})))
        } else if reply.is_refusal() || Problem::in_reason(&reply.complaint()).is_shortage() {
            let (reason, detail) = (reply.reason(), reply.detail());
            Ok(ClusterAnswer::failed(reply.json, format_args!("cannot {action}"), reason, &detail))
        } else {
            Err(reply.fault(action))
        }
    }
}

fn asking<'a>(command: &'static str, cluster: &'a ClusterRef, arguments: Vec<String>) -> Invocation<'a> {
    Invocation { command, cluster: &cluster.name, arguments, creates: false, logs: Some(&cluster.logs) }
}

fn status(description: &Value) -> &str {
    description["clusterStatus"].as_str().unwrap_or_default()
}
