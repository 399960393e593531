//! The console owns standard output, so each test starts itself again as a child that plays a run to it.

use std::path::Path;
use std::process::{Command, Stdio};

use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Run, StepStatus, TargetKind};
use shakedown_report::{Console, say};

use crate::{AWKWARD, Story, assert_has, on, output_of, stack};

const CHILD: &str = "SHAKEDOWN_TEST_PLAYS_A_RUN";

fn story() -> Story {
    let mut story = Story::new(TargetKind::Aws, 0, (0..40).map(|at| on(&format!("os{at}"))).collect());
    story.tell(Event::Account { region: "us-east-1".into(), account: "012345678901".into() });
    let [region, name, zone, instance_type] = ["us-east-1", "sd-r1", "use1-az2", "c5.xlarge"].map(String::from);
    story.create(Resource::Reservation { region, name, zone, instance_type, count: 4 }, None, 1);
    let id = story.create(stack("sd-net"), None, 1);
    (0..40).for_each(|cell| story.start(cell));
    story.files.push(("step.log".into(), format!("from the step\n{AWKWARD}")));
    story.step(0, "mount it\x1b]0;title\x07", StepStatus::Failed, 60, Some("step.log".into()));
    story.tell(Event::Note { cell: Some(0), message: "a `finally` step failed".into() });
    story.end(0, Outcome::Failed, Some(Fault::new(Cause::Step, "expected n == 2").detail(AWKWARD).at("s.yaml:7")));
    (1..40).for_each(|cell| story.end(cell, Outcome::Passed, None));
    story.tell(Event::Leaked { id, reason: "DELETE_FAILED".into() });
    story.tell(Event::RunEnded {});
    story
}

/// In the parent, `wrapper` with the arguments that start the child. In the child, it plays the run and exits.
fn child(wrapper: &[&str], show_output: bool) -> Command {
    if std::env::var_os(CHILD).is_some() {
        play(show_output);
        std::process::exit(0);
    }
    let mut command = Command::new("env");
    command.args(wrapper).arg(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(CHILD, "1").env("TERM", "xterm");
    command
}

fn play(show_output: bool) {
    // Waits for the parent to close its ends of the pipes, if it has any.
    if !std::io::IsTerminal::is_terminal(&std::io::stdin()) {
        std::io::read_to_string(std::io::stdin()).unwrap();
    }
    let (story, console) = (story(), Console::new(show_output));
    let mut listener = console.clone().into_listener();
    let mut run = Run::new(story.started, story.info.clone(), story.cells.clone());
    listener(&run, &story.first_line());
    for line in &story.lines {
        run.apply(line.clone()).unwrap();
        listener(&run, line);
    }
    if show_output {
        console.print_output("a cell", &format!("from the step\n{AWKWARD}"));
    }
    say!("the closing text");
}

#[test]
fn a_pipe_gets_plain_timestamped_lines() {
    let text = output_of(&mut child(&[], false));
    let id = on("os0").id;
    assert_has(
        &text,
        &[
            "01:00:00Z run      20261201-010000-aws: 40 cells on the aws target\n",
            "01:00:00Z account  012345678901 in us-east-1\n",
            "01:00:01Z reserved reservation sd-r1 of c5.xlarge at use1-az2 in us-east-1: 4 seats\n",
            &format!("01:00:02Z start    {id}\n"),
            &format!("01:01:02Z note     {id}: a `finally` step failed\n"),
            &format!("01:01:02Z FAILED   {id} in 1m 00s\n    expected n == 2\n    at s.yaml:7\n    red "),
            "01:01:02Z LEAKED   stack sd-net in us-east-1\n    DELETE_FAILED\n",
        ],
    );
    assert_eq!(text.matches("Z passed ").count(), 39);
    assert!(!text.contains(|c: char| c.is_control() && c != '\n') && !text.contains("from the step"), "{text:?}");
}

#[test]
fn show_output_prints_a_steps_log() {
    assert_has(
        &output_of(&mut child(&[], true)),
        &[": mount it (failed in 1m 00s)\n", "Z output   a cell | from the step\n", "Z output   a cell | red "],
    );
}

#[test]
fn a_closed_standard_output_stops_nothing() {
    let mut child = child(&[], true).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    // The test harness announces the test, and would not survive a closed pipe.
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    lines.find(|line| line.as_ref().unwrap().starts_with("running")).unwrap().unwrap();
    drop(lines);
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_terminal_gets_live_rows_that_fit_it_and_are_gone_at_the_end() {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/on_terminal.py");
    let text = output_of(&mut child(&["python3", script.to_str().unwrap(), "8"], false));
    assert_has(&text, &["0/40 0 passed; 40 running", "test_it: mount it [us-east-1", "38 passed, 1 failed; 1 running"]);
    assert!(!text.contains("\x1b]") && !text.contains(['\x07', '\0']), "{text:?}");
    let cursor_up = regex::Regex::new(r"\x1b\[(\d+)A").unwrap();
    let tallest = cursor_up.captures_iter(&text).map(|found| found[1].parse::<u32>().unwrap() + 1).max();
    assert_eq!(tallest, Some(8));
    let after_last_wipe = text.rsplit("\x1b[2K").next().unwrap();
    assert_eq!(shakedown_report::plain(after_last_wipe).trim(), "the closing text");
}
