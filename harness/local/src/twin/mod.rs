//! Stacks, made from the twins of their templates.

mod format;

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use shakedown_containers::{Container, Folder, Networks, Owner, POLL, last_lines, name_of};
use shakedown_input::{Diagnostic, Located, jinja};
use shakedown_target::{
    Fault, Hop, Outputs, Phase, Problem, Result, RootCause, StackFailure, StackSpec, Subject, TemplateSource,
};

pub use self::format::Twin;
use crate::way_into;
use crate::{Local, bucket, lacking};

/// How the ids of a twin's parts begin, by which a cluster tells them from mere labels.
pub(crate) const FOLDER_PREFIX: &str = "fs";
pub(crate) const NETWORK_PREFIX: &str = "network";
const CONTAINER_PREFIX: &str = "container";

#[derive(Serialize, Deserialize)]
struct Record {
    outputs: Outputs,
    containers: Vec<String>,
}

/// A stack that is being made.
struct Stack<'a> {
    local: &'a Local,
    owner: Owner<'a>,
    folder: Folder,
    labels: Vec<String>,
    /// What the twin's `{{ }}` see.
    names: Map<String, Value>,
    /// The network, name and address of each container so far.
    hosts: Vec<(String, String, String)>,
}

pub(crate) async fn submit(local: &Local, spec: &StackSpec) -> Result<(), StackFailure> {
    let (path, body) = match &spec.template {
        TemplateSource::Text { path, body } => (path, body),
        TemplateSource::Url(url) => return Err(lacking(format_args!("a twin of {url}")).into()),
    };
    let twin = Twin::parse(body, path).map_err(Fault::from)?;
    let refused = |reason| {
        StackFailure::refused(spec.subject, format_args!("cannot create a stack of {}", path.display()), reason)
    };
    let parameters = twin.values(&spec.parameters).map_err(refused)?;

    let owner = Owner::stack(&spec.region, &spec.name);
    let ids = |prefix, parts: &[Located<String>]| -> BTreeMap<String, String> {
        parts.iter().map(|part| (part.to_string(), owner.part_id(prefix, part))).collect()
    };
    let (folders, networks) = (ids(FOLDER_PREFIX, &twin.folders), ids(NETWORK_PREFIX, &twin.networks));
    let bucket = twin.bucket.then(|| owner.part_id(bucket::PREFIX, ""));
    let mut names: Map<_, _> = parameters.into_iter().map(|(name, value)| (name, value.into())).collect();
    names.extend([("id", json!(owner.digest(""))), ("region", json!(spec.region))].map(|(k, v)| (k.into(), v)));
    names.extend([("folders", json!(folders)), ("networks", json!(networks))].map(|(k, v)| (k.into(), v)));
    names.extend(bucket.iter().map(|name| ("bucket".into(), json!(name))));

    let podman = &local.podman;
    let (folder, labels) = owner.create(podman, &local.context, &crate::SCRIPTS).await?;
    // Every creation is awaited, even once one has failed, so that removal cannot overtake it.
    let (volumes, made) = tokio::join!(
        join_all(folders.values().chain(&bucket).map(|id| podman.create_volume(id, &labels))),
        join_all(networks.values().map(|id| podman.create_network(id, &labels))),
    );
    made.into_iter().collect::<Result<()>>()?;
    for volume in volumes {
        Folder::new(volume?).make("", 0o1777)?;
    }

    let mut stack = Stack { local, owner, folder, labels, names, hosts: vec![] };
    let mut containers = vec![];
    for (name, container) in &twin.containers {
        if container.condition.as_ref().map_or(Ok(true), |condition| stack.holds(condition))? {
            stack.start(name, container).await?;
            containers.push(name.to_string());
        }
    }
    let outputs = twin.outputs.iter().map(|(name, text)| Ok((name.clone(), stack.fill(text)?)));
    Ok(stack.folder.save(&Record { outputs: outputs.collect::<Result<_>>()?, containers })?)
}

