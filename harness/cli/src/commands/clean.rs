//! `shakedown clean`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use shakedown_aws::Credential;
use shakedown_journal::{Fate, Journal, JournalError, JournalFile, Run, Secrets, TargetKind};
use shakedown_report::{History, say};
use shakedown_target::{Removal, RunContext};

use crate::launch::{open_aws, open_target};
use crate::options::RunOptions;
use crate::refusal::{Result, complain};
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
    /// List what any run left past its expiry, by tags alone
    #[arg(long)]
    expired: bool,
    /// Remove what --expired lists
    #[arg(long, requires = "expired")]
    yes: bool,
    /// Where --expired looks: `local` or `aws`. A run's own target is in its journal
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
        expired(args, &settings, &options).await
    } else {
        one_run(&runs::resolve(args.run.as_deref(), &args.output_dir)?, &settings, &options).await
    }
}

async fn one_run(folder: &Path, settings: &Settings, options: &RunOptions) -> Result {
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
    let is_left =
        |run: &Run| -> Vec<_> { run.resources.iter().map(|record| !matches!(record.fate, Fate::Removed(_))).collect() };
    let (kind, id, left) = (run.info.target, run.info.id.clone(), is_left(&run));
    let target = open_target(kind, settings, &options.over(&run.info.options)?, &context);
    let journal = Arc::new(Journal::resume(Box::new(file), run, context.secrets.clone(), Box::new(|_, _| {})));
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
    if left.contains(&true) {
        let history = History::load(folder.parent().unwrap_or(folder), kind, Some(&id));
        shakedown_report::write_all(&[(folder.to_owned(), run)], folder, &history)
            .iter()
            .for_each(|error| complain("warning", error));
    }
    Ok(if leaks > 0 { 4 } else { 0 })
}

async fn expired(args: Args, settings: &Settings, options: &RunOptions) -> Result {
    let (kind, now, scratch) = (args.target.unwrap_or(settings.target), Timestamp::now(), tempfile::tempdir()?);
    let context =
        RunContext { id: runs::new_id(now), folder: scratch.path().into(), expires: now, secrets: Secrets::default() };
    let regions = match kind {
        TargetKind::Local => options.refuse_aws_only(false).map(|()| vec!["local".to_owned()])?,
        TargetKind::Aws if args.regions.is_empty() => open_aws(settings, options, &context).regions().await?,
        TargetKind::Aws => args.regions,
    };
    let target = open_target(kind, settings, options, &context);
    let (found, unsearched) = shakedown_engine::expired(&*target, &regions, now).await;
    unsearched.iter().for_each(|fault| complain("error", fault));
    found
        .iter()
        .for_each(|tagged| say!("{}, of the run {}, expired at {:.0}", tagged.resource, tagged.run, tagged.expires));
    let mut status = if unsearched.is_empty() { 0 } else { 3 };
    match (found.len(), args.yes) {
        (0, _) => say!("Nothing that was found on the {kind} target has expired."),
        (count, false) => say!("Expired: {count}. Add --yes to remove them."),
        (_, true) => {
            for (tagged, removal) in shakedown_engine::remove_expired(&*target, found).await {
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
