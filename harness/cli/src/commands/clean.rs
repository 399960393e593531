//! `shakedown clean`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use jiff::Timestamp;
use shakedown_aws::Credential;
use shakedown_engine::Expired;
use shakedown_journal::{Event, Fate, Journal, JournalError, JournalFile, Run, Secrets, TargetKind};
use shakedown_report::{History, clean_command, say};
use shakedown_target::{Removal, RunContext};

use crate::launch::{open_aws, open_target};
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result, complain};
use crate::runs::{self, OUTPUT_DIR};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// A run's folder [default: the latest]
    #[arg(conflicts_with = "expired")]
    run: Option<PathBuf>,
    /// Where runs land
    #[arg(long, value_name = "DIR", default_value = OUTPUT_DIR)]
    output_dir: PathBuf,
    /// The role for a region [default: those of the run]
    #[arg(long, value_name = "REGION,STS_ENDPOINT,ROLE_ARN,EXTERNAL_ID")]
    credential: Vec<Credential>,
    /// Stop reporting what is left behind with this in its name or reason, since you have removed it or taken it over
    #[arg(long, value_name = "NAME", conflicts_with = "expired", value_parser = NonEmptyStringValueParser::new())]
    forget: Vec<String>,
    /// List what any run left past its expiry, by tags alone
    #[arg(long)]
    expired: bool,
    /// Remove what --expired lists
    #[arg(long, requires = "expired")]
    yes: bool,
    /// Where --expired looks: `local`, `emulated` or `aws`. A run's own target is in its journal
    #[arg(long)]
    target: Option<TargetKind>,
    /// The regions in which --expired looks [default: all that are enabled]
    #[arg(short, long, num_args = 1.., requires = "expired")]
    regions: Vec<String>,
}

pub async fn run(args: Args) -> Result {
    let settings = Settings::load()?;
    let options = RunOptions { credential: args.credential.clone(), ..RunOptions::default() };
    if args.expired {
        return expired(args, &settings, &options).await;
    }
    let folder = runs::resolve(args.run.as_deref(), &args.output_dir)?;
    let status = one_run(&folder, &args.forget, &settings, &options).await?;
    Ok(if args.run.is_none() { status.max(report_other_runs(&folder, &args.output_dir)) } else { status })
}

/// Names what the other runs in the folder still hold. What they kept may be in use, so nothing is removed.
fn report_other_runs(cleaned: &Path, output_dir: &Path) -> u8 {
    let mut status = 0;
    let others = runs::all_in(output_dir).into_iter().filter(|folder| folder.file_name() != cleaned.file_name());
    for folder in others.filter(|folder| !shakedown_journal::is_live(folder)) {
        let run = match shakedown_journal::read(&folder) {
            Ok(run) => run,
            Err(JournalError::Empty { .. }) => continue,
            Err(error) => {
                complain("warning", error);
                continue;
            }
        };
        let held: Vec<_> = run.resources.iter().filter(|record| !matches!(record.fate, Fate::Removed(_))).collect();
        if !held.is_empty() {
            say!("The run {} still holds:", run.info.id);
            held.iter().for_each(|record| say!("  {}", record.resource));
            say!("  Remove that with: {}", clean_command(&folder));
        }
        status = if run.leaks().next().is_some() { 4 } else { status };
    }
    status
}

/// Records that the user answers for the leaks which hold `name`.
fn forget(journal: &Journal, name: &str) -> Result<()> {
    let records = journal.with_run(|run| run.resources.clone());
    let named = records.iter().enumerate().filter(|(_, record)| match &record.fate {
        Fate::Leaked(reason) => reason.contains(name) || record.resource.to_string().contains(name),
        Fate::Standing | Fate::Removed(_) | Fate::Kept => false,
    });
    let named: Vec<_> = named.collect();
    if named.is_empty() {
        return Err(Refusal::new(format!("nothing that is left behind has `{name}` in its name or reason")));
    }
    for (id, record) in named {
        journal.record(Timestamp::now(), Event::Forgotten { id })?;
        say!("forgotten: {}", record.resource);
    }
    Ok(())
}

