//! Nodes, and the commands that run on them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::str::FromStr;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Head,
    Compute,
    Login,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// Its name in Slurm where that is known, else its instance's id.
    pub name: String,
    /// Differs between a node and its replacement, whose host key differs too: an instance's or a container's id.
    pub id: String,
    pub queue: Option<String>,
    pub route: Route,
}

/// The way to a node's sshd.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Route {
    /// Each is reached through the one before, and the last is the node. There is at least one.
    pub hops: Vec<Hop>,
    /// A program and its arguments that stand in for TCP to the first hop.
    pub proxy: Option<Vec<String>>,
    pub key: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Hop {
    pub user: String,
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Hop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}:{}", self.user, self.host, self.port)
    }
}

impl Hop {
    /// A user's `ProxyCommand` for this hop, as a program and its arguments. No part of a hop needs quotes.
    pub fn through(&self, command: &str, env: BTreeMap<String, String>) -> Vec<String> {
        let fill =
            |text: &str| text.replace("%h", &self.host).replace("%p", &self.port.to_string()).replace("%r", &self.user);
        let command = command.split("%%").map(fill).collect::<Vec<_>>().join("%");
        let variables = env.into_iter().map(|(name, value)| format!("{name}={value}"));
        ["env".into()].into_iter().chain(variables).chain(["sh".into(), "-c".into(), command]).collect()
    }
}

impl FromStr for Hop {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && part.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let parse = || {
            let (user, address) = text.split_once('@')?;
            let (host, port) = address.split_once(':').unwrap_or((address, "22"));
            (plain(user) && plain(host)).then_some(Self {
                user: user.into(),
                host: host.into(),
                port: port.parse().ok()?,
            })
        };
        parse().ok_or_else(|| format!("`{text}` is not USER@HOST or USER@HOST:PORT"))
    }
}

/// Strict bash, with the login environment.
#[derive(Clone, Debug)]
pub struct Command {
    pub script: String,
    /// Reaches the script as text, whatever it holds, and never shows in a process list.
    pub env: BTreeMap<String, String>,
    /// A folder on the runner. The script runs in it, or on a node in a copy of it that lasts for the attempt.
    pub folder: PathBuf,
    /// Both streams are appended here as they arrive, without secrets.
    pub log: PathBuf,
}

/// A program of the runner's that may create things.
#[derive(Clone, Debug)]
pub struct Program {
    /// Its name and its arguments.
    pub words: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// Both streams are appended here as they arrive, without secrets.
    pub log: PathBuf,
    /// How long it may take to end after SIGINT.
    pub grace: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub exit_code: i32,
    pub stdout: Stream,
    pub stderr: Stream,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stream {
    Whole(String),
    /// Longer than [`Stream::LIMIT`]. Only the log has all of it.
    TooLong {
        bytes: u64,
        tail: String,
    },
}

impl Stream {
    pub const LIMIT: usize = 16 << 20;

    /// The text, or its end. For showing, never for judging.
    pub fn shown(&self) -> &str {
        match self {
            Self::Whole(text) | Self::TooLong { tail: text, .. } => text,
        }
    }
}

/// Runs one attempt's commands, with one connection for each node. A node of `None` is the runner.
///
/// A fault with the cause `Connection` means that the command's end was not seen; an exit status of 255 is not that.
/// Dropping a future, or the death of the harness, ends the command and its children, here and on the node.
#[async_trait]
pub trait Shell: Send + Sync {
    /// Logs in, unless that is done. The other methods do so too, but a time limit must know which it cut short.
    async fn connect(&self, node: &Node) -> Result<()>;

    async fn run(&self, node: Option<&Node>, command: &Command) -> Result<Output>;

    /// It gets SIGINT once `interrupt` fires.
    async fn run_program(&self, program: &Program, interrupt: &CancellationToken) -> Result<ExitStatus>;

    /// Copies a file or folder of the runner's to the path `to`.
    async fn upload(&self, node: &Node, from: &Path, to: &str) -> Result<()>;

    /// Copies the files and folders that match these globs into `into`, without secrets, using sudo where it is
    /// allowed. Returns the globs that matched nothing.
    async fn collect(&self, node: &Node, globs: &[String], into: &Path) -> Result<Vec<String>>;

    /// Closes the node's connection. The next command opens a new one.
    async fn disconnect(&self, node: &Node);

    /// Closes every connection.
    async fn close(&self);
}
