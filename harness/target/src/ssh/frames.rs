//! Runs a script under its supervisor, and reads the two streams that the supervisor cuts with marks.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use super::cannot_start;
use super::script::Script;
use crate::log::Log;
use crate::{Fault, Output, Result, Secrets, Stream};

/// How much is kept of a stream that is too long.
const TAIL: usize = 64 << 10;
/// The length of the word that follows a mark.
const WORD: usize = 3;

pub(super) enum Ending {
    Exited(Output),
    NoFolder,
    /// The login profile ended the shell, with these last words.
    NotStarted(String),
    /// With the last words of ssh.
    Unseen(String),
}

/// `bash` must read the script's payload from its standard input.
pub(super) async fn run(mut bash: Command, script: &Script, log: &Path, secrets: &Secrets) -> Result<Ending> {
    let child = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = child.map_err(|error| cannot_start(&bash.as_std().get_program().to_string_lossy(), &error))?;
    let piped = "it was piped above";
    // Closing it ends the script.
    let mut lifeline = child.stdin.take().expect(piped);
    let (stdout, stderr) =
        (Frames::new(child.stdout.take().expect(piped)), Frames::new(child.stderr.take().expect(piped)));
    // A failure to send shows as output that ends early, with the reason.
    let send = async { Ok(lifeline.write_all(script.payload.as_bytes()).await) };
    let (_, out, err) =
        tokio::try_join!(send, stdout.follow(&script.mark, log, secrets), stderr.follow(&script.mark, log, secrets))
            .map_err(|error| Fault::cannot("read the command's output", error))?;

    let word = out.last_word.filter(|word| err.last_word.as_ref() == Some(word)).unwrap_or_default();
    let last_words = || secrets.redact(err.text.shown().lines().last().unwrap_or_default());
    Ok(match word.parse() {
        Ok(exit_code) if out.started => Ending::Exited(Output { exit_code, stdout: out.text, stderr: err.text }),
        Ok(_) => Ending::NotStarted(last_words()),
        Err(_) if word == "dir" => Ending::NoFolder,
        Err(_) => Ending::Unseen(last_words()),
    })
}

/// A stream that is cut by marks, each followed by a word.
struct Frames<R> {
    reader: R,
    pending: Vec<u8>,
}

struct Followed {
    started: bool,
    text: Stream,
    last_word: Option<String>,
}

impl<R: AsyncRead + Unpin> Frames<R> {
    fn new(reader: R) -> Self {
        Self { reader, pending: vec![] }
    }

    async fn follow(mut self, mark: &str, log: &Path, secrets: &Secrets) -> io::Result<Followed> {
        let mut text = Collected::default();
        let mut last_word = self.next(mark, |piece| text.push(piece)).await?;
        let started = last_word.as_deref() == Some("run");
        if started {
            // What came before is the login profile's.
            text = Collected::default();
            let mut log = Log::open(log, secrets);
            let take = |piece: &[u8]| {
                text.push(piece);
                log.write(piece);
            };
            last_word = self.next(mark, take).await?;
        }
        Ok(Followed { started, text: text.into(), last_word })
    }

    /// Passes on the text up to the next mark and returns its word, or `None` if the stream ends first.
    async fn next(&mut self, mark: &str, mut text: impl FnMut(&[u8])) -> io::Result<Option<String>> {
        let (Self { reader, pending }, mark) = (self, format!("\x01{mark}:").into_bytes());
        loop {
            let may_be_mark = |at: &usize| pending[*at..].iter().zip(&mark).all(|(byte, wanted)| byte == wanted);
            let start = pending.contains(&mark[0]).then(|| (0..pending.len()).find(may_be_mark)).flatten();
            text(pending.drain(..start.unwrap_or(pending.len())).as_slice());
            if pending.len() >= mark.len() + WORD {
                let frame = pending.drain(..mark.len() + WORD);
                return Ok(Some(String::from_utf8_lossy(&frame.as_slice()[mark.len()..]).into()));
            }
            pending.reserve(64 << 10);
            if reader.read_buf(pending).await? == 0 {
                text(pending);
                return Ok(None);
            }
        }
    }
}

/// A stream's text, or only its end once it is too long.
#[derive(Default)]
struct Collected {
    bytes: Vec<u8>,
    total: u64,
}

impl Collected {
    fn push(&mut self, piece: &[u8]) {
        self.total += piece.len() as u64;
        self.bytes.extend_from_slice(piece);
        if self.too_long() {
            self.bytes.drain(..self.bytes.len().saturating_sub(TAIL));
        }
    }

    fn too_long(&self) -> bool {
        self.total > Stream::LIMIT as u64
    }
}

impl From<Collected> for Stream {
    fn from(collected: Collected) -> Self {
        let text = String::from_utf8_lossy(&collected.bytes).into_owned();
        if collected.too_long() { Self::TooLong { bytes: collected.total, tail: text } } else { Self::Whole(text) }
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
            let mut text = Collected::default();
            let word = futures::executor::block_on(Frames::new(first.chain(second)).next("mark", |piece| text.push(piece)))?;
            prop_assert_eq!((word.as_deref(), Stream::from(text)), (Some("042"), Stream::Whole(before)));
        }
    }
}
