//! The cloud as one process reaches it: a target, a shell and a journal's sink, all of which die with the process.

use std::collections::BTreeMap;
use std::future::pending;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::{Value, json};
use shakedown_journal::{Line, Sink};
use shakedown_suite::Platform;
use shakedown_target::*;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::cloud::{Call, Cloud, FOREIGN, Kind, Luck, Op, START, Seats, State, Thing, name_of};

const OUTPUTS: [&str; 7] =
    ["Id", "VpcId", "PublicRouteTableId", "PrivateRouteTableId", "PublicSubnetId", "PrivateSubnetId", "BucketName"];

#[derive(Clone)]
pub struct Account {
    pub cloud: Cloud,
    pub run: String,
    /// False for `clean`.
    pub live: bool,
    pub killed: CancellationToken,
}

impl Account {
    /// The effect comes at the end of the call, and also if the caller is no longer there.
    async fn call<T: Send + 'static>(
        &self,
        op: Op,
        what: String,
        effect: impl FnOnce(&mut State, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.while_alive().await;
        let luck = {
            let state = &mut *self.cloud.state();
            let call = Call { op, what: what.clone(), at: state.elapsed() };
            state.calls.push(call.clone());
            let luck = (state.weather)(&call);
            state.change_failed |= op == Op::Modify && !matches!(luck, Luck::Usual | Luck::Slow(_));
            luck
        };
        assert!(!matches!(luck, Luck::Panic), "a bug in the target");
        let seconds = match op {
            Op::Await => 240,
            Op::Remove if what.starts_with("stack") || what.starts_with("cluster") => 120,
            Op::Command if what.contains("check") => 300,
            _ => 1,
        };
        let time = Duration::from_secs(seconds) + if let Luck::Slow(more) = luck { more } else { Duration::ZERO };
        if let Luck::Refused(cause) = luck {
            sleep(time).await;
            return Err(Fault::new(cause, format!("{what} was refused")));
        }
        // A command dies with its caller, so what it makes cannot appear after that.
        let before = if op == Op::Create && what.starts_with("image") { Duration::ZERO } else { time };
        let (cloud, run) = (self.cloud.clone(), self.run.clone());
        let effect = tokio::spawn(async move {
            sleep(before).await;
            let result = effect(&mut cloud.state(), &run);
            sleep(time - before).await;
            result
        });
        let result = effect.await.unwrap();
        self.outlast_the_outage().await;
        self.while_alive().await;
        match luck {
            Luck::ReplyLost => Err(Fault::cannot(format_args!("{op:?} {what}"), "the reply was lost")),
            Luck::Silence => pending().await,
            _ => result,
        }
    }

    fn rest_of_the_outage(&self) -> Option<Duration> {
        let state = self.cloud.state();
        state.outage.contains(&state.elapsed()).then(|| state.outage.end - state.elapsed())
    }

    async fn outlast_the_outage(&self) {
        if let Some(rest) = self.rest_of_the_outage() {
            sleep(rest).await;
        }
    }

    async fn while_alive(&self) {
        if self.killed.is_cancelled() {
            pending().await
        }
    }

