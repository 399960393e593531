//! Runs a test that has no scenario through the project's external command.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use shakedown_input::Located;
use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Secrets, Step, StepStatus, TargetKind};
use shakedown_report::{external, log_tail};
use shakedown_scenario::{Data, External, PLACEHOLDER, Project, Scope, Value};
use shakedown_suite::{Cell, Place};
use shakedown_target::{Phase, Problem, Program, Result, copy_without_secrets, process, suffix_of};
use tokio::process::Command;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use walkdir::WalkDir;

use super::{Attempt, Supply, cannot_write};

const STEP: &str = "the external command";
const TAIL: u64 = 2 << 10;
const GRACE: Duration = Duration::from_secs(20 * 60);
const LISTING: Duration = Duration::from_secs(300);

impl Attempt {
    pub(super) async fn run_external(&mut self, external: &External) -> Result<()> {
        let supply = self.supply.clone();
        let engine = &supply.engine;
        let (region, output_dir, log) =
            (supply.region.clone(), supply.folder.join("output"), supply.folder.join("command.log"));
        // What the command writes is published only once its secrets are out.
        let (unredacted, suffix) = (supply.private_folder("output")?, suffix_of(&supply.name));
        supply.enter(Phase::Connecting);
        let mut scope = command_scope(&self.scope, &supply.cell, &region, supply.zone.as_deref(), &supply.folder)?;
        scope.set("output_dir", unredacted.to_string_lossy());
        scope.set("suffix", suffix.as_str());
        scope.set("key_path", engine.options.key.as_ref().map(|key| key.path().to_string_lossy()));
        let words = words(&external.command, &scope)?;
        let arguments = &engine.options.external_arguments;
        let mut env = engine.target.runner_env(&region).await?;
        // The command assumes the role itself, which it could not do from inside that role.
        if engine.target.kind() == TargetKind::Aws && arguments.iter().any(|argument| argument == "--credential") {
            env.retain(|name, _| name.ends_with("_REGION"));
        }
        if engine.target.kind() == TargetKind::Aws {
            supply.mark_region().await?;
        }
        let (words, grace) = ([words, arguments.clone()].concat(), external.grace.map_or(GRACE, Into::into));
        let program = Program { words, env, folder: folder_of(external).into(), log: log.clone(), grace };
        let pattern = external.results.as_ref().map_or("**/results.xml", |results| results.as_str()).to_owned();

        let lease = supply.own(Resource::Suffixed { region, suffix }, supply.leases())?;
        lease.created();
        supply.enter(Phase::Running);
        let mut step = CommandStep::start(&supply, external, &log);
        let cancel = CancellationToken::new();
        // When a time limit or a signal drops this future, the command gets SIGINT and its grace before teardown.
        let _interrupt = cancel.clone().drop_guard();
        let (shell, secrets) = (self.shell.clone(), engine.context.secrets.clone());
        let run = async move {
            let status = shell.run_program(&program, &cancel).await;
            let results = read_results(&unredacted, &pattern);
            publish(&unredacted, &output_dir, &secrets).map_err(cannot_write(&output_dir))?;
            Ok::<_, Fault>((status?, results))
        };
        let (status, results) = lease.creating(run).await?;

        let mut fault = results.and_then(|results| self.external_verdict(&results)).err();
        if !status.success() && fault.as_ref().is_none_or(|fault| fault.cause == Cause::NotApplicable) {
            // It may have died after reporting only the cases that passed.
            fault = Some(Fault::new(
                Cause::Infrastructure,
                format!("the external command reported no failure, but ended with {status}"),
            ));
        }
        if let Some(line) = line_about_no_aws(&log, fault.as_ref()) {
            fault = Some(Phase::Running.fault(Problem::NoAws, line.trim()));
        }
        step.status = match fault.as_ref().map(Fault::outcome) {
            None => StepStatus::Passed,
            Some(Outcome::Skipped) => StepStatus::Skipped,
            Some(_) => StepStatus::Failed,
        };
        match fault {
            None => Ok(()),
            // Where no test failed, the reason is in what the command printed, such as a flag that it does not know.
            Some(fault) if fault.outcome() == Outcome::Error => {
                Err(fault.detail(log_tail(&engine.context.folder, &supply.relative(&log), TAIL).unwrap_or_default()))
            }
            Some(fault) => Err(fault),
        }
    }

