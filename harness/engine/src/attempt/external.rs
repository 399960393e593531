//! Runs a test that has no scenario through the project's external command.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use shakedown_input::Located;
use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Step, StepStatus, TargetKind};
use shakedown_report::{external, log_tail};
use shakedown_scenario::{Data, External, PLACEHOLDER, Project, Scope};
use shakedown_suite::{Cell, Place};
use shakedown_target::{Result, process};
use tokio::process::Command;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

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
        std::fs::create_dir_all(&output_dir).map_err(cannot_write(&output_dir))?;
        // Short, since the command adds it to names that are near their limit already.
        let suffix = supply.name.replacen('-', "", 2);
        let mut scope = command_scope(&self.scope, &supply.cell, &region, supply.zone.as_deref(), &supply.folder)?;
        scope.set("output_dir", output_dir.to_string_lossy());
        scope.set("suffix", suffix.as_str());
        scope.set("key_path", engine.options.key.as_ref().map(|key| key.path().to_string_lossy()));
        let mut command = command(&external.command, external, &scope)?;
        let arguments = &engine.options.external_arguments;
        let mut env = engine.target.runner_env(&region).await?;
        // The command assumes the role itself, which it could not do from inside that role.
        if engine.target.kind() == TargetKind::Aws && arguments.iter().any(|argument| argument == "--credential") {
            env.retain(|name, _| name.ends_with("_REGION"));
        }
        command.args(arguments).envs(env);

        let lease = supply.own(Resource::Suffixed { region, suffix }, supply.leases())?;
        lease.created();
        let mut step = CommandStep::start(&supply, external, &log);
        let cancel = CancellationToken::new();
        // When a time limit or a signal drops this future, the command gets SIGINT and its grace before teardown.
        let _interrupt = cancel.clone().drop_guard();
        let (context, grace, path) = (engine.context.clone(), external.grace.map_or(GRACE, Into::into), log.clone());
        let run = async move {
            let status = process::stream(&mut command, &path, &context, &cancel, grace).await;
            status.map_err(|error| Fault::cannot("run the external command", error))
        };
        let status = lease.creating(run).await?;

        let pattern = external.results.as_ref().map_or("**/results.xml", |results| results.as_str());
        let mut fault = self.external_verdict(&output_dir, pattern).err();
        if !status.success() && fault.as_ref().is_none_or(|fault| fault.cause == Cause::NotApplicable) {
            // It may have died after reporting only the cases that passed.
            fault = Some(Fault::new(
                Cause::Infrastructure,
                format!("the external command reported no failure, but ended with {status}"),
            ));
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

    fn external_verdict(&self, output_dir: &Path, pattern: &str) -> Result<()> {
        let supply = &self.supply;
        let glob =
            globset::Glob::new(pattern).map_err(|error| Fault::new(Cause::Input, error.to_string()))?.compile_matcher();
        let found = files_below(output_dir)
            .into_iter()
            .filter(|path| path.strip_prefix(output_dir).is_ok_and(|path| glob.is_match(path)));
        // The nearest to the top is the one that sums up the others.
        let found = found.min_set_by_key(|path| path.components().count());
        let [path] = &found[..] else {
            let summary = format!(
                "the external command left {} files that match `{pattern}`, where one must hold its verdict",
                found.len()
            );
            return Err(Fault::new(Cause::Infrastructure, summary));
        };
        let bytes =
            std::fs::read(path).map_err(|error| Fault::cannot(format_args!("read {}", path.display()), error))?;
        supply.save("external.xml", &String::from_utf8_lossy(&bytes))?;
        let copy = supply.folder.join("external.xml");
        let cases = external::read(&copy)?;
        supply.engine.record(Event::ExternalResults { cell: supply.index, file: supply.relative(&copy) });
        external::verdict(&cases).map_or(Ok(()), Err)
    }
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
    let scope = Scope::of_cell(cell, region, target, &project.facts);
    let mut scope = command_scope(&scope, cell, region, cell.place.zone(), scratch)?;
    scope.set("output_dir", scratch.to_string_lossy());
    for name in ["suffix", "key_name", "key_path"] {
        scope.set(name, PLACEHOLDER);
    }
    let failed = |error: &dyn std::fmt::Display| Fault::cannot("list the cell's variants", error).at(&listing.location);
    let output = tokio::time::timeout(LISTING, process::capture(&mut command(listing, external, &scope)?, None)).await;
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

fn command(words: &Located<Data>, external: &External, scope: &Scope) -> Result<Command> {
    let wrong =
        |reason: &dyn std::fmt::Display| Fault::new(Cause::Input, format!("bad command: {reason}")).at(&words.location);
    let words = serde_json::to_value(words.evaluate(scope).map_err(|trouble| wrong(&trouble))?)
        .map_err(|error| wrong(&error))?;
    let words = words.as_array().ok_or_else(|| wrong(&"it must be a list"))?;
    let words = words.iter().flat_map(|word| word.as_array().map_or(std::slice::from_ref(word), Vec::as_slice));
    let words = words.map(|word| match word {
        serde_json::Value::String(text) => Ok(text.clone()),
        serde_json::Value::Number(_) | serde_json::Value::Bool(_) => Ok(word.to_string()),
        _ => Err(wrong(&format_args!("`{word}` is not an argument"))),
    });
    let words: Vec<_> = words.try_collect()?;
    let (program, arguments) = words.split_first().ok_or_else(|| wrong(&"it is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(external.folder.as_deref().unwrap_or(Path::new(".")));
    Ok(command)
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |entry: std::fs::DirEntry| match entry.file_type() {
        Ok(kind) if kind.is_dir() => files_below(&entry.path()),
        _ => vec![entry.path()],
    };
    entries.flat_map(below).collect()
}
