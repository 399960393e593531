//! Turns a user's file into text.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::{Diagnostic, Location};

pub(crate) const MAX_MEBIBYTES: u64 = 32;

/// Reads a UTF-8 file, without its byte-order mark and with `\n` for every line ending.
pub fn read_text(path: impl AsRef<Path>) -> Result<String, Diagnostic> {
    let path = path.as_ref();
    read_from(File::open(path).map_err(|cause| unreadable(path, cause))?, path)
}

/// As [`read_text`], from a stream that messages call `name`.
pub fn read_from(reader: impl Read, name: impl AsRef<Path>) -> Result<String, Diagnostic> {
    let (name, limit) = (name.as_ref(), MAX_MEBIBYTES << 20);
    let mut bytes = Vec::new();
    reader.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| unreadable(name, cause))?;
    if bytes.len() as u64 > limit {
        return Err(unreadable(name, format_args!("it is larger than {MAX_MEBIBYTES} MiB")));
    }
    let text = str::from_utf8(&bytes).map_err(|fault| {
        let valid = String::from_utf8_lossy(&bytes[..fault.valid_up_to()]);
        let location = Location::of_offset(name, &valid, valid.len());
        unreadable(name, "it is not UTF-8").at(&location).help("save the file as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {}: {cause}", path.display()))
}