    fn external_verdict(&self, results: &str) -> Result<()> {
        let supply = &self.supply;
        let copy = supply.folder.join("external.xml");
        let redacted = external::without_secrets(results, &supply.engine.context.secrets);
        std::fs::write(&copy, redacted).map_err(cannot_write(&copy))?;
        let cases = external::read(&copy)?;
        supply.engine.record(Event::ExternalResults { cell: supply.index, file: supply.relative(&copy) });
        external::verdict(&cases).map_or(Ok(()), Err)
    }
}

fn read_results(output_dir: &Path, pattern: &str) -> Result<String> {
    let glob =
        globset::Glob::new(pattern).map_err(|error| Fault::new(Cause::Input, error.to_string()))?.compile_matcher();
    let files = WalkDir::new(output_dir).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    let found = files.filter(|file| file.path().strip_prefix(output_dir).is_ok_and(|path| glob.is_match(path)));
    // The nearest to the top is the one that sums up the others.
    let found = found.min_set_by_key(walkdir::DirEntry::depth);
    let [file] = &found[..] else {
        let summary = format!(
            "the external command left {} files that match `{pattern}`, where one must hold its verdict",
            found.len()
        );
        return Err(Fault::new(Cause::Infrastructure, summary));
    };
    let bytes = std::fs::read(file.path())
        .map_err(|error| Fault::cannot(format_args!("read {}", file.path().display()), error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Moves a folder's files to another, without their secrets.
fn publish(from: &Path, to: &Path, secrets: &Secrets) -> io::Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let copy = to.join(entry.path().strip_prefix(from).map_err(io::Error::other)?);
        if entry.file_type().is_dir() {
            std::fs::create_dir_all(copy)?;
        } else if entry.file_type().is_symlink() {
            let target = entry.path().read_link()?;
            std::os::unix::fs::symlink(
                target.strip_prefix(from).map_or(target.clone(), |inside| to.join(inside)),
                copy,
            )?;
        } else if entry.file_type().is_file() {
            copy_without_secrets(std::fs::File::open(entry.path())?, &copy, secrets)?;
            std::fs::set_permissions(copy, entry.metadata()?.permissions())?;
        }
    }
    // What stays, such as a read-only folder, goes with the run's private folder.
    std::fs::remove_dir_all(from).ok();
    Ok(())
}

/// Where the command, in its output or its results, shows that it tried to use AWS on a target that has none.
fn line_about_no_aws(log: &Path, fault: Option<&Fault>) -> Option<String> {
    let logged =
        std::fs::File::open(log).into_iter().flat_map(|log| BufReader::new(log).split(b'\n').map_while(io::Result::ok));
    let reported = fault.into_iter().flat_map(|fault| fault.summary.lines().chain(fault.detail.lines()));
    let mut lines = reported.map(str::to_owned).chain(logged.map(|line| String::from_utf8_lossy(&line).into_owned()));
    lines.find(|line| Problem::in_runner_output(line) == Some(Problem::NoAws))
}

/// Journals the command as a step when dropped, so that one which is cut short is shown too, with its log.
struct CommandStep<'a> {
    supply: &'a Supply,
    location: String,
    log: PathBuf,
    started: Instant,
    status: StepStatus,
}

impl<'a> CommandStep<'a> {
    fn start(supply: &'a Supply, external: &External, log: &Path) -> Self {
        supply.doing(STEP);
        let (location, log) = (external.command.location.to_string(), supply.relative(log));
        Self { supply, location, log, started: Instant::now(), status: StepStatus::Failed }
    }
}

