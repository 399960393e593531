//! A project in a temporary folder, and the binary run in it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use shakedown_journal::{Cause, Run};
use tempfile::TempDir;

pub struct Project {
    folder: TempDir,
    env: Vec<(String, String)>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn repository() -> PathBuf {
    env!("CARGO_MANIFEST_DIR").into()
}

/// Where scripts/install.sh has put the tools that are not on PATH.
pub fn tools() -> PathBuf {
    std::env::var_os("SHAKEDOWN_TEST_TOOLS").expect("run the tests by scripts/test").into()
}

impl Project {
    /// An empty one. Its commands have dummy credentials and a closed loopback port for AWS, unless [`Self::env`] says
    /// otherwise.
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("shakedown test ").tempdir().unwrap();
        // Steps find the project's folder here.
        let env = vec![("PROJECT".to_owned(), folder.path().display().to_string())];
        Self { folder, env }.env([
            ("AWS_ACCESS_KEY_ID", "dummy-key-id"),
            ("AWS_SECRET_ACCESS_KEY", "dummy-secret-key"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1"),
            ("AWS_CONFIG_FILE", "/dev/null"),
            ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ])
    }

    /// With a copy of the repository's suites, templates and configs, which a test may then break.
    pub fn shipped() -> Self {
        let project = Self::new();
        let folders = ["suites", "templates", "configs"].map(|name| repository().join(name));
        assert!(Command::new("cp").arg("-R").args(folders).arg(project.root()).status().unwrap().success());
        project
    }

    /// With a copy of one of the repository's examples.
    pub fn example(name: &str) -> Self {
        let (project, folder) = (Self::new(), repository().join("examples").join(name).join("."));
        assert!(Command::new("cp").arg("-R").arg(folder).arg(project.root()).status().unwrap().success());
        project
    }

    pub fn env<K: Into<String>, V: Into<String>>(mut self, env: impl IntoIterator<Item = (K, V)>) -> Self {
        self.env.extend(env.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.root().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root().join(path);
        std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    /// Writes the scenario of `s/test_a.py::NAME`.
    pub fn scenario(&self, name: &str, text: &str) -> &Self {
        self.write(&format!("suites/s/test_a/{name}/scenario.yaml"), text)
    }

    /// Writes `suite.yaml`, with these tests of `s/test_a.py` on one entry of dimensions, such as `regions: [us-east-1]`.
    pub fn suite(&self, tests: &[&str], dimensions: &str) -> &Self {
        let entry = |test| format!("    test_a.py::{test}:\n      dimensions:\n        - {{ {dimensions} }}\n");
        self.write("suite.yaml", format!("test-suites:\n  s:\n{}", tests.iter().map(entry).collect::<String>()))
    }

    /// Writes a suite of one cell, with this scenario.
    pub fn one_cell(&self, scenario: &str) -> &Self {
        self.scenario("test_it", scenario).suite(&["test_it"], "regions: [us-east-1]")
    }

    /// The cause of the latest run's first cell, which has none if it passed.
    pub fn cause(&self) -> Option<Cause> {
        self.journal().cells[0].verdict().1.map(|fault| fault.cause)
    }

    /// The files below these paths that hold a text.
    pub fn files_with(&self, text: &str, paths: &[&str]) -> String {
        let found = Ran::from(self.program("grep").args(["-rlF", "--", text]).args(paths).output().unwrap());
        assert!(found.status < 2, "{found:?}");
        found.stdout
    }

    /// Any program, in the project's folder and environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        for name in ["AWS_PROFILE", "AWS_SESSION_TOKEN", "GITHUB_STEP_SUMMARY"] {
            command.env_remove(name);
        }
        command.current_dir(self.root()).envs(self.env.clone()).stdin(Stdio::null());
        command
    }

    /// The binary, with `line` split as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_shakedown"));
        command.args(shlex::split(line).unwrap());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn start(&self, line: &str) -> Running {
        Running(self.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    /// Waits until a file of the project exists and holds `text`.
    #[track_caller]
    pub fn await_file(&self, path: &str, text: &str) {
        until(&format!("{path} holds {text:?}"), || {
            std::fs::read_to_string(self.root().join(path)).is_ok_and(|all| all.contains(text))
        });
    }

    /// The latest run's journal.
    pub fn journal(&self) -> Run {
        shakedown_journal::read(&self.root().join("reports/latest")).unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "the exit status, after:\n{}\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that one of the two streams holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn finish(self) -> Ran {
        self.0.wait_with_output().unwrap().into()
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Waits for the end of the process whose id a step wrote to this file.
#[track_caller]
pub fn await_death(pid_file: &Path) {
    let stat = format!("/proc/{}/stat", std::fs::read_to_string(pid_file).unwrap().trim());
    until("a step's process is gone", || std::fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")));
}

/// Serves HTTP on loopback until the test ends, and returns its URL. `answer` gets each request whole.
pub fn serve(answer: fn(&str) -> (u16, String)) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let (mut reader, mut request) = (BufReader::new(&stream), String::new());
            while reader.read_line(&mut request).unwrap() > "\r\n".len() {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            reader.take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let (status, body) = answer(&request);
            write!(stream, "HTTP/1.1 {status} X\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
                .unwrap();
        }
    });
    url
}
