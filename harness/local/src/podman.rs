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
                       slirp4netns iptables containers-storage`";

#[derive(Clone)]
pub(crate) struct Podman {
    context: RunContext,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(crate) struct Volume {
    pub(crate) name: String,
    pub(crate) mountpoint: PathBuf,
    pub(crate) created_at: Timestamp,
    pub(crate) labels: Option<BTreeMap<String, String>>,
}

impl Volume {
    pub(crate) fn label(&self, key: &str) -> Option<&str> {
        self.labels.as_ref()?.get(key).map(String::as_str)
    }
}

/// What a container is started with.
pub(crate) struct Container<'a> {
    pub(crate) name: &'a str,
    pub(crate) hostname: &'a str,
    pub(crate) image: &'a str,
    pub(crate) labels: &'a [String],
    pub(crate) networks: &'a [String],
    /// Each with its path in the container.
    pub(crate) volumes: Vec<(String, String)>,
    pub(crate) flags: Vec<String>,
    /// A bash script and its arguments.
    pub(crate) command: &'a [&'a str],
}

/// podman's name for what scenarios know by `id`.
pub(crate) fn name_of(id: &str) -> String {
    format!("shakedown-{id}")
}

/// Stands in for TCP to a container's sshd, which the host may have no route to.
pub(crate) fn ssh_proxy(container: &str) -> Vec<String> {
    let sshd = "TCP:127.0.0.1:22,nodelay,retry=300,interval=0.05";
    ["podman", RUNTIME, "exec", "--interactive", container, "socat", "-t0", "STDIO", sshd].map(Into::into).into()
}

pub(crate) fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Debian keeps runc where only root's PATH looks, and podman finds it there.
    std::env::split_paths(&path).chain(["/usr/sbin".into()]).any(|folder| folder.join(program).is_file())
}

pub(crate) fn require(program: &str) -> Result<()> {
    if is_installed(program) {
        return Ok(());
    }
    Err(Fault::new(Cause::Infrastructure, format!("the local target needs `{program}`: {INSTALL}")))
}

/// The standard output of a program that succeeded, or its last words.
pub(crate) fn stdout_of(action: &str, output: io::Result<std::process::Output>) -> Result<String> {
    let output = output.map_err(|error| Fault::cannot(action, error))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let error = stderr.lines().find_map(|line| line.strip_prefix("Error: ").or(line.strip_prefix("E: ")));
    let reason = error.or(stderr.lines().last()).map_or(output.status.to_string(), Into::into);
    Err(Fault::cannot(action, reason).detail(last_lines(&stderr)))
}

pub(crate) fn last_lines(text: &str) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(30)..].join("\n")
}

impl Podman {
    pub(crate) fn new(context: RunContext) -> Self {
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
    pub(crate) async fn ask(&self, action: &str, arguments: &[&str]) -> Result<String> {
        require("podman")?;
        let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(4);
        (|| self.call(action, arguments, Stdio::null())).retry(pauses).await
    }

    pub(crate) async fn create(&self, action: &str, arguments: &[impl AsRef<str>]) -> Result<String> {
        // A command that only visits a kept cluster has no folder, and may still have to launch a node for it.
        let stdin = if self.context.folder.exists() { self.context.creating() } else { Ok(Stdio::null()) };
        self.call(action, arguments, stdin.map_err(|error| Fault::cannot(action, error))?).await
    }

    /// The names of the containers, networks or volumes that `list` shows for a filter.
    pub(crate) async fn names(&self, list: &[&str], format: &str, filter: &str) -> Result<Vec<String>> {
        let listing = self.ask("ask podman", &[list, &["--format", format, "--filter", filter]].concat()).await?;
        Ok(listing.lines().map(Into::into).collect())
    }

    pub(crate) async fn volumes(&self, filter: &str) -> Result<Vec<Volume>> {
        let listing = self.ask("list volumes", &["volume", "ls", "--format=json", "--filter", filter]).await?;
        serde_json::from_str(&listing).map_err(|error| Fault::cannot("read podman's list of volumes", error))
    }

    pub(crate) async fn volume(&self, id: &str) -> Result<Option<Volume>> {
        // The filter is a regular expression, which users' text must not break.
        if !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
            return Ok(None);
        }
        let name = name_of(id);
        Ok(self.volumes(&format!("name={name}")).await?.into_iter().find(|volume| volume.name == name))
    }

    /// Returns its folder on this machine.
    pub(crate) async fn create_volume(&self, id: &str, labels: &[String]) -> Result<PathBuf> {
        self.create("create a volume", &[&["volume".into(), "create".into(), name_of(id)], labels].concat()).await?;
        let volume = self.volume(id).await?.ok_or_else(|| Fault::cannot("create a volume", "it vanished"))?;
        Ok(volume.mountpoint)
    }

    /// It has no way out, not even for DNS.
    pub(crate) async fn create_network(&self, id: &str, labels: &[String]) -> Result<()> {
        let create = ["network", "create", "--internal", "--disable-dns", &name_of(id)].map(String::from);
        self.create("create a network", &[&create, labels].concat()).await.map(drop)
    }

    pub(crate) async fn start(&self, container: Container<'_>) -> Result<()> {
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
            [] => run.push("--network=none".into()),
            networks => {
                let names: Vec<_> = networks.iter().map(|id| name_of(id)).collect();
                run.extend([format!("--network={}", names.join(",")), "--dns=none".into()]);
            }
        }
        run.extend(container.volumes.iter().map(|(id, path)| format!("--volume={}:{path}", name_of(id))));
        run.extend(container.labels.iter().cloned().chain(container.flags));
        run.extend(["--", container.image].iter().chain(container.command).map(|&word| word.into()));
        self.create(&format!("start {}", container.hostname), &run).await.map(drop)
    }

    pub(crate) async fn remove_containers(&self, names: &[String]) -> Result<()> {
        let mut remove = vec!["rm", "--force", "--ignore", "--volumes"];
        remove.extend(names.iter().map(String::as_str));
        if !names.is_empty() {
            self.ask("remove containers", &remove).await?;
        }
        Ok(())
    }
}
