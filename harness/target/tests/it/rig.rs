//! A real sshd on loopback, whose user has a home folder of the test's own.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use shakedown_target::{Command, Hop, Node, Output, Route, RunContext, Shell, Ssh, generate_key};
use tempfile::TempDir;
use tokio::process::Child;

const SSHD: &str = "/usr/sbin/sshd";

pub struct Rig {
    pub context: RunContext,
    pub shell: Ssh,
    pub node: Node,
    pub home: PathBuf,
    pub scenario: PathBuf,
    pub log: PathBuf,
    pub root: TempDir,
    sshd: Option<Child>,
}

pub fn context(folder: &Path) -> RunContext {
    RunContext { id: "run".into(), folder: folder.into(), expires: jiff::Timestamp::MAX, secrets: Default::default() }
}

impl Rig {
    pub async fn start() -> Self {
        let mut rig = Self::without_sshd().await;
        rig.start_sshd();
        rig
    }

    pub async fn without_sshd() -> Self {
        assert!(Path::new(SSHD).exists(), "these tests need sshd: install openssh-server, or run scripts/test");
        // Run by root, sshd insists on this folder. Anybody else may not make it, and does not need it.
        fs::create_dir_all("/run/sshd").ok();
        let root = tempfile::tempdir().unwrap();
        // Characters that ssh's options and the shells would take for their own.
        let awkward = root.path().join("it's 100% \"odd\"");
        let (home, scenario) = (root.path().join("home"), awkward.join("scenario"));
        fs::create_dir_all(&home).unwrap();
        fs::create_dir_all(&scenario).unwrap();
        let key = awkward.join("key");
        fs::write(root.path().join("authorized"), generate_key(&key).await.unwrap()).unwrap();
        generate_key(&root.path().join("host")).await.unwrap();

        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/authorized\n\
             StrictModes no\nPidFile none\nPermitOpen 127.0.0.1:*\nSetEnv HOME={root}/home\n\
             ForceCommand cd && exec sh -c \"$SSH_ORIGINAL_COMMAND\"\n",
            root = root.path().display()
        );
        fs::write(root.path().join("sshd_config"), config).unwrap();
        let user = std::process::Command::new("id").arg("-un").output().unwrap().stdout;
        let hop = Hop { user: String::from_utf8(user).unwrap().trim().into(), host: "127.0.0.1".into(), port };
        let route = Route { hops: vec![hop], proxy: None, key };
        let node = Node { name: "head".into(), id: "i-1".into(), queue: None, route };
        let context = context(&awkward);
        let shell = Ssh::new(&awkward, &context).patience(Duration::from_secs(20));
        Self { shell, node, home, scenario, log: awkward.join("step.log"), context, root, sshd: None }
    }

    pub fn start_sshd(&mut self) {
        let mut sshd = tokio::process::Command::new(SSHD);
        sshd.arg("-D").arg("-f").arg(self.path("sshd_config")).arg("-E").arg(self.path("sshd.log"));
        self.sshd = Some(sshd.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn().unwrap());
    }

    /// The words that run one sshd on standard input and output.
    pub fn sshd_as_proxy(&self) -> Vec<String> {
        [SSHD, "-i", "-f", self.path("sshd_config").to_str().unwrap()].map(Into::into).into()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn logins(&self) -> usize {
        fs::read_to_string(self.path("sshd.log")).unwrap().matches("Accepted publickey").count()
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
