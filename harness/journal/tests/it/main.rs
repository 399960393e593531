mod damage;
mod format;
mod secrets;
mod writing;

use std::fs;

use shakedown_journal::{FILE_NAME, Line};
use tempfile::TempDir;

/// Journals like this one are on users' disks. Never edit it: a later format gets a file of its own.
const FORMAT_1: &str = include_str!("../fixtures/format-1.jsonl");
/// It has what format 2 added.
const FORMAT_2: &str = include_str!("../fixtures/format-2.jsonl");

fn folder_with(journal: impl AsRef<[u8]>) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(FILE_NAME), journal).unwrap();
    folder
}

fn lines() -> Vec<Line> {
    FORMAT_1.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
