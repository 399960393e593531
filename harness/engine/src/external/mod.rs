//! Runs a test that has no scenario through the project's external command.

mod command_line;
mod results;
mod variants;

use std::path::{Path, PathBuf};
use std::time::Duration;

use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Step, StepStatus};
use shakedown_report::log_tail;
use shakedown_scenario::{External, Scope};
use shakedown_target::{Phase, Problem, Program, Result, copy_folder_without_secrets, suffix_of};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::command_line::{command_scope, folder_of, words};
pub use self::variants::VariantLister;
use crate::attempt::AttemptContext;
use crate::files::cannot_write;
use crate::provision::mark_region;

/// The name of the variant whose values an external command lists.
pub const EXTERNAL_VARIANT: &str = "variant";

const STEP: &str = "the external command";
const TAIL: u64 = 2 << 10;
const GRACE: Duration = Duration::from_secs(20 * 60);

pub(crate) async fn run(attempt: &AttemptContext, external: &External, set_up: &Scope) -> Result<()> {
    let engine = &attempt.engine;
    let (region, output_dir, log) =
        (attempt.region.clone(), attempt.folder.join("output"), attempt.folder.join("command.log"));
    // What the command writes is published only once its secrets are out.
    let (unredacted, suffix) = (attempt.private_folder("output")?, suffix_of(&attempt.name));
    attempt.activity.enter(Phase::Connecting);
    let mut scope = command_scope(set_up, &attempt.cell, &region, attempt.zone.as_deref(), &attempt.folder)?;
    scope.set("output_dir", unredacted.to_string_lossy());
    scope.set("suffix", suffix.as_str());
    scope.set("global_build_number", engine.options.global_build_number);
    scope.set("keep_failed", engine.options.keep_failed);
    scope.set("key_path", engine.options.key.as_ref().map(|key| key.path().to_string_lossy()));
    let words = words(&external.command, &scope)?;
    let arguments = &engine.options.external_arguments;
    // With this flag, the command assumes the region's role itself.
    let env = match arguments.iter().any(|argument| argument == "--credential") {
        true => engine.target.runner.caller_env(&region).await?,
        false => engine.target.runner.runner_env(&region).await?,
    };
    if engine.target.cleanup.finds_suffixed_stacks() {
        mark_region(attempt).await?;
    }
    let (words, grace) = ([words, arguments.clone()].concat(), external.grace.map_or(GRACE, Into::into));
    let program = Program { words, env, folder: folder_of(external).into(), log: log.clone(), grace };
    let pattern = external.results.as_ref().map_or("**/results.xml", |results| results.as_str()).to_owned();

    let lease = attempt.resources.own(Resource::Suffixed { region, suffix }, attempt.resources.leases())?;
    lease.created();
    attempt.activity.enter(Phase::Running);
    let mut step = StepRecord::start(attempt, external, &log);
    let (cancel, _shown) = (CancellationToken::new(), attempt.show_output(&log, None));
    // When a time limit or a signal drops this future, the command gets SIGINT and its grace before teardown.
    let _interrupt = cancel.clone().drop_guard();
    let (shell, secrets) = (attempt.shell.clone(), engine.context.secrets.clone());
    let run = async move {
        let status = shell.run_program(&program, &cancel).await;
        let results = results::read(&unredacted, &pattern);
        copy_folder_without_secrets(&unredacted, &output_dir, &secrets).map_err(cannot_write(&output_dir))?;
        // What stays, such as a read-only folder, goes with the run's private folder.
        std::fs::remove_dir_all(&unredacted).ok();
        Ok::<_, Fault>((status?, results))
    };
    let (status, results) = lease.creating(run).await?;

    let mut fault = results.and_then(|results| results::verdict(attempt, &results)).err();
    if !status.success() && fault.as_ref().is_none_or(|fault| fault.cause == Cause::NotApplicable) {
        // It may have died after reporting only the cases that passed.
        fault = Some(Fault::new(
            Cause::Infrastructure,
            format!("the external command reported no failure, but ended with {status}"),
        ));
    }
    if let Some(line) = results::line_about_no_aws(&log, fault.as_ref()) {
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
            Err(fault.detail(log_tail(&engine.context.folder, &attempt.relative(&log), TAIL).unwrap_or_default()))
        }
        Some(fault) => Err(fault),
    }
}

/// Journals the command as a step when dropped, so that one which is cut short is shown too, with its log.
struct StepRecord<'a> {
    attempt: &'a AttemptContext,
    location: String,
    log: PathBuf,
    started: Instant,
    status: StepStatus,
}

impl<'a> StepRecord<'a> {
    fn start(attempt: &'a AttemptContext, external: &External, log: &Path) -> Self {
        attempt.doing(STEP);
        let (location, log) = (external.command.location.to_string(), attempt.relative(log));
        Self { attempt, location, log, started: Instant::now(), status: StepStatus::Failed }
    }
}

impl Drop for StepRecord<'_> {
    fn drop(&mut self) {
        let step = Step {
            name: STEP.into(),
            location: self.location.clone(),
            depth: 0,
            status: self.status,
            millis: self.started.elapsed().as_millis() as u64,
            tries: 1,
            log: Some(self.log.clone()),
            metrics: vec![],
        };
        self.attempt.engine.record(Event::StepEnded { cell: self.attempt.index, step });
    }
}
