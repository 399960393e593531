use std::time::Duration;

use itertools::Itertools;
use shakedown_engine::{expired, remove_expired};
use shakedown_journal::{Cause, Event, Fate, Outcome};
use shakedown_suite::ReservationKind::{Grouped, OnDemand};
use shakedown_testkit::memory::{Cloud, Luck, Op, name_of};

use crate::disk::Accident;
use crate::field_cases::unlucky;
use crate::trial::*;

/// What follows the number in each name. A cluster and a placement group have nothing there.
fn kinds(names: Vec<String>) -> Vec<String> {
    names.iter().filter_map(|name| name.splitn(4, '-').nth(3).map(str::to_owned)).sorted().collect()
}

#[tokio::test(start_paused = true)]
async fn keep_failed_keeps_what_the_cell_depends_on_but_not_its_reservation() {
    let cloud = unlucky(Op::Command, "check of cell 0", 1, Luck::Refused(Cause::Step));
    let mut plan = plan([cell("storage", variable("V", OnDemand, 3)), cell("chain", region())]);
    plan.options.keep_failed = true;
    let mut trial = plan.run(&cloud).await;
    assert_eq!((trial.exit(), trial.left().len()), (1, 6));
    assert_eq!(kinds(trial.left()), ["access", "key", "store", "subnets", "vpc"]);
    assert!(trial.left().contains(trial.run.cells[0].kept.as_ref().unwrap().cluster.as_ref().unwrap()));
    trial.clean(None).await.unwrap();
    assert_eq!(trial.tidy_exit(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_undo_that_fails_is_a_leak_which_clean_tries_again() {
    let cloud = unlucky(Op::Remove, "image", 1, Luck::Refused(Cause::Step));
    let mut trial = plan([cell("image", region())]).run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.exit()), (vec![Outcome::Passed], 4));
    assert!(trial.run.leaks().any(|(_, reason)| reason.contains("`undo` exited 1")));
    trial.clean(None).await.unwrap();
    assert_eq!(trial.tidy_exit(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_stack_that_a_step_could_not_delete_is_removed_in_teardown() {
    let trial = plan([cell("early", region())]).run(&Cloud::calm()).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Outcome::Failed], 1));
}

#[tokio::test(start_paused = true)]
async fn a_stack_tagged_do_not_delete_stays_with_all_that_it_uses() {
    let cloud = Cloud::calm();
    let protect = async {
        tokio::time::sleep(mins(10)).await;
        let state = &mut *cloud.state();
        state.things.iter_mut().for_each(|thing| thing.protected = thing.name.ends_with("middle"));
    };
    let (mut trial, ()) = tokio::join!(plan([cell("chain", region())]).run(&cloud), protect);
    trial.clean(None).await.unwrap();
    assert_eq!((kinds(trial.left()), trial.exit()), (vec!["base".into(), "middle".into()], 0));
}

#[tokio::test(start_paused = true)]
async fn a_signal_cancels_the_reservation_runs_finally_and_asks_for_deletion_within_seconds() {
    let cloud = unlucky(Op::Command, "tidy up", 1, Luck::Slow(mins(30)));
    let trial = Plan { signal: Some(mins(15)), ..plan([cell("cluster", variable("V", Grouped, 3))]) }.run(&cloud).await;
    assert_eq!(trial.tidy_exit(), 130);
    for (op, what) in [(Op::Remove, "reservation"), (Op::Command, "tidy up"), (Op::Remove, "cluster")] {
        let at = cloud.state().calls.iter().find(|call| call.is(op, what)).unwrap().at;
        assert!((mins(15)..mins(15) + Duration::from_secs(5)).contains(&at), "{what} at {at:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_journal_that_cannot_be_written_stops_the_run_and_what_exists_is_removed() {
    let cloud = Cloud::calm();
    let plan = plan([cell("chain", region())]);
    let line =
        plan.line_of(|event| matches!(event, Event::Intent { resource, .. } if name_of(resource).ends_with("top")));
    let trial = Plan { accident: Some(Accident::DiskFull { line: line.await }), ..plan }.run(&cloud).await;
    assert!(trial.fault(0).summary.starts_with("cannot write the journal"));
    assert_eq!((trial.tidy_exit(), cloud.state().made("base").len()), (3, 1));
    assert!(cloud.state().made("top").is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_each_line_of_a_run_leaves_nothing_after_clean() {
    let cells = [cell("storage", variable("V", Grouped, 3)), cell("image", region()), cell("upload", region())];
    let cloud = Cloud::calm();
    plan(cells.clone()).run(&cloud).await;
    let lines = cloud.state().records["one"].written.len();
    for line in 1..lines {
        let accident = Some(Accident::Crash { line, surviving: 0 });
        let mut trial = Plan { accident, ..plan(cells.clone()) }.run(&Cloud::calm()).await;
        trial.clean(None).await.unwrap();
        assert_eq!(trial.tidy_exit(), 3, "at line {line}");
    }
}

#[tokio::test(start_paused = true)]
async fn clean_refuses_another_account_and_does_nothing_when_repeated() {
    let cloud = Cloud::calm();
    let mut plan = plan([cell("stack", region())]);
    plan.options.keep_all = true;
    let mut trial = plan.run(&cloud).await;
    let own = std::mem::replace(&mut cloud.state().account, "222222222222".into());
    assert!(trial.clean(None).await.unwrap_err().summary.contains("222222222222"));
    assert_eq!(trial.run.resources.iter().map(|record| &record.fate).dedup().collect_vec(), [&Fate::Kept]);

    cloud.state().account = own;
    trial.clean(None).await.unwrap();
    let calls = cloud.state().calls.len();
    trial.clean(None).await.unwrap();
    assert_eq!((trial.tidy_exit(), cloud.state().calls.len()), (0, calls));
}

#[tokio::test(start_paused = true)]
async fn tags_alone_remove_an_expired_run_in_order_and_spare_a_younger_one() {
    let cloud = Cloud::calm();
    let crashing = plan([cell("storage", variable("V", Grouped, 3))]).crashing_in_its_steps().await;
    let crashed =
        async |id, hours| Plan { id, time_limit: Duration::from_hours(hours), ..crashing.clone() }.run(&cloud).await;
    let (old, young) = (crashed("old", 1).await, crashed("young", 24).await);
    assert_eq!((old.left().len(), young.left().len()), (8, 8));
    tokio::time::sleep(Duration::from_hours(5)).await;
    let account = old.later();
    let now = cloud.state().now();
    let found = expired(&account, &REGIONS.map(String::from), now).await.removable;
    assert!(remove_expired(&account, found).await.iter().all(|(_, removal)| removal.is_ok()));
    assert_eq!((old.left().len(), young.left().len(), cloud.state().broken.len()), (0, 8, 0));
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_any_call_ends_the_run_without_a_hang_or_a_leak() {
    let cells = vec![
        cell("cluster", variable("V", Grouped, 4)),
        Wish { seats: 1, ..cell("storage", variable("V", Grouped, 4)) },
    ];
    let cloud = Cloud::calm();
    plan(cells.clone()).run(&cloud).await;
    let calls = cloud.state().calls.clone();
    for index in calls.iter().positions(|call| call.op != Op::Remove) {
        let mut number = 0;
        let cloud = Cloud::new(move |_| {
            number += 1;
            if number == index + 1 { Luck::Panic } else { Luck::Usual }
        });
        let exit = plan(cells.clone()).run(&cloud).await.tidy_exit();
        assert!(exit == 3 || exit == 0, "{:?} gives exit {exit}", calls[index]);
    }
}
