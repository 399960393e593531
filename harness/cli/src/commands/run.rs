//! `shakedown run`.

use crate::launch::{self, Launch};
use crate::refusal::Result;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    launch: launch::Args,
    /// Only forecast the run, as `plan` does
    #[arg(long)]
    dry_run: bool,
}

pub async fn run(args: Args) -> Result {
    if args.dry_run {
        return super::plan::run(args.launch).await;
    }
    let (launch, selected) = Launch::select(args.launch).await?;
    // A shard with no cells still leaves its journal, or the merged report would miss it.
    if selected.cells.is_empty() && selected.origin.shard.is_none() {
        return Ok(0);
    }
    launch.execute(selected).await
}
