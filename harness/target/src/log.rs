//! Files that take a process's output, without secrets.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use shakedown_journal::{Redactor, Secrets};

pub(crate) struct Log {
    file: File,
    /// Taken on drop.
    redactor: Option<Redactor>,
}

impl Log {
    /// Appends to `path`.
    pub(crate) fn open(path: &Path, secrets: &Secrets) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        Ok(Self { file: File::options().append(true).create(true).open(path)?, redactor: Some(secrets.stream()) })
    }

    pub(crate) fn write(&mut self, piece: &[u8]) -> io::Result<()> {
        self.redactor.as_mut().map_or(Ok(()), |redactor| self.file.write_all(&redactor.push(piece)))
    }
}

/// The unfinished last line of a command that timed out often says what it was waiting for.
impl Drop for Log {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.redactor.take().map(|redactor| self.file.write_all(&redactor.finish())) {
            tracing::warn!("cannot write the end of a log: {error}");
        }
    }
}
