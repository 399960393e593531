use std::time::Duration;

use shakedown_scheduler::{Action, Demand, Finish, Limits};
use shakedown_suite::Platform;
use shakedown_suite::ReservationKind::{Block, Grouped, OnDemand};

use crate::demands::*;
use crate::world::{Attempt, Script, Story, passing, run};

fn threes(cells: usize, count: u32) -> Vec<Demand> {
    vec![cell(&count_of(count), Some(3), 20); cells]
}

fn smoothly(demands: &[Demand]) -> Story {
    run(demands, &limits(8), Script::default())
}

/// The type, platform and count of each part of each `Reserve`.
fn sought(story: &Story) -> Vec<Vec<(&str, Platform, u32)>> {
    let reserves = story.reserves().into_iter();
    reserves
        .map(|(parts, _)| parts.iter().map(|part| (&*part.instance_type, part.platform, part.count)).collect())
        .collect()
}

fn keeping(kept: usize) -> Script {
    let attempt = move |cell, demand: &Demand| Attempt { instances_gone: cell != kept, ..passing(demand) };
    Script { attempt: Box::new(attempt), ..Script::default() }
}

#[test]
fn seven_cells_of_three_seats_on_a_count_of_seven_run_two_at_a_time_and_hold_six() {
    let story = smoothly(&threes(7, 7));
    assert_eq!(story.start_minutes(), [0, 0, 25, 25, 50, 50, 75]);
    assert_eq!((story.reserves().len(), story.size(0)), (1, vec![6, 3]));
}

#[test]
fn one_selected_cell_reserves_only_its_own_seats_and_none_reserves_nothing() {
    assert_eq!(smoothly(&threes(1, 7)).size(0), [3]);
    assert_eq!(smoothly(&[]).actions, []);
    assert!(smoothly(&[plain("a", 20)]).reserves().is_empty());
}

#[test]
fn two_cells_take_turns_on_a_reservation_that_fits_one_and_seats_return_only_after_the_teardown() {
    let story = smoothly(&threes(2, 3));
    assert_eq!((story.start_minutes(), story.size(0)), (vec![0, 25], vec![3]));
}

#[test]
fn a_hold_shrinks_as_cells_finish_and_is_cancelled_after_the_last() {
    let story = smoothly(&[10, 20, 30].map(|minutes| cell(&count_of(9), Some(2), minutes)));
    assert_eq!(story.size(0), [6, 4, 2]);
    assert_eq!(
        story.time_of(|action| matches!(action, Action::Cancel { .. })),
        Some(mins(35) + Duration::from_secs(1))
    );
}

#[test]
fn a_hold_is_sought_only_when_its_cell_can_start() {
    let second = variable("W", vec![part(OnDemand, BIG, 3)]);
    let demands = [cell(&count_of(3), Some(3), 40), cell(&second, Some(3), 20)];
    let story = run(&demands, &Limits { sequential: true, ..limits(8) }, Script::default());
    assert_eq!(story.time_of(|action| matches!(action, Action::Reserve { hold: 1, .. })).unwrap().as_secs() / 60, 40);
}

#[test]
fn a_hold_covers_only_the_cells_that_have_slots() {
    assert_eq!(sought(&run(&threes(3, 9), &limits(2), Script::default())), [[(BIG, Platform::Linux, 6)]]);
}

#[test]
fn seats_that_wait_for_a_larger_cell_are_given_back_within_a_minute() {
    let place = count_of(4);
    let story = smoothly(&[cell(&place, Some(2), 50), cell(&place, Some(2), 30), cell(&place, Some(4), 20)]);
    assert_eq!(story.size(0), [4, 2, 4]);
    assert!(story.longest_idle > Duration::ZERO && story.longest_idle < mins(1));
}

#[test]
fn seats_are_not_given_back_for_a_moment() {
    let place = count_of(4);
    let attempt =
        |cell, demand: &Demand| Attempt { teardown: Duration::from_secs(10 * cell as u64), ..passing(demand) };
    let demands = [cell(&place, Some(2), 30), cell(&place, Some(2), 30), cell(&place, Some(4), 20)];
    assert_eq!(run(&demands, &limits(8), Script { attempt: Box::new(attempt), ..Script::default() }).size(0), [4]);
}