    async fn look<T: Send + 'static>(&self, what: &str, look: impl FnOnce(&State) -> T + Send + 'static) -> Result<T> {
        self.call(Op::Look, what.into(), |state, _| Ok(look(state))).await
    }

    async fn create(&self, what: String, region: &str, name: &str, kind: Kind, uses: &str) -> Result<()> {
        self.while_alive().await;
        self.cloud.state().check_intent(&self.run, name);
        let thing = self.cloud.state().thing(&self.run, region, name, kind, uses);
        let created = self.call(Op::Create, what, move |state, _| {
            state.create(Thing { created: state.elapsed(), ..thing });
            Ok(())
        });
        created.await.inspect_err(|fault| self.doubt(name, fault))
    }

    async fn come_up(&self, what: String, name: &str) -> Result<()> {
        let thing = name.to_owned();
        let up = self.call(Op::Await, what, move |state, _| {
            state.find(&thing).map(|thing| thing.ready = true).ok_or_else(|| Fault::cannot("wait", "it is gone"))
        });
        up.await.inspect_err(|fault| self.doubt(name, fault))
    }

    fn doubt(&self, name: &str, fault: &Fault) {
        if let Some(thing) = self.cloud.state().find(name) {
            thing.doubted = fault.cause != Cause::Stack;
        }
    }

    async fn destroy(&self, what: String, name: &str, run: &str) -> Result<Removal> {
        self.while_alive().await;
        self.cloud.state().check_removal(run, name);
        let (name, run, live) = (name.to_owned(), run.to_owned(), self.live);
        self.call(Op::Remove, what, move |state, _| state.remove(&run, &name, live)).await
    }

    /// A check passes if the weather lets it and all that it uses exists.
    async fn check(&self, node: Option<&Node>, command: &Command) -> Result<()> {
        let (cell, uses) = (command.env["CELL"].parse().unwrap(), command.env["USES"].clone());
        let (cluster, what) = (node.map(|node| node.id.clone()), format!("{} of cell {cell}", command.script));
        let missing = |state: &mut State, cluster: Option<String>, uses: &str| {
            let names: Vec<_> = state.named_in(uses).iter().map(|thing| thing.name.clone()).chain(cluster).collect();
            names.into_iter().find(|name| !state.find(name).is_some_and(|thing| thing.ready))
        };
        let result = self.call(Op::Command, what, |_, _| Ok(())).await;
        self.while_alive().await;
        let state = &mut *self.cloud.state();
        let missing = missing(state, cluster, &uses);
        state.promise(missing.is_none(), || format!("cell {cell} lost {missing:?} in the middle of a step"));
        state.checks.push((cell, command.env["ATTEMPT"].clone(), result.is_ok()));
        result
    }
}

fn zones(region: &str) -> [String; 2] {
    [1, 2].map(|number| format!("{region}-az{number}"))
}

fn outputs(stack: &str) -> Outputs {
    OUTPUTS.map(|key| (key.to_owned(), format!("{stack}/{key}"))).into()
}

/// The weather does not know whose a stack is.
fn failure_of(spec: &StackSpec, fault: Fault) -> StackFailure {
    match fault.cause {
        Cause::Stack => StackFailure::refused(spec.subject, &spec.name, fault.summary),
        _ => fault.into(),
    }
}

fn answer(result: Result<()>) -> Result<ClusterAnswer> {
    match result {
        Err(fault) if !matches!(fault.cause, Cause::Cluster | Cause::Capacity | Cause::Quota) => Err(fault),
        result => Ok(ClusterAnswer { fault: result.err(), ..ClusterAnswer::good(json!({})) }),
    }
}

fn class(instance_type: &str, platform: Platform) -> String {
    format!("{instance_type} {}", platform.name())
}

#[async_trait]
impl Target for Account {
    fn kind(&self) -> TargetKind {
        TargetKind::Aws
    }

    fn shell(&self, _: &Path) -> Arc<dyn Shell> {
        Arc::new(self.clone())
    }

    async fn prepare_clusters(&self) -> Result<()> {
        Ok(())
    }