async fn one_run(folder: &Path, to_forget: &[String], settings: &Settings, options: &RunOptions) -> Result {
    let (file, run) = match JournalFile::reopen(folder) {
        Err(empty @ JournalError::Empty { .. }) => {
            say!("{empty}.");
            return Ok(0);
        }
        opened => opened?,
    };
    let context = runs::context(folder, &run)?;
    let creating = context.creation_lock()?;
    if creating.try_lock().is_err() {
        say!("Waiting for a command of the run's that is still creating something.");
        creating.lock()?;
    }
    drop(creating);
    context
        .remove_private_folders()
        .unwrap_or_else(|error| complain("warning", format!("cannot remove the run's temporary files: {error}")));
    let is_left =
        |run: &Run| -> Vec<_> { run.resources.iter().map(|record| !matches!(record.fate, Fate::Removed(_))).collect() };
    let (kind, id) = (run.info.target, run.info.id.clone());
    let target = open_target(kind, settings, &options.over(&run.info.options)?, &context);
    let journal = Arc::new(Journal::resume(Box::new(file), run, context.secrets.clone(), Box::new(|_, _| {})));
    to_forget.iter().try_for_each(|name| forget(&journal, name))?;
    let left = journal.with_run(is_left);
    say!(
        "Cleaning the run {id} on the {kind} target. Resources to look at: {}.",
        left.iter().filter(|left| **left).count()
    );
    shakedown_engine::clean(journal.clone(), target, context).await?;

    let run = journal.with_run(Run::clone);
    for (record, _) in run.resources.iter().zip(&left).filter(|(_, left)| **left) {
        match &record.fate {
            Fate::Removed(_) => say!("gone: {}", record.resource),
            Fate::Kept => say!("kept, for a DO-NOT-DELETE tag: {}", record.resource),
            Fate::Leaked(_) | Fate::Standing => {}
        }
    }
    let leaks = run.leaks().inspect(|(resource, reason)| say!("LEFT BEHIND: {resource}: {reason}")).count();
    if leaks > 0 {
        say!("Once you have dealt with one by hand, end its report with: {} --forget NAME", clean_command(folder));
    }
    if left.contains(&true) || !to_forget.is_empty() {
        let history = History::load(folder.parent().unwrap_or(folder), kind, Some(&id));
        shakedown_report::write_all(&[(folder.to_owned(), run)], folder, &history)
            .iter()
            .for_each(|error| complain("warning", error));
    }
    Ok(if leaks > 0 { 4 } else { 0 })
}

async fn expired(args: Args, settings: &Settings, options: &RunOptions) -> Result {
    let (kind, now, scratch) = (args.target.unwrap_or(settings.target), Timestamp::now(), tempfile::tempdir()?);
    let context = RunContext {
        id: runs::new_id(now),
        folder: scratch.path().into(),
        expires: now,
        secrets: Secrets::default(),
        user_tags: Default::default(),
    };
    options.refuse_foreign(kind, false)?;
    let regions = match kind {
        TargetKind::Aws if args.regions.is_empty() => open_aws(settings, options, &context).regions().await?,
        // One listing shows all that is on this machine.
        _ if args.regions.is_empty() || kind == TargetKind::Emulated => vec![String::new()],
        _ => args.regions,
    };
    let target = open_target(kind, settings, options, &context);
    let Expired { removable: found, spared, faults: unsearched } =
        shakedown_engine::expired(&*target.cleanup, &regions, now).await;
    unsearched.iter().for_each(|fault| complain("error", fault));
    found
        .iter()
        .for_each(|tagged| say!("{}, of the run {}, expired at {:.0}", tagged.resource, tagged.run, tagged.expires));
    spared.iter().for_each(|tagged| say!("kept, for a DO-NOT-DELETE tag: {}", tagged.resource));
    let mut status = if unsearched.is_empty() { 0 } else { 3 };
    match (found.len(), args.yes) {
        (0, _) if !spared.is_empty() => {}
        (0, _) => say!("Nothing that was found on the {kind} target has expired."),
        (count, false) => say!("Expired: {count}. Add --yes to remove them."),
        (_, true) => {
            for (tagged, removal) in shakedown_engine::remove_expired(&*target.cleanup, found).await {
                match removal {
                    Ok(Removal::Gone) => say!("gone: {}", tagged.resource),
                    Ok(Removal::Protected) => say!("kept, for a DO-NOT-DELETE tag: {}", tagged.resource),
                    Err(fault) => {
                        say!("LEFT BEHIND: {}: {}", tagged.resource, format!("{fault}\n{}", fault.detail).trim_end());
                        status = 4;
                    }
                }
            }
        }
    }
    Ok(status)
}