#[test]
fn a_test_that_outlasts_its_reservations_hours_has_the_end_date_extended() {
    let story = smoothly(&[cell(&count_of(3), Some(3), 150)]);
    let dates = story.actions.iter().filter_map(|(time, action)| match action {
        Action::Reserve { until, .. } | Action::Modify { until, .. } => {
            Some((time.as_secs() / 60, until.as_secs() / 60))
        }
        _ => None,
    });
    assert_eq!(dates.collect::<Vec<_>>(), [(0, 60), (45, 105), (90, 150), (135, 195)]);
}

#[test]
fn an_extension_that_fails_is_tried_again() {
    let script = Script { extends: Box::new(|now| now > mins(55)), ..Script::default() };
    let story = run(&[90, 10].map(|minutes| cell(&count_of(3), Some(3), minutes)), &limits(8), script);
    assert_eq!((story.reserves().len(), story.start_minutes()), (1, vec![0, 95]));
}

#[test]
fn the_next_cell_gets_a_new_hold_when_the_old_one_cannot_be_extended() {
    for first in [45, 90] {
        let script = Script { extends: Box::new(|_| false), ..Script::default() };
        let story = run(&[first, 10].map(|minutes| cell(&count_of(3), Some(3), minutes)), &limits(8), script);
        assert_eq!((story.starts[1].hold, story.start_minutes()), (Some(1), vec![0, first + 5]));
    }
}

#[test]
fn a_cell_waits_for_seats_or_a_new_hold_when_growth_fails() {
    let place = count_of(4);
    let script = Script { grows: Box::new(|_| false), ..Script::default() };
    let story = run(&[cell(&place, Some(2), 30), cell(&place, Some(4), 20)], &limits(8), script);
    assert_eq!((story.size(0), story.size(1), story.starts[1].hold), (vec![2], vec![4], Some(1)));
}

#[test]
fn cells_take_turns_where_only_the_seats_for_one_can_be_had() {
    let capacity = Box::new(|_: &str, parts: &[shakedown_scheduler::HoldPart]| parts[0].count <= 3);
    let story = run(&threes(3, 9), &limits(8), Script { capacity, grows: Box::new(|_| false), ..Script::default() });
    assert_eq!((story.start_minutes(), story.size(1)), (vec![0, 25, 50], vec![3]));
}

#[test]
fn with_no_capacity_anywhere_the_cells_never_run_and_the_others_do() {
    let demands = [threes(2, 7), vec![plain("a", 10)]].concat();
    let story = run(&demands, &limits(8), Script { capacity: Box::new(|_, _| false), ..Script::default() });
    assert_eq!(
        story.finishes.into_values().collect::<Vec<_>>(),
        [Finish::NotReserved(1), Finish::NotReserved(1), Finish::Attempted]
    );
}

#[test]
fn a_cell_too_large_for_any_region_does_not_take_the_smaller_ones_with_it() {
    let capacity = Box::new(|_: &str, parts: &[shakedown_scheduler::HoldPart]| parts[0].count <= 2);
    let demands = [cell(&count_of(8), Some(8), 30), cell(&count_of(8), Some(2), 20)];
    let story = run(&demands, &limits(8), Script { capacity, grows: Box::new(|_| false), ..Script::default() });
    assert_eq!(story.order(), [1]);
    assert!(matches!(story.finishes[&0], Finish::NotReserved(_)));
}

#[test]
fn cells_of_unknown_peak_start_together_on_the_whole_count_and_never_beside_a_known_one() {
    let mut demands = vec![cell(&count_of(7), None, 20); 3];
    demands.push(cell(&count_of(7), Some(1), 10));
    let story = smoothly(&demands);
    assert_eq!((story.start_minutes(), story.size(0)), (vec![0, 0, 0, 25], vec![7, 1]));
}

#[test]
fn a_cell_that_needs_more_than_the_count_gets_it_and_runs_alone() {
    let story = smoothly(&[cell(&count_of(4), Some(10), 30), cell(&count_of(4), Some(1), 20)]);
    assert_eq!((story.start_minutes(), story.size(0)), (vec![0, 35], vec![10, 1]));
}