    async fn account(&self, _: &str) -> Result<Option<String>> {
        self.look("account", |state| Some(state.account.clone())).await
    }

    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        let zones = zones(region).map(|id| Zone { name: id.clone(), id });
        self.look("zones", |_| zones.into()).await
    }

    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        Ok(Some(InstanceType { name: name.into(), zones: zones(region).into(), ..InstanceType::default() }))
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        Ok("192.0.2.1/32".into())
    }

    async fn runner_env(&self, _: &str) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        let StackSpec { region, name, template: TemplateSource::Text { path, .. }, parameters, .. } = spec else {
            unreachable!("no template here is large")
        };
        let identity = (!path.ends_with("own.yaml")).then(|| format!("{region} {path:?} {parameters:?}"));
        let kind = Kind::Stack { identity, zone: parameters.get("AvailabilityZoneId").cloned() };
        self.create(format!("stack {name}"), region, name, kind, &format!("{parameters:?}"))
            .await
            .map_err(|fault| failure_of(spec, fault))
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.come_up(format!("stack {}", spec.name), &spec.name).await.map_err(|fault| failure_of(spec, fault))?;
        // Only the subnets' stack names subnets, so that a VPC's outputs are not taken for them.
        let mut outputs = outputs(&spec.name);
        outputs.retain(|key, _| key.contains("Subnet") == spec.parameters.contains_key("AvailabilityZoneId"));
        Ok(outputs)
    }

    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.await_stack(spec).await
    }

    async fn outage(&self, _: &str) -> Option<String> {
        self.rest_of_the_outage().map(|_| "the cloud does not answer".into())
    }

    async fn existing_stack(&self, _: &str, name: &str) -> Result<Outputs> {
        Ok(outputs(name))
    }

    async fn submit_cluster(&self, ClusterSpec { cluster, config, .. }: &ClusterSpec) -> Result<ClusterAnswer> {
        let queue = &config["Scheduling"]["SlurmQueues"][0];
        let (nodes, text) = (&queue["ComputeResources"][0], |value: &Value| value.as_str().unwrap().to_owned());
        let subnets = self.cloud.state().named_in(&queue["Networking"].to_string())[0].kind.clone();
        let Kind::Stack { zone: Some(zone), .. } = subnets else { unreachable!("a queue is in a subnet") };
        let class = match queue["CapacityReservationTarget"]["CapacityReservationId"].as_str() {
            Some(block) => block.to_owned(),
            None => class(&text(&nodes["InstanceType"]), Platform::of_os(&text(&config["Image"]["Os"]))),
        };
        let what = format!("cluster {} in {zone}", cluster.name);
        let instances = Seats { zone, class, count: nodes["MaxCount"].as_u64().unwrap() as u32 };
        let kind = Kind::Cluster { cell: text(&config["Tags"][0]["Value"]).parse().unwrap(), instances };
        answer(self.create(what, &cluster.region, &cluster.name, kind, &config.to_string()).await)
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let name = spec.cluster.name.clone();
        let update = self.call(Op::Create, format!("cluster update of {name}"), move |state, _| {
            let exists = state.find(&name).is_some();
            state.promise(exists, || format!("the removal of {name} overtook its update"));
            Ok(())
        });
        answer(update.await)
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        answer(self.come_up(format!("cluster {}", cluster.name), &cluster.name).await)
    }

    async fn describe_cluster(&self, _: &ClusterRef) -> Result<Value> {
        Ok(json!({}))
    }

    async fn nodes(&self, cluster: &ClusterRef, _: Role) -> Result<Vec<Node>> {
        let route = Route { hops: vec![], proxy: None, key: cluster.key.clone() };
        let head = Node { name: "head".into(), id: cluster.name.clone(), queue: None, route };
        self.look("nodes", |_| vec![head]).await
    }

    async fn export_cluster_logs(&self, _: &ClusterRef) -> Result<()> {
        self.look("logs", |_| ()).await
    }

    async fn create_key_pair(&self, region: &str, name: &str, _: &str) -> Result<()> {
        self.create(format!("key pair {name}"), region, name, Kind::Key, "").await
    }

    async fn put_object(&self, region: &str, bucket: &str, key: &str, _: Vec<u8>) -> Result<StoredObject> {
        let prefix = key.split_inclusive('/').next().unwrap();
        self.create(format!("object {key}"), region, prefix, Kind::Objects, bucket).await?;
        let url = format!("s3://{bucket}/{key}");
        Ok(StoredObject { s3: url.clone(), https: url.clone(), url })
    }

    fn reserves(&self) -> bool {
        true
    }

    async fn create_placement_group(&self, region: &str, name: &str) -> Result<()> {
        self.create(format!("placement group {name}"), region, name, Kind::Group, "").await
    }

    async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        let ReservationSpec { region, name, zone, instance_type, platform, count, until, placement_group } =
            spec.clone();
        let what = format!("reservation {name} of {count} {instance_type} in {zone}");
        let kind = Kind::Reservation { seats: Seats { zone, class: class(&instance_type, platform), count }, until };
        self.create(what, &region, &name, kind, &placement_group.unwrap_or_default()).await.map(|()| name)
    }

    async fn modify_reservation(&self, _: &str, id: &str, count: u32, until: Timestamp) -> Result<()> {
        let name = id.to_owned();
        self.call(Op::Modify, format!("{id} to {count}"), move |state, run| state.modify(run, &name, count, until))
            .await
    }

    async fn capacity_blocks(&self, _: &str, _: &str) -> Result<Vec<Block>> {
        self.look("blocks", |state| {
            let free = |block: &Block| Block {
                available: block.available.saturating_sub(state.inside(block)),
                ..block.clone()
            };
            state.blocks.iter().map(free).collect()
        })
        .await
    }

    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        self.destroy(resource.to_string(), name_of(resource), run).await
    }

    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        let state = self.cloud.state();
        let tagged = |thing: &Thing| {
            let (region, name) = (thing.region.clone(), thing.name.clone());
            let resource = match thing.kind.clone() {
                Kind::Stack { .. } => Resource::Stack { region, name },
                Kind::Cluster { .. } => Resource::Cluster { region, name },
                Kind::Reservation { seats: Seats { zone, class, count }, .. } => {
                    Resource::Reservation { region, name, zone, instance_type: class, count }
                }
                Kind::Group => Resource::PlacementGroup { region, name },
                Kind::Key => Resource::KeyPair { region, name },
                Kind::Objects | Kind::Image => return None,
            };
            let shakedown_journal::Event::RunStarted { info, .. } = &state.records[&thing.owner].written[0].event
            else {
                unreachable!("a journal begins with the start of its run")
            };
            Some(Tagged {
                resource,
                run: info.id.clone(),
                expires: info.expires,
                created: START + thing.created,
                protected: thing.protected,
            })
        };
        let here = state.things.iter().filter(|thing| thing.region == region && thing.gone.is_none());
        Ok(here.filter(|thing| thing.owner != FOREIGN).filter_map(tagged).collect())
    }
}

