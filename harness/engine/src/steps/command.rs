//! Runs commands on the nodes that a step names.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::json;
use shakedown_input::Period;
use shakedown_journal::{Cause, Fault, Resource};
use shakedown_scenario::{Scope, Step, Value, to_value};
use shakedown_target::{Command, Node, Output, Result, Role, Route, Stream};
use tokio::time::{Instant, sleep, timeout_at};

use super::Frame;
use super::judge::{judge, tail};
use crate::attempt::{Attempt, cannot_write, hop_of};

/// How many nodes a command runs on at once.
const AT_ONCE: usize = 32;
/// `/run` is empty after a boot, on AWS and in a container, whose boot id is its host's.
const MARK_AND_REBOOT: &str = "sudo touch /run/shakedown-before-reboot
sudo setsid --fork bash -c 'sleep 1; reboot' </dev/null >/dev/null 2>&1";
const HAS_REBOOTED: &str = "test ! -e /run/shakedown-before-reboot";

/// The nodes behind a step's `node`. A node of `None` is the runner.
pub(super) struct Selected {
    pub nodes: Vec<Option<Node>>,
    /// Whether the name stands for any number of nodes, so that captures are lists.
    several: bool,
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
        let selected = self.resolve(name).await?;
        if selected.nodes.is_empty() {
            return Err(Fault::new(Cause::Step, format!("`{name}` has no running node")));
        }
        Ok(selected)
    }

    /// The step's nodes, for an action that the runner cannot take.
    pub(super) async fn remote(&mut self, frame: &Frame) -> Result<Vec<Node>> {
        let nodes = self.select(frame).await?.nodes.into_iter().collect::<Option<_>>();
        nodes.ok_or_else(|| Fault::new(Cause::Input, "this step needs a node other than the runner"))
    }

    /// A private copy of the scenario's folder, so that cells neither see nor leave each other's files.
    pub(super) fn workspace(&mut self) -> Result<PathBuf> {
        if self.trail.workspace.is_none() {
            let copy = self.supply.private_folder("files")?;
            copy_folder(&self.scenario.folder, &copy).map_err(cannot_write(&copy))?;
            self.trail.workspace = Some(copy);
        }
        Ok(self.trail.workspace.clone().unwrap_or_default())
    }

    pub(super) fn declare_undo(&mut self, step: &str, command: &str, env: &BTreeMap<String, String>) -> Result<()> {
        let (supply, folder) = (self.supply.clone(), self.workspace()?);
        let secrets = &supply.engine.context.secrets;
        let env: BTreeMap<_, _> = env
            .iter()
            .filter(|(key, value)| command.contains(*key) || secrets.redact(value) == **value)
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        if let Some(key) = env.iter().find_map(|(key, value)| (secrets.redact(value) != *value).then_some(key)) {
            return Err(Fault::new(
                Cause::Input,
                format!("`undo` is journalled, so it cannot be given the secret in `{key}`"),
            ));
        }
        let (region, folder) = (supply.region.clone(), supply.relative(&folder));
        let undo = Resource::Undo { region, step: secrets.redact(step), command: command.to_owned(), env, folder };
        let mut needs = supply.leases();
        if needs.iter().all(|lease| *lease.resource() != undo) {
            // The cluster costs too much to wait for it.
            needs.retain(|lease| !matches!(lease.resource(), Resource::Cluster { .. }));
            supply.own(undo, needs)?.created();
        }
        Ok(())
    }

    pub(super) async fn run(&mut self, step: &Step, script: &str, frame: &mut Frame) -> Result<()> {
        let Selected { nodes, several } = self.select(frame).await?;
        let (log, engine) = (self.step_log()?, self.supply.engine.clone());
        let secrets = &engine.context.secrets;
        let mut command =
            Command { script: script.to_owned(), env: BTreeMap::new(), folder: self.workspace()?, log: log.clone() };
        if nodes.contains(&None) {
            command.env = engine.target.runner_env(&self.supply.region).await?;
        }
        command.env.extend(frame.env.clone());

        let (shell, view) = (self.shell.clone(), self.view(frame));
        let runs = nodes.into_iter().map(|node| {
            let (mut command, shell) = (command.clone(), shell.clone());
            if let Some(node) = node.as_ref().filter(|_| several) {
                command.log.set_extension(format!("{}.log", node.name));
            }
            async move { (shell.run(node.as_ref(), &command).await, node) }
        });
        let mut outputs = stream::iter(runs.collect_vec()).buffered(AT_ONCE);
        let (mut captures, mut first) = (vec![], None::<Fault>);
        while let Some((output, node)) = outputs.next().await {
            let name = node.as_ref().map_or("the runner", |node| &node.name);
            let judged = output.and_then(|output| {
                let shown = [("stdout", &output.stdout), ("stderr", &output.stderr)]
                    .map(|(heading, stream)| tail(heading, stream.shown(), secrets));
                let shown = shown.iter().filter(|text| !text.is_empty()).join("\n");
                if several {
                    append(&log, &format!("== {name} exited {}\n{shown}\n", output.exit_code))?;
                }
                let names = output_names(&output, node.as_ref());
                if !several {
                    frame.scope.extend(&names.to_value());
                }
                judge_output(step, script, &output, &view, &names, secrets).map_err(|fault| {
                    fault.detail(format!("on {name}, which exited {}", output.exit_code)).detail(shown)
                })
            });
            match judged {
                Ok(captured) => captures.push(captured),
                // A node that answered wrongly says more than one that did not answer.
                Err(fault) if first.as_ref().is_none_or(|first| first.cause == Cause::Connection) => {
                    first = Some(fault)
                }
                Err(_) => {}
            }
        }
        if let Some(fault) = first {
            self.forget_head_after(&fault);
            return Err(fault);
        }
        for name in step.capture.keys() {
            let mut values = captures.iter().filter_map(|captured| captured.get(name).cloned());
            frame
                .scope
                .set(name, if several { values.collect_vec().into() } else { values.next().unwrap_or_default() });
        }
        Ok(())
    }

    /// A head node that was stopped and started has another address.
    fn forget_head_after(&mut self, fault: &Fault) {
        if let Some(cluster) = self.cluster.as_mut().filter(|_| fault.cause == Cause::Connection) {
            cluster.head = None;
        }
    }

    pub(super) async fn reboot(&mut self, frame: &Frame, within: Duration) -> Result<()> {
        let (nodes, deadline) = (self.remote(frame).await?, Instant::now() + within);
        let (folder, log, shell) = (self.workspace()?, self.step_log()?, self.shell.clone());
        let command = |script: &str| Command {
            script: script.into(),
            env: BTreeMap::new(),
            folder: folder.clone(),
            log: log.clone(),
        };
        let reboots = nodes.iter().map(async |node| {
            let asked = shell.run(Some(node), &command(MARK_AND_REBOOT)).await?;
            if asked.exit_code != 0 {
                return Err(Fault::new(
                    Cause::Step,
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
            let late =
                |_| Fault::new(Cause::Step, format!("{} was not back {} after its reboot", node.name, Period(within)));
            timeout_at(deadline, back).await.map_err(late)
        });
        futures::future::try_join_all(reboots).await.map(drop)
    }
}

fn output_names(output: &Output, node: Option<&Node>) -> Scope {
    let mut names = Scope::default();
    for (name, stream) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        match stream {
            Stream::Whole(text) => names.set(name, text),
            Stream::TooLong { bytes, .. } => {
                names.forbid(
                    name,
                    format!("`{name}` has {bytes} bytes, over the 16 MiB that can be judged: filter it in `run`"),
                );
            }
        }
    }
    names.set("exit_code", output.exit_code);
    names.set("node", describe(node));
    names
}

fn judge_output(
    step: &Step,
    script: &str,
    output: &Output,
    view: &Scope,
    names: &Scope,
    secrets: &shakedown_journal::Secrets,
) -> Result<Scope> {
    if output.exit_code != 0 && !step.expect.iter().any(|expect| expect.reads(&["exit_code"])) {
        let name = step.name.as_ref().and_then(|name| name.as_literal()).map_or_else(|| step.label(), str::to_owned);
        return Err(Fault::new(Cause::Step, format!("{name}: exited {}", output.exit_code))
            .detail(tail("run", script, secrets)));
    }
    let mut view = view.clone();
    view.extend(&names.to_value());
    judge(step, view, secrets)
}

pub(super) fn append(log: &Path, text: &str) -> Result<()> {
    let file = std::fs::File::options().append(true).create(true).open(log);
    file.and_then(|mut file| file.write_all(text.as_bytes())).map_err(cannot_write(log))
}

/// Links are followed, since their targets would not be on the node.
fn copy_folder(from: &Path, to: &Path) -> std::io::Result<()> {
    std::fs::create_dir_all(to)?;
    for entry in std::fs::read_dir(from)? {
        let entry = entry?;
        match (entry.path(), to.join(entry.file_name())) {
            (from, to) if from.is_dir() => copy_folder(&from, &to)?,
            (from, to) if from.is_file() => drop(std::fs::copy(from, to)?),
            _ => {}
        }
    }
    Ok(())
}
