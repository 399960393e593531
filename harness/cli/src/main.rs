//! The `shakedown` command.

mod commands;
mod refusal;
mod runs;
mod settings;
mod suite_args;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::commands::{history, list, report, schema};

/// Runs integration tests that need cloud infrastructure, and removes what they create.
#[derive(Parser)]
#[command(name = "shakedown", version, max_term_width = 120)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prints the selected cells. It uses no network and needs no scenarios.
    List(Box<list::Args>),
    /// Rebuilds reports from journals, and merges shards.
    Report(report::Args),
    /// Shows pass rate, flakiness, duration and first failure for each test.
    History(history::Args),
    /// Prints a JSON Schema for editors.
    Schema(schema::Args),
}

fn main() -> ExitCode {
    let status = match Cli::parse().command {
        Command::List(args) => list::run(*args),
        Command::Report(args) => report::run(args),
        Command::History(args) => history::run(args),
        Command::Schema(args) => schema::run(args),
    };
    ExitCode::from(status.unwrap_or_else(refusal::Refusal::print))
}
