//! Random runs in random weather. `SHAKEDOWN_SEEDS=10000` tries more seeds, and `SHAKEDOWN_SEEDS=17..18` just one.
//!
//! The cloud and the trial check the promises; this file chooses what befalls a run.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use shakedown_engine::Key;
use shakedown_journal::{Cause, Fate, Outcome};
use shakedown_suite::{Place, Platform, ReservationKind};
use shakedown_target::Block;
use shakedown_testkit::memory::{Call, Cloud, Luck, Op, START};

use crate::disk::Accident;
use crate::trial::*;

fn seeds(default: u64) -> Range<u64> {
    let Ok(text) = std::env::var("SHAKEDOWN_SEEDS") else { return 0..default };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    first.parse().expect("the first seed")..end.parse().expect("the end of the seeds")
}

fn each_seed<T>(default: u64, trial: impl AsyncFn(Rng) -> T) -> Vec<T> {
    let one = |seed| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        let result =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(trial(Rng::with_seed(seed)))));
        result.unwrap_or_else(|_| panic!("repeat this with SHAKEDOWN_SEEDS={seed}..{}", seed + 1))
    };
    seeds(default).map(one).collect()
}

fn sometimes<T>(rng: &mut Rng, one_in: u8, value: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..one_in) == 0).then(|| value(rng))
}

/// Short times are as likely as long ones.
fn moment(rng: &mut Rng) -> Duration {
    Duration::from_millis(rng.u64(..10_000_000) >> rng.choice([0, 0, 1, 2, 3, 4, 6, 9, 12]).unwrap())
}

fn accident(rng: &mut Rng, lines: usize) -> Accident {
    let line = rng.usize(1..lines);
    if rng.u8(..4) == 0 { Accident::DiskFull { line } } else { Accident::Crash { line, surviving: rng.usize(..4) } }
}

fn random_plan(rng: &mut Rng) -> Plan {
    use ReservationKind::*;
    let variables =
        ["V", "W"].map(|name| variable(name, rng.choice([OnDemand, OnDemand, Grouped, Block]).unwrap(), rng.u32(2..8)));
    let zone = Place::Zone { region: REGIONS[0].into(), zone: format!("{}-az2", REGIONS[0]).into() };
    let places = [region(), region(), Place::Region(REGIONS[1].into()), zone];
    let reserved = rng.f32();
    let wish = |rng: &mut Rng| {
        let wish = match rng.f32() < reserved {
            true => cell(rng.choice(["cluster", "storage", "update"]).unwrap(), variables[rng.usize(..3) / 2].clone()),
            false => cell(
                rng.choice(["cluster", "storage", "chain", "image", "upload", "update", "external"]).unwrap(),
                places[rng.usize(..4)].clone(),
            ),
        };
        Wish { seats: rng.u32(1..4), os: sometimes(rng, 8, |_| "rhel9").unwrap_or(wish.os), ..wish }
    };
    let mut plan = plan((0..rng.usize(1..9)).map(|_| wish(rng)));
    plan.limits.per_region = rng.usize(1..5);
    plan.limits.sequential = rng.u8(..10) == 0;
    plan.limits.grow_reservations = rng.u8(..8) == 0;
    plan.limits.retry_failures = rng.bool();
    if rng.u8(..5) == 0 {
        plan.options.existing.insert("api".into(), "their-stack".into());
        plan.options.existing_bucket = Some("their-bucket".into());
        plan.options.key = Some(Key::Given { name: "their-key".into(), path: "key".into() });
    }
    plan
}

fn with_blocks(cloud: Cloud) -> Cloud {
    let (zone, until) = (format!("{}-az2", REGIONS[1]), START + Duration::from_hours(100));
    let block =
        |platform| Block { id: format!("block-{platform:?}"), zone: zone.clone(), platform, available: 5, until };
    cloud.state().blocks = [Platform::Linux, Platform::Rhel].map(block).into();
    cloud
}

