//! A shell, and a real sshd as its node.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use shakedown_target::{Command, Node, Output, Route, RunContext, Shell, Ssh};
use shakedown_testkit::Sshd;
use tempfile::TempDir;
use tokio::process::Child;

pub struct Rig {
    pub context: RunContext,
    pub shell: Ssh,
    pub node: Node,
    pub scenario: PathBuf,
    pub log: PathBuf,
    pub root: TempDir,
    pub sshd: Sshd,
}

pub fn context(folder: &Path) -> RunContext {
    RunContext {
        id: "run".into(),
        folder: folder.into(),
        expires: jiff::Timestamp::MAX,
        secrets: Default::default(),
        user_tags: Default::default(),
    }
}

pub fn node(address: &str, key: PathBuf) -> Node {
    let route = Route { hops: vec![address.parse().unwrap()], proxy: None, key };
    Node { name: "head".into(), id: "i-1".into(), queue: None, route }
}

impl Rig {
    pub fn start() -> Self {
        Self::on(Sshd::start())
    }

    pub fn on(sshd: Sshd) -> Self {
        let root = tempfile::tempdir().unwrap();
        // Characters that ssh's options and the shells would take for their own.
        let awkward = root.path().join("it's 100% \"odd\"");
        let (scenario, key) = (awkward.join("scenario"), awkward.join("key"));
        fs::create_dir_all(&scenario).unwrap();
        fs::copy(&sshd.key, &key).unwrap();
        let context = context(&awkward);
        let shell = Ssh::new(&awkward, &context).patience(Duration::from_secs(20));
        Self { shell, node: node(&sshd.address(), key), scenario, log: awkward.join("step.log"), context, root, sshd }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// The node and the runner.
    pub fn places(&self) -> [Option<&Node>; 2] {
        [Some(&self.node), None]
    }

    pub fn command(&self, script: &str) -> Command {
        Command { script: script.into(), env: [].into(), folder: self.scenario.clone(), log: self.log.clone() }
    }

    pub async fn run(&self, node: Option<&Node>, script: &str) -> Output {
        self.shell.run(node, &self.command(script)).await.unwrap()
    }

    /// The standard output of a script that must succeed.
    pub async fn output(&self, node: Option<&Node>, script: &str) -> String {
        let output = self.run(node, script).await;
        assert_eq!(output.exit_code, 0, "{output:?}");
        output.stdout.shown().into()
    }
}

/// The command lines on this machine that hold `text`.
pub fn processes_with(text: &str) -> Vec<String> {
    let lines = fs::read_dir("/proc").unwrap().filter_map(|entry| fs::read(entry.ok()?.path().join("cmdline")).ok());
    lines.map(|line| String::from_utf8_lossy(&line).replace('\0', " ")).filter(|line| line.contains(text)).collect()
}

/// A `sleep` that no other test starts, and that ends by itself should a test fail.
pub fn unique_sleep() -> String {
    format!("sleep 120.{:09}", fastrand::u32(..1_000_000_000))
}

pub async fn until(what: &str, holds: impl Fn() -> bool) {
    let wait = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), wait).await.unwrap_or_else(|_| panic!("never true: {what}"));
}

/// Runs the calling test again in a process that can be killed. There, [`role`] gives it `role`.
pub fn another_harness(role: &serde_json::Value) -> Child {
    let mut harness = tokio::process::Command::new(std::env::current_exe().unwrap());
    harness.args(["--exact", std::thread::current().name().unwrap()]).env("HARNESS_ROLE", role.to_string());
    harness.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap()
}

pub fn role<T: serde::de::DeserializeOwned>() -> Option<T> {
    std::env::var("HARNESS_ROLE").ok().map(|role| serde_json::from_str(&role).unwrap())
}
