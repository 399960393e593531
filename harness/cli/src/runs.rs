//! The folders of runs.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{FILE_NAME, Run, Secrets};
use shakedown_target::RunContext;

use crate::refusal::{Refusal, Result};

/// The default of `--output-dir`.
pub const OUTPUT_DIR: &str = "reports";
const LATEST: &str = "latest";

/// The folder that a `RUN` argument names: a path, a run's id, or by default the latest run in `output_dir`.
pub fn resolve(run: Option<&Path>, output_dir: &Path) -> Result<PathBuf> {
    let given = run.map_or_else(|| output_dir.join(LATEST), Path::to_owned);
    // A copy such as `cp -rL` makes of the link stays as it was when later runs come.
    let is_a_copy = given.ends_with(LATEST) && !given.is_symlink();
    let newest = given.parent().filter(|_| is_a_copy).and_then(|parent| all_in(parent).pop());
    let given = newest.filter(|newest| id_of(newest) >= id_of(&given)).unwrap_or(given);
    let candidates = [given.clone(), output_dir.join(&given), output_dir.join(&given).with_added_extension("out")];
    let Some(folder) = candidates.into_iter().find(|folder| folder.join(FILE_NAME).is_file()) else {
        return Err(Refusal::new(format!("there is no run in {}: it has no {FILE_NAME}", given.display())));
    };
    // `latest` may move on while this command works, and in the commands that it prints.
    Ok(match folder.read_link() {
        Ok(target) => folder.with_file_name(target),
        Err(_) => folder,
    })
}

/// The folders of the runs in `output_dir`, oldest first.
pub fn all_in(output_dir: &Path) -> Vec<PathBuf> {
    let names = std::fs::read_dir(output_dir.join(".")).into_iter().flatten().flatten().map(|entry| entry.file_name());
    let folders = names.map(|name| output_dir.join(name));
    let is_run =
        |folder: &PathBuf| folder.extension().is_some_and(|it| it == "out") && folder.join(FILE_NAME).is_file();
    folders.filter(is_run).sorted().collect()
}

fn id_of(folder: &Path) -> Option<String> {
    shakedown_journal::read(folder).ok().map(|run| run.info.id)
}

/// `20270102-081500-k3x9q2`. Its last part begins the names of the run's resources.
pub fn new_id(now: Timestamp) -> String {
    let token: String = std::iter::repeat_with(|| fastrand::digit(36)).take(6).collect();
    format!("{}-{token}", now.strftime("%Y%m%d-%H%M%S"))
}

pub fn folder(output_dir: &Path, id: &str) -> PathBuf {
    output_dir.join(format!("{id}.out"))
}

/// Moves the link in one step, since other runs and commands may be reading it.
pub fn mark_latest(folder: &Path) -> std::io::Result<()> {
    let link = folder.join(LATEST);
    std::os::unix::fs::symlink(folder.file_name().unwrap_or_default(), &link)?;
    let latest = folder.with_file_name(LATEST);
    if latest.is_dir() && !latest.is_symlink() {
        // It may be the only copy of its run.
        let own = id_of(&latest).map(|id| latest.with_file_name(format!("{id}.out"))).filter(|own| !own.exists());
        std::fs::rename(&latest, own.unwrap_or_else(|| folder.with_extension("latest-before")))?;
    }
    std::fs::rename(link, latest)
}

/// The runs in `output_dir` that may have given a resource this name.
pub fn makers_of(name: &str, output_dir: &Path) -> impl Iterator<Item = (PathBuf, Run)> + use<> {
    let ending = format!("-{}.out", name.split('-').nth(1).unwrap_or_default());
    let folders = all_in(output_dir).into_iter().filter(move |folder| folder.to_string_lossy().ends_with(&ending));
    folders.filter_map(|folder| Some((folder.clone(), shakedown_journal::read(&folder).ok()?)))
}

/// What a target needs to act for a run that is over.
pub fn context(folder: &Path, run: &Run) -> Result<RunContext> {
    let (id, expires) = (run.info.id.clone(), run.info.expires);
    Ok(RunContext {
        id,
        folder: std::path::absolute(folder)?,
        expires,
        secrets: Secrets::default(),
        user_tags: Default::default(),
    })
}