#[test]
fn cells_of_another_platform_or_type_get_holds_of_their_own() {
    let linux = cell(&count_of(7), Some(2), 30);
    let rhel = Demand { platform: Some(Platform::Rhel), ..cell(&count_of(7), Some(3), 20) };
    let small = with_peak(Demand { instance: Some(SMALL.into()), ..cell(&count_of(7), None, 10) }, &[(SMALL, 4)]);
    let expected = [[(BIG, Platform::Linux, 2)], [(BIG, Platform::Rhel, 3)], [(SMALL, Platform::Linux, 4)]];
    assert_eq!(sought(&smoothly(&[linux, rhel, small])), expected);
}

#[test]
fn a_head_node_of_a_type_that_the_variable_does_not_name_takes_no_seat() {
    let demand = with_peak(cell(&count_of(7), None, 20), &[(BIG, 2), (SMALL, 1)]);
    assert_eq!(sought(&smoothly(std::slice::from_ref(&demand))), [[(BIG, Platform::Linux, 2)]]);
    let own = Demand { instance: Some(SMALL.into()), ..demand };
    assert_eq!(sought(&smoothly(&[own])), [[(SMALL, Platform::Linux, 1), (BIG, Platform::Linux, 2)]]);
}

#[test]
fn several_parts_are_sought_together_and_one_that_the_peak_leaves_out_is_reserved_whole() {
    let place = variable("V", vec![part(Grouped, BIG, 510), part(OnDemand, SMALL, 1)]);
    assert_eq!(
        sought(&smoothly(&[cell(&place, Some(500), 20)])),
        [[(BIG, Platform::Linux, 500), (SMALL, Platform::Linux, 1)]]
    );
}

#[test]
fn the_scarcest_part_limits_the_cells_at_once() {
    let place = variable("V", vec![part(Grouped, BIG, 10), part(OnDemand, SMALL, 1)]);
    let story = smoothly(&vec![with_peak(cell(&place, None, 20), &[(BIG, 2), (SMALL, 1)]); 2]);
    assert_eq!((story.start_minutes(), &story.sizes[&0]), (vec![0, 25], &vec![vec![2, 1]]));
}

#[test]
fn grow_reservations_exceeds_the_count_to_shorten_the_run() {
    let story = run(&threes(7, 7), &Limits { grow_reservations: true, ..limits(8) }, Script::default());
    assert_eq!((story.most_running, story.size(0)[0]), (7, 21));
}

#[test]
fn kept_instances_still_fill_their_seats() {
    let story = run(&threes(4, 7), &limits(8), keeping(0));
    assert_eq!((story.start_minutes(), story.size(0)), (vec![0, 0, 25, 50], vec![6]));
    assert_eq!(run(&threes(2, 3), &limits(8), keeping(0)).size(0), [3, 6]);
}

#[test]
fn kept_instances_fill_seats_of_a_later_hold_in_their_zone() {
    let second = variable("W", vec![part(OnDemand, BIG, 2)]);
    let demands = [cell(&count_of(3), Some(3), 40), cell(&second, Some(2), 20)];
    let script = Script {
        attempt: Box::new(|_, demand| Attempt { teardown: Duration::ZERO, instances_gone: false, ..passing(demand) }),
        ..Script::default()
    };
    assert_eq!(run(&demands, &Limits { sequential: true, ..limits(8) }, script).size(1), [2, 5]);
}

#[test]
fn a_block_is_never_modified_and_two_variables_take_turns_on_it() {
    let [first, second] = ["V", "W"].map(|name| variable(name, vec![part(Block, BIG, 4)]));
    let story = smoothly(&[cell(&first, Some(2), 90), cell(&first, Some(2), 10), cell(&second, Some(2), 20)]);
    assert_eq!(story.time_of(|action| matches!(action, Action::Modify { .. })), None);
    assert_eq!((story.start_minutes(), story.size(0), story.size(1)), (vec![0, 0, 95], vec![4], vec![2]));
}

#[test]
fn a_block_is_looked_up_again_for_a_cell_that_would_outlast_what_is_known_of_it() {
    let place = variable("V", vec![part(Block, BIG, 2)]);
    let story = smoothly(&vec![cell(&place, Some(2), 25); 3]);
    assert_eq!(story.starts.iter().map(|start| start.hold).collect::<Vec<_>>(), [Some(0), Some(0), Some(1)]);
}

#[test]
fn a_target_that_reserves_nothing_runs_the_cells_together_in_their_first_region() {
    let story = run(&threes(3, 3), &Limits { reserves: false, ..limits(8) }, Script::default());
    assert!(story.starts.iter().all(|start| start.region == "a" && start.at.is_zero()));
}