/// Waits for the containers' scripts.
pub(crate) async fn outputs(
    local: &Local,
    region: &str,
    name: &str,
    subject: Subject,
) -> Result<Outputs, StackFailure> {
    let folder = Owner::stack(region, name).find(&local.podman).await?;
    let record: Record = folder.load()?;
    for container in &record.containers {
        let own = folder.below(&format!("containers/{container}"));
        while own.has("script") && !own.has("status") {
            tokio::time::sleep(POLL).await;
        }
        let status =
            own.read("status").ok_or_else(|| Fault::cannot(format_args!("await stack {name}"), "it is gone"))?;
        if status != "0" {
            let log = last_lines(&own.read("log").unwrap_or_default());
            let last_line = log.lines().next_back().map(|line| format!(": {}", line.trim())).unwrap_or_default();
            let reason = format!("its script exited with {status}{last_line}");
            let summary = format!("stack {name} failed at container {container}: {reason}");
            let fault = Phase::Provisioning(subject).fault(Problem::WrongAnswer, summary).detail(log);
            let (status, resource_type) = ("CREATE_FAILED".into(), "container".into());
            let root = RootCause { status, resource: container.clone(), resource_type, reason };
            return Err(StackFailure { fault, root: Some(root.into()) });
        }
    }
    Ok(record.outputs)
}

/// The proxy to a host that is a twin's container.
pub(crate) fn way_to(hop: &Hop) -> Option<Vec<String>> {
    hop.host.starts_with(&name_of(CONTAINER_PREFIX)).then(|| way_into(&hop.host))
}

impl Stack<'_> {
    async fn start(&mut self, name: &str, container: &format::Container) -> Result<()> {
        let path = format!("containers/{name}");
        self.folder.make(&path, 0o700)?;
        let own = self.folder.below(&path);
        let env = container.env.iter().map(|(name, text)| Ok(format!("{name}={}\0", self.fill(text)?)));
        own.write("env", env.collect::<Result<String>>()?)?;
        own.write("script", &container.run.0)?;
        if let Some(ssh) = &container.ssh {
            own.write("key.pub", self.local.public_key(&self.fill(&ssh.key_name)?)?)?;
        }

        let host = name_of(&self.owner.part_id(CONTAINER_PREFIX, name));
        let networks: Vec<_> = container.networks.iter().map(|name| self.owner.part_id(NETWORK_PREFIX, name)).collect();
        let folders =
            container.folders.iter().map(|name| (self.owner.part_id(FOLDER_PREFIX, name), format!("/mnt/{name}")));
        let neighbours = self.hosts.iter().filter(|(network, ..)| networks.contains(network));
        let user = container.ssh.as_ref().map_or("", |ssh| &ssh.user);
        let podman = &self.local.podman;
        podman
            .start(Container {
                name: &host,
                hostname: name,
                image: self.local.image().await?,
                labels: &self.labels,
                networks: Networks::Own(&networks),
                volumes: folders.chain([(self.owner.id(), "/shakedown".into())]).collect(),
                flags: neighbours.map(|(_, name, address)| format!("--add-host={name}:{address}")).collect(),
                command: &["/shakedown/bin/twin", &format!("/shakedown/{path}"), user],
            })
            .await?;

        let mut addresses = Map::new();
        for (network, id) in container.networks.iter().zip(networks) {
            let format = format!("--format={{{{(index .NetworkSettings.Networks {:?}).IPAddress}}}}", name_of(&id));
            let address = podman.ask("inspect a container", &["container", "inspect", &format, &host]).await?;
            addresses.insert(network.to_string(), address.trim().into());
            self.hosts.push((id, name.into(), address.trim().into()));
        }
        self.names.entry("containers").or_insert(json!({}))[name] = json!({ "host": host, "addresses": addresses });
        Ok(())
    }

    fn fill(&self, text: &Located<String>) -> Result<String> {
        jinja::environment().render_str(text, self.context()).map_err(|error| unfit(text, jinja::reason(&error)))
    }

    fn holds(&self, condition: &Located<String>) -> Result<bool> {
        let mut env = jinja::environment();
        env.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
        let value = env.compile_expression(condition).and_then(|expression| expression.eval(self.context()));
        let value = value.map_err(|error| unfit(condition, jinja::reason(&error)))?;
        bool::try_from(value).map_err(|_| unfit(condition, "`if` must yield a boolean".into()))
    }

    fn context(&self) -> minijinja::Value {
        minijinja::value::Serde(&self.names).into()
    }
}

fn unfit(text: &Located<String>, reason: String) -> Fault {
    Diagnostic::new(reason).at(&text.location).into()
}
