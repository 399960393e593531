//! `shakedown status`.

use std::path::PathBuf;

use jiff::Timestamp;
use shakedown_report::say;

use crate::refusal::Result;
use crate::runs::{self, OUTPUT_DIR};

#[derive(clap::Args)]
pub struct Args {
    /// The run's folder or id [default: the latest run]
    run: Option<PathBuf>,
    /// Where runs land
    #[arg(long, value_name = "DIR", default_value = OUTPUT_DIR)]
    output_dir: PathBuf,
}

pub fn run(args: Args) -> Result {
    let folder = runs::resolve(args.run.as_deref(), &args.output_dir)?;
    say!("{}", shakedown_report::present_state(&shakedown_journal::read(&folder)?, &folder, Timestamp::now()));
    Ok(0)
}
