//! The copy of a scenario's folder in which its commands run, and the `undo`s that run there later.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use shakedown_journal::{Cause, Fault, Resource};
use shakedown_target::Result;
use walkdir::WalkDir;

use crate::attempt::{Attempt, cannot_write};

const SCRIPT_ENDINGS: [&str; 5] = ["sh", "bash", "sbatch", "slurm", "env"];
/// A larger file is taken for data, and is not read.
const LARGEST_SCRIPT: u64 = 4 << 20;

impl Attempt {
    /// Private, so that cells neither see nor leave each other's files.
    pub(super) fn workspace(&mut self) -> Result<PathBuf> {
        if self.trail.workspace.is_none() {
            let copy = self.supply.private_folder("files")?;
            copy_folder(&self.scenario.folder, &copy).map_err(cannot_write(&copy))?;
            self.trail.workspace = Some(copy);
        }
        Ok(self.trail.workspace.clone().unwrap_or_default())
    }

    pub(super) fn declare_undo(&mut self, step: &str, command: &str, given: &BTreeMap<String, String>) -> Result<()> {
        let (supply, folder) = (self.supply.clone(), self.workspace()?);
        let secrets = &supply.engine.context.secrets;
        let (mut env, mut secret_env) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in given {
            match secrets.pieces(value) {
                _ if !secrets.are_in(value) => drop(env.insert(key.clone(), value.clone())),
                Some(pieces) => drop(secret_env.insert(key.clone(), pieces)),
                None if command.contains(key) => {
                    let fault = Fault::new(
                        Cause::Input,
                        format!("`undo` is journalled, so it cannot be given the secret in `{key}`"),
                    );
                    return Err(
                        fault.detail("help: give it a value from `environ()` as it is, whose name can be journalled")
                    );
                }
                None => {}
            }
        }
        let (region, folder, step) = (supply.region.clone(), supply.relative(&folder), secrets.redact(step));
        let undo = Resource::Undo { region, step, command: command.to_owned(), env, secret_env, folder };
        let mut needs = supply.leases();
        let lease = match needs.iter().find(|lease| *lease.resource() == undo) {
            Some(declared) => declared.clone(),
            None => {
                // The cluster costs too much to wait for it.
                needs.retain(|lease| !matches!(lease.resource(), Resource::Cluster { .. }));
                supply.own(undo, needs).inspect(|lease| lease.created())?
            }
        };
        self.trail.undos.push(lease);
        Ok(())
    }
}

/// Links are followed, since their targets would not be on the node.
fn copy_folder(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from).follow_links(true) {
        let entry = match entry {
            Err(dangling) if dangling.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) => {
                continue;
            }
            entry => entry?,
        };
        let (copy, about) = (to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?), entry.metadata()?);
        if about.is_dir() {
            std::fs::create_dir_all(copy)?;
        } else if about.is_file() && about.len() > LARGEST_SCRIPT {
            std::fs::copy(entry.path(), copy)?;
        } else if about.is_file() {
            std::fs::write(&copy, read_clean(entry.path())?)?;
            std::fs::set_permissions(copy, about.permissions())?;
        }
    }
    Ok(())
}

/// A file's bytes. A script loses what Windows adds to it, with which bash would ignore its `set -e`.
pub(crate) fn read_clean(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = std::fs::read(path)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = || text.split_inclusive(|byte| *byte == b'\n');
    let is_script = text.starts_with(b"#!")
        || path.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
        || lines().any(|line| line.starts_with(b"set -"));
    // An installer may be a script with an archive at its end.
    if !is_script || text.contains(&0) {
        return Ok(bytes);
    }
    Ok(lines()
        .flat_map(|line| line.strip_suffix(b"\r\n").map_or([line, b""], |line| [line, b"\n"]))
        .flatten()
        .copied()
        .collect())
}
