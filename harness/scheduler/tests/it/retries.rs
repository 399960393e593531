use std::time::Duration;

use shakedown_scheduler::{Action, Demand, Finish, Limits, Verdict};
use shakedown_suite::Place;

use crate::demands::*;
use crate::world::{Attempt, Script, passing, run};

fn always(verdict: Verdict) -> Script {
    Script { attempt: Box::new(move |_, demand| Attempt { verdict, ..passing(demand) }), ..Script::default() }
}

fn retrying() -> Limits {
    Limits { retry_failures: true, ..limits(1) }
}

#[test]
fn only_a_failure_is_retried_only_once_and_only_on_request() {
    let demands = [plain("a", 10)];
    assert_eq!(run(&demands, &retrying(), always(Verdict::Failed)).start_minutes(), [0, 15]);
    assert_eq!(run(&demands, &retrying(), always(Verdict::Error)).starts.len(), 1);
    assert_eq!(run(&demands, &limits(1), always(Verdict::Failed)).starts.len(), 1);
}

#[test]
fn the_retry_of_a_reserved_cell_keeps_its_hold_and_its_slot() {
    let story = run(&[cell(&count_of(3), Some(3), 10), plain("a", 90)], &retrying(), always(Verdict::Failed));
    assert_eq!((story.order(), story.reserves().len()), (vec![0, 0, 1, 1], 1));
}

#[test]
fn a_lack_of_capacity_is_retried_once_in_another_zone_unless_the_cell_is_tied_to_one() {
    let zones = |demand: Demand| {
        let story = run(&[demand], &limits(1), always(Verdict::NoCapacity));
        story.starts.iter().map(|start| start.other_zone).collect::<Vec<_>>()
    };
    assert_eq!(zones(plain("a", 10)), [false, true]);
    assert_eq!(zones(cell(&Place::Zone { region: "a".into(), zone: "a-1".into() }, None, 10)), [false]);
}

#[test]
fn a_reserved_cell_that_lacks_other_capacity_is_reserved_for_once_more_in_another_zone() {
    let story = run(&[cell(&count_of(3), Some(3), 10)], &limits(1), always(Verdict::NoCapacity));
    let avoided = story.actions.iter().filter_map(|(_, action)| match action {
        Action::Reserve { avoid, .. } => Some(avoid.len()),
        _ => None,
    });
    assert_eq!((story.order(), avoided.collect::<Vec<_>>()), (vec![0, 0], vec![0, 1]));
}

#[test]
fn max_failures_counts_cells_not_attempts_and_halts_before_another_starts() {
    let story = run(&vec![plain("a", 10); 4], &Limits { max_failures: Some(2), ..retrying() }, always(Verdict::Failed));
    assert_eq!(story.order(), [0, 1, 0, 1]);
    assert_eq!(story.time_of(|action| *action == Action::Halt), Some(mins(40)));
    assert_eq!([story.finishes[&2], story.finishes[&3]], [Finish::Stopped; 2]);
}

#[test]
fn cells_that_find_no_capacity_count_towards_max_failures() {
    let demands = [cell(&count_of(3), Some(3), 10), plain("a", 10)];
    let script = Script { capacity: Box::new(|_, _| false), ..Script::default() };
    let story = run(&demands, &Limits { max_failures: Some(1), ..limits(1) }, script);
    assert_eq!(story.finishes[&1], Finish::Stopped);
}

#[test]
fn a_stop_cancels_a_hold_under_its_running_cells_and_calls_off_retries() {
    let script = Script { stop_at: Some(mins(3)), ..always(Verdict::Failed) };
    let story = run(&vec![cell(&count_of(3), Some(3), 10); 2], &retrying(), script);
    assert_eq!(story.time_of(|action| matches!(action, Action::Cancel { .. })), Some(mins(3)));
    assert_eq!((story.order(), story.finishes[&0], story.finishes[&1]), (vec![0], Finish::Attempted, Finish::Stopped));
}

#[test]
fn a_stop_during_a_call_cancels_the_hold_as_soon_as_the_call_returns() {
    // The `Reserve` takes from minute 0 to 2, and the extension from 45 to 47.
    for (stop, cancel) in [(1, 2), (46, 47)] {
        let script = Script { stop_at: Some(mins(stop)), latency: Box::new(|| mins(2)), ..Script::default() };
        let story = run(&[cell(&count_of(3), Some(3), 90)], &limits(1), script);
        assert_eq!(story.time_of(|action| matches!(action, Action::Cancel { .. })), Some(mins(cancel)));
    }
}

#[test]
fn a_stop_before_the_first_tick_starts_and_reserves_nothing() {
    let script = Script { stop_at: Some(Duration::ZERO), ..Script::default() };
    let story = run(&[cell(&count_of(3), Some(3), 10), plain("a", 10)], &limits(1), script);
    assert!(story.actions.iter().all(|(_, action)| matches!(action, Action::Finish { why: Finish::Stopped, .. })));
    assert_eq!(story.end, Duration::ZERO);
}
