//! A target and a shell that answer from a script, and do nothing.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock, Mutex};

use async_trait::async_trait;
use jiff::Timestamp;
use minijinja::Environment;
use regex::Regex;
use serde_json::{Value, json};
use shakedown_input::{jinja, yaml};
use shakedown_journal::{Cause, Fault, Resource, TargetKind};
use shakedown_scenario::to_value;
use shakedown_suite::{Cell, Platform};
use shakedown_target::*;
use tokio::time::Instant;

use super::script::Script;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{?([A-Z][A-Z_]*)").unwrap());

#[derive(Clone)]
pub struct StandIn {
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
    reservation: Value,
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
        Self { script: script.into(), cell: cell.into(), jinja: jinja.into(), record }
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
            names.extend([("name", json!(record.cluster)), ("reservation", record.reservation.clone())]);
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

fn zone_ids() -> Vec<String> {
    ["usw2-az4", "usw2-az5"].map(String::from).into()
}

#[async_trait]
impl Target for StandIn {
    fn kind(&self) -> TargetKind {
        TargetKind::Aws
    }

    fn shell(&self, _: &Path) -> Arc<dyn Shell> {
        Arc::new(self.clone())
    }

    async fn prepare_clusters(&self) -> Result<()> {
        Ok(())
    }

    async fn zones(&self, _: &str) -> Result<Vec<Zone>> {
        Ok(zone_ids().into_iter().map(|id| Zone { name: format!("name-of-{id}"), id }).collect())
    }

    async fn instance_type(&self, _: &str, name: &str) -> Result<Option<InstanceType>> {
        let facts = self.ask("describe-instance-type", json!({ "type": name }))?.json;
        let number = |key: &str| facts[key].as_u64().unwrap_or_default() as u32;
        Ok(Some(InstanceType {
            name: name.into(),
            architecture: facts["architecture"].as_str().unwrap_or("x86_64").into(),
            vcpus: number("vcpus"),
            gpus: number("gpus"),
            efa_devices: number("efa_devices"),
            zones: zone_ids(),
            ..InstanceType::default()
        }))
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        Ok("192.0.2.1/32".into())
    }

    async fn runner_env(&self, _: &str) -> Result<BTreeMap<String, String>> {
        Ok(BTreeMap::new())
    }

    async fn submit_stack(&self, _: &StackSpec) -> Result<(), StackFailure> {
        Ok(())
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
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

    async fn existing_stack(&self, _: &str, _: &str) -> Result<Outputs> {
        unreachable!("no stack is given by flag")
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.submit("create-cluster", spec)
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.submit("update-cluster", spec)
    }

    async fn await_cluster(&self, _: &ClusterRef) -> Result<ClusterAnswer> {
        self.ask("describe-cluster", json!({ "wait": true }))
    }

    async fn describe_cluster(&self, _: &ClusterRef) -> Result<Value> {
        Ok(self.ask("describe-cluster", json!({ "wait": false }))?.json)
    }

    /// The reply is a map of names to ids.
    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        let ids = self.ask(&format!("list-nodes {role:?}"), json!({}))?.json;
        let node = |(name, id): (&String, &Value)| Node {
            name: name.clone(),
            id: id.as_str().unwrap().into(),
            queue: name.split_once("-st-").or(name.split_once("-dy-")).map(|(queue, _)| queue.into()),
            route: Route { hops: vec![], proxy: None, key: cluster.key.clone() },
        };
        Ok(ids.as_object().unwrap().iter().map(node).collect())
    }

    async fn export_cluster_logs(&self, _: &ClusterRef) -> Result<()> {
        Ok(())
    }

    async fn create_key_pair(&self, _: &str, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    async fn put_object(&self, _: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        self.ask("put-object", json!({ "text": String::from_utf8(body).unwrap() }))?;
        // Loopback, since the configurations go on to the real `pcluster`.
        let url = format!("https://127.0.0.1:1/{bucket}/{key}");
        Ok(StoredObject { s3: format!("s3://{bucket}/{key}"), https: format!("{url}?X-Amz-Expires=1&a=b"), url })
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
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

    fn reserves(&self) -> bool {
        true
    }

    async fn create_placement_group(&self, _: &str, _: &str) -> Result<()> {
        Ok(())
    }

    async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        self.record.lock().unwrap().reservation = json!({
            "zone": spec.zone, "platform": spec.platform.name(), "count": spec.count, "group": spec.placement_group,
        });
        Ok("cr-00000000000000001".into())
    }

    async fn modify_reservation(&self, _: &str, _: &str, _: u32, _: Timestamp) -> Result<()> {
        Ok(())
    }

    async fn capacity_blocks(&self, _: &str, _: &str) -> Result<Vec<Block>> {
        let (id, zone) = ("cr-0000000000000000b".into(), zone_ids().remove(0));
        self.record.lock().unwrap().reservation = json!({ "zone": zone, "platform": "Linux/UNIX", "count": 2 });
        let platform = Platform::of_os("alinux2023");
        Ok(vec![Block { id, zone, platform, available: 2, until: Timestamp::MAX }])
    }

    async fn remove(&self, resource: &Resource, _: &str) -> Result<Removal> {
        self.ask(&format!("remove {resource}"), json!({}))?.fault.map_or(Ok(Removal::Gone), Err)
    }

    async fn tagged(&self, _: &str) -> Result<Vec<Tagged>> {
        unreachable!("only `clean` looks for tags")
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
