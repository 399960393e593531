//! A process that runs scripts one after another, and the reading of their output.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::cannot_start;
use super::script::Script;
use crate::log::Log;
use crate::{Fault, Output, Result, Secrets, Stream};

/// How much is kept of a stream that is too long.
const TAIL: usize = 64 << 10;
/// The length of the word that follows a mark.
const WORD: usize = 3;
/// What a command with a background child waits in vain. To give up too soon only costs a new interpreter.
const LAST_WORD: Duration = Duration::from_millis(20);

pub(super) enum Ending {
    Exited(Output),
    NoFolder,
    /// With the last words of ssh or of the login profile.
    Unseen(String),
}

/// Keeps one interpreter between commands, since starting `ssh` would be half of a command's cost.
#[derive(Default)]
pub(super) struct Interpreters(Mutex<Option<Interpreter>>);

struct Interpreter {
    child: Child,
    /// Closing it ends the script that is running.
    lifeline: ChildStdin,
    stdout: Frames<ChildStdout>,
    stderr: Frames<ChildStderr>,
}

impl Interpreters {
    /// `new` starts an interpreter, should none be idle.
    pub(super) async fn run(&self, new: Command, script: &Script, log: &Path, secrets: &Secrets) -> Result<Ending> {
        let idle = self.0.lock().await.take_if(|idle| matches!(idle.child.try_wait(), Ok(None)));
        let mut interpreter = idle.map_or_else(|| Interpreter::start(new), Ok)?;
        let Interpreter { lifeline, stdout, stderr, .. } = &mut interpreter;
        let mark = &script.mark;
        // A failure to send shows as output that ends early, with the reason.
        let send = async { Ok(lifeline.write_all(script.payload.as_bytes()).await) };
        let (_, (word, out), (same, err)) =
            tokio::try_join!(send, stdout.follow(mark, log, secrets), stderr.follow(mark, log, secrets))
                .map_err(|error| Fault::cannot(format_args!("write {}", log.display()), error))?;

        let word = word.filter(|word| same.as_ref() == Some(word)).unwrap_or_default();
        let Ok(exit_code) = word.parse() else {
            let last_words = || secrets.redact(err.shown().lines().last().unwrap_or_default());
            return Ok(if word == "dir" { Ending::NoFolder } else { Ending::Unseen(last_words()) });
        };
        // What a background child prints must never pass for a later command's output.
        if stdout.is_free(mark).await && stderr.is_free(mark).await {
            *self.0.lock().await = Some(interpreter);
        }
        Ok(Ending::Exited(Output { exit_code, stdout: out, stderr: err }))
    }

    pub(super) async fn close(&self) {
        self.0.lock().await.take();
    }
}

impl Interpreter {
    fn start(mut command: Command) -> Result<Self> {
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child =
            child.map_err(|error| cannot_start(&command.as_std().get_program().to_string_lossy(), &error))?;
        let piped = "it was piped above";
        Ok(Self {
            lifeline: child.stdin.take().expect(piped),
            stdout: Frames { reader: child.stdout.take().expect(piped), pending: vec![] },
            stderr: Frames { reader: child.stderr.take().expect(piped), pending: vec![] },
            child,
        })
    }
}

/// A stream that is cut by marks, each followed by a word.
struct Frames<R> {
    reader: R,
    pending: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    /// The last word of a command, and the text before it.
    async fn follow(&mut self, mark: &str, log: &Path, secrets: &Secrets) -> io::Result<(Option<String>, Stream)> {
        let mut text = Kept::default();
        let mut word = self.next(mark, |piece| text.push(piece, None)).await?;
        if word.as_deref() == Some("run") {
            // What came before is the login profile's.
            text = Kept::default();
            let mut log = Log::open(log, secrets)?;
            word = self.next(mark, |piece| text.push(piece, Some(&mut log))).await?;
        }
        Ok((word, text.into()))
    }

    /// Whether the command's children have let go of the stream.
    async fn is_free(&mut self, mark: &str) -> bool {
        let word = timeout(LAST_WORD, self.next(mark, |_| Ok(()))).await;
        matches!(word, Ok(Ok(Some(word))) if word == "eof")
    }

    /// Passes on the text up to the next mark and returns its word, or `None` if the stream ends first.
    async fn next(&mut self, mark: &str, mut text: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Option<String>> {
        let (Self { reader, pending }, mark) = (self, format!("\x01{mark}:").into_bytes());
        loop {
            let may_be_mark = |at: &usize| pending[*at..].iter().zip(&mark).all(|(byte, wanted)| byte == wanted);
            let start = pending.contains(&mark[0]).then(|| (0..pending.len()).find(may_be_mark)).flatten();
            text(pending.drain(..start.unwrap_or(pending.len())).as_slice())?;
            if pending.len() >= mark.len() + WORD {
                let frame = pending.drain(..mark.len() + WORD);
                return Ok(Some(String::from_utf8_lossy(&frame.as_slice()[mark.len()..]).into()));
            }
            pending.reserve(64 << 10);
            if reader.read_buf(pending).await? == 0 {
                return text(pending).map(|()| None);
            }
        }
    }
}

/// A stream's text, or only its end once it is too long.
#[derive(Default)]
struct Kept {
    bytes: Vec<u8>,
    total: u64,
}

impl Kept {
    fn push(&mut self, piece: &[u8], log: Option<&mut Log>) -> io::Result<()> {
        self.total += piece.len() as u64;
        self.bytes.extend_from_slice(piece);
        if self.too_long() {
            self.bytes.drain(..self.bytes.len().saturating_sub(TAIL));
        }
        log.map_or(Ok(()), |log| log.write(piece))
    }

    fn too_long(&self) -> bool {
        self.total > Stream::LIMIT as u64
    }
}

impl From<Kept> for Stream {
    fn from(kept: Kept) -> Self {
        let text = String::from_utf8_lossy(&kept.bytes).into_owned();
        if kept.too_long() { Self::TooLong { bytes: kept.total, tail: text } } else { Self::Whole(text) }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_mark_is_found_wherever_the_stream_is_cut(before in "(\x01|\x01m|\x01ma|k:|x){0,12}", cut in 0..60usize) {
            let stream = format!("{before}\x01mark:042after").into_bytes();
            let (first, second) = stream.split_at(cut.min(stream.len()));
            let mut frames = Frames { reader: first.chain(second), pending: vec![] };
            let mut text = Kept::default();
            let word = futures::executor::block_on(frames.next("mark", |piece| text.push(piece, None)))?;
            prop_assert_eq!((word.as_deref(), Stream::from(text)), (Some("042"), Stream::Whole(before)));
        }
    }
}
