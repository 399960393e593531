//! Random suites in random worlds. Most promises are checked by the world itself, after every event.

use std::time::Duration;

use fastrand::Rng;
use shakedown_scheduler::{Action, Demand, Finish, Limits, Verdict};
use shakedown_suite::{Place, Platform, ReservationKind, ReservationPart};

use crate::demands::*;
use crate::world::{Attempt, Script, run};

fn each_seed(check: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    let seeds = std::env::var("SHAKEDOWN_SEEDS").map_or(1000, |seeds| seeds.parse().expect("a number of seeds"));
    for seed in 0..seeds {
        assert!(std::panic::catch_unwind(|| check(&mut Rng::with_seed(seed))).is_ok(), "seed {seed} fails");
    }
}

fn random_variable(rng: &mut Rng, name: &str) -> Place {
    use ReservationKind::*;
    let types = &[BIG, SMALL][..if rng.u8(..4) == 0 { 2 } else { 1 }];
    let parts = types.iter().map(|name| {
        let kind = rng.choice([OnDemand, OnDemand, Grouped, Block]).unwrap();
        ReservationPart { hours: rng.u32(1..3), ..part(kind, name, rng.u32(1..9)) }
    });
    variable(name, parts.collect())
}

fn random_demands(rng: &mut Rng) -> Vec<Demand> {
    let mut places = ["V", "W", "X"].map(|name| random_variable(rng, name)).to_vec();
    places.extend(["a", "b", "d"].map(|region| Place::Region(region.into())));
    places.push(Place::Zone { region: "a".into(), zone: "a-1".into() });
    let demand = |rng: &mut Rng| {
        let mut demand = cell(rng.choice(&places).unwrap(), (rng.u8(..5) > 0).then(|| rng.u32(1..6)), rng.u64(1..150));
        match rng.u8(..12) {
            0 => demand.platform = Some(Platform::Rhel),
            1 => demand.instance = Some("g5.xlarge".into()),
            2 => demand = with_peak(demand, &[(BIG, rng.u32(1..4)), (SMALL, rng.u32(1..3))]),
            3 => demand.has_cluster = false,
            _ => {}
        }
        demand
    };
    (0..rng.usize(..30)).map(|_| demand(rng)).collect()
}

fn random_limits(rng: &mut Rng) -> Limits {
    Limits {
        per_region: rng.usize(1..9),
        sequential: rng.u8(..10) == 0,
        clusters: (rng.u8(..8) == 0).then(|| rng.usize(1..5)),
        reserves: rng.u8(..10) > 0,
        grow_reservations: rng.u8(..5) == 0,
        retry_failures: rng.bool(),
        max_failures: None,
    }
}

/// Cells take any time and may fail; calls take up to `latency` seconds. With `faults`, calls fail and cells leak.
fn random_script(rng: &mut Rng, latency: u64, faults: bool) -> Script {
    let mut works = || {
        let (mut rng, rate) = (rng.fork(), if faults { rng.choice([0.0, 0.3, 0.8, 1.0]).unwrap() } else { 0.0 });
        move || rng.f64() >= rate
    };
    let (mut found, mut grows, mut shrinks, mut extends, mut gone) = (works(), works(), works(), works(), works());
    let (mut calls, mut cells) = (rng.fork(), rng.fork());
    Script {
        latency: Box::new(move || Duration::from_secs(calls.u64(..=latency))),
        capacity: Box::new(move |_, _| found()),
        grows: Box::new(move |_| grows()),
        shrinks: Box::new(move |_| shrinks()),
        extends: Box::new(move |_| extends()),
        attempt: Box::new(move |_, demand| {
            use Verdict::*;
            let verdict = cells.choice([Fine, Fine, Fine, Failed, Error, NoCapacity]).unwrap();
            let (run, teardown) = (demand.estimate.mul_f64(2.0 * cells.f64()), Duration::from_secs(cells.u64(..900)));
            Attempt { run, teardown, verdict, instances_gone: gone() }
        }),
        stop_at: None,
    }
}

#[test]
fn no_limit_or_hold_is_overrun_and_every_run_ends_whatever_fails() {
    each_seed(|rng| {
        let limits = Limits { max_failures: (rng.u8(..5) == 0).then(|| rng.usize(1..6)), ..random_limits(rng) };
        let latency = rng.choice([0, 5, 600, 5000]).unwrap();
        let mut script = random_script(rng, latency, true);
        script.stop_at = (rng.u8(..3) == 0).then(|| Duration::from_secs(rng.u64(..20_000) >> rng.u32(..12)));
        let story = run(&random_demands(rng), &limits, script);
        assert!(story.finishes.keys().all(|cell| story.order().iter().filter(|started| *started == cell).count() <= 3));
    });
}

#[test]
fn where_calls_work_every_cell_runs_every_hold_serves_and_no_seat_idles_for_a_minute() {
    each_seed(|rng| {
        let story = run(&random_demands(rng), &random_limits(rng), random_script(rng, 10, false));
        assert!(story.finishes.values().all(|why| *why == Finish::Attempted));
        assert!(story.sizes.keys().all(|hold| story.starts.iter().any(|start| start.hold == Some(*hold))));
        assert!(story.longest_idle <= mins(1), "a seat idled for {:?}", story.longest_idle);
    });
}

#[test]
fn a_hold_never_exceeds_the_count_or_what_its_cells_can_use() {
    each_seed(|rng| {
        let count = rng.u32(5..20);
        let seats: Vec<_> = (0..rng.usize(1..12)).map(|_| rng.u32(1..6)).collect();
        let demands: Vec<_> = seats.iter().map(|&seats| cell(&count_of(count), Some(seats), rng.u64(1..150))).collect();
        let story = run(&demands, &limits(rng.usize(1..9)), random_script(rng, 10, false));
        let most = count.min(seats.iter().sum());
        assert!(story.sizes.values().flatten().all(|counts| counts[0] <= most));
        let first_choices = story
            .actions
            .iter()
            .filter(|(_, action)| matches!(action, Action::Reserve { avoid, .. } if avoid.is_empty()));
        assert_eq!(first_choices.count(), 1, "capacity was given up while cells still needed it");
    });
}

#[test]
fn the_same_events_give_the_same_actions() {
    each_seed(|rng| {
        let story = |mut rng: Rng| {
            run(&random_demands(&mut rng), &random_limits(&mut rng), random_script(&mut rng, 10, false)).actions
        };
        assert_eq!(story(rng.clone()), story(rng.clone()));
    });
}
