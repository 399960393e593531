//! `shakedown history`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use shakedown_journal::TargetKind;
use shakedown_report::{History, MetricHistory, PastRun, TestHistory, say, span};

use crate::refusal::{Refusal, Result};
use crate::runs::OUTPUT_DIR;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Shows only the tests or cells whose names contain this text
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// Whose runs to read, `local`, `emulated` or `aws` [default: as in shakedown.toml, else local]
    #[arg(long)]
    target: Option<TargetKind>,
    /// What each row is for
    #[arg(long, value_enum, default_value_t = Rows::Test)]
    by: Rows,
    /// Reads only the last N runs
    #[arg(long, value_name = "N")]
    last: Option<NonZeroUsize>,
    /// The folder that holds the runs
    #[arg(long, value_name = "DIR", default_value = OUTPUT_DIR)]
    output_dir: PathBuf,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Rows {
    Test,
    Cell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(args: Args) -> Result {
    let target = args.target.map_or_else(|| Settings::load().map(|settings| settings.target), Ok)?;
    let history = History::load_last(&args.output_dir, target, args.last.map_or(usize::MAX, NonZeroUsize::get));
    let (runs, filter) = (history.runs(), args.filter.unwrap_or_default());
    let (Some(first), Some(last)) = (runs.first(), runs.last()) else {
        let folder = args.output_dir.display();
        return Err(Refusal::nothing_selected(format!("{folder} has no run on the {target} target; see --target")));
    };
    let (all, key, heading) = match args.by {
        Rows::Test => (history.tests().collect_vec(), "tests", "TEST"),
        Rows::Cell => (history.cells().collect_vec(), "cells", "CELL"),
    };
    let tests = all.into_iter().filter(|test| test.name().contains(&filter));
    let worst_first = |test: &TestHistory| (test.pass_rate.unwrap_or(0.0), -test.flakiness.unwrap_or(0.0));
    let tests = tests.sorted_by(|a, b| worst_first(a).partial_cmp(&worst_first(b)).expect("rates are numbers"));
    let tests = tests.collect_vec();
    if tests.is_empty() && !filter.is_empty() {
        return Err(Refusal::nothing_selected(format!("no test with `{filter}` in its name has run on {target}")));
    }
    match args.format {
        Format::Json => say!("{:#}", json!({ "target": target, "runs": runs.len(), key: tests })),
        Format::Text => {
            say!("Runs on the {target} target: {}, from {} to {}\n", runs.len(), day(Some(first)), day(Some(last)));
            say!("{}", table(&tests, heading));
            for (title, lines) in [
                ("Cells that have never passed", never_passed(&tests, args.by)),
                ("Metrics, oldest first", metrics(&tests)),
            ] {
                if !lines.is_empty() {
                    say!("\n{title}:\n  {}", lines.join("\n  "));
                }
            }
        }
    }
    Ok(0)
}

fn never_passed(tests: &[TestHistory], by: Rows) -> Vec<String> {
    tests.iter().filter(|_| by == Rows::Test).flat_map(|test| test.always_failing.clone()).collect()
}

fn metrics(tests: &[TestHistory]) -> Vec<String> {
    const SHOWN: usize = 10;
    let line = |series: &MetricHistory| {
        let values = series.values.iter().skip(series.values.len().saturating_sub(SHOWN)).map(|it| it.value).join(" ");
        let baseline = series.baseline.map_or("no baseline".into(), |number| format!("baseline {number}"));
        format!("{} {}: {} ({baseline})", series.cell, series.name, format!("{values} {}", series.unit).trim_end())
    };
    tests.iter().flat_map(|test| &test.metrics).map(line).collect()
}

fn table(tests: &[TestHistory], heading: &str) -> String {
    let headings = ["RUNS", "CELLS", "PASS", "FLAKY", "ERRORS", "DURATION", "FIRST FAILURE", "FAILING SINCE", heading];
    let percent = |rate: Option<f64>| rate.map_or("-".into(), |rate| format!("{rate:.1}%"));
    let row = |test: &TestHistory| {
        [
            test.runs.to_string(),
            test.cells.total().to_string(),
            percent(test.pass_rate),
            percent(test.flakiness),
            test.cells.error.to_string(),
            test.seconds.map_or("-".into(), |seconds| span(Duration::from_secs_f64(seconds))),
            day(test.first_failure),
            day(test.failing_since),
            match test.always_failing.len() {
                cells @ 1.. if test.cell.is_none() => format!("{} (always fails in {cells} of its cells)", test.name()),
                _ => test.name().to_owned(),
            },
        ]
    };
    let rows = [headings.map(String::from)].into_iter().chain(tests.iter().map(row)).collect_vec();
    let widths: [_; 8] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    let line = |[figures @ .., test]: &[String; 9]| {
        format!("{}  {test}", figures.iter().zip(widths).map(|(figure, width)| format!("{figure:>width$}")).join("  "))
    };
    rows.iter().map(line).join("\n")
}

fn day(run: Option<&PastRun>) -> String {
    run.map_or("-".into(), |run| run.started.strftime("%Y-%m-%d").to_string())
}