#[async_trait]
impl Shell for Account {
    async fn connect(&self, _: &Node) -> Result<()> {
        self.outlast_the_outage().await;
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
            self.create(format!("image {suffix}"), "", suffix, Kind::Image, uses).await?;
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
                self.create(format!("image {}", env["IMAGE"]), "", &env["IMAGE"], Kind::Image, &env["USES"]).await
            }
            "remove image" => self.destroy(format!("image {}", env["IMAGE"]), &env["IMAGE"], &self.run).await.map(drop),
            "first check" | "second check" => self.check(node, command).await,
            _ => self.call(Op::Command, script.clone(), |_, _| Ok(())).await,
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

/// What befalls a process when it comes to write a line, counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum Accident {
    /// The power fails. Of the lines that were not synced, all but `surviving` are lost.
    Crash {
        line: usize,
        surviving: usize,
    },
    DiskFull {
        line: usize,
    },
}

pub struct Disk {
    pub account: Account,
    pub accident: Option<Accident>,
    pub lines: usize,
}

impl Sink for Disk {
    fn append(&mut self, line: &Line, durable: bool) -> io::Result<()> {
        let mut state = self.account.cloud.state();
        let record = state.records.entry(self.account.run.clone()).or_default();
        match self.accident {
            _ if self.account.killed.is_cancelled() => {}
            Some(Accident::DiskFull { line }) if line == self.lines => return Err(io::ErrorKind::StorageFull.into()),
            Some(Accident::Crash { line, surviving }) if line == self.lines => {
                record.written.truncate(record.synced + surviving);
                self.account.killed.cancel();
            }
            _ => {
                record.written.push(line.clone());
                record.synced = if durable { record.written.len() } else { record.synced };
            }
        }
        self.lines += 1;
        Ok(())
    }
}
