use shakedown_journal::{Cause, Event, Fault, Kept, Resource, TargetKind};
use shakedown_report::summary;
use shakedown_suite::Place;

use crate::synthetic::reserved_place;
use crate::{AWKWARD, Reported, Story, TEST, assert_has, cell, ending_in, fault, folded, night, on, stack};

fn closing(story: &Story) -> String {
    summary(&folded(story), "my runs/1.out".as_ref(), &Default::default())
}

#[test]
fn the_closing_text_has_every_failures_command_and_ends_in_the_verdict() {
    let failure = || Some(Fault::new(Cause::Step, "expected n == 2").at("scenario.yaml:7"));
    let mut story = ending_in([fault(Cause::Quota), failure(), None, failure(), fault(Cause::Lacking)]);
    story.info.target = TargetKind::Local;
    let [leaked, kept] = ["sd-1", "sd-2"].map(|name| story.create(stack(name), None, 0));
    story.tell(Event::Leaked { id: leaked, reason: "DELETE_FAILED".into() });
    story.tell(Event::ResourceKept { id: kept });
    story.tell(Event::CellKept { cell: 1, kept: Kept { cluster: Some("sd-c1".into()), ..Kept::default() } });
    assert_eq!(
        closing(&story),
        "\
2 cells failed (product): expected n == 2
  at scenario.yaml:7
  shakedown rerun 'my runs/1.out' 'disks/test_mount.py::test_it[us-east-1-c5.xlarge-os1-slurm-None]'
  shakedown rerun 'my runs/1.out' 'disks/test_mount.py::test_it[us-east-1-c5.xlarge-os3-slurm-None]'

1 cell in error (infrastructure): it went wrong
  shakedown rerun 'my runs/1.out' 'disks/test_mount.py::test_it[us-east-1-c5.xlarge-os0-slurm-None]'

1 cell skipped: it went wrong

Kept:
  stack sd-2 in us-east-1
  shakedown shell 'disks/test_mount.py::test_it[us-east-1-c5.xlarge-os1-slurm-None]' --run 'my runs/1.out'
  shakedown rerun 'my runs/1.out' 'disks/test_mount.py::test_it[us-east-1-c5.xlarge-os1-slurm-None]' --cluster sd-c1

Left behind:
  stack sd-1 in us-east-1: DELETE_FAILED

To remove what remains:
  shakedown clean 'my runs/1.out'

Resources were left behind: 5 cells (1 passed, 2 failed, 1 in error, 1 skipped) in 5m 00s on the local target, \
run 20261201-010000-aws.
The target lacks what some cells need; --allow-skips accepts that.
On the local target, region, instance and OS are only labels.
Report: my runs/1.out/report.html"
    );
}

#[test]
fn faults_that_differ_only_in_ids_are_one_group_named_by_what_sets_it_apart() {
    let regions = ["us-east-1", "eu-west-1", "us-west-2"];
    let cells = regions.into_iter().flat_map(|region| {
        let fault = Fault::new(Cause::Cluster, format!("cluster sd-{region} lost i-0a{}", region.len()));
        [("rhel9", Some(fault)), ("rocky8", None)]
            .map(|(os, fault)| (cell(TEST, Place::Region(region.into()), "c5.xlarge", os), fault))
    });
    assert_has(&closing(&night(0, cells)), &["3 cells failed (product; all 3 are rhel9): cluster … lost i-0a9"]);
}

#[test]
fn two_steps_that_fail_in_the_same_words_are_two_groups() {
    let story = ending_in([7, 9].map(|line| Some(Fault::new(Cause::Step, "it exited 1").at(format!("s.yaml:{line}")))));
    assert_eq!(closing(&story).matches("1 cell failed").count(), 2);
}

#[test]
fn a_reservation_counts_for_the_seats_it_held_and_its_cells_do_not_count_again() {
    let reserved = cell(TEST, reserved_place(), "c5n.18xlarge", "rhel9");
    let mut story = night(0, [(reserved, None)].into_iter().chain(vec![(on("rhel9"), None); 10]));
    let [region, name, zone, instance_type] = ["eu-north-1", "r", "eun1-az2", "c5n.18xlarge"].map(String::from);
    let id = story.create(Resource::Reservation { region, name, zone, instance_type, count: 8 }, None, 600);
    story.clock += 3600;
    story.tell(Event::Resized { id, count: 2 });
    story.remove(id, 1800);
    // 8 seats for an hour, 2 for half an hour, and ten unreserved cells with 3 instances for a minute.
    assert_has(&closing(&story), &["up to 9.5 instance-hours"]);
}

#[test]
fn text_from_tests_stays_inside_its_fence_and_off_the_terminal() {
    let story = ending_in([Some(Fault::new(Cause::Step, AWKWARD).detail("````\n# heading @someone"))]);
    assert!(!closing(&story).contains(|c: char| c.is_control() && c != '\n'));
    assert_has(&Reported::of(&story).read("summary.md"), &["\n`````text\nred ", "\n````\n# heading @someone\n`````\n"]);
}

#[test]
fn markdown_fits_a_comment_however_much_failed() {
    let distinct = |line| Some(Fault::new(Cause::Step, "é".repeat(3000)).at(format!("s.yaml:{line}")));
    let markdown = Reported::of(&ending_in((0..100).map(distinct))).read("summary.md");
    assert!((50_000..65_536).contains(&markdown.len()), "{}", markdown.len());
    assert!(markdown.ends_with("```\n\nThe rest is in `report.html`.\n"));
}

#[test]
fn markdown_says_what_is_new_known_and_fixed() {
    let reported = Reported::of_saved(|reports| {
        night(1, [(on("a"), fault(Cause::Step)), (on("b"), None), (on("c"), fault(Cause::Stack))]).save(reports);
        night(0, [(on("a"), fault(Cause::Step)), (on("b"), fault(Cause::Quota)), (on("c"), None)]).save(reports)
    });
    let fixed = format!("### Fixed\n\n```text\n{}\n", on("c").id);
    assert_has(
        &reported.read("summary.md"),
        &["(product): known\n", "(infrastructure): new\n", &fixed, "shakedown rerun"],
    );
}

#[test]
fn skips_for_different_values_keep_their_own_reasons() {
    let story = ending_in(["rhel8", "rhel9"].map(|os| Some(Fault::new(Cause::NotApplicable, format!("not on {os}")))));
    assert_has(&closing(&story), &["1 cell skipped: not on rhel8", "1 cell skipped: not on rhel9"]);
}
