//! Replies for the target in memory, and a shell, that answer from a script.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use minijinja::Environment;
use regex::Regex;
use serde_json::{Value, json};
use shakedown_input::{jinja, yaml};
use shakedown_journal::{Cause, Fault, Resource};
use shakedown_scenario::to_value;
use shakedown_suite::{Cell, Platform};
use shakedown_target::*;
use shakedown_testkit::memory::{Cloud, ClusterCall, MemoryTarget, Replies, ThingKind};
use tokio::time::Instant;

use super::script::Script;

const ZONES: [&str; 2] = ["usw2-az4", "usw2-az5"];
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{?([A-Z][A-Z_]*)").unwrap());

#[derive(Clone)]
pub struct StandIn {
    pub cloud: Cloud,
    script: Arc<Script>,
    cell: Arc<Cell>,
    jinja: Arc<Environment<'static>>,
    pub record: Arc<Mutex<Record>>,
}

#[derive(Default)]
pub struct Record {
    /// Each call, with its node and its variables.
    pub calls: Vec<String>,
    /// By a call's text: how often it was made, and when last. Polls make thousands of calls, but few distinct ones.
    tally: BTreeMap<String, (usize, Instant)>,
    /// Calls that have no reply, or whose reply is faulty.
    pub mistakes: Vec<String>,
    /// Every configuration of a cluster or an image that was handed over.
    pub configurations: Vec<Value>,
    /// Each script that ran on the runner, with its latest variables.
    pub runner_scripts: BTreeMap<String, BTreeMap<String, String>>,
    /// The configurations that the cluster has had.
    accepted: Vec<Value>,
    cluster: String,
}

impl Record {
    fn matching<'a>(&'a self, part: &'a str) -> impl Iterator<Item = (&'a String, &'a (usize, Instant))> {
        self.tally.iter().filter(move |(call, _)| call.contains(part))
    }
}

impl StandIn {
    pub fn new(script: Script, cell: Cell) -> Self {
        let record = Arc::new(Mutex::new(Record::default()));
        let mut jinja = jinja::environment();
        // Of the earlier calls that hold a text: their number, the seconds since the latest (-1 for none), and that one.
        let earlier = record.clone();
        jinja.add_function("count", move |part: &str| {
            earlier.lock().unwrap().matching(part).map(|(_, (count, _))| count).sum::<usize>()
        });
        let earlier = record.clone();
        jinja.add_function("since", move |part: &str| {
            let latest = earlier.lock().unwrap().matching(part).map(|(_, (_, at))| *at).max();
            latest.map_or(-1.0, |at| at.elapsed().as_secs_f64())
        });
        let earlier = record.clone();
        jinja.add_function("latest", move |part: &str| {
            earlier.lock().unwrap().calls.iter().rev().find(|call| call.contains(part)).cloned().unwrap_or_default()
        });
        let (cloud, id, zone) = (Cloud::calm(), "cr-0000000000000000b".into(), ZONES[0].into());
        cloud.state().takes_time = false;
        cloud.state().blocks.push(Block { id, zone, platform: Platform::Linux, available: 2, until: Timestamp::MAX });
        Self { cloud, script: script.into(), cell: cell.into(), jinja: jinja.into(), record }
    }

    /// The scripted code and output. `env` holds a command's variables, or the arguments of another call.
    fn answer(&self, call: &str, node: &str, env: Value) -> Result<(u16, String)> {
        let whole = format!("[{node}] {call} {env}");
        let answer = self.look_up(call, node, env);
        let mut record = self.record.lock().unwrap();
        let count = record.tally.get(&whole).map_or(0, |(count, _)| *count);
        record.tally.insert(whole.clone(), (count + 1, Instant::now()));
        record.calls.push(whole.clone());
        answer.map_err(|mistake| {
            record.mistakes.push(format!("{mistake}: {whole}"));
            Fault::new(Cause::Input, mistake)
        })
    }

