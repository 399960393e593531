//! `shakedown check`.

use shakedown_report::say;

use crate::launch::{Args, Launch};
use crate::refusal::{Refusal, Result};

pub async fn run(args: Args) -> Result {
    let (launch, selected) = Launch::select(args).await?;
    let report = launch.check(&selected, true).await;
    let (cells, findings, failing) = (selected.cells.len(), report.findings.len(), report.failing().count());
    if findings > 0 {
        say!("{}", report.render(&selected.cells).trim_end());
    }
    match (findings, failing) {
        (0, _) => say!("Cells checked: {cells}. No findings."),
        (_, 0) => say!("\nCells checked: {cells}. Findings: {findings}, and none fails."),
        _ => return Err(Refusal::new(format!("the checks failed, with {failing} of {findings} findings"))),
    }
    Ok(0)
}
