//! The `shakedown` command.

mod commands;
mod forecast;
mod launch;
mod options;
mod refusal;
mod runs;
mod settings;
mod shard;
mod starter;
mod suite_args;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use shakedown_report::Outlet;

use crate::commands::{check, clean, history, init, list, plan, report, rerun, run, schema, shell, status};
use crate::refusal::{Refusal, Result};

/// Runs integration tests that need cloud infrastructure, and removes what they create.
#[derive(Parser)]
#[command(name = "shakedown", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Checks, provisions, tests, reports and removes.
    Run(Box<run::Args>),
    /// Prints the selected cells. It uses no network and needs no scenarios.
    List(Box<list::Args>),
    /// Runs the validators. It creates nothing.
    Check(Box<launch::Args>),
    /// Forecasts duration, peak instances and instance-hours. It creates nothing.
    Plan(Box<launch::Args>),
    /// Runs again what failed, erred or never ran, with that run's cells and options.
    Rerun(Box<rerun::Args>),
    /// Shows a live run: each cell's step, what waits for what, and what exists.
    Status(status::Args),
    /// Opens SSH to a node of a kept cell.
    Shell(shell::Args),
    /// Removes what a run left, or with --expired what any run abandoned.
    Clean(clean::Args),
    /// Rebuilds reports from journals, and merges shards.
    Report(report::Args),
    /// Shows pass rate, flakiness, duration and first failure for each test.
    History(history::Args),
    /// Writes a working project: an example, or a test of a template or of a taskcat project.
    Init(init::Args),
    /// Prints a JSON Schema for editors.
    Schema(schema::Args),
    /// Prints a completion script for a shell.
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let status = match Cli::parse().command {
        Command::Run(args) => block_on(run::run(*args)),
        Command::List(args) => list::run(*args),
        Command::Check(args) => block_on(check::run(*args)),
        Command::Plan(args) => block_on(plan::run(*args)),
        Command::Rerun(args) => block_on(rerun::run(*args)),
        Command::Status(args) => status::run(args),
        Command::Shell(args) => block_on(shell::run(args)),
        Command::Clean(args) => block_on(clean::run(args)),
        Command::Report(args) => report::run(args),
        Command::History(args) => history::run(args),
        Command::Init(args) => init::run(args),
        Command::Schema(args) => schema::run(args),
        Command::Completions { shell } => completions(shell),
    };
    let status = status.unwrap_or_else(Refusal::print);
    Outlet::finish();
    ExitCode::from(status)
}

/// One thread serves any number of cells, since they only wait.
fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    raise_file_limit();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name look-up that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

/// Each running cell holds some descriptors, and the usual soft limit is 1,024. Children inherit the new one, and some
/// programs close every possible descriptor when they start, so it is not raised further than a run can use.
fn raise_file_limit() {
    const WANTED_FILES: u64 = 65_536;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.map(|current| current.max(maximum.unwrap_or(WANTED_FILES).min(WANTED_FILES)));
    setrlimit(Resource::Nofile, Rlimit { current: raised, maximum }).ok();
}

fn completions(shell: clap_complete::Shell) -> Result {
    let mut script = vec![];
    clap_complete::generate(shell, &mut Cli::command(), "shakedown", &mut script);
    std::io::Write::write_all(&mut std::io::stdout(), &script).ok();
    Ok(0)
}
