//! The `podman` program.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use jiff::Timestamp;
use rustix::process::{Resource, getrlimit};
use serde::Deserialize;
use shakedown_target::{Cause, Fault, Result, RunContext, process};
use tokio::process::Command;

/// podman's default, crun, refuses hosts that mount both versions of cgroups.
const RUNTIME: &str = "--runtime=runc";
const INSTALL: &str = "install it with `sudo apt-get install podman runc mmdebstrap debian-archive-keyring uidmap \
                       slirp4netns iptables containers-storage python3-venv nodejs`";

#[derive(Clone)]
pub struct Podman {
    context: RunContext,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Volume {
    pub name: String,
    pub mountpoint: PathBuf,
    pub created_at: Timestamp,
    pub labels: Option<BTreeMap<String, String>>,
}

impl Volume {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key).map(String::as_str)
    }
}

/// What a container is started with.
pub struct Container<'a> {
    pub name: &'a str,
    pub hostname: &'a str,
    pub image: &'a str,
    pub labels: &'a [String],
    pub networks: Networks<'a>,
    /// Each with its path in the container.
    pub volumes: Vec<(String, String)>,
    pub flags: Vec<String>,
    /// A bash script and its arguments.
    pub command: &'a [&'a str],
}

pub enum Networks<'a> {
    /// By their ids. With none, it has only loopback.
    Own(&'a [String]),
    /// It starts in the network of the container with this name.
    Of(&'a str),
}

/// podman's name for what scenarios know by `id`.
pub fn name_of(id: &str) -> String {
    format!("shakedown-{id}")
}

/// Stands in for TCP by a program in a container, since the host may have no route to it.
pub fn ssh_proxy(container: &str, relay: &[&str]) -> Vec<String> {
    [&["podman", RUNTIME, "exec", "--interactive", container], relay].concat().into_iter().map(Into::into).collect()
}

pub fn is_installed(program: &str) -> bool {
    crate::host::program(program).is_some()
}

pub fn require(program: &str) -> Result<()> {
    if is_installed(program) {
        return Ok(());
    }
    Err(Fault::new(Cause::Infrastructure, format!("this target needs `{program}`: {INSTALL}")))
}

/// The standard output of a program that succeeded, or its last words.
pub fn stdout_of(action: &str, output: io::Result<std::process::Output>) -> Result<String> {
    let output = output.map_err(|error| Fault::cannot(action, error))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error =
        stderr.lines().find_map(|line| ["Error: ", "E: ", "ERROR: "].iter().find_map(|start| line.strip_prefix(start)));
    let reason = error.or(stderr.lines().last()).map_or(output.status.to_string(), Into::into);
    Err(Fault::cannot(action, reason).detail(last_lines(&stderr)))
}

pub fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

impl Podman {
    pub fn new(context: RunContext) -> Self {
        Self { context }
    }

    /// podman is always left to finish: killed halfway, it can leave what no listing shows.
    async fn call(&self, action: &str, arguments: &[impl AsRef<str>], stdin: Stdio) -> Result<String> {
        require("podman")?;
        let mut podman = Command::new("podman");
        podman.arg(RUNTIME).args(arguments.iter().map(AsRef::as_ref)).current_dir("/");
        stdout_of(action, process::capture(&mut podman, Some(stdin)).await)
    }

    /// For calls that may be repeated. podman's listings fail when another process removes an entry under them.
    pub async fn ask(&self, action: &str, arguments: &[&str]) -> Result<String> {
        require("podman")?;
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(4);
        (|| self.call(action, arguments, Stdio::null())).retry(pauses).await
    }

    pub async fn create(&self, action: &str, arguments: &[impl AsRef<str>]) -> Result<String> {
        // A command that only visits a kept cluster has no folder, and may still have to launch a node for it.
        let stdin = if self.context.folder.exists() { self.context.creating() } else { Ok(Stdio::null()) };
        self.call(action, arguments, stdin.map_err(|error| Fault::cannot(action, error))?).await
    }

    /// The names of the containers, networks or volumes that `list` shows for a filter.
    pub async fn names(&self, list: &[&str], format: &str, filter: &str) -> Result<Vec<String>> {
        let listing = self.ask("ask podman", &[list, &["--format", format, "--filter", filter]].concat()).await?;
        Ok(listing.lines().map(Into::into).collect())
    }

    pub async fn volumes(&self, filter: &str) -> Result<Vec<Volume>> {
        let listing = self.ask("list volumes", &["volume", "ls", "--format=json", "--filter", filter]).await?;
        serde_json::from_str(&listing).map_err(|error| Fault::cannot("read podman's list of volumes", error))
    }

    pub async fn volume(&self, id: &str) -> Result<Option<Volume>> {
        // The filter is a regular expression, which users' text must not break.
        if !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Ok(None);
        }
        let name = name_of(id);
        Ok(self.volumes(&format!("name={name}")).await?.into_iter().find(|volume| volume.name == name))
    }

    /// The first process of the container with this name, if it runs.
    pub async fn pid_of(&self, container: &str) -> Result<Option<u32>> {
        let running = self.names(&["ps"], "{{.Pid}}", &format!("name=^{container}$")).await?;
        Ok(running.first().and_then(|pid| pid.parse().ok()))
    }

    /// Returns its folder on this machine.
    pub async fn create_volume(&self, id: &str, labels: &[String]) -> Result<PathBuf> {
        self.create("create a volume", &[&["volume".into(), "create".into(), name_of(id)], labels].concat()).await?;
        let volume = self.volume(id).await?.ok_or_else(|| Fault::cannot("create a volume", "it vanished"))?;
        Ok(volume.mountpoint)
    }

    /// It has no way out, not even for DNS.
    pub async fn create_network(&self, id: &str, labels: &[String]) -> Result<()> {
        let create = ["network", "create", "--internal", "--disable-dns", &name_of(id)].map(String::from);
        self.create("create a network", &[&create, labels].concat()).await.map(drop)
    }

    pub async fn start(&self, container: Container<'_>) -> Result<()> {
        let mut run: Vec<String> = [
            "run",
            "--detach",
            "--replace",
            "--pull=never",
            "--log-driver=none",
            "--stop-timeout=0",
            "--http-proxy=false",
            "--user=0",
            "--entrypoint=/bin/bash",
            "--cap-add=AUDIT_WRITE",
        ]
        .map(Into::into)
        .into();
        // podman's own defaults may be above what this process is allowed to grant.
        for (name, resource, enough) in [("nofile", Resource::Nofile, 8192), ("nproc", Resource::Nproc, 16384)] {
            let limit = getrlimit(resource).maximum.map_or(enough, |limit| limit.min(enough));
            run.push(format!("--ulimit={name}={limit}:{limit}"));
        }
        run.extend([format!("--name={}", container.name), format!("--hostname={}", container.hostname)]);
        match container.networks {
            Networks::Of(other) => run.push(format!("--network=container:{other}")),
            Networks::Own([]) => run.push("--network=none".into()),
            Networks::Own(networks) => {
                let names: Vec<_> = networks.iter().map(|id| name_of(id)).collect();
                run.extend([format!("--network={}", names.join(",")), "--dns=none".into()]);
            }
        }
        run.extend(container.volumes.iter().map(|(id, path)| format!("--volume={}:{path}", name_of(id))));
        run.extend(container.labels.iter().cloned().chain(container.flags));
        run.extend(["--", container.image].iter().chain(container.command).map(|&word| word.into()));
        self.create(&format!("start {}", container.hostname), &run).await.map(drop)
    }

    pub async fn remove_containers(&self, names: &[String]) -> Result<()> {
        let mut remove = vec!["rm", "--force", "--ignore", "--volumes"];
        remove.extend(names.iter().map(String::as_str));
        if !names.is_empty() {
            self.ask("remove containers", &remove).await?;
        }
        Ok(())
    }
}
