//! The one connection to a node: an ssh master, whose socket carries every command.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use super::script::plain_bash;
use super::{cannot_start, quote};
use crate::process::{Group, contents};
use crate::{Cause, Fault, Node, Phase, Problem, Result, Route};

/// sshd allows ten sessions on a connection. It frees one a moment after we do.
const SESSIONS: usize = 8;
/// For one try, from the first packet to the login.
const LOGIN: Duration = Duration::from_secs(60);
const OPTIONS: [&str; 12] = [
    "BatchMode=yes",
    "CheckHostIP=no",
    "ConnectTimeout=20",
    "GlobalKnownHostsFile=/dev/null",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "LogLevel=ERROR",
    "PreferredAuthentications=publickey",
    "ServerAliveCountMax=4",
    "ServerAliveInterval=15",
    "StrictHostKeyChecking=accept-new",
    "UpdateHostKeys=no",
];

/// `ssh` to a node for a person: a login shell, or `command` as ssh takes it. Host keys are in `folder`.
pub fn interactive(node: &Node, folder: &Path, command: &[String]) -> std::process::Command {
    let mut ssh = ssh_to(node, folder, &[]);
    ssh.args(command);
    ssh
}

/// `ssh`, with its arguments up to the remote command.
fn ssh_to(node: &Node, folder: &Path, flags: &[&str]) -> std::process::Command {
    // ssh expands `%` in these three options, and splits the first two at spaces.
    let file = |option: &str, path: &Path| {
        let path = path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
        format!("-o{option}=\"{path}\"")
    };
    let proxy_command = |words: &[String]| {
        let words: Vec<_> = words.iter().map(|word| quote(word).replace('%', "%%")).collect();
        format!("-oProxyCommand={}", words.join(" "))
    };

    // ProxyJump would not pass our key and options on to the bastion, so each hop is the next one's ProxyCommand.
    let mut way = node.route.proxy.clone();
    for (index, hop) in node.route.hops.iter().enumerate() {
        let mut words: Vec<String> = ["ssh", "-F", "/dev/null"].map(Into::into).into();
        words.extend(OPTIONS.map(|option| format!("-o{option}")));
        words.push(file("IdentityFile", &node.route.key));
        words.push(file("UserKnownHostsFile", &folder.join("known_hosts")));
        words.extend(way.as_deref().map(proxy_command));
        match node.route.hops.get(index + 1) {
            Some(next) => words.push(format!("-W[{}]:{}", next.host, next.port)),
            None => {
                // An address can pass from a node to its replacement.
                words.push(format!("-oHostKeyAlias={}", node.id));
                words.extend(flags.iter().map(|&flag| flag.into()));
            }
        }
        words.extend([format!("-l{}", hop.user), format!("-p{}", hop.port), "--".into(), hop.host.clone()]);
        way = Some(words);
    }
    let mut ssh = std::process::Command::new("ssh");
    // The user's own shell, which would run the ProxyCommand, may quote differently.
    ssh.args(way.iter().flatten().skip(1)).env("SHELL", "/bin/sh");
    ssh
}

pub(super) struct Connection {
    pub(super) sessions: Semaphore,
    pub(super) route: Route,
    master: Mutex<Child>,
    socket: PathBuf,
    errors: File,
    _group: Group,
    _folder: TempDir,
}

impl Connection {
    /// Tries again while sshd, or the key, is not there yet.
    pub(super) async fn open(node: &Node, folder: &Path, patience: Duration) -> Result<Self> {
        let deadline = Instant::now() + patience;
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(100))
            .with_max_delay(Duration::from_secs(3))
            .without_max_times();
        let may_pass = |fault: &Fault| {
            fault.cause == Cause::Connection
                && Instant::now() < deadline
                && !fault.detail.contains("Host key verification failed")
        };
        (|| Self::try_open(node, folder)).retry(pauses).when(may_pass).await
    }

    async fn try_open(node: &Node, folder: &Path) -> Result<Self> {
        let cannot = |error| Fault::cannot(format_args!("connect to {}", node.name), error);
        fs::create_dir_all(folder).map_err(cannot)?;
        // Not in TMPDIR: a socket's path has room for only 108 bytes.
        let private = tempfile::Builder::new()
            .prefix("shakedown-ssh-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir_in("/tmp")
            .map_err(cannot)?;
        let socket = private.path().join("master");
        let errors = tempfile::tempfile().map_err(cannot)?;
        let group = Group::new(Some(private.path())).map_err(cannot)?;
        let mut ssh = Command::from(ssh_to(node, folder, &["-MN", "-S", &socket.to_string_lossy()]));
        ssh.stdin(Stdio::null()).stdout(Stdio::null()).stderr(errors.try_clone().map_err(cannot)?);
        let master = group.spawn(&mut ssh).map_err(|error| cannot_start("ssh", &error))?.into();
        let (sessions, route) = (Semaphore::new(SESSIONS), node.route.clone());
        let connection = Self { sessions, route, master, socket, errors, _group: group, _folder: private };

        let logged_in = async {
            while connection.is_open().await && !connection.socket.exists() {
                sleep(Duration::from_millis(5)).await;
            }
            connection.is_open().await
        };
        match timeout(LOGIN, logged_in).await {
            Ok(true) => Ok(connection),
            _ => Err(connection.fault(&format!("cannot connect to {}", node.name), "no answer")),
        }
    }

    pub(super) async fn is_open(&self) -> bool {
        matches!(self.master.lock().await.try_wait(), Ok(None))
    }

    /// Runs a bash script on the node. The caller sends it first on standard input.
    pub(super) fn session(&self, script: &str) -> Command {
        let mut ssh = Command::new("ssh");
        // Without the ProxyCommand, ssh would open a connection of its own when the master is gone.
        ssh.args(["-F", "/dev/null", "-T", "-oProxyCommand=false", "-S"])
            .arg(&self.socket)
            .args(["node", &plain_bash(script.len())]);
        ssh.env("SHELL", "/bin/sh").process_group(0).kill_on_drop(true);
        ssh
    }

    /// Gives the master's reason if it has one.
    pub(super) fn fault(&self, what: &str, otherwise: &str) -> Fault {
        let errors = self.errors.try_clone().and_then(contents).unwrap_or_default();
        let errors = String::from_utf8_lossy(&errors);
        let reason = errors.lines().find(|line| !line.trim_matches(['@', ' ']).is_empty()).unwrap_or(otherwise);
        let summary = [what, reason.trim_matches(['@', ' '])].join(": ");
        Phase::Connecting.fault(Problem::NoAnswer, summary.trim_end_matches([':', ' '])).detail(errors.trim())
    }
}
