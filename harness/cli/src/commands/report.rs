//! `shakedown report`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use shakedown_journal::{FILE_NAME, Run};
use shakedown_report::{History, merged_exit_status, merged_summary, say, write_all};

use crate::refusal::{Refusal, Result, complain};
use crate::runs::{self, OUTPUT_DIR};

#[derive(clap::Args)]
pub struct Args {
    /// The runs' folders or ids, such as all shards of one run, or a run and its rerun [default: the latest run]
    #[arg(value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Where to write the reports [default: the run's own folder; for several, reports/merged]. Without RUN, where to
    /// look for the latest run
    #[arg(long, value_name = "DIR")]
    output_dir: Option<PathBuf>,
    /// The folder of earlier runs, which tell new failures from known ones [default: the one that holds the first RUN]
    #[arg(long, value_name = "DIR")]
    history: Option<PathBuf>,
}

pub fn run(args: Args) -> Result {
    let reports = args.output_dir.as_deref().unwrap_or(Path::new(OUTPUT_DIR));
    let folders = match &args.runs[..] {
        [] => vec![runs::resolve(None, reports)?],
        named => named.iter().map(|run| runs::resolve(Some(run), reports)).try_collect()?,
    };
    let into = destination(&folders, args.output_dir.filter(|_| !args.runs.is_empty()))?;
    let earlier = args.history.unwrap_or_else(|| folders[0].join(".."));

    let mut runs: Vec<_> =
        folders.into_iter().map(|at| shakedown_journal::read(&at).map(|run| (at, run))).try_collect()?;
    runs.sort_by_key(|(_, run)| run.started);
    let first = &runs[0].1.info;
    if let Some((_, other)) = runs.iter().find(|(_, run)| run.info.target != first.target) {
        let [one, other] = [first, &other.info].map(|info| format!("{} ran on {}", info.id, info.target));
        return Err(Refusal::new(format!("cannot merge runs on different targets: {one}, and {other}")));
    }

    let history = History::load(&earlier, first.target, Some(&first.id));
    let status = publish(&runs, &into, &history, merged_exit_status(runs.iter().map(|(_, run)| run)));
    say!("{}", merged_summary(&runs, &into, &history));
    Ok(status)
}

/// Writes the reports and GitHub's step summary. Returns `status`, but a job that finds no report must not be green.
pub fn publish(runs: &[(PathBuf, Run)], into: &Path, history: &History, status: u8) -> u8 {
    let unwritten = write_all(runs, into, history);
    unwritten.iter().for_each(|error| complain("error", error));
    if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
        let append = |summary: Vec<u8>| File::options().append(true).create(true).open(path)?.write_all(&summary);
        let appended = fs::read(into.join("summary.md")).and_then(append);
        appended.unwrap_or_else(|error| complain("warning", format!("cannot write the step summary: {error}")));
    }
    if status == 0 && !unwritten.is_empty() { 3 } else { status }
}

fn destination(folders: &[PathBuf], asked: Option<PathBuf>) -> Result<PathBuf> {
    match (folders, asked) {
        ([own], None) => Ok(own.clone()),
        ([own], Some(asked)) if asked.canonicalize().ok() == own.canonicalize().ok() => Ok(own.clone()),
        (_, Some(asked)) if asked.join(FILE_NAME).exists() => {
            Err(Refusal::new(format!("cannot write to {}: it holds a run with reports of its own", asked.display())))
        }
        (_, asked) => Ok(asked.unwrap_or_else(|| Path::new(OUTPUT_DIR).join("merged"))),
    }
}
