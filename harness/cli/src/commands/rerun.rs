//! `shakedown rerun`.

use std::num::NonZeroUsize;
use std::path::Path;

use shakedown_check::Scenarios;
use shakedown_journal::{CellRecord, JournalError, Outcome};
use shakedown_suite::{Cell, Variants};

use crate::launch::{KeptCell, Launch, Origin, Selected, StartAt, repeated};
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result};
use crate::runs;
use crate::suite_args::SelectionArgs;

#[derive(clap::Args)]
#[command(override_usage = "shakedown rerun [OPTIONS] [RUN] [CELL]... [-- <ARGUMENT>...]")]
pub struct Args {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Each cell this many times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    repeat: Option<NonZeroUsize>,
    /// Run one kept cell's steps again on its stacks and its cluster
    #[arg(long, help_heading = "Keeping and reusing")]
    reuse: bool,
    /// As --reuse, but start at this step, with the earlier captures [default: the step that failed]
    #[arg(long, value_name = "NAME", num_args = 0..=1, help_heading = "Keeping and reusing")]
    from_step: Option<Option<String>>,
    #[command(flatten)]
    options: RunOptions,
}

pub async fn run(args: Args) -> Result {
    let mut selection = args.selection.selection();
    let output_dir = args.options.output_dir();
    let first = selection.patterns.first().map(|first| {
        (first.ends_with(".out") || Path::new(first).is_dir(), runs::resolve(Some(first.as_ref()), output_dir))
    });
    let folder = match first {
        Some((_, folder @ Ok(_)) | (true, folder)) => folder.inspect(|_| drop(selection.patterns.remove(0)))?,
        _ => runs::resolve(None, output_dir)?,
    };
    if shakedown_journal::is_live(&folder) {
        return Err(JournalError::Live { folder }.into());
    }
    let earlier = shakedown_journal::read(&folder)?;

    // A cell that is named in full is run again whatever its outcome, and so is one that has passed only in part.
    let wanted = |record: &&CellRecord| {
        matches!(record.verdict().0, Outcome::Failed | Outcome::Error)
            || selection.patterns.contains(&record.cell.id)
            || earlier.info.policy.partial.is_some()
    };
    let candidates: Vec<Cell> = earlier.cells.iter().filter(wanted).map(|record| record.cell.clone()).collect();
    let cells = selection.apply(&candidates, Variants::Applied)?;
    if cells.is_empty() {
        return Err(Refusal::nothing_selected(match candidates.is_empty() {
            true => format!("no cell of the run in {} failed, erred or was left", folder.display()),
            false => selection.explain_nothing(&candidates, Variants::Applied),
        }));
    }

    let mut options = args.options.over(&earlier.info.options)?;
    // The new run lands beside the old one, which may have come from another machine.
    options.output_dir = args
        .options
        .output_dir
        .or_else(|| folder.parent().filter(|_| options.output_dir.is_some()).map(Path::to_owned));
    // A few cells' counts would distort the nightly metrics.
    options.reports = args.options.reports;
    options.accept_metrics = args.options.accept_metrics;
    if args.reuse || args.from_step.is_some() {
        let mut kept = only_kept_cell(&folder, &cells)?;
        kept.start = args.from_step.map_or(StartAt::FirstStep, |name| name.map_or(StartAt::FailedStep, StartAt::Step));
        // So that the next rerun can go on from a later failure.
        (options.kept, options.keep_failed) = (Some(kept), true);
    }
    options.target.get_or_insert(earlier.info.target);
    if serde_json::to_string(&(&options, &cells))?.contains("Signature=****") {
        let help = "give its flag again, or if it is in the suite, use `run -c` with the cell's id";
        return Err(Refusal::new(format!(
            "the run had a presigned URL, whose signature is not recorded\n  help: {help}"
        )));
    }
    let launch = Launch::open(options, false)?;
    let scenarios = Scenarios::load(&launch.project, &cells);
    // A cell whose scenario did not load that day has not had its variants yet.
    let expand = |cell: Cell| match scenarios.get(&cell.test) {
        Some(scenario) if cell.variant.is_empty() => scenario.expand(&cell),
        _ => vec![cell],
    };
    let cells = repeated(cells.into_iter().flat_map(expand).collect(), args.repeat)?;
    let info = earlier.info;
    let origin = Origin { suite: info.suite, variables: info.variables, shard: None, rerun_of: Some(info.id) };
    launch.execute(Selected { cells, scenarios, suite: None, origin }).await
}

fn only_kept_cell(folder: &Path, cells: &[Cell]) -> Result<KeptCell> {
    let [cell] = cells else {
        let ids: String = cells.iter().take(20).map(|cell| format!("\n  {}", cell.id)).collect();
        return Err(Refusal::new(format!(
            "`--reuse` and `--from-step` take one cell: name one of the {}{ids}",
            cells.len()
        )));
    };
    let not_kept = || Refusal::new(format!("{} was not kept: run it with `--keep-failed` first", cell.id));
    KeptCell::by_id(folder, &cell.id).ok_or_else(not_kept)
}
