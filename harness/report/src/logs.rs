//! The files that a journal names.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use crate::plain;

/// A journal may have come from another machine, and must not pull this one's files into a report.
pub(crate) fn inside(folder: &Path, file: &Path) -> Option<PathBuf> {
    file.components().all(|part| matches!(part, Component::Normal(_))).then(|| folder.join(file))
}

/// The last `most` bytes of a log as plain text, or nothing if it is empty or gone.
pub fn tail(folder: &Path, log: &Path, most: u64) -> Option<String> {
    let (skipped, bytes) = read_end(&inside(folder, log)?, most).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let text = match text.trim_end().split_once('\n') {
        _ if skipped == 0 => text.to_string(),
        // The cut may have gone through a character or a colour code.
        Some((_, whole_lines)) => format!("…\n{whole_lines}"),
        None => format!("…{text}"),
    };
    Some(plain(&text).trim_end().to_owned()).filter(|text| !text.is_empty())
}

fn read_end(path: &Path, most: u64) -> io::Result<(u64, Vec<u8>)> {
    let mut file = File::open(path)?;
    let skipped = file.metadata()?.len().saturating_sub(most);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = vec![];
    file.take(most).read_to_end(&mut bytes)?;
    Ok((skipped, bytes))
}
