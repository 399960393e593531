//! Finds the nodes that a step names.

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Value, to_value};
use shakedown_target::{FailedStep, Node, Phase, Problem, Result, Role, Route};
use tokio::time::timeout;

use crate::attempt::AttemptContext;
use crate::provision::Provisioner;

/// A node that takes longer to let us in may have another address by now.
const USUAL_LOGIN: Duration = Duration::from_secs(10);

/// The nodes behind a step's `node`. A node of `None` is the runner.
pub(super) struct Selected {
    pub nodes: Vec<Option<Node>>,
    /// Whether the name stands for any number of nodes, so that captures are lists.
    pub several: bool,
}

impl Selected {
    pub fn remote(self) -> Result<Vec<Node>> {
        let nodes = self.nodes.into_iter().collect::<Option<_>>();
        nodes.ok_or_else(|| Fault::new(Cause::Input, "this step needs a node other than the runner"))
    }
}

pub(super) fn describe(node: Option<&Node>) -> Value {
    to_value(match node {
        Some(node) => json!({ "name": node.name, "id": node.id, "queue": node.queue }),
        None => json!({ "name": "runner", "id": "runner", "queue": null }),
    })
}

/// The nodes that a name stands for just now, which may be none.
pub(super) async fn resolve(attempt: &AttemptContext, made: &mut Provisioner<'_>, name: &str) -> Result<Selected> {
    attempt.activity.enter(Phase::Connecting);
    let one = |node| Selected { nodes: vec![node], several: false };
    if name == "runner" {
        return Ok(one(None));
    }
    if let Some(hops) = made.hops_to(name) {
        let proxy = attempt.target().access.proxy(&attempt.region, &hops[0]).await?;
        let route = Route { hops: hops.to_vec(), proxy, key: attempt.key()?.path().clone() };
        return Ok(one(Some(Node { name: name.to_owned(), id: name.to_owned(), queue: None, route })));
    }
    if !made.cluster.exists() {
        return Err(Fault::new(Cause::Input, format!("there is no node `{name}`: the cell has no cluster")));
    }
    let (nodes, several) = match name {
        "head" => (made.cluster.nodes(Role::Head).await?, false),
        "login" => (made.cluster.nodes(Role::Login).await?, true),
        "compute" => (made.cluster.nodes(Role::Compute).await?, true),
        _ => {
            let mut nodes = made.cluster.nodes(Role::Compute).await?;
            let is_in_queue = |node: &Node| node.queue.as_deref() == Some(name);
            let is_queue = nodes.iter().any(is_in_queue);
            nodes.retain(|node| if is_queue { is_in_queue(node) } else { node.name == name || node.id == name });
            (nodes, is_queue)
        }
    };
    Ok(Selected { nodes: nodes.into_iter().sorted_by(|a, b| a.name.cmp(&b.name)).map(Some).collect(), several })
}

/// A step's nodes, of which there is at least one. With no name, it is the head node, or else the runner.
pub(super) async fn select(
    attempt: &AttemptContext,
    made: &mut Provisioner<'_>,
    name: Option<&str>,
    step: &mut FailedStep,
) -> Result<Selected> {
    let name = name.unwrap_or(if made.cluster.is_asked_for() { "head" } else { "runner" });
    let mut selected = resolve(attempt, made, name).await?;
    if let Some(Some(first)) = selected.nodes.first().filter(|_| made.hops_to(name).is_none())
        && timeout(USUAL_LOGIN, attempt.shell.connect(first)).await != Ok(Ok(()))
    {
        made.cluster.forget_addresses().await;
        selected = resolve(attempt, made, name).await?;
    }
    if selected.nodes.is_empty() {
        step.wanted = Some(name.to_owned());
        return Err(Phase::Running.fault(Problem::WrongAnswer, format!("`{name}` has no running node")));
    }
    attempt.activity.enter(Phase::Running);
    Ok(selected)
}
