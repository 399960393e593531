//! Measures how tight the schedule of a nightly run is, and how fast it is made.
//!
//! `cargo run --release -p shakedown-scheduler --example nightly [SUITE_FILE]`

mod model;

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use itertools::Itertools;
use model::{Trial, demand, generated, hours, trial, with_peaks};
use shakedown_scheduler::{Demand, Usage};
use shakedown_suite::{Inputs, Platform, Suite};

const SEEDS: u64 = 100;

fn main() -> Result<(), Box<dyn Error>> {
    let demands = std::env::args_os().nth(1).map_or_else(|| Ok(generated(1)), |path| load(path.as_ref()))?;
    let reserved = demands.iter().filter(|demand| demand.place.reservation().is_some()).count();
    println!("{} cells, {reserved} of them reserved; -n 8; means over {SEEDS} seeds", demands.len());
    println!("A cell takes 15 to 120 minutes, known to within 20%. The first 9 are set-up, and 5 of teardown follow.");
    println!("A variable's only cell fills it. A call about a reservation takes 5 s and succeeds.");
    for seats in [2, 3, 4] {
        println!("\nWhere cells that share a variable take {seats} seats each:");
        let demands = with_peaks(demands.clone(), seats);
        summarize(&(0..SEEDS).map(|seed| trial(&demands, seed)).collect_vec());
    }
    println!("\nTime to schedule and simulate a generated suite:");
    for copies in [13, 53, 211] {
        let demands = with_peaks(generated(copies), 2);
        let started = Instant::now();
        trial(&demands, 0);
        println!("  {:>6} cells  {:.3} s", demands.len(), started.elapsed().as_secs_f64());
    }
    Ok(())
}

fn load(path: &Path) -> Result<Vec<Demand>, Box<dyn Error>> {
    let cells = Suite::load(path, &Inputs { seed: 1, ..Inputs::default() })?.cells.into_iter();
    Ok(cells
        .map(|cell| {
            demand(cell.place, cell.instance.as_deref().map(String::from), cell.os.as_deref().map(Platform::of_os))
        })
        .collect())
}

fn summarize(trials: &[Trial]) {
    let mean = |of: &dyn Fn(&Trial) -> f64| trials.iter().map(of).sum::<f64>() / trials.len() as f64;
    let most = |of: &dyn Fn(&Trial) -> f64| trials.iter().map(of).fold(0.0, f64::max);
    let seat_hours = |of: fn(&Usage) -> f64| mean(&|trial| trial.forecast.usage.values().map(of).sum());
    let rows = [
        ("duration, in hours", mean(&|trial| hours(trial.forecast.duration))),
        ("duration / bound", mean(&|trial| trial.ratio)),
        ("  at worst", most(&|trial| trial.ratio)),
        ("seconds that a seat had no cell, at worst", most(&|trial| trial.forecast.longest_idle.as_secs_f64())),
        ("seat-hours reserved", seat_hours(|usage| usage.reserved)),
        ("  idle during set-up", seat_hours(|usage| usage.idle_in_setup)),
        ("  idle without a cell", seat_hours(|usage| usage.idle_without_cell)),
        ("  idle at least, if all were reserved until expiry", mean(&|trial| trial.idle_if_reserved_at_once)),
    ];
    for (name, value) in rows {
        println!("  {name:<52}{value:>9.3}");
    }
}
