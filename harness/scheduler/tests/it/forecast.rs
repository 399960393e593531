use shakedown_scheduler::{Bottleneck, Demand, Forecast, Limits, Timing, Usage, forecast};

use crate::demands::*;
use crate::nightly;

fn typical(demands: &[Demand], limits: &Limits) -> Forecast {
    forecast(demands, limits, &demands.iter().map(|demand| Timing::typical(demand.estimate)).collect::<Vec<_>>())
}

#[track_caller]
fn assert_hours(hours: f64, minutes: u32) {
    assert!((hours - f64::from(minutes) / 60.0).abs() < 0.02, "{} minutes instead of {minutes}", hours * 60.0);
}

#[test]
fn seats_are_idle_during_set_up_and_used_until_the_teardown_ends() {
    let demands = vec![with_peak(cell(&count_of(7), None, 25), &[(BIG, 3), (SMALL, 1)]); 3];
    let forecast = typical(&demands, &limits(8));
    assert_eq!((forecast.duration.as_secs() / 60, forecast.peak_instances), (60, 8));
    let (big, small) = (forecast.usage[BIG], forecast.usage[SMALL]);
    assert_hours(big.reserved, 3 * 3 * 30);
    assert_hours(big.used, 3 * 3 * 21);
    assert_hours(big.idle_in_setup, 3 * 3 * 9);
    assert_hours(big.billed(), 3 * 3 * 30);
    assert_hours(small.reserved, 0);
    assert_hours(small.billed(), 3 * 21);
}

#[test]
fn seats_without_a_cell_are_counted() {
    let place = count_of(40);
    let forecast =
        typical(&[cell(&place, Some(20), 50), cell(&place, Some(20), 30), cell(&place, Some(40), 20)], &limits(8));
    assert_eq!(forecast.longest_idle.as_secs(), 35);
    assert!((forecast.usage[BIG].idle_without_cell * 3600.0 - f64::from(20 * 35 + 20 * 5 + 40 * 5)).abs() < 1.0);
}

#[test]
fn an_unknown_peak_counts_as_the_whole_reservation_or_else_as_one_instance() {
    assert_eq!(typical(&vec![cell(&count_of(7), None, 25); 3], &limits(8)).peak_instances, 7);
    assert_eq!(
        typical(&[plain("a", 25), Demand { has_cluster: false, ..plain("a", 25) }], &limits(8)).peak_instances,
        1
    );
}

#[test]
fn it_names_what_sets_the_runs_length() {
    let bound = |demands: &[Demand], limits| {
        typical(demands, &limits).bound.map(|bound| (bound.bottleneck, bound.least.as_secs() / 60))
    };
    let cells = [plain("a", 30), plain("a", 40), plain("b", 20)];
    assert_eq!(bound(&[], limits(8)), None);
    assert_eq!(bound(&cells, limits(8)), Some((Bottleneck::Cell(1), 45)));
    assert_eq!(bound(&cells, limits(1)), Some((Bottleneck::Region("a".into()), 70)));
    assert_eq!(bound(&cells, Limits { sequential: true, ..limits(8) }), Some((Bottleneck::Sequential, 90)));
    assert_eq!(bound(&cells, Limits { clusters: Some(1), ..limits(8) }), Some((Bottleneck::Clusters, 105)));
    let turns = vec![cell(&count_of(6), Some(3), 25); 4];
    assert_eq!(bound(&turns, limits(8)), Some((Bottleneck::Reservation("V".into()), 60)));
}

#[test]
fn a_nightly_takes_at_most_a_tenth_longer_than_its_bound_and_no_seat_idles_for_a_minute() {
    let demands = nightly::with_peaks(nightly::generated(1), 2);
    let trials: Vec<_> = (0..20).map(|seed| nightly::trial(&demands, seed)).collect();
    let mean = trials.iter().map(|trial| trial.ratio).sum::<f64>() / 20.0;
    assert!((1.0..=1.10).contains(&mean), "the mean ratio is {mean}");
    for trial in trials {
        assert!(trial.forecast.longest_idle <= mins(1));
        assert!(trial.forecast.usage.values().map(Usage::idle).sum::<f64>() < trial.idle_if_reserved_at_once);
    }
}
