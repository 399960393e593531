//! `shakedown init`.

use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use itertools::Itertools;
use shakedown_report::say;

use crate::refusal::{Refusal, Result};
use crate::settings;
use crate::starter::{self, Starter};

static EXAMPLE: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/harness/cli/example");

#[derive(clap::Args)]
pub struct Args {
    /// Where to write. For the example, an empty or new folder
    #[arg(default_value = ".")]
    folder: PathBuf,
    /// A CloudFormation template to test, or a .taskcat.yml to convert
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
}

pub fn run(Args { folder, from }: Args) -> Result {
    let failed = |error| Refusal::new(format!("cannot write {}: {error}", folder.display()));
    let enter = match folder == Path::new(".") {
        true => String::new(),
        false => format!("cd {} && ", shlex::try_quote(&folder.to_string_lossy())?),
    };
    match from {
        None => {
            refuse_content(&folder)?;
            std::fs::create_dir_all(&folder).and_then(|()| EXAMPLE.extract(&folder)).map_err(failed)?;
            say!(
                "Wrote an example project. Run it on this machine with:\n  {enter}shakedown run -c configs/example.yaml"
            );
        }
        Some(source) => {
            let starter = Starter::from_file(&source, &folder)?;
            write_new(&folder, &starter.files())?;
            add_unless_there(&folder.join(settings::FILE_NAME), starter::SETTINGS).map_err(failed)?;
            if !starter.left_to_do.is_empty() {
                say!("Not converted, and left to you:\n  {}\n", starter.left_to_do.iter().join("\n  "));
            }
            let suite = starter.suite_path();
            say!("Run it on this machine with:\n  {enter}shakedown run -c {} --target emulated", suite.display());
        }
    }
    add_unless_there(&folder.join(".gitignore"), &format!("/{}/\n", crate::runs::OUTPUT_DIR)).map_err(failed)?;
    Ok(0)
}

fn refuse_content(folder: &Path) -> Result<()> {
    let mut names = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
    match names.find(|name| name != ".git") {
        Some(name) => Err(Refusal::new(format!("{} is not empty: it holds {}", folder.display(), name.display()))),
        None => Ok(()),
    }
}

/// Writes all the files, or none if one is there already.
fn write_new(folder: &Path, files: &[(PathBuf, String)]) -> Result<()> {
    if let Some((name, _)) = files.iter().find(|(name, _)| folder.join(name).symlink_metadata().is_ok()) {
        return Err(Refusal::new(format!("{} is there already, so nothing was written", folder.join(name).display())));
    }
    for (name, text) in files {
        let path = folder.join(name);
        let written = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&path, text));
        written.map_err(|error| Refusal::new(format!("cannot write {}: {error}", path.display())))?;
        say!("Wrote {}", name.display());
    }
    Ok(())
}

fn add_unless_there(path: &Path, text: &str) -> std::io::Result<()> {
    if path.exists() { Ok(()) } else { std::fs::write(path, text) }
}
