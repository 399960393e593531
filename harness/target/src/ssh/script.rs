//! One command under the supervisor, which is the same on a node and on the runner.

use std::io;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;

use super::quote;
use crate::log::Log;
use crate::{Cause, Command, Fault, Output, Result, Secrets, Stream};

pub(super) const SWEEP: &str = include_str!("sweep.sh");
const SUPERVISE: &str = include_str!("supervise.sh");
/// How much is kept of a stream that is too long.
const TAIL: usize = 64 << 10;
/// The length of the word that follows a mark.
const WORD: usize = 3;

pub(super) enum Place<'a> {
    /// The caller's environment is the login environment already, and a profile would only undo its `PATH`.
    Runner,
    /// With the folder's path in the user's home.
    Node(&'a str),
}

pub(super) enum Ending {
    Exited(Output),
    NoFolder,
    /// With the last words of ssh or of the login profile.
    Unseen(String),
}

pub(super) struct Script {
    mark: String,
    /// Goes through standard input, which no process list shows.
    payload: String,
    /// For `sh -c`, or for the user's shell on a node.
    pub(super) launcher: String,
}

impl Script {
    pub(super) fn new(command: &Command, place: Place<'_>, mark: String) -> Result<Self> {
        let mut exports = String::new();
        for (name, value) in &command.env {
            let word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !word || !name.starts_with(|c: char| !c.is_ascii_digit()) {
                return Err(Fault::new(Cause::Input, format!("`{name}` is not a name for an environment variable")));
            }
            exports += &format!("export {name}={}; ", one_line(value, &format!("the value of `{name}`"))?);
        }
        // On one line, so that bash's line numbers are the script's.
        let script = format!("set -euo pipefail; {exports}eval {}", one_line(&command.script, "the script")?);
        let (login, folder, sudo) = match place {
            Place::Runner => ("", quote(&command.folder.to_string_lossy()), ""),
            Place::Node(folder) => ("-l", format!("~/{folder}"), "sudo"),
        };
        let payload = format!("set +eux\n{SWEEP}{SUPERVISE}supervise {mark} {folder} {} '{sudo}'\n", quote(&script));
        // A login profile may read standard input, so the payload is moved out of its way.
        let launcher = format!(
            r#"exec bash {login} -c 'LC_ALL=C read -rN {} -u 3 payload && eval "$payload"' 3<&0 </dev/null"#,
            payload.len()
        );
        Ok(Self { mark, payload, launcher })
    }

    /// `child` runs the launcher, with all three streams piped.
    pub(super) async fn run(&self, mut child: Child, command: &Command, secrets: &Secrets) -> Result<Ending> {
        let piped = "the caller pipes it";
        let mut lifeline = child.stdin.take().expect(piped);
        let stdout = self.follow(child.stdout.take().expect(piped), command, secrets);
        let stderr = self.follow(child.stderr.take().expect(piped), command, secrets);
        // A failure to send shows as output that ends early, with the reason.
        let send = async { Ok(lifeline.write_all(self.payload.as_bytes()).await) };
        let (_, (word, stdout), (same, stderr)) = tokio::try_join!(send, stdout, stderr)
            .map_err(|error| Fault::cannot(format_args!("write {}", command.log.display()), error))?;
        let word = word.filter(|word| same.as_ref() == Some(word)).unwrap_or_default();
        Ok(match word.parse() {
            Ok(exit_code) => Ending::Exited(Output { exit_code, stdout, stderr }),
            Err(_) if word == "dir" => Ending::NoFolder,
            Err(_) => {
                Ending::Unseen(stderr.shown().lines().last().map(|line| secrets.redact(line)).unwrap_or_default())
            }
        })
    }

    /// One stream's last word, and the text before it.
    async fn follow(
        &self,
        reader: impl AsyncRead + Unpin,
        command: &Command,
        secrets: &Secrets,
    ) -> io::Result<(Option<String>, Stream)> {
        let mut frames = Frames { reader, mark: format!("\x01{}:", self.mark).into_bytes(), pending: vec![] };
        let mut text = Kept::default();
        let mut word = frames.next(|piece| text.push(piece, None)).await?;
        if word.as_deref() == Some("run") {
            // What came before is the login profile's.
            text = Kept::default();
            let mut log = Log::open(&command.log, secrets)?;
            word = frames.next(|piece| text.push(piece, Some(&mut log))).await?;
        }
        Ok((word, text.into()))
    }
}

/// Quotes text for bash without a line break.
fn one_line(text: &str, what: &str) -> Result<String> {
    if text.contains('\0') {
        return Err(Fault::new(Cause::Input, format!("{what} holds a NUL byte, which bash cannot carry")));
    }
    Ok(quote(text).replace('\n', r"'$'\n''"))
}

/// A stream that is cut by marks, each followed by a word.
struct Frames<R> {
    reader: R,
    mark: Vec<u8>,
    pending: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    /// Passes on the text up to the next mark and returns its word, or `None` if the stream ends first.
    async fn next(&mut self, mut text: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<Option<String>> {
        loop {
            let Self { reader, mark, pending } = self;
            let may_be_mark = |at: &usize| pending[*at..].iter().zip(&*mark).all(|(byte, wanted)| byte == wanted);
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
            let mut frames = Frames { reader: first.chain(second), mark: b"\x01mark:".into(), pending: vec![] };
            let mut text = Kept::default();
            let word = futures::executor::block_on(frames.next(|piece| text.push(piece, None)))?;
            prop_assert_eq!((word.as_deref(), Stream::from(text)), (Some("042"), Stream::Whole(before)));
        }
    }
}