impl Drop for CommandStep<'_> {
    fn drop(&mut self) {
        let step = Step {
            name: STEP.into(),
            location: self.location.clone(),
            depth: 0,
            status: self.status,
            millis: self.started.elapsed().as_millis() as u64,
            tries: 1,
            log: Some(self.log.clone()),
        };
        self.supply.engine.record(Event::StepEnded { cell: self.supply.index, step });
    }
}

/// The cell once for each line that the project's `variants_command` prints for it, or as it is if that prints none.
pub async fn external_variants(
    project: &Project,
    external: &External,
    cell: &Cell,
    target: TargetKind,
    scratch: &Path,
) -> Result<Vec<Cell>> {
    let Some(listing) = &external.variants_command else { return Ok(vec![cell.clone()]) };
    let region = cell.place.regions().first().copied().unwrap_or_default();
    let scope = Scope::of_cell(cell, region, target, project);
    let mut scope = command_scope(&scope, cell, region, cell.place.zone(), scratch)?;
    scope.set("output_dir", scratch.to_string_lossy());
    for name in ["suffix", "key_name", "key_path"] {
        scope.set(name, PLACEHOLDER);
    }
    let failed = |error: &dyn std::fmt::Display| Fault::cannot("list the cell's variants", error).at(&listing.location);
    let words = words(listing, &scope)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(folder_of(external));
    let output = tokio::time::timeout(LISTING, process::capture(&mut command, None)).await;
    let output = output.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
    if !output.status.success() {
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        return Err(failed(&output.status).detail(stdout.trim()).detail(stderr.trim()));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let variants = printed.lines().map(str::trim).filter(|line| !line.is_empty()).unique();
    let cells = variants.map(|variant| cell.with_variant("variant", variant.into())).collect_vec();
    Ok(if cells.is_empty() { vec![cell.clone()] } else { cells })
}

/// Writes the one-cell suite file into `folder`. It names the place that the cell got, so nothing is reserved again.
fn command_scope(scope: &Scope, cell: &Cell, region: &str, zone: Option<&str>, folder: &Path) -> Result<Scope> {
    let place = zone
        .map_or_else(|| Place::Region(region.into()), |zone| Place::Zone { region: region.into(), zone: zone.into() });
    let path = folder.join("suite.yaml");
    std::fs::write(&path, shakedown_suite::suite_file([&Cell { place, ..cell.clone() }]))
        .map_err(cannot_write(&path))?;
    let mut scope = scope.with("suite_file", path.to_string_lossy()).with("test", cell.test.to_string());
    if scope.get("variant").is_none() {
        scope.set("variant", ());
    }
    Ok(scope)
}

fn folder_of(external: &External) -> &Path {
    external.folder.as_deref().unwrap_or(Path::new("."))
}

/// A program and its arguments.
fn words(command: &Located<Data>, scope: &Scope) -> Result<Vec<String>> {
    let wrong = |reason: &dyn std::fmt::Display| {
        Fault::new(Cause::Input, format!("bad command: {reason}")).at(&command.location)
    };
    let items = |list: &Value| Some(list.try_iter().ok().filter(|_| shakedown_scenario::is_list(list))?.collect_vec());
    let words = items(&command.evaluate(scope).map_err(|error| wrong(&error))?.value);
    let words = words.ok_or_else(|| wrong(&"it must be a list"))?;
    let words = words.iter().flat_map(|word| items(word).unwrap_or_else(|| vec![word.clone()]));
    let words = words.map(|word| match serde_json::to_value(&word).map_err(|error| wrong(&error))? {
        serde_json::Value::String(text) => Ok(text),
        scalar @ (serde_json::Value::Number(_) | serde_json::Value::Bool(_)) => Ok(scalar.to_string()),
        other => Err(wrong(&format_args!("`{other}` is not an argument"))),
    });
    words
        .collect::<Result<Vec<_>>>()
        .and_then(|words| if words.is_empty() { Err(wrong(&"it is empty")) } else { Ok(words) })
}
