//! A child process that announces itself in its log.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Server {
    child: Child,
    log: PathBuf,
}

impl Server {
    /// Returns once the log has a whole line that holds `announcement`, with the rest of that line. An error is the
    /// log of a server that ended or stayed silent.
    pub fn start(command: &mut Command, log: &Path, announcement: &str) -> Result<(Self, String), String> {
        let file = File::create(log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        let program = command.get_program().display();
        let child =
            child.unwrap_or_else(|error| panic!("cannot start {program}, which scripts/test installs: {error}"));
        let mut server = Self { child, log: log.into() };
        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let log = server.log();
            if let Some((rest, _)) = log.split_once(announcement).and_then(|(_, rest)| rest.split_once('\n')) {
                return Ok((server, rest.trim().into()));
            }
            if server.child.try_wait().unwrap().is_some() || Instant::now() > deadline {
                return Err(server.log());
            }
            std::thread::sleep(Duration::from_millis(25));
        }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().ok();
        self.child.wait().ok();
    }
}
