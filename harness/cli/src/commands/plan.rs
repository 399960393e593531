//! `shakedown plan`.

use std::sync::Arc;

use shakedown_engine::Job;
use shakedown_report::say;
use shakedown_scenario::Scenario;

use crate::forecast;
use crate::launch::{Args, Launch};
use crate::refusal::{Result, complain};

pub async fn run(args: Args) -> Result {
    let (launch, selected) = Launch::select(args).await?;
    let history = launch.history();
    let mut jobs = launch.jobs(&selected, &history);
    // A suite can be forecast before its scenarios are written.
    let (stand_in, mut guessed) = (Arc::new(Scenario::stand_in()), 0);
    for job in jobs.iter_mut().filter(|job| selected.scenarios.get(&job.cell.test).is_none()) {
        *job = Job::new(
            &launch.project,
            job.cell.clone(),
            stand_in.clone(),
            launch.target.kind,
            history.duration(&job.cell),
        );
        guessed += 1;
    }
    if guessed > 0 {
        complain(
            "warning",
            format!("cells with no scenario that loads, forecast as usual clusters: {guessed}. `check` says why"),
        );
    }
    let (cells, demands): (Vec<_>, Vec<_>) =
        jobs.iter().filter_map(|job| Some((job.cell.clone(), job.demand()?))).unzip();
    say!("On the {} target. Cells that it would not attempt: {}.", launch.target.kind, jobs.len() - cells.len());
    let limits = launch.options.limits(&launch.target);
    say!("{}", forecast::render(&cells, &demands, &limits, &launch.settings.prices).trim_end());
    Ok(0)
}
