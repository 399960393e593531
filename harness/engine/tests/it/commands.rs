//! What the clusters and the commands of the scenarios in `tests/project` mean to the cloud.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;
use shakedown_suite::Platform;
use shakedown_target::*;
use shakedown_testkit::memory::{Cloud, MemoryTarget, Op, Replies, Seats, State, ThingKind};
use tokio_util::sync::CancellationToken;

pub struct SimulatedProject;

impl Replies for SimulatedProject {
    fn instances(&self, cloud: &Cloud, ClusterSpec { config, .. }: &ClusterSpec) -> Option<(usize, Seats)> {
        let queue = &config["Scheduling"]["SlurmQueues"][0];
        let (nodes, text) = (&queue["ComputeResources"][0], |value: &Value| value.as_str().unwrap().to_owned());
        let subnets = cloud.state().named_in(&queue["Networking"].to_string())[0].kind.clone();
        let ThingKind::Stack { zone: Some(zone), .. } = subnets else { unreachable!("a queue is in a subnet") };
        let class = match nodes["CapacityReservationTarget"]["CapacityReservationId"].as_str() {
            Some(block) => block.to_owned(),
            None => Seats::class(&text(&nodes["InstanceType"]), Platform::of_os(&text(&config["Image"]["Os"]))),
        };
        let instances = Seats { zone, class, count: nodes["MaxCount"].as_u64().unwrap() as u32 };
        Some((text(&config["Tags"][0]["Value"]).parse().unwrap(), instances))
    }

    fn shell(&self, target: &MemoryTarget) -> Arc<dyn Shell> {
        Arc::new(Commands(target.clone()))
    }
}

struct Commands(MemoryTarget);

impl Commands {
    /// A check passes if the weather lets it and all that it uses exists.
    async fn check(&self, node: Option<&Node>, command: &Command) -> Result<()> {
        let (cell, uses) = (command.env["CELL"].parse().unwrap(), command.env["USES"].clone());
        let (cluster, what) = (node.map(|node| node.id.clone()), format!("{} of cell {cell}", command.script));
        let missing = |state: &mut State, cluster: Option<String>, uses: &str| {
            let names: Vec<_> = state.named_in(uses).iter().map(|thing| thing.name.clone()).chain(cluster).collect();
            names.into_iter().find(|name| !state.find(name).is_some_and(|thing| thing.ready))
        };
        let result = self.0.call(Op::Command, what, |_, _| Ok(())).await;
        self.0.while_alive().await;
        let state = &mut *self.0.cloud.state();
        let missing = missing(state, cluster, &uses);
        state.promise(missing.is_none(), || format!("cell {cell} lost {missing:?} in the middle of a step"));
        state.checks.push((cell, command.env["ATTEMPT"].clone(), result.is_ok()));
        result
    }
}

#[async_trait]
impl Shell for Commands {
    async fn connect(&self, _: &Node) -> Result<()> {
        self.0.outlast_the_outage().await;
        Ok(())
    }

    /// It makes a stack with its suffix, does the two checks, and reports them unless it is interrupted.
    async fn run_program(&self, program: &Program, interrupt: &CancellationToken) -> Result<ExitStatus> {
        let [_, cell, attempt, suffix, output, uses] = &program.words[..] else { panic!("{:?}", program.words) };
        let env =
            [("CELL", cell), ("ATTEMPT", attempt), ("USES", uses)].map(|(key, value)| (key.into(), value.clone()));
        let command = |script: &str| Command {
            script: script.into(),
            env: env.clone().into(),
            folder: "".into(),
            log: "".into(),
        };
        let tests = async {
            self.0.create(format!("image {suffix}"), "", suffix, ThingKind::Image, uses).await?;
            self.check(None, &command("first check")).await?;
            self.check(None, &command("second check")).await
        };
        let Some(result) = interrupt.run_until_cancelled(tests).await else { return Ok(ExitStatus::from_raw(2)) };
        let child = result.err().map_or("", |fault| if fault.cause == Cause::Step { "<failure/>" } else { "<error/>" });
        let results = format!("<testsuite><testcase name='checks'>{child}</testcase></testsuite>");
        std::fs::write(Path::new(output).join("results.xml"), results).unwrap();
        Ok(ExitStatus::from_raw(if child.is_empty() { 0 } else { 1 << 8 }))
    }

    async fn run(&self, node: Option<&Node>, command: &Command) -> Result<Output> {
        let (script, env) = (&command.script, &command.env);
        let result = match script.as_str() {
            "make image" => {
                self.0
                    .create(format!("image {}", env["IMAGE"]), "", &env["IMAGE"], ThingKind::Image, &env["USES"])
                    .await
            }
            "remove image" => {
                self.0.destroy(format!("image {}", env["IMAGE"]), &env["IMAGE"], &self.0.run).await.map(drop)
            }
            "first check" | "second check" => self.check(node, command).await,
            _ => self.0.call(Op::Command, script.clone(), |_, _| Ok(())).await,
        };
        let (exit_code, stderr) = match result {
            Ok(()) => (0, String::new()),
            Err(fault) if fault.cause == Cause::Connection => return Err(fault),
            Err(fault) => (1, fault.summary),
        };
        Ok(Output { exit_code, stdout: Stream::Whole(String::new()), stderr: Stream::Whole(stderr) })
    }

    async fn upload(&self, _: &Node, _: &Path, _: &str) -> Result<()> {
        unreachable!("no scenario here uploads")
    }

    async fn collect(&self, _: &Node, _: &[String], _: &Path) -> Result<Vec<String>> {
        unreachable!("no scenario here collects")
    }

    async fn disconnect(&self, _: &Node) {}

    async fn close(&self) {}
}
