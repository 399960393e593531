//! The [`Shell`] of both targets, on the system's `ssh`.

mod connection;
mod frames;
mod script;
mod transfer;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::process::Child;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use self::connection::Connection;
pub use self::connection::interactive;
use self::frames::Ending;
use self::script::{Host, SWEEP, Script, read_and_run};
use self::transfer::Existing;
use crate::{
    Cause, Command, Fault, Hop, Node, Output, Phase, Problem, Program, Result, RunContext, Sandbox, Shell, command_in,
    process,
};

/// Locked while it connects, so that commands that arrive together share the connection.
type Slot = Arc<Mutex<Option<Arc<Connection>>>>;

pub struct Ssh {
    folder: PathBuf,
    context: RunContext,
    patience: Duration,
    proxy: fn(&Hop) -> Option<Vec<String>>,
    sandbox: Option<Arc<dyn Sandbox>>,
    /// Tells this attempt's processes and folders from any other's.
    id: String,
    /// By the node's id.
    connections: Mutex<HashMap<String, Slot>>,
    /// Ends what the runner's commands left in the background, once its standard input closes.
    sweeper: Mutex<Option<Child>>,
}

impl Ssh {
    /// Host keys go in `folder`.
    pub fn new(folder: &Path, context: &RunContext) -> Self {
        Self {
            folder: folder.into(),
            context: context.clone(),
            patience: Duration::from_secs(120),
            proxy: |_| None,
            sandbox: None,
            id: random_word(),
            connections: Mutex::default(),
            sweeper: Mutex::default(),
        }
    }

    /// For how long a node that refuses connections is tried again: two minutes unless set.
    pub fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    /// Gives a route that has no proxy one for its first hop, if that needs one.
    pub fn proxy(mut self, proxy: fn(&Hop) -> Option<Vec<String>>) -> Self {
        self.proxy = proxy;
        self
    }

    /// Runs the runner's commands in the sandbox, and reaches no host outside it.
    pub fn sandbox(mut self, sandbox: Option<Arc<dyn Sandbox>>) -> Self {
        self.sandbox = sandbox;
        self
    }

    async fn connection(&self, node: &Node) -> Result<Arc<Connection>> {
        let slot = self.connections.lock().await.entry(node.id.clone()).or_default().clone();
        let mut slot = slot.lock().await;
        let mut node = node.clone();
        let way_to = |hop| self.sandbox.as_ref().map(|sandbox| sandbox.proxy(hop)).or_else(|| (self.proxy)(hop));
        node.route.proxy = node.route.proxy.or_else(|| node.route.hops.first().and_then(way_to));
        match slot.as_ref() {
            Some(connection) if connection.route == node.route && connection.is_open().await => Ok(connection.clone()),
            _ => Ok(slot.insert(Connection::open(&node, &self.folder, self.patience).await?.into()).clone()),
        }
    }

    fn script(&self, command: &Command, host: &Host<'_>) -> Result<Script> {
        Script::new(command, host, format!("{}-{}", self.id, random_word()))
    }

    async fn run_here(&self, command: &Command) -> Result<Output> {
        let script = self.script(command, &Host::Runner)?;
        let shell = |mut shell: tokio::process::Command, line: &str| {
            shell.args(["--norc", "-p", "-c", line]).env_remove("TMOUT").process_group(0);
            shell
        };
        if let sweeper @ None = &mut *self.sweeper.lock().await {
            let mut bash = shell(tokio::process::Command::new("bash"), &format!("read -r\n{SWEEP}sweep {}-", self.id));
            let child = bash.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
            *sweeper = Some(child.map_err(|error| Fault::cannot("start bash", error))?);
        }
        let bash = shell(command_in(self.sandbox.as_deref(), "bash").await?, &read_and_run(script.payload.len()));
        match frames::run(bash, &script, &command.log, &self.context.secrets).await? {
            Ending::Exited(output) => Ok(output),
            Ending::NoFolder => {
                Err(Fault::cannot(format_args!("run in {}", command.folder.display()), "no such folder"))
            }
            Ending::NotStarted(words) | Ending::Unseen(words) => {
                Err(Fault::cannot("run the command", "its shell died").detail(words))
            }
        }
    }

