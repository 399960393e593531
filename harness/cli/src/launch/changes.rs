//! `--changed-since`: the cells that a change affects, each with the reason.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use shakedown_check::Scenarios;
use shakedown_journal::TargetKind;
use shakedown_report::say;
use shakedown_scenario::{Project, Scenario};
use shakedown_suite::{Cell, Inputs, Suite};

use crate::refusal::{Refusal, Result};
use crate::settings;

pub struct Changes {
    /// The repository's, and the working directory.
    root: PathBuf,
    here: PathBuf,
    /// Absolute. A renamed file is here under both names.
    files: BTreeSet<PathBuf>,
    /// The cells that the suite had, if its files changed.
    old_cells: Option<HashSet<String>>,
}

impl Changes {
    /// From where this branch left `revision` to the working tree, untracked files included.
    pub fn since(revision: &str, suite: &Suite, suite_path: Option<&Path>, inputs: &Inputs) -> Result<Self> {
        let here = std::env::current_dir()?.canonicalize()?;
        let root = PathBuf::from(OsStr::from_bytes(git(&here, ["rev-parse", "--show-toplevel"])?.trim_ascii_end()));
        let base = git(&root, ["merge-base", "--end-of-options", revision, "HEAD"]).map_err(|refusal| {
            Refusal::new(format!(
                "{}\n  help: in a shallow clone, fetch `{revision}` with its history",
                refusal.message
            ))
        })?;
        let base = String::from_utf8_lossy(base.trim_ascii_end()).into_owned();
        let mut names = git(&root, ["diff", "--name-only", "--no-renames", "-z", &base, "--"])?;
        names.extend(git(&root, ["ls-files", "--others", "--exclude-standard", "-z"])?);
        let files = names
            .split(|byte| *byte == 0)
            .filter(|name| !name.is_empty())
            .map(|name| root.join(OsStr::from_bytes(name)));
        let mut changes = Self { files: files.collect(), root, here, old_cells: None };
        if let Some(path) = suite_path.filter(|_| changes.among(suite.files()).is_some()) {
            // A suite that was not there, or did not load, had no cells.
            changes.old_cells = Some(changes.cells_at(&base, path, suite, inputs).unwrap_or_default());
        }
        Ok(changes)
    }

    fn cells_at(&self, base: &str, path: &Path, suite: &Suite, inputs: &Inputs) -> Option<HashSet<String>> {
        let old = tempfile::tempdir().ok()?;
        let copy_of = |path: &Path| Some((self.absolute(path).strip_prefix(&self.root).ok()?.to_owned(), old.path()));
        for (name, old) in suite.files().filter_map(copy_of) {
            if let Ok(text) = git(&self.root, ["show", &format!("{base}:{}", name.display())]) {
                std::fs::create_dir_all(old.join(name.parent()?)).ok()?;
                std::fs::write(old.join(name), text).ok()?;
            }
        }
        let cells = Suite::load(&old.path().join(copy_of(path)?.0), inputs).ok()?.cells;
        Some(cells.iter().map(fingerprint).collect())
    }

    /// Prints why each cell that it keeps was chosen.
    pub fn affected(&self, project: &Project, scenarios: &Scenarios, mut cells: Vec<Cell>) -> Vec<Cell> {
        let mut by_test = HashMap::new();
        cells.retain(|cell| {
            let of_test = by_test
                .entry(cell.test.clone())
                .or_insert_with(|| self.reason(project, scenarios.get(&cell.test).map(|it| &**it), cell));
            let is_new = self.old_cells.as_ref().is_some_and(|old| !old.contains(&fingerprint(cell)));
            let reason = of_test.as_deref().or(is_new.then_some("its entry in the suite changed"));
            reason.inspect(|reason| say!("{}: {reason}", cell.id)).is_some()
        });
        cells
    }

    fn reason(&self, project: &Project, scenario: Option<&Scenario>, cell: &Cell) -> Option<String> {
        let mut inputs = vec![project.suites.join(cell.test.folder()), settings::FILE_NAME.into()];
        let Some(scenario) = scenario else {
            // What it reads is not known, and the change may be what broke it.
            inputs.extend([project.suites.clone(), project.templates.clone()]);
            return self.among(&inputs).map(|file| format!("its scenario does not load, and {file} changed"));
        };
        inputs.extend(scenario.inputs.iter().cloned());
        for (rendered, _) in scenario.rehearse(project, cell, TargetKind::Aws).configs {
            inputs.extend(rendered.files().map(Path::to_owned));
        }
        if let Some(external) = &scenario.external {
            let tests = external.folder.clone().unwrap_or_default();
            let own = |file: &&PathBuf| {
                let module = Path::new(&cell.test.suite).join(cell.test.module());
                file.starts_with(self.absolute(&tests))
                    && file.ancestors().any(|path| path.with_extension("").ends_with(&module))
            };
            inputs.extend(self.files.iter().filter(own).cloned());
        }
        let watched = || {
            scenario.watches.iter().find_map(|watch| {
                let glob = globset::Glob::new(watch).ok()?.compile_matcher();
                let matches = |file: &&PathBuf| {
                    [&self.here, &self.root]
                        .iter()
                        .any(|from| file.strip_prefix(from).is_ok_and(|name| glob.is_match(name)))
                };
                self.files
                    .iter()
                    .find(matches)
                    .map(|file| format!("it watches {watch}, and {} changed", self.shown(file)))
            })
        };
        self.among(&inputs).map(|file| format!("{file} changed")).or_else(watched)
    }

    /// A changed file that is, or is below, one of `paths`.
    fn among(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<String> {
        let paths = paths.into_iter().map(|path| self.absolute(path.as_ref()));
        let mut paths = paths.flat_map(|path| [path.canonicalize().ok(), Some(path)]).flatten();
        paths
            .find_map(|path| self.files.range(path.clone()..).next().filter(|file| file.starts_with(&path)))
            .map(|file| self.shown(file))
    }

    /// Without asking the disk, where a deleted file is no more.
    fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = PathBuf::new();
        for part in self.here.join(path).components() {
            if part == Component::ParentDir {
                absolute.pop();
            } else {
                absolute.push(part);
            }
        }
        absolute
    }

    fn shown(&self, file: &Path) -> String {
        file.strip_prefix(&self.here).or(file.strip_prefix(&self.root)).unwrap_or(file).display().to_string()
    }
}

/// All that a suite says of a cell.
fn fingerprint(cell: &Cell) -> String {
    let Cell { test, place, instance, os, scheduler, test_config, benchmarks, .. } = cell;
    serde_json::json!([test, place.name(), instance, os, scheduler, test_config, benchmarks]).to_string()
}

fn git<const N: usize>(folder: &Path, arguments: [&str; N]) -> Result<Vec<u8>> {
    let failed =
        |reason: &dyn std::fmt::Display| Refusal::new(format!("cannot run `git {}`: {reason}", arguments.join(" ")));
    let output = Command::new("git").current_dir(folder).args(arguments).output().map_err(|error| failed(&error))?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(failed(&String::from_utf8_lossy(&output.stderr).trim()))
    }
}