    fn look_up(&self, call: &str, node: &str, env: Value) -> Result<(u16, String), String> {
        let mut names = BTreeMap::from([("node", json!(node)), ("env", env), ("variant", json!(self.cell.variant))]);
        names.extend([("instance", json!(self.cell.instance)), ("os", json!(self.cell.os))]);
        {
            let record = self.record.lock().unwrap();
            names.extend([("name", json!(record.cluster)), ("reservation", self.reservation())]);
            names.insert("config", json!(record.accepted.last()));
            names.insert("updates", json!(record.accepted.len().saturating_sub(1)));
        }
        let mut names: BTreeMap<_, _> = names.into_iter().map(|(name, value)| (name, to_value(value))).collect();
        let faulty = |error: minijinja::Error| format!("{error:#}");
        let evaluate = |expression: &str, names: &BTreeMap<&str, minijinja::Value>| {
            let compiled = self.jinja.compile_expression_owned(expression.to_owned()).map_err(faulty)?;
            compiled.eval(minijinja::Value::from_pairs(names.clone())).map_err(faulty)
        };
        for (name, expression) in &self.script.facts {
            names.insert(name, evaluate(expression, &names)?);
        }
        for reply in self.script.replies.iter().filter(|reply| call.contains(&reply.to)) {
            if let Some(condition) = &reply.condition
                && !evaluate(condition, &names)?.is_true()
            {
                continue;
            }
            let template = reply.json.as_ref().unwrap_or(&reply.text);
            let mut text = self.jinja.render_str(template, minijinja::Value::from_pairs(names)).map_err(faulty)?;
            if reply.json.is_some() {
                text = yaml::parse(&text, "reply").map_err(|error| error.to_string())?.to_json().to_string();
            }
            return Ok((reply.code, text));
        }
        Err("there is no scripted reply".into())
    }

    /// The last one that was made, or else the block.
    fn reservation(&self) -> Value {
        let state = self.cloud.state();
        let made = state.things.iter().rev().find_map(|thing| {
            let ThingKind::Reservation { seats, .. } = &thing.kind else { return None };
            let platform = seats.class.split_once(' ')?.1;
            Some(json!({ "zone": seats.zone, "platform": platform, "count": seats.count, "group": thing.uses.first() }))
        });
        let Block { zone, platform, available, .. } = &state.blocks[0];
        made.unwrap_or_else(|| json!({ "zone": zone, "platform": platform.name(), "count": available }))
    }

    fn ask(&self, call: &str, env: Value) -> Result<ClusterAnswer> {
        let (code, text) = self.answer(call, "target", env)?;
        let fault = (code != 0).then(|| Fault::new(Cause::Cluster, format!("{call} failed: {text}")));
        Ok(ClusterAnswer { json: serde_json::from_str(&text).unwrap(), fault, reason: text })
    }

    fn submit(&self, call: &str, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.record.lock().unwrap().cluster.clone_from(&spec.cluster.name);
        let answer = self.ask(call, spec.config.clone())?;
        let mut record = self.record.lock().unwrap();
        record.configurations.push(spec.config.clone());
        record.accepted.extend(answer.fault.is_none().then(|| spec.config.clone()));
        Ok(answer)
    }

    fn note_configuration(&self, text: &str) -> Value {
        let configuration = yaml::parse(text, "configuration").unwrap().to_json();
        self.record.lock().unwrap().configurations.push(configuration.clone());
        configuration
    }
}

impl Replies for StandIn {
    fn zones(&self, _: &str) -> Vec<Zone> {
        ZONES.map(|id| Zone { name: format!("name-of-{id}"), id: id.into() }).into()
    }

    fn instance_type(&self, plain: InstanceType) -> Result<InstanceType> {
        let facts = self.ask("describe-instance-type", json!({ "type": plain.name }))?.json;
        let number = |key: &str| facts[key].as_u64().unwrap_or_default() as u32;
        Ok(InstanceType {
            architecture: facts["architecture"].as_str().unwrap_or("x86_64").into(),
            vcpus: number("vcpus"),
            gpus: number("gpus"),
            efa_devices: number("efa_devices"),
            ..plain
        })
    }

