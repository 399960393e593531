//! Situations in which other harnesses failed their users.

use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::Cause;
use shakedown_journal::Outcome::{Error, Failed, Flaky, Passed};
use shakedown_testkit::memory::{Call, Cloud, Luck, Op};

use crate::trial::*;

/// Only the calls of this kind have this luck, and only the first `times` of them.
pub fn unlucky(op: Op, what: &'static str, mut times: usize, luck: Luck) -> Cloud {
    Cloud::new(move |call: &Call| match call.is(op, what) && times > 0 {
        true => {
            times -= 1;
            luck
        }
        false => Luck::Usual,
    })
}

#[tokio::test(start_paused = true)]
async fn when_one_of_three_stacks_fails_the_others_finish_and_the_report_names_it() {
    let cloud = unlucky(Op::Await, "only", 1, Luck::Refused(Cause::Stack));
    let trial = plan(vec![cell("stack", region()); 3]).run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Failed, Passed, Passed], 1));
    assert!(trial.fault(0).summary.contains("-only was refused"));
}

#[tokio::test(start_paused = true)]
async fn a_deletion_that_fails_gives_exit_4_with_the_stacks_name() {
    let cloud = unlucky(Op::Remove, "only", 1, Luck::Refused(Cause::Infrastructure));
    let trial = plan([cell("stack", region())]).run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.exit()), (vec![Passed], 4));
    let leaks = trial.run.leaks().map(|(resource, _)| resource.to_string()).collect_vec();
    assert_eq!(leaks, [format!("stack {} in us-east-1", trial.left()[0])]);
}

#[tokio::test(start_paused = true)]
async fn a_long_test_name_reaches_no_resources_name() {
    let cloud = Cloud::calm();
    let long = Wish { label: "-very long/name".repeat(40), ..cell("storage", region()) };
    assert_eq!(plan([long]).run(&cloud).await.tidy_exit(), 0);
    let names = cloud.state().made("sd-").iter().map(|thing| thing.name.clone()).collect_vec();
    assert!(names.len() == 6 && names.iter().all(|name| name.len() <= 24), "{names:?}");
}

#[tokio::test(start_paused = true)]
async fn ctrl_c_in_the_middle_of_a_create_call_still_removes_what_it_creates() {
    for (scenario, what) in [("stack", "only"), ("image", "api"), ("cluster", "cluster"), ("cluster", "key")] {
        let cloud = unlucky(Op::Create, what, 1, Luck::Slow(mins(30)));
        let trial = Plan { signal: Some(mins(20)), ..plan([cell(scenario, region())]) }.run(&cloud).await;
        assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Error], 130));
        assert!(cloud.state().things.last().unwrap().created > mins(30));
    }
}

#[tokio::test(start_paused = true)]
async fn a_time_limit_that_strikes_during_a_create_leaves_teardown_a_deadline_of_its_own() {
    let cloud = Cloud::new(|call| if call.op == Op::Await { Luck::Silence } else { Luck::Slow(mins(5)) });
    let trial = Plan { time_limit: mins(20), ..plan([cell("stack", region())]) }.run(&cloud).await;
    assert_eq!((trial.fault(0).summary, trial.tidy_exit()), ("the run reached its time limit".into(), 3));
    assert!(cloud.state().made("only")[0].gone > Some(mins(25)));

    let trial = plan([cell("chain", region())]).run(&unlucky(Op::Await, "top", 1, Luck::Silence)).await;
    assert_eq!((trial.fault(0).cause, trial.tidy_exit()), (Cause::Timeout, 1));

    let trial = plan([cell("image", region())]).run(&unlucky(Op::Await, "api", 1, Luck::Silence)).await;
    assert_eq!((trial.fault(0).cause, trial.tidy_exit()), (Cause::SharedStack, 3));
}

#[tokio::test(start_paused = true)]
async fn a_shared_stack_that_fails_is_tried_once_and_ends_its_cells_in_error() {
    let cloud = unlucky(Op::Await, "api", 1, Luck::Refused(Cause::Stack));
    let mut plan = plan([cell("image", region()), cell("image", region()), cell("stack", region())]);
    plan.limits.per_region = 1;
    let trial = plan.run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Error, Error, Passed], 3));
    assert_eq!((trial.fault(1).cause, cloud.state().made("api").len()), (Cause::SharedStack, 1));
}

#[tokio::test(start_paused = true)]
async fn stacks_that_use_each_others_outputs_are_removed_in_reverse_order() {
    let cloud = Cloud::calm();
    assert_eq!(plan([cell("chain", region())]).run(&cloud).await.tidy_exit(), 0);
    let state = cloud.state();
    let [top, middle, base, beside] = ["top", "middle", "base", "beside"].map(|name| state.made(name)[0]);
    assert!(top.gone < middle.gone && middle.gone < base.gone);
    assert_eq!(base.created, beside.created, "independent stacks are created together");
}

#[tokio::test(start_paused = true)]
async fn twenty_cells_get_one_shared_stack_which_goes_after_the_last_of_them_and_before_the_run_ends() {
    let cloud = unlucky(Op::Command, "first check of cell 20", 1, Luck::Slow(mins(300)));
    let mut plan = plan([vec![cell("image", region()); 20], vec![cell("stack", region())]].concat());
    plan.limits.per_region = 16;
    assert_eq!(plan.run(&cloud).await.tidy_exit(), 0);
    let state = cloud.state();
    let ([api], images) = (&state.made("api")[..], state.made("image")) else { panic!("not one shared stack") };
    assert!(images.len() == 20 && images.iter().all(|image| image.gone < api.gone));
    assert!(api.gone < Some(mins(60)));
}

#[tokio::test(start_paused = true)]
async fn cleaning_one_run_leaves_a_live_one_untouched() {
    let cloud = Cloud::calm();
    let cells = [cell("storage", region())];
    let mut dead = plan(cells.clone()).crashing_in_its_steps().await.run(&cloud).await;
    assert!(!dead.left().is_empty());
    let clean = async {
        tokio::time::sleep(Duration::from_secs(600)).await;
        dead.clean(None).await.unwrap();
    };
    let (live, ()) = tokio::join!(Plan { id: "two", ..plan(cells) }.run(&cloud), clean);
    assert_eq!((live.tidy_exit(), dead.left()), (0, vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_cell_that_passes_on_its_retry_is_flaky_and_one_that_fails_twice_has_failed() {
    for (failures, outcome, exit) in [(1, Flaky, 0), (2, Failed, 1)] {
        let mut plan = plan([cell("stack", region())]);
        plan.limits.retry_failures = true;
        let trial = plan.run(&unlucky(Op::Command, "second check", failures, Luck::Refused(Cause::Step))).await;
        assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![outcome], exit));
    }
}

#[tokio::test(start_paused = true)]
async fn max_failures_interrupts_the_running_cells_and_starts_no_more() {
    let cloud = Cloud::new(|call| match call.op {
        Op::Command if call.what.ends_with("cell 2") => Luck::Slow(mins(300)),
        Op::Command => Luck::Refused(Cause::Step),
        _ => Luck::Usual,
    });
    let mut plan = plan(vec![cell("stack", region()); 6]);
    (plan.limits.per_region, plan.limits.max_failures) = (3, Some(2));
    let trial = plan.run(&cloud).await;
    assert_eq!((trial.outcomes(), trial.tidy_exit()), (vec![Failed, Failed, Error, Error, Error, Error], 1));
    assert!(trial.fault(2).summary.contains("--max-failures") && trial.run.cells[5].attempts.is_empty());
}
