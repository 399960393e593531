//! `shakedown init`.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use shakedown_report::say;

use crate::refusal::{Refusal, Result};

static EXAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/harness/cli/example");

#[derive(clap::Args)]
pub struct Args {
    /// An empty or new folder
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: Args) -> Result {
    let failed = |error| Refusal::new(format!("cannot write {}: {error}", folder.display()));
    std::fs::create_dir_all(&folder).map_err(failed)?;
    if let Some(entry) = std::fs::read_dir(&folder).map_err(failed)?.flatten().find(|entry| entry.file_name() != ".git")
    {
        return Err(Refusal::new(format!(
            "{} is not empty: it holds {}",
            folder.display(),
            entry.file_name().display()
        )));
    }
    EXAMPLE.extract(&folder).map_err(failed)?;
    std::fs::write(folder.join(".gitignore"), format!("/{}/\n", crate::runs::OUTPUT_DIR)).map_err(failed)?;
    let enter = if folder == Path::new(".") {
        String::new()
    } else {
        format!("cd {} && ", shlex::try_quote(&folder.to_string_lossy())?)
    };
    say!("Wrote an example project. Run it on this machine with:\n  {enter}shakedown run -c configs/example.yaml");
    Ok(0)
}