    fn stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        let template = match &spec.template {
            TemplateSource::Text { path, .. } => path.file_name().unwrap().to_str().unwrap(),
            TemplateSource::Url(url) => url,
        };
        let answer = self.ask(&format!("create-stack {template}"), json!(spec.parameters))?;
        match answer.fault {
            Some(fault) => Err(Fault { cause: Cause::Stack, ..fault }.into()),
            None => Ok(serde_json::from_value(answer.json).unwrap()),
        }
    }

    fn cluster(&self, call: ClusterCall<'_>) -> Result<ClusterAnswer> {
        match call {
            ClusterCall::Create(spec) => self.submit("create-cluster", spec),
            ClusterCall::Update(spec) => self.submit("update-cluster", spec),
            ClusterCall::Await => self.ask("describe-cluster", json!({ "wait": true })),
            ClusterCall::Describe => self.ask("describe-cluster", json!({ "wait": false })),
        }
    }

    /// The reply is a map of names to ids.
    fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let ids = self.ask(&format!("list-nodes {role:?}"), json!({}))?.json;
        let node = |(name, id): (&String, &Value)| Node {
            name: name.clone(),
            id: id.as_str().unwrap().into(),
            queue: name.split_once("-st-").or(name.split_once("-dy-")).map(|(queue, _)| queue.into()),
            route: Route { hops: vec![], proxy: None, key: cluster.key.clone() },
        };
        Ok(ids.as_object().unwrap().iter().map(node).collect())
    }

    fn object(&self, body: &[u8]) -> Result<()> {
        self.ask("put-object", json!({ "text": str::from_utf8(body).unwrap() })).map(drop)
    }

    fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        let mut body: Value = serde_json::from_slice(&request.body).unwrap_or(json!({}));
        if let Some(name) = body["clusterName"].as_str() {
            self.record.lock().unwrap().cluster = name.into();
        }
        if let Some(text) = body["clusterConfiguration"].as_str() {
            body["clusterConfiguration"] = self.note_configuration(text);
        }
        let signer = request.signing.as_ref().map_or("nobody", |signing| signing.role.as_deref().unwrap_or("caller"));
        let call = format!("{} {}", request.method, request.url);
        let (code, body) = self.answer(&call, "api", json!({ "url": request.url, "signer": signer, "body": body }))?;
        Ok(HttpResponse { status: if code == 0 { 200 } else { code }, body })
    }

    fn removal(&self, resource: &Resource) -> Result<()> {
        self.ask(&format!("remove {resource}"), json!({}))?.fault.map_or(Ok(()), Err)
    }

    fn shell(&self, _: &MemoryTarget) -> Arc<dyn Shell> {
        Arc::new(self.clone())
    }
}

#[async_trait]
impl Shell for StandIn {
    async fn connect(&self, _: &Node) -> Result<()> {
        Ok(())
    }

    async fn run_program(
        &self,
        _: &Program,
        _: &tokio_util::sync::CancellationToken,
    ) -> Result<std::process::ExitStatus> {
        unreachable!("every shipped test has a scenario")
    }

    async fn run(&self, node: Option<&Node>, command: &Command) -> Result<Output> {
        if let Some(text) = command.env.get("CONFIG") {
            self.note_configuration(text);
        }
        {
            let mut record = self.record.lock().unwrap();
            // Bash would find these, and it does not run.
            let used = VARIABLE.captures_iter(&command.script).map(|found| found[1].to_owned());
            let unset = used.filter(|name| !command.env.contains_key(name) && !["HOME", "PATH"].contains(&&**name));
            record.mistakes.extend(unset.map(|name| format!("${name} is not set for: {}", command.script)));
            if node.is_none() {
                record.runner_scripts.insert(command.script.clone(), command.env.clone());
            }
        }
        let (code, text) =
            self.answer(&command.script, node.map_or("runner", |node| &node.name), json!(command.env))?;
        Ok(Output { exit_code: code.into(), stdout: Stream::Whole(text), stderr: Stream::Whole(String::new()) })
    }

    async fn upload(&self, _: &Node, _: &Path, _: &str) -> Result<()> {
        unreachable!("no shipped scenario uploads")
    }

    async fn collect(&self, _: &Node, globs: &[String], _: &Path) -> Result<Vec<String>> {
        Ok(globs.to_vec())
    }

    async fn disconnect(&self, _: &Node) {}

    async fn close(&self) {}
}