    async fn run_on(&self, node: &Node, command: &Command) -> Result<Output> {
        // In the home folder, which nodes share, so that a job finds the folder that it was submitted from.
        let mut hasher = DefaultHasher::new();
        command.folder.hash(&mut hasher);
        let copy = format!(".shakedown/{}-{:08x}", self.id, hasher.finish() as u32);
        let host = Host::Node(&copy);
        let script = self.script(command, &host)?;
        let connection = self.connection(node).await?;
        let run = async || {
            let _session = connection.sessions.acquire().await;
            frames::run(connection.session(&script.payload), &script, &command.log, &self.context.secrets).await
        };
        let mut ending = run().await?;
        if let Ending::NoFolder = ending {
            connection.upload(node, &command.folder, &copy, Existing::Keep).await?;
            ending = run().await?;
        }
        match ending {
            Ending::Exited(output) => Ok(output),
            Ending::NoFolder => {
                Err(Fault::cannot(format_args!("run on {}", node.name), format_args!("~/{copy} is gone")))
            }
            Ending::NotStarted(words) => {
                let summary = format!("the login profile on {} ended the shell: {words}", node.name);
                Err(Phase::Connecting.fault(Problem::NoAnswer, summary))
            }
            Ending::Unseen(words) => Err(connection.fault(&format!("lost the connection to {}", node.name), &words)),
        }
    }

    /// A master may take a minute to notice that its connection is dead.
    async fn forget_if_lost<T>(&self, node: &Node, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|fault| fault.cause == Cause::Connection) {
            self.disconnect(node).await;
        }
        result
    }
}

#[async_trait]
impl Shell for Ssh {
    async fn connect(&self, node: &Node) -> Result<()> {
        self.connection(node).await.map(drop)
    }

    async fn run_program(&self, program: &Program, interrupt: &CancellationToken) -> Result<ExitStatus> {
        let mut command = command_in(self.sandbox.as_deref(), &program.words[0]).await?;
        command.args(&program.words[1..]).envs(&program.env).current_dir(&program.folder);
        process::stream(&mut command, &program.log, &self.context, interrupt, program.grace).await.map_err(|error| {
            let is_absent = matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied);
            let problem = if is_absent { Problem::BadScenario } else { Problem::WrongAnswer };
            Phase::Connecting
                .fault(problem, format!("cannot run `{}` in {}: {error}", program.words[0], program.folder.display()))
        })
    }

    async fn run(&self, node: Option<&Node>, command: &Command) -> Result<Output> {
        match node {
            Some(node) => self.forget_if_lost(node, self.run_on(node, command).await).await,
            None => self.run_here(command).await,
        }
    }

    async fn upload(&self, node: &Node, from: &Path, to: &str) -> Result<()> {
        let uploaded = self.connection(node).await?.upload(node, from, to, Existing::Overwrite).await;
        self.forget_if_lost(node, uploaded).await
    }

    async fn collect(&self, node: &Node, globs: &[String], into: &Path) -> Result<Vec<String>> {
        let collected = self.connection(node).await?.collect(node, globs, into, &self.context.secrets).await;
        self.forget_if_lost(node, collected).await
    }

    async fn disconnect(&self, node: &Node) {
        self.connections.lock().await.remove(&node.id);
    }

    async fn close(&self) {
        self.connections.lock().await.clear();
        let sweeper = self.sweeper.lock().await.take();
        if let Some(mut sweeper) = sweeper {
            // Waiting closes its standard input.
            sweeper.wait().await.ok();
        }
    }
}

fn random_word() -> String {
    format!("{:012x}", fastrand::u64(..1 << 48))
}

/// One word for any POSIX shell, always in single quotes.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(crate) fn cannot_start(program: &str, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::NotFound => Fault::new(
            Cause::Infrastructure,
            format!("`{program}` is missing: install it with `sudo apt-get install openssh-client`"),
        ),
        _ => Fault::cannot(format_args!("start `{program}`"), error),
    }
}
