//! `shakedown schema`.

use schemars::schema_for;
use shakedown_report::say;
use shakedown_scenario::{ScenarioFile, StepFile};

use crate::refusal::Result;
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file.
    file: File,
}

#[derive(Clone, clap::ValueEnum)]
enum File {
    /// scenario.yaml
    Scenario,
    /// A step file
    Steps,
    /// A template's local twin
    Twin,
    /// shakedown.toml
    Settings,
}

pub fn run(args: Args) -> Result {
    let schema = match args.file {
        File::Scenario => schema_for!(ScenarioFile),
        File::Steps => schema_for!(StepFile),
        File::Twin => schema_for!(shakedown_local::Twin),
        File::Settings => schema_for!(Settings),
    };
    say!("{:#}", schema.as_value());
    Ok(0)
}
