//! The commands that reports offer, ready to paste into a shell.

use std::path::Path;

use itertools::Itertools;
use shakedown_journal::{CellRecord, StepStatus};

pub(crate) fn rerun(folder: &Path, record: &CellRecord) -> String {
    command(["rerun", &folder.to_string_lossy(), &record.cell.id])
}

pub fn clean(folder: &Path) -> String {
    command(["clean", &folder.to_string_lossy()])
}

/// The ways back into a kept cell.
pub(crate) fn revisit(folder: &Path, record: &CellRecord) -> Vec<String> {
    let Some(kept) = &record.kept else { return vec![] };
    let (folder, id) = (folder.to_string_lossy(), &record.cell.id);
    let has_nodes = kept.cluster.is_some() || !kept.nodes.is_empty();
    let shell = has_nodes.then(|| command(["shell", id, "--run", &folder]));
    let again = match &kept.cluster {
        Some(name) => command(["rerun", &folder, id, "--cluster", name]),
        None => command(["rerun", &folder, id, "--reuse"]),
    };
    let failed_at_a_step =
        record.kept_attempt().is_some_and(|(.., it)| it.steps.iter().any(|it| it.status == StepStatus::Failed));
    let resumed = (failed_at_a_step && kept.progress.is_some()).then(|| command(["rerun", &folder, id, "--from-step"]));
    shell.into_iter().chain([again]).chain(resumed).collect()
}

fn command<const N: usize>(words: [&str; N]) -> String {
    let quoter = shlex::Quoter::new().allow_nul(true);
    format!("shakedown {}", words.iter().flat_map(|word| quoter.quote(word)).format(" "))
}
