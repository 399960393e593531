//! Child processes, each in a process group of its own, so that a terminal's Ctrl-C reaches only the harness.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::RunContext;
use crate::log::Log;

/// How long the output of a program that has ended may stay open in a child that left its group.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// Runs a program to its end and captures its output.
///
/// Given a standard input, such as [`RunContext::creating`], the program finishes its work whatever becomes of this
/// future or of the harness. Without one, it and its children end with them.
pub async fn capture(command: &mut Command, stdin: Option<Stdio>) -> io::Result<Output> {
    // Files, since a broken pipe would stop a program that outlives the harness.
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let status = match stdin {
        Some(stdin) => spawn_with(command.process_group(0), stdin)?.wait().await?,
        None => Group::new(None)?.run(command.stdin(Stdio::null())).await?,
    };
    Ok(Output { status, stdout: contents(stdout)?, stderr: contents(stderr)? })
}

/// Runs a program that may create things, and appends both its streams to `log` without secrets.
///
/// Once `cancel` fires, its group gets SIGINT, and SIGKILL after `grace`. Its children end with it, with this future
/// and with the harness.
pub async fn stream(
    command: &mut Command,
    log: &Path,
    context: &RunContext,
    cancel: &CancellationToken,
    grace: Duration,
) -> io::Result<ExitStatus> {
    let mut log = Log::open(log, &context.secrets);
    let (sender, mut output) = tokio::net::unix::pipe::pipe()?;
    let sender = sender.into_blocking_fd()?;
    let group = Group::new(None)?;
    command.stdout(sender.try_clone()?).stderr(sender).process_group(group.id.as_raw_pid());
    let mut child = spawn_with(command, context.creating()?)?;

    let ended = CancellationToken::new();
    let wait = async {
        let _ended = ended.drop_guard_ref();
        if cancel.run_until_cancelled(child.wait()).await.is_none() {
            group.signal(Signal::INT);
            timeout(grace, child.wait()).await.ok();
        }
        group.signal(Signal::KILL);
        child.wait().await
    };
    let copy = async {
        let mut piece = vec![0; 64 << 10];
        loop {
            match output.read(&mut piece).await? {
                0 => return io::Result::Ok(()),
                length => log.write(&piece[..length]),
            }
        }
    };
    let copy_until_ended = async {
        tokio::pin!(copy);
        match ended.run_until_cancelled(&mut copy).await {
            Some(copied) => copied,
            None => timeout(LAST_OUTPUT, copy).await.unwrap_or(Ok(())),
        }
    };
    Ok(tokio::try_join!(wait, copy_until_ended)?.0)
}

/// A `Command` keeps its streams open, and with them their locks, until they are replaced.
fn spawn_with(command: &mut Command, stdin: Stdio) -> io::Result<Child> {
    let child = command.stdin(stdin).spawn();
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    child
}

pub(crate) fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = vec![];
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A process group that is killed when this is dropped, or when the harness dies.
pub(crate) struct Group {
    id: Pid,
    /// Kills the group once its standard input closes. Until it is reaped, the group's id cannot be reused.
    _leader: Child,
}

impl Group {
    /// If the harness dies, `folder` is removed too.
    pub(crate) fn new(folder: Option<&Path>) -> io::Result<Self> {
        let leader = Command::new("/bin/sh")
            .args(["-c", r#"trap '' INT TERM; read -r _; [ -z "$1" ] || rm -rf "$1"; kill -s KILL 0"#, "shakedown"])
            .args(folder)
            .env_remove("TMOUT")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.cast_signed())).expect("it has not been awaited");
        Ok(Self { id, _leader: leader })
    }

    pub(crate) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.id.as_raw_pid()).spawn()
    }

    async fn run(self, command: &mut Command) -> io::Result<ExitStatus> {
        self.spawn(command)?.wait().await
    }

    fn signal(&self, signal: Signal) {
        // It fails only for a group with nobody left in it.
        kill_process_group(self.id, signal).ok();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
    }
}
