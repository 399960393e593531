use shakedown_scheduler::{Demand, Limits};
use shakedown_suite::ReservationKind::OnDemand;

use crate::demands::*;
use crate::world::{Script, run};

#[test]
fn the_longest_cells_start_first_and_a_teardown_overlaps_the_next_cell() {
    let story = run(&[plain("a", 10), plain("a", 30), plain("a", 20)], &limits(1), Script::default());
    assert_eq!((story.order(), story.start_minutes()), (vec![1, 2, 0], vec![0, 30, 50]));
}

#[test]
fn each_region_has_its_own_slots_unless_the_run_is_sequential() {
    let demands = [plain("a", 10), plain("a", 10), plain("a", 10), plain("b", 20)];
    assert_eq!(run(&demands, &limits(2), Script::default()).start_minutes(), [0, 0, 0, 10]);
    let story = run(&demands, &Limits { sequential: true, ..limits(2) }, Script::default());
    assert_eq!((story.order(), story.start_minutes()), (vec![0, 1, 2, 3], vec![0, 10, 20, 30]));
}

#[test]
fn a_cluster_counts_until_it_is_gone_and_holds_up_no_cell_without_one() {
    let demands = [plain("a", 30), plain("a", 20), Demand { has_cluster: false, ..plain("a", 10) }];
    let story = run(&demands, &Limits { clusters: Some(1), ..limits(8) }, Script::default());
    assert_eq!((story.order(), story.start_minutes()), (vec![0, 2, 1], vec![0, 0, 35]));
}

#[test]
fn reserved_cells_go_before_longer_ones_and_keep_their_slot_between_turns() {
    let reserved = cell(&count_of(3), Some(3), 10);
    let story = run(&[plain("a", 90), reserved.clone(), reserved], &limits(1), Script::default());
    assert_eq!((story.order(), story.reserves().len()), (vec![1, 2, 0], 1));
}

#[test]
fn the_slot_is_still_there_wherever_the_hold_arrives() {
    let demands = [plain("a", 90), plain("b", 90), plain("c", 90), cell(&count_of(3), Some(3), 10)];
    let story =
        run(&demands, &limits(1), Script { capacity: Box::new(|region, _| region == "c"), ..Script::default() });
    assert_eq!((story.order(), story.start_minutes()), (vec![3, 0, 1, 2], vec![0, 0, 0, 10]));
}

#[test]
fn a_region_in_use_is_preferred_and_among_those_one_where_nobody_has_to_wait() {
    let reserved = cell(&count_of(3), Some(3), 10);
    let story = run(&[plain("c", 10), reserved.clone()], &limits(2), Script::default());
    assert_eq!(story.reserves()[0].1, ["c", "a", "b"]);
    let story = run(&[plain("b", 10), plain("b", 10), plain("c", 10), reserved], &limits(2), Script::default());
    assert_eq!(story.reserves()[0].1, ["c", "b", "a"]);
}

#[test]
fn a_region_that_was_full_is_tried_before_the_cells_are_given_up() {
    let second = variable("W", vec![part(OnDemand, BIG, 3)]);
    let demands = [cell(&count_of(3), Some(3), 40), cell(&second, Some(3), 10)];
    let story =
        run(&demands, &limits(1), Script { capacity: Box::new(|region, _| region == "a"), ..Script::default() });
    assert_eq!(story.reserves().iter().map(|(_, regions)| regions.concat()).collect::<Vec<_>>(), ["abc", "bc", "a"]);
    assert_eq!(story.start_minutes(), [0, 40]);
}
