//! The journal on disk.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::{Ending, Event, FORMAT, Line, Run, Sink};

pub const FILE_NAME: &str = "journal.jsonl";

#[derive(Debug, thiserror::Error)]
pub enum JournalError {
    #[error("cannot open {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("cannot read {}:{line}: {reason}", path.display())]
    Damaged { path: PathBuf, line: usize, reason: String },
    #[error("{} has no complete line: its run was killed before it created anything", path.display())]
    Empty { path: PathBuf },
    #[error("{} has format {found}, and this shakedown reads up to {FORMAT}: upgrade it", path.display())]
    Newer { path: PathBuf, found: u64 },
    #[error("the run in {} is still live: interrupt it, and it removes what it made", folder.display())]
    Live { folder: PathBuf },
}

/// A journal open for appending. The lock on it is what marks a run as live; the kernel drops it when the process dies.
pub struct JournalFile(File);

impl JournalFile {
    pub fn create(folder: &Path) -> Result<Self, JournalError> {
        let file = Self::locked(folder, OpenOptions::new().append(true).create_new(true))?;
        // A power cut must not take the file's name, nor its folder's, along.
        let synced = folder.ancestors().take(2).try_for_each(|folder| File::open(folder.join("."))?.sync_all());
        synced.map_err(io_error(folder))?;
        Ok(file)
    }

    /// Opens the journal of a run that is over, to add to it.
    pub fn reopen(folder: &Path) -> Result<(Self, Run), JournalError> {
        let mut file = Self::locked(folder, OpenOptions::new().read(true).append(true))?;
        let mut bytes = vec![];
        file.0.read_to_end(&mut bytes).map_err(io_error(folder))?;
        let (run, length) = fold(&folder.join(FILE_NAME), &bytes)?;
        file.0.set_len(length as u64).map_err(io_error(folder))?;
        Ok((file, run))
    }

    fn locked(folder: &Path, options: &OpenOptions) -> Result<Self, JournalError> {
        let file = options.open(folder.join(FILE_NAME)).map_err(io_error(folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Self(file)),
            Err(TryLockError::WouldBlock) => Err(JournalError::Live { folder: folder.to_owned() }),
            Err(TryLockError::Error(source)) => Err(io_error(folder)(source)),
        }
    }
}

impl Sink for JournalFile {
    fn append(&mut self, line: &Line, durable: bool) -> io::Result<()> {
        let mut bytes = serde_json::to_vec(line)?;
        bytes.push(b'\n');
        self.0.write_all(&bytes)?;
        if durable { self.0.sync_data() } else { Ok(()) }
    }
}

/// Whether a run, or its `clean`, is at work in the folder.
pub fn is_live(folder: &Path) -> bool {
    File::open(folder.join(FILE_NAME)).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Folds the journal in a run's folder.
pub fn read(folder: &Path) -> Result<Run, JournalError> {
    let path = folder.join(FILE_NAME);
    let read = || Ok(fold(&path, &std::fs::read(&path).map_err(io_error(folder))?)?.0);
    match read()? {
        run if run.ending == Ending::Ended => Ok(run),
        run if is_live(folder) => Ok(Run { ending: Ending::Live, ..run }),
        // It may have ended between the two looks.
        _ => read(),
    }
}

fn io_error(folder: &Path) -> impl Fn(io::Error) -> JournalError {
    move |source| JournalError::Io { path: folder.join(FILE_NAME), source }
}

/// The run, and the length of the lines that are whole. Only the last may be torn.
fn fold(path: &Path, bytes: &[u8]) -> Result<(Run, usize), JournalError> {
    let mut run: Option<Run> = None;
    let mut length = 0;
    for (index, text) in bytes.split_inclusive(|&byte| byte == b'\n').enumerate() {
        let damaged =
            |reason: &str| JournalError::Damaged { path: path.to_owned(), line: index + 1, reason: reason.into() };
        let newer = |found| JournalError::Newer { path: path.to_owned(), found };
        if !text.ends_with(b"\n") {
            break;
        }
        let line = match serde_json::from_slice::<Line>(text) {
            Ok(line) => line,
            Err(error) => match format_of(text) {
                Some(found) if found > FORMAT.into() => return Err(newer(found)),
                // After a power cut, a last line can have its end and lack its middle.
                None if length + text.len() == bytes.len() && run.is_some() && !is_json(text) => break,
                _ => return Err(damaged(&error.to_string())),
            },
        };
        match (&mut run, line) {
            (Some(run), line) => {
                run.apply(line).ok_or_else(|| damaged("it does not follow from the lines before it"))?
            }
            (None, Line { event: Event::RunStarted { format, .. }, .. }) if format > FORMAT => {
                return Err(newer(format.into()));
            }
            (None, Line { at, event: Event::RunStarted { info, cells, .. } }) => run = Some(Run::new(at, *info, cells)),
            (None, _) => return Err(damaged("it is not the start of a run")),
        }
        length += text.len();
    }
    Ok((run.ok_or_else(|| JournalError::Empty { path: path.to_owned() })?, length))
}

fn is_json(line: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(line).is_ok()
}

fn format_of(line: &[u8]) -> Option<u64> {
    serde_json::from_slice::<serde_json::Value>(line).ok()?.pointer("/event/run_started/format")?.as_u64()
}
