//! Finds the nodes that a step names, and reboots them.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use shakedown_input::Period;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Value, to_value};
use shakedown_target::{Command, Node, Phase, Problem, Result, Role, Route};
use tokio::time::{sleep, timeout, timeout_at};

use super::Frame;
use crate::attempt::{Attempt, hop_of};

/// A node that takes longer to let us in may have another address by now.
const USUAL_LOGIN: Duration = Duration::from_secs(10);
/// `/run` is empty after a boot, on AWS and in a container, whose boot id is its host's.
const MARK_AND_REBOOT: &str = "sudo touch /run/shakedown-before-reboot
sudo setsid --fork bash -c 'sleep 1; reboot' </dev/null >/dev/null 2>&1";
const HAS_REBOOTED: &str = "test ! -e /run/shakedown-before-reboot";

/// The nodes behind a step's `node`. A node of `None` is the runner.
pub(super) struct Selected {
    pub nodes: Vec<Option<Node>>,
    /// Whether the name stands for any number of nodes, so that captures are lists.
    pub several: bool,
}

pub(super) fn describe(node: Option<&Node>) -> Value {
    to_value(match node {
        Some(node) => json!({ "name": node.name, "id": node.id, "queue": node.queue }),
        None => json!({ "name": "runner", "id": "runner", "queue": null }),
    })
}

impl Attempt {
    /// The nodes that a name stands for just now, which may be none.
    pub(super) async fn resolve(&mut self, name: &str) -> Result<Selected> {
        self.supply.enter(Phase::Connecting);
        let one = |node| Selected { nodes: vec![node], several: false };
        if name == "runner" {
            return Ok(one(None));
        }
        if let Some(hops) = self.trail.named_nodes.get(name) {
            let route = Route {
                hops: hops.iter().map(|hop| hop_of(hop)).try_collect()?,
                proxy: None,
                key: self.supply.key()?.path().clone(),
            };
            return Ok(one(Some(Node { name: name.to_owned(), id: name.to_owned(), queue: None, route })));
        }
        let absent = || Fault::new(Cause::Input, format!("there is no node `{name}`: the cell has no cluster"));
        let (cluster, target) = (self.cluster.as_mut().ok_or_else(absent)?, &self.supply.engine.target);
        let (nodes, several) = match name {
            "head" => {
                if cluster.head.is_none() {
                    cluster.head = target.nodes(&cluster.reference, Role::Head).await?.pop();
                }
                (Vec::from_iter(cluster.head.clone()), false)
            }
            "login" => (target.nodes(&cluster.reference, Role::Login).await?, true),
            "compute" => (target.nodes(&cluster.reference, Role::Compute).await?, true),
            _ => {
                let mut nodes = target.nodes(&cluster.reference, Role::Compute).await?;
                let is_queue = nodes.iter().any(|node| node.queue.as_deref() == Some(name));
                nodes.retain(|node| {
                    if is_queue { node.queue.as_deref() == Some(name) } else { node.name == name || node.id == name }
                });
                (nodes, is_queue)
            }
        };
        Ok(Selected { nodes: nodes.into_iter().sorted_by(|a, b| a.name.cmp(&b.name)).map(Some).collect(), several })
    }

    /// The step's nodes, of which there is at least one.
    pub(super) async fn select(&mut self, frame: &Frame) -> Result<Selected> {
        let has_cluster = self.scope.get("cluster").is_some();
        let name = frame.node.as_deref().unwrap_or(if has_cluster { "head" } else { "runner" });
        let mut selected = self.resolve(name).await?;
        if let Some(Some(first)) = selected.nodes.first().filter(|_| !self.trail.named_nodes.contains_key(name))
            && timeout(USUAL_LOGIN, self.shell.connect(first)).await != Ok(Ok(()))
        {
            self.forget_addresses().await;
            selected = self.resolve(name).await?;
        }
        if selected.nodes.is_empty() {
            self.trail.last_step.wanted = Some(name.to_owned());
            return Err(Phase::Running.fault(Problem::WrongAnswer, format!("`{name}` has no running node")));
        }
        self.supply.enter(Phase::Running);
        Ok(selected)
    }

    /// The step's nodes, for an action that the runner cannot take.
    pub(super) async fn remote(&mut self, frame: &Frame) -> Result<Vec<Node>> {
        let nodes = self.select(frame).await?.nodes.into_iter().collect::<Option<_>>();
        nodes.ok_or_else(|| Fault::new(Cause::Input, "this step needs a node other than the runner"))
    }

    /// A head node that was stopped and started has another address.
    pub(super) async fn forget_addresses(&mut self) {
        if let Some(cluster) = &mut self.cluster {
            cluster.head = None;
            self.supply.engine.target.forget_addresses(&cluster.reference).await;
        }
    }

    pub(super) async fn reboot(&mut self, frame: &Frame, within: Duration) -> Result<()> {
        let (nodes, limit) = (self.remote(frame).await?, self.supply.time_limit(within));
        let (folder, log, shell) = (self.workspace()?, self.step_log()?, self.shell.clone());
        let command = |script: &str| Command {
            script: script.into(),
            env: BTreeMap::new(),
            folder: folder.clone(),
            log: log.clone(),
        };
        let reboots = nodes.iter().map(async |node| {
            let asked = self.supply.on_node(&*shell, node, shell.run(Some(node), &command(MARK_AND_REBOOT))).await?;
            if asked.exit_code != 0 {
                return Err(Phase::Running.fault(
                    Problem::WrongAnswer,
                    format!("cannot reboot {}: {}", node.name, asked.stderr.shown().trim()),
                ));
            }
            let back = async {
                loop {
                    sleep(Duration::from_secs(1)).await;
                    shell.disconnect(node).await;
                    if shell.run(Some(node), &command(HAS_REBOOTED)).await.is_ok_and(|output| output.exit_code == 0) {
                        break;
                    }
                }
            };
            let summary = format!("{} was not back {} after its reboot", node.name, Period(within));
            let late = |_| limit.spoiled().unwrap_or_else(|| Phase::Running.fault(Problem::WrongAnswer, summary));
            timeout_at(limit.end(), back).await.map_err(late)
        });
        futures::future::try_join_all(reboots).await.map(drop)
    }
}