fn delay(rng: &mut Rng, call: &Call) -> Luck {
    let long = if call.op == Op::Command { 1200 } else { 90 };
    sometimes(rng, 2, |rng| Luck::Slow(Duration::from_secs(rng.u64(..long)))).unwrap_or(Luck::Usual)
}

/// Each kind of trouble is absent from half of the runs, so that the others can go deep.
fn storm(mut rng: Rng) -> impl FnMut(&Call) -> Luck + Send {
    let [capacity, creates, removes, changes, replies, steps, looks] =
        [0.5, 0.1, 0.1, 0.5, 0.08, 0.25, 0.05].map(|rate| if rng.bool() { rate } else { 0.0 });
    let silence = sometimes(&mut rng, 8, |_| 0.02).unwrap_or(0.0);
    let expired = sometimes(&mut rng, 6, |rng| (moment(rng), moment(rng))).map(|(from, length)| from..from + length);
    move |call| {
        let mut chance = |rate: f32| rng.f32() < rate;
        let own_fault = if call.what.starts_with("cluster") { Cause::Cluster } else { Cause::Stack };
        match call.op {
            _ if expired.as_ref().is_some_and(|time| time.contains(&call.at)) => Luck::Refused(Cause::Infrastructure),
            _ if chance(silence) => Luck::Silence,
            Op::Modify if chance(changes) => {
                if chance(0.5) {
                    Luck::ReplyLost
                } else {
                    Luck::Refused(Cause::Capacity)
                }
            }
            Op::Create | Op::Await | Op::Remove if chance(replies) => Luck::ReplyLost,
            Op::Create if call.what.starts_with("reservation") && chance(capacity) => Luck::Refused(Cause::Capacity),
            Op::Await if chance(capacity / 5.0) => Luck::Refused(Cause::Capacity),
            Op::Create if chance(creates / 2.0) => Luck::Refused(Cause::Quota),
            Op::Await if chance(creates) => Luck::Refused(own_fault),
            Op::Remove if chance(removes) => Luck::Refused(Cause::Infrastructure),
            Op::Command if chance(steps) => Luck::Refused(if chance(0.8) { Cause::Step } else { Cause::Connection }),
            Op::Look if chance(looks) => Luck::Refused(Cause::Infrastructure),
            _ => delay(&mut rng, call),
        }
    }
}

#[test]
fn whatever_befalls_a_run_its_promises_hold_and_clean_leaves_nothing() {
    let exits = each_seed(400, async |mut rng| {
        let (rng, mut plan) = (&mut rng.fork(), random_plan(&mut rng));
        plan.limits.max_failures = sometimes(rng, 8, |rng| rng.usize(1..4));
        plan.options.keep_failed = rng.u8(..6) == 0;
        plan.options.keep_all = rng.u8(..15) == 0;
        plan.signal = sometimes(rng, 4, moment);
        plan.time_limit = sometimes(rng, 8, moment).unwrap_or(plan.time_limit);
        let lines = 20 * plan.cells.len() + 10;
        plan.accident = sometimes(rng, 3, |rng| accident(rng, lines));
        let cloud = with_blocks(Cloud::new(storm(rng.fork())));
        let mut trial = plan.run(&cloud).await;
        let exit = trial.exit();

        // `clean` meets the same weather and accidents, and is then repeated on a calm day.
        let _refused = trial.clean(sometimes(rng, 3, |rng| accident(rng, 10))).await;
        cloud.state().weather = Box::new(|_| Luck::Usual);
        trial.clean(None).await.unwrap();
        assert_eq!(trial.left(), [""; 0]);
        assert!(trial.run.resources.iter().all(|record| matches!(record.fate, Fate::Removed(_))));
        exit
    });
    let seen = BTreeSet::from_iter(exits.iter().copied());
    assert!(exits.len() < 200 || seen == [0, 1, 3, 4, 130].into(), "the seeds reach only the exits {seen:?}");
}

