//! `--show-output`: passes on the lines of a log as they are written.

use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

const EVERY: Duration = Duration::from_millis(50);
/// Of what has come since the last look. The rest is only in the log.
const MOST_BYTES: u64 = 4 << 20;

type Show = dyn Fn(&str, &str) + Send + Sync;

/// Takes where lines come from, and the lines.
#[derive(Clone)]
pub struct ShowOutput(pub Arc<Show>);

impl fmt::Debug for ShowOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ShowOutput")
    }
}

/// Shows the last lines when it is dropped.
pub(crate) struct Following {
    follower: Arc<Mutex<Follower>>,
    _task: AbortOnDropHandle<()>,
}

struct Follower {
    show: ShowOutput,
    source: String,
    log: PathBuf,
    shown: u64,
}

impl ShowOutput {
    /// From what the log has now on.
    pub(crate) fn follow(&self, source: String, log: &Path) -> Following {
        let shown = log.metadata().map_or(0, |it| it.len());
        let follower = Arc::new(Mutex::new(Follower { show: self.clone(), source, log: log.into(), shown }));
        let looking = follower.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(EVERY).await;
                looking.lock().look().ok();
            }
        });
        Following { follower, _task: AbortOnDropHandle::new(task) }
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        self.follower.lock().look().ok();
    }
}

impl Follower {
    /// A log is written in whole lines, and on this same thread.
    fn look(&mut self) -> io::Result<()> {
        let (mut file, mut bytes) = (File::open(&self.log)?, vec![]);
        let from = self.shown.max(file.metadata()?.len().saturating_sub(MOST_BYTES));
        file.seek(SeekFrom::Start(from))?;
        file.read_to_end(&mut bytes)?;
        if from > self.shown {
            self.show.0(&self.source, &format!("[{} bytes are only in {}]", from - self.shown, self.log.display()));
        }
        if !bytes.is_empty() {
            self.show.0(&self.source, &String::from_utf8_lossy(&bytes));
        }
        self.shown = from + bytes.len() as u64;
        Ok(())
    }
}
