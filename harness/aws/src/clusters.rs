//! Clusters. The `pcluster` CLI makes each as a stack, which is waited for without the CLI.

use std::sync::Arc;
use std::time::Duration;

use shakedown_pcluster::replies::{Description, Reply};
use shakedown_pcluster::{Cli, LogExports, Nodes, await_shortage, explain_failure};
use shakedown_target::{ClusterAnswer, ClusterRef, ClusterSpec, ClusterStatus, Fault, Result, Shortage, Subject};

use crate::api::Api;
use crate::settings::AwsSettings;
use crate::stacks::{Operation, Stack, StackClient, TemplateShape, Verb, explain};

pub struct ClusterClient {
    api: Arc<Api>,
    stacks: Arc<StackClient>,
    cli: Arc<Cli>,
    pub nodes: Nodes,
    pub logs: LogExports,
}

impl ClusterClient {
    pub fn new(api: Arc<Api>, stacks: Arc<StackClient>, cli: Arc<Cli>, settings: &AwsSettings) -> Self {
        let nodes = Nodes::new(cli.clone(), settings.ssh_port, settings.ssh_proxy_command.clone());
        Self { api, stacks, nodes, logs: LogExports::new(cli.clone()), cli }
    }

    pub async fn create(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let (name, reply) = (&spec.cluster.name, self.cli.create(spec).await?);
        let stack = match (reply.succeeded, reply.repeated) {
            (true, _) => self.stacks.find_stack(name).await?,
            (false, true) => self.stacks.own_stack(name).await?,
            (false, false) => None,
        };
        if let Some(stack) = &stack {
            self.stacks.creations.made(name, &stack.id);
            let creation = Operation::new(&stack.id, Verb::Create, TemplateShape::CLUSTER.family);
            self.stacks.began(name, creation, Some(TemplateShape::CLUSTER));
        } else if reply.is_refusal() {
            self.stacks.creations.absent(name);
        }
        self.answer(reply, stack.is_some(), "create", &spec.cluster).await
    }

    pub async fn update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let name = &spec.cluster.name;
        let before = Stack::describe(&self.api, name).await?;
        let before = before.ok_or_else(|| Fault::cannot(format_args!("update cluster {name}"), "it does not exist"))?;
        let reply = self.cli.update(spec).await?;
        let changed = |now: Stack| (now.status, now.updated) != (before.status.clone(), before.updated);
        let began = reply.succeeded || reply.repeated && Stack::describe(&self.api, name).await?.is_some_and(changed);
        if began {
            self.stacks.began(
                name,
                Operation::update(&before, TemplateShape::CLUSTER.family),
                Some(TemplateShape::CLUSTER),
            );
        }
        self.answer(reply, began, "update", &spec.cluster).await
    }

    /// CloudFormation would wait 35 minutes for static nodes. A cluster that comes up in its usual time is not looked at.
    pub async fn await_shortage(&self, cluster: &ClusterRef) -> Shortage {
        let (usual, every) = if self.cli.sandbox.is_some() { (30, 10) } else { (10 * 60, 90) };
        tokio::time::sleep(Duration::from_secs(usual)).await;
        await_shortage(&self.nodes, cluster, Duration::from_secs(every)).await
    }

    pub async fn wait(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        let (stack, json, description) = loop {
            let stack = self.stacks.settled(&cluster.name).await?;
            let json = self.nodes.describe(cluster).await?;
            let description = Description::read(&json);
            if !description.status().is_in_progress() {
                break (stack, json, description);
            }
            tokio::time::sleep(Duration::from_secs(5)).await;
        };
        let (name, status) = (format!("cluster {}", cluster.name), &description.cluster_status);
        tracing::info!("{name} is {status}");
        let stack_failure = match (description.status(), stack.filter(|stack| !stack.succeeded())) {
            (ClusterStatus::Created | ClusterStatus::Updated, _) => return Ok(ClusterAnswer::good(json)),
            (ClusterStatus::CreationFailed | ClusterStatus::UpdateFailed, Some(stack)) => {
                let failure = explain(&self.api, &stack, &name, Subject::Cluster).await;
                Some((*failure.root.ok_or_else(|| failure.fault.clone())?, failure.fault.detail))
            }
            (ClusterStatus::CreationFailed | ClusterStatus::UpdateFailed, None) => None,
            _ => return Err(Fault::cannot(format_args!("wait for {name}"), format_args!("it is {status}"))),
        };
        Ok(explain_failure(&self.nodes, cluster, json, stack_failure).await)
    }

    async fn answer(&self, reply: Reply, began: bool, verb: &str, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        match began && !reply.succeeded {
            true => Ok(Reply::recovered(self.nodes.describe(cluster).await?)),
            false => reply.into_answer(format_args!("{verb} cluster {}", cluster.name)),
        }
    }
}
