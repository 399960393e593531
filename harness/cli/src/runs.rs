//! The folders of runs.

use std::path::{Path, PathBuf};

use shakedown_journal::FILE_NAME;

use crate::refusal::{Refusal, Result};

/// The default of `--output-dir`.
pub const OUTPUT_DIR: &str = "reports";
const LATEST: &str = "latest";

/// The folder that a `RUN` argument names: a path, a run's id, or by default the latest run in `output_dir`.
pub fn resolve(run: Option<&Path>, output_dir: &Path) -> Result<PathBuf> {
    let given = run.map_or_else(|| output_dir.join(LATEST), Path::to_owned);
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
