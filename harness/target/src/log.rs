//! Files that take a process's output, without secrets.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use shakedown_journal::{Redactor, Secrets};

/// A command goes on without its log: it may be the `undo` that frees a full disk's run of its resources.
pub(crate) struct Log(Option<(File, Redactor)>);

impl Log {
    /// Appends to `path`.
    pub(crate) fn open(path: &Path, secrets: &Secrets) -> Self {
        let file = append_to(path).inspect_err(|error| tracing::warn!("cannot write {}: {error}", path.display()));
        Self(file.ok().map(|file| (file, secrets.stream())))
    }

    pub(crate) fn write(&mut self, piece: &[u8]) {
        if let Some(Err(error)) = self.0.as_mut().map(|(file, redactor)| file.write_all(&redactor.push(piece))) {
            tracing::warn!("cannot write the rest of a log: {error}");
            self.0 = None;
        }
    }
}

/// The unfinished last line of a command that timed out often says what it was waiting for.
impl Drop for Log {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|(mut file, redactor)| file.write_all(&redactor.finish())) {
            tracing::warn!("cannot write the end of a log: {error}");
        }
    }
}

/// Appends all of `from` to the file `to`.
pub fn copy_without_secrets(mut from: impl Read, to: &Path, secrets: &Secrets) -> io::Result<()> {
    let (mut to, mut redactor, mut piece) = (append_to(to)?, secrets.stream(), vec![0; 64 << 10]);
    while let length @ 1.. = from.read(&mut piece)? {
        to.write_all(&redactor.push(&piece[..length]))?;
    }
    to.write_all(&redactor.finish())
}

/// Copies a folder's files and links, with their permissions.
pub fn copy_folder_without_secrets(from: &Path, to: &Path, secrets: &Secrets) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_symlink() {
            let target = entry.path().read_link()?;
            std::os::unix::fs::symlink(
                target.strip_prefix(from).map_or(target.clone(), |inside| to.join(inside)),
                copy,
            )?;
        } else if entry.file_type().is_file() {
            copy_without_secrets(File::open(entry.path())?, &copy, secrets)?;
            fs::set_permissions(copy, entry.metadata()?.permissions())?;
        }
    }
    Ok(())
}

fn append_to(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    File::options().append(true).create(true).open(path)
}
