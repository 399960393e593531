use std::path::Path;
use std::process::Command;

use proptest::prelude::*;
use serde_json::{Value, json};
use shakedown_journal::{Cause, Event, Fault, Outcome, StepStatus, TargetKind};

use crate::synthetic::reserved_place;
use crate::{AWKWARD, Reported, Story, TEST, assert_has, cell, ending_in, fault, night, on, output_of, seeded, stack};

/// The test cases in a file, as Python's junitparser sees them.
pub fn parsed(path: &Path) -> Vec<Value> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/read_junit.py");
    serde_json::from_str(&output_of(Command::new("python3").arg(script).arg(path))).unwrap()
}

pub fn cases(story: &Story) -> Vec<Value> {
    parsed(&Reported::of(story).folder.join("test_report.xml"))
}

pub fn results(cases: &[Value]) -> Vec<&str> {
    cases.iter().map(|case| case["result"].as_str().unwrap()).collect()
}

#[test]
fn a_case_has_the_names_and_properties_that_ci_reads() {
    let mut story = night(0, [(on("rhel9"), None), (cell(TEST, reserved_place(), "c5n.18xlarge", "rhel8"), None)]);
    let [plain, reserved] = &cases(&story)[..] else { panic!() };
    assert_eq!(plain["classname"], "disks.test_mount");
    assert_eq!(plain["name"], "test_it[us-east-1-c5.xlarge-rhel9-slurm-None]");
    assert_eq!(plain["time"], 60.0);
    assert_eq!(
        plain["properties"],
        json!({"region": "us-east-1", "instance": "c5.xlarge", "os": "rhel9", "scheduler": "slurm", "feature": "mount"})
    );
    assert_eq!(reserved["name"], "test_it[reserved-c5n.18xlarge-rhel8-slurm-None]");
    assert_eq!(reserved["properties"]["region"], "eu-north-1");
    story.info.target = TargetKind::Local;
    assert_eq!(cases(&story)[0]["classname"], "local.disks.test_mount");
}

#[test]
fn a_failure_shows_its_values_its_place_and_the_command_that_repeats_it() {
    let failure = Fault::new(Cause::Step, "expected n == 2").detail("n = 1\noutput:\n\tone").at("scenario.yaml:7");
    let reported = Reported::of(&ending_in([Some(failure), fault(Cause::Quota), fault(Cause::Lacking), None]));
    let cases = parsed(&reported.folder.join("test_report.xml"));
    assert_eq!(results(&cases), ["Failure", "Error", "Skipped", "Passed"]);
    assert_eq!(cases[0]["message"], "expected n == 2");
    let text = cases[0]["text"].as_str().unwrap();
    assert_has(text, &["at scenario.yaml:7\nn = 1\noutput:\n    one"]);
    let command = shlex::split(text.lines().last().unwrap()).unwrap();
    assert_eq!(command, ["shakedown", "rerun", reported.folder.to_str().unwrap(), &on("os0").id]);
    let own_file = reported.folder.join(reported.run.cells[0].folder()).join("results.xml");
    assert_eq!(parsed(&own_file), cases[..1]);
}

#[test]
fn retries_are_reruns_and_skipped_steps_are_shown() {
    let mut story = Story::new(TargetKind::Aws, 0, vec![on("flaky"), on("failing")]);
    let [first, second] = ["first", "second"].map(|summary| Some(Fault::new(Cause::Step, summary)));
    for (cell, last, outcome, verdict) in [(0, None, Outcome::Flaky, None), (1, second, Outcome::Failed, first.clone())]
    {
        story.start(cell);
        story.tell(Event::AttemptEnded { cell, fault: first.clone() });
        story.start(cell);
        story.step(cell, "needs a GPU", StepStatus::Skipped, 0, None);
        story.tell(Event::AttemptEnded { cell, fault: last });
        story.tell(Event::CellEnded { cell, outcome, fault: verdict });
    }
    story.tell(Event::RunEnded {});
    let cases = cases(&story);
    assert_eq!(results(&cases), ["Passed", "Failure"]);
    assert_eq!(cases[0]["reruns"], json!([["FlakyFailure", "first"]]));
    assert_eq!((&cases[1]["message"], &cases[1]["reruns"]), (&json!("first"), &json!([["RerunFailure", "second"]])));
    assert_eq!(
        (&cases[0]["properties"]["flaky"], &cases[0]["properties"]["skipped_steps"]),
        (&json!("true"), &json!("1"))
    );
    assert_eq!(cases[0]["output"], "skipped needs a GPU");
}

#[test]
fn a_leak_a_signal_or_a_crash_is_an_erring_case_though_every_cell_passed() {
    let [mut leaked, mut signalled, mut killed] = [(); 3].map(|()| ending_in([None]));
    let id = leaked.create(stack("sd-1"), None, 1);
    leaked.tell(Event::Leaked { id, reason: "DELETE_FAILED".into() });
    signalled.tell(Event::Stopping { reason: "SIGINT".into(), signal: Some(2) });
    killed.lines.pop();
    for (story, says) in
        [(leaked, "sd-1 in us-east-1 was left behind: DELETE_FAILED"), (signalled, "signal 2"), (killed, "not ended")]
    {
        let cases = cases(&story);
        assert_eq!(results(&cases), ["Passed", "Error"]);
        assert_has(cases[1]["message"].as_str().unwrap(), &[says]);
    }
}

fn saying(text: &str) -> Story {
    let mut story = night(0, [(on(text), Some(Fault::new(Cause::Step, text).detail(text).at(text)))]);
    story.step(0, text, StepStatus::Failed, 1, None);
    story.tell(Event::Note { cell: Some(0), message: text.into() });
    story.create(stack(text), None, 1);
    story
}

#[test]
fn colour_codes_and_forbidden_characters_leave_no_trace() {
    assert_eq!(cases(&saying(AWKWARD))[0]["message"], "red  ]]>  </script><!-- <b id=made>&amp; ``` end");
    let xml = Reported::of(&saying(AWKWARD)).read("test_report.xml");
    assert!(!xml.contains("[31m") && !xml.contains("&#27;"), "{xml}");
}

#[test]
fn an_escape_sequence_without_an_end_hides_only_its_own_line() {
    assert_eq!(shakedown_report::plain("one\x1b]0;title\ntwo\r\n10%\r20%"), "one\ntwo\n10%\n20%");
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn any_text_gives_well_formed_xml(text in r#"([\x00-\x20]|[\x7f-\x9f]|\x1b|\x{fffe}|\x{ffff}|[<>&"'m]|\[|\]\]>|\PC){0,40}"#) {
        let xml = Reported::of(&saying(&text)).read("test_report.xml");
        prop_assert_eq!(xml.find(['\u{fffe}', '\u{ffff}']), None);
        let document = roxmltree::Document::parse(&xml).unwrap();
        prop_assert_eq!(document.descendants().filter(|node| node.has_tag_name("failure")).count(), 1);
    }
}
