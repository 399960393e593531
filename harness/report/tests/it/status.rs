use proptest::prelude::*;
use shakedown_journal::{Cause, Event, Run, Shard};
use shakedown_report::{exit_status, merged_exit_status};

use crate::{Story, ending_in, fault, folded, seeded, stack};

fn status(story: &Story) -> u8 {
    exit_status([&folded(story)])
}

pub fn shard(number: u32, total: u32, cells: usize) -> Story {
    let mut story = ending_in(vec![None; cells]);
    story.info.id += &format!("-{number}");
    (story.info.shard, story.info.shard_group) = (Some(Shard { number, total }), Some("group".into()));
    story
}

#[test]
fn the_first_status_that_applies_wins() {
    let skip = || fault(Cause::NotApplicable);
    assert_eq!(status(&ending_in([None, skip()])), 0);
    assert_eq!(status(&ending_in([])), 5);
    assert_eq!(status(&ending_in([skip()])), 5);
    assert_eq!(status(&ending_in([None, fault(Cause::Capacity)])), 3);
    let mut story = ending_in([fault(Cause::Capacity), fault(Cause::Step)]);
    assert_eq!(status(&story), 1);
    story.tell(Event::Stopping { reason: "SIGTERM".into(), signal: Some(15) });
    assert_eq!(status(&story), 143);
    let id = story.create(stack("s"), None, 1);
    assert_eq!(status(&story), 4);
    story.tell(Event::ResourceKept { id });
    assert_eq!(status(&story), 143);
}

#[test]
fn a_skip_for_what_the_target_lacks_is_green_only_when_allowed() {
    for (mut story, allowed) in [(ending_in([None, fault(Cause::Lacking)]), 0), (ending_in([fault(Cause::Lacking)]), 5)]
    {
        assert_eq!(status(&story), 3);
        story.info.allow_skips = true;
        assert_eq!(status(&story), allowed);
    }
}

#[test]
fn a_run_cut_short_at_any_line_is_not_green() {
    let mut story = ending_in([None, None]);
    assert_eq!(status(&story), 0);
    while story.lines.pop().is_some() {
        assert_eq!(status(&story), 3);
    }
}

#[test]
fn a_shard_answers_for_itself_until_it_is_merged() {
    for cells in [0, 1] {
        let run = folded(&shard(2, 3, cells));
        assert_eq!((exit_status([&run]), merged_exit_status([&run])), (0, 3));
    }
    assert_eq!(exit_status(&[folded(&shard(1, 2, 0)), folded(&shard(2, 2, 0))]), 5);
    assert_eq!(exit_status(&[folded(&shard(1, 2, 0)), folded(&shard(2, 2, 1))]), 0);
}

#[test]
fn a_run_from_elsewhere_does_not_stand_in_for_a_shard() {
    let mut of_another_night = shard(2, 2, 1);
    of_another_night.info.shard_group = Some("other".into());
    for stranger in [of_another_night, shard(2, 3, 1), ending_in([None])] {
        assert_eq!(merged_exit_status(&[folded(&shard(1, 2, 1)), folded(&stranger)]), 3);
    }
}

#[test]
fn a_run_given_twice_is_not_counted_as_two_green_ones() {
    assert_eq!(merged_exit_status(&[ending_in([None]), ending_in([None])].each_ref().map(folded)), 3);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn shards_are_green_only_when_each_is_there_once(mut numbers in prop::collection::vec(1..=3u32, 1..5)) {
        let runs: Vec<Run> = numbers.iter().map(|&number| folded(&shard(number, 3, 1))).collect();
        numbers.sort();
        prop_assert_eq!(merged_exit_status(&runs), if numbers == [1, 2, 3] { 0 } else { 3 });
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    /// Each run passes, fails, errs or skips, and may be partial.
    #[test]
    fn among_reruns_only_a_whole_pass_ends_a_failure(turns in prop::collection::vec((0..4usize, any::<bool>()), 2..6)) {
        let faults = [None, fault(Cause::Step), fault(Cause::Capacity), fault(Cause::NotApplicable)];
        let run = |(at, &(kind, is_partial)): (usize, &(usize, bool))| {
            let mut story = crate::night(9 - at as u32, [(crate::on("rhel9"), faults[kind].clone())]);
            story.info.policy.partial = is_partial.then(|| "its set-up".into());
            folded(&story)
        };
        let runs: Vec<Run> = turns.iter().enumerate().map(run).collect();
        let last_verdict = turns.iter().rfind(|turn| turn.0 == 1 || **turn == (0, false));
        prop_assert_eq!(merged_exit_status(runs.iter().rev()) == 1, last_verdict.is_some_and(|turn| turn.0 == 1));
    }
}
