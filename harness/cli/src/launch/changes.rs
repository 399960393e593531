//! `--changed-since`: the cells that a change affects, each with the reason.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use shakedown_check::Scenarios;
use shakedown_journal::TargetKind;
use shakedown_report::say;
use shakedown_scenario::{Project, Scenario, without_dots};
use shakedown_suite::{Cell, Inputs, Suite};
use walkdir::WalkDir;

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
    /// Those of the suite's tests, such as `storage/test_efs`.
    modules: HashSet<PathBuf>,
    /// The suite's files and the reports, which may lie among an external command's code.
    not_code: Vec<PathBuf>,
}

impl Changes {
    /// From where this branch left `revision` to the working tree, untracked files included.
    pub fn since(
        revision: &str,
        suite: &Suite,
        suite_path: Option<&Path>,
        inputs: &Inputs,
        reports: &Path,
    ) -> Result<Self> {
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
        let modules = suite.cells.iter().map(module_of).collect();
        let not_code = suite.files().chain([reports]).map(|path| without_dots(&here.join(path))).collect();
        let mut changes = Self { files: files.collect(), root, here, old_cells: None, modules, not_code };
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
        Some(cells.iter().map(Cell::fingerprint).collect())
    }

    /// Prints why each cell that it keeps was chosen.
    pub fn affected(&self, project: &Project, scenarios: &Scenarios, mut cells: Vec<Cell>) -> Vec<Cell> {
        let mut by_test = HashMap::new();
        cells.retain(|cell| {
            let of_test = by_test
                .entry(cell.test.clone())
                .or_insert_with(|| self.reason(project, scenarios.get(&cell.test).map(|it| &**it), cell));
            let is_new = self.old_cells.as_ref().is_some_and(|old| !old.contains(&cell.fingerprint()));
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
            let tests = self.absolute(&external.folder.clone().unwrap_or_default());
            let tests = tests.canonicalize().unwrap_or(tests);
            let ours = [&project.suites, &project.templates].map(|folder| self.absolute(folder));
            let own = |file: &&PathBuf| {
                let is_ours = ours.iter().any(|folder| file.starts_with(folder))
                    || self.not_code.iter().any(|path| file.starts_with(path));
                !is_ours && file.strip_prefix(&tests).is_ok_and(|file| concerns(file, cell, &self.modules))
            };
            inputs.extend(self.files.iter().filter(own).cloned());
            // The program may lie outside its folder.
            inputs.extend(external.command.literals().map(|word| tests.join(word)).filter(|path| path.is_file()));
        }
        let watched = || {
            scenario.watches.iter().find_map(|watch| {
                let matches = |file: &&PathBuf| [&self.here, &self.root].iter().any(|from| watch.matches(file, from));
                let file = self.files.iter().find(matches)?;
                Some(format!("it watches {watch}, and {} changed", self.shown(file)))
            })
        };
        self.among(&inputs).map(|file| format!("{file} changed")).or_else(watched)
    }

    /// A change to one of `paths`, below it, or to a link or a submodule that holds it.
    fn among(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Option<String> {
        let paths = with_link_targets(paths.into_iter().map(|path| self.absolute(path.as_ref())).collect());
        let changed = paths.iter().find_map(|path| {
            let below = self.files.range(path.clone()..).next().filter(|file| file.starts_with(path));
            below.or_else(|| path.ancestors().find_map(|holder| self.files.get(holder)))
        });
        changed.map(|file| self.shown(file))
    }

    fn absolute(&self, path: &Path) -> PathBuf {
        without_dots(&self.here.join(path))
    }

    fn shown(&self, file: &Path) -> String {
        file.strip_prefix(&self.here).or(file.strip_prefix(&self.root)).unwrap_or(file).display().to_string()
    }
}

/// These paths, and all that the symbolic links on the way to them and below them lead to.
fn with_link_targets(mut waiting: Vec<PathBuf>) -> BTreeSet<PathBuf> {
    /// A link into its own folder would lead on for ever.
    const MAX_FILES: usize = 100_000;
    let mut all = BTreeSet::new();
    let target_of = |link: &Path| Some(without_dots(&link.parent()?.canonicalize().ok()?.join(link.read_link().ok()?)));
    while let Some(path) = waiting.pop().filter(|_| all.len() < MAX_FILES) {
        if all.insert(path.clone()) {
            let on_the_way = path.ancestors().filter_map(|link| Some((link, target_of(link)?)));
            for (link, target) in on_the_way {
                waiting.extend(path.strip_prefix(link).map(|rest| without_dots(&target.join(rest))));
            }
            let below = WalkDir::new(&path).min_depth(1).into_iter().flatten().filter(|entry| entry.path_is_symlink());
            waiting.extend(below.filter_map(|link| target_of(link.path())));
        }
    }
    all
}

/// Whether a file in an external command's folder may matter to a test: its own, or code that any test may use.
fn concerns(file: &Path, cell: &Cell, all: &HashSet<PathBuf>) -> bool {
    let is_in = |module: &Path| file.ancestors().any(|path| path.with_extension("").ends_with(module));
    let is_a_test = |path: &Path| {
        let is_module = path.extension().is_none_or(|ending| ending == "py");
        is_module && path.file_name().is_some_and(|name| name.as_bytes().starts_with(b"test_"))
    };
    let is_prose = file.extension().is_some_and(|ending| ending == "md" || ending == "rst");
    is_in(&module_of(cell)) || !(is_prose || file.ancestors().any(is_a_test) || all.iter().any(|module| is_in(module)))
}

fn module_of(cell: &Cell) -> PathBuf {
    Path::new(&cell.test.suite).join(cell.test.module())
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