#[test]
fn throttling_alone_is_never_a_verdict_and_leaves_nothing() {
    each_seed(50, async |mut rng| {
        let plan = random_plan(&mut rng);
        let trial = plan.run(&with_blocks(Cloud::new(move |call| delay(&mut rng, call)))).await;
        assert!(trial.outcomes().iter().all(|&outcome| outcome == Outcome::Passed), "{:#?}", trial.faults());
        assert_eq!(trial.tidy_exit(), 0);
    });
}

#[test]
fn an_outage_that_outlasts_a_time_limit_is_never_the_fault_of_the_thing_under_test() {
    let outcomes = each_seed(150, async |mut rng| {
        let wish = |_| cell(rng.choice(["hurried", "hurried", "update"]).unwrap(), region());
        let (plan, cloud) = (plan((0..3).map(wish)), Cloud::calm());
        let start = Duration::from_secs(rng.u64(..1800));
        cloud.state().outage = start..start + mins(rng.u64(41..100));
        let trial = plan.run(&cloud).await;
        assert!(!trial.outcomes().contains(&Outcome::Failed), "{:#?}", trial.faults());
        assert!([0, 3].contains(&trial.tidy_exit()));
        trial.outcomes()
    });
    assert!(outcomes.len() < 100 || outcomes.concat().contains(&Outcome::Error), "no outage met a time limit");
}

#[test]
fn a_command_that_hangs_on_a_node_which_answers_is_the_fault_of_the_thing_under_test() {
    each_seed(20, async |mut rng| {
        let hanging = rng.choice(["look once", "look again", "look at length", "second check"]).unwrap();
        let cloud = Cloud::new(move |call| if call.is(Op::Command, hanging) { Luck::Silence } else { Luck::Usual });
        let trial = plan([cell("hurried", region())]).run(&cloud).await;
        assert_eq!((trial.fault(0).cause, trial.tidy_exit()), (Cause::Timeout, 1));
    });
}

#[test]
fn a_run_that_is_stopped_at_any_moment_leaves_nothing_without_clean() {
    each_seed(100, async |mut rng| {
        let mut plan = random_plan(&mut rng);
        match rng.u8(..3) {
            0 => plan.signal = Some(moment(&mut rng)),
            1 => plan.time_limit = moment(&mut rng),
            _ => plan.accident = Some(Accident::DiskFull { line: rng.usize(1..20 * plan.cells.len()) }),
        }
        let trial = plan.run(&with_blocks(Cloud::new(move |call| delay(&mut rng, call)))).await;
        assert!([0, 3, 130].contains(&trial.tidy_exit()), "{:#?}", trial.faults());
    });
}

#[test]
fn cells_of_all_sizes_never_overrun_a_reservation_whose_changes_fail() {
    each_seed(60, async |mut rng| {
        let place = variable("V", ReservationKind::OnDemand, rng.u32(4..8));
        let plan = plan((0..6).map(|_| Wish { seats: rng.u32(1..6), ..cell("cluster", place.clone()) }));
        let failing = rng.choice([0.5, 1.0]).unwrap();
        let cloud = Cloud::new(move |call| match call.op {
            Op::Modify if rng.f32() < failing => rng.choice([Luck::ReplyLost, Luck::Refused(Cause::Capacity)]).unwrap(),
            _ => delay(&mut rng, call),
        });
        assert_eq!(plan.run(&cloud).await.tidy_exit(), 0);
    });
}

#[test]
fn a_seed_repeats_its_run() {
    let calls = async |mut rng: Rng| {
        let cloud = with_blocks(Cloud::new(storm(rng.fork())));
        Plan { signal: sometimes(&mut rng, 2, moment), ..random_plan(&mut rng) }.run(&cloud).await;
        format!("{:#?}", cloud.state().calls)
    };
    let differing =
        each_seed(20, calls).into_iter().zip(each_seed(20, calls)).position(|(first, second)| first != second);
    assert_eq!(differing, None);
}
