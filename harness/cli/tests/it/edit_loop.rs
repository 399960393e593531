//! While a test is being written: live output, going on after a failure, and returning to a kept cell.

use std::io::{BufRead, BufReader};

use crate::deploying::{REGION, on_moto};
use crate::project::Project;

const RUN: &str = "run -c suite.yaml";
const ID: &str = "s/test_a.py::test_it[us-east-1-None]";
/// It goes on when the test makes the file `go`.
const WAITS: &str = r#"
steps:
  - name: wait for the word
    run: |
      echo "first line"
      touch "$PROJECT/began"
      until [ -e "$PROJECT/go" ]; do sleep 0.05; done
    undo: "true"
"#;

fn first_line_with(text: &str, options: &str) -> String {
    let project = Project::new();
    let mut running = project.one_cell(WAITS).start(&format!("{RUN} {options}"));
    let mut lines = BufReader::new(running.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let found = lines.find(|line| line.contains(text)).unwrap();
    project.write("go", "");
    running.finish().exits(0);
    found
}

#[test]
fn output_is_shown_with_its_cell_while_its_step_still_runs() {
    assert!(first_line_with("first line", "--show-output").ends_with(&format!("{ID} | first line")));
}

#[test]
fn a_quiet_run_says_what_it_waits_for() {
    assert!(first_line_with("waiting", "").contains(&format!("{ID}: wait for the word (")));
}

#[test]
fn status_and_report_show_a_live_run_as_running() {
    let project = Project::new();
    let running = project.one_cell(WAITS).start(&format!("{RUN} --repeat 2 -n 1"));
    project.await_file("began", "");
    let status = project.run("status").exits(0).says("is live").says("repeat1]: wait for the word (");
    status.says("1 cell for a turn in us-east-1").says("what step `wait for the word` made in us-east-1: ready");
    project.run("report").exits(3).says("Still running: 2 cells (0 passed, 2 running)");
    let junit = project.read("reports/latest/test_report.xml");
    assert_eq!((junit.matches("it is still running").count(), junit.matches("<error").count()), (2, 1), "{junit}");
    project.write("go", "");
    running.finish().exits(0);
    project.run("status").exits(0).says("has ended. Passed");
}

#[test]
fn every_failure_that_a_cell_went_on_after_is_reported() {
    let project = Project::new();
    let scenario = r#"
steps:
  - {name: odd, for_each: "[1, 2, 3]", expect: item == 2, continue_on_failure: true}
  - name: passes at the second try
    eventually: {within: 1m, every: 10ms}
    steps:
      - {run: 'test -e again || { touch again; exit 1; }', continue_on_failure: true}
  - {run: 'touch "$PROJECT/end"'}
"#;
    project.one_cell(scenario).run(RUN).exits(1);
    let fault = project.journal().cells[0].verdict().1.unwrap();
    let summaries: Vec<_> = fault.all().map(|it| it.summary.as_str()).collect();
    assert_eq!(summaries, [1, 3].map(|item| format!("odd: expected `item == 2` (for item = {item})")));
    assert!(project.root().join("end").exists() && project.read("reports/latest/test_report.xml").contains("item = 3"));
}

fn with_check(check: &str) -> String {
    format!(
        r#"
vars: {{password: "{{{{ random_password() }}}}"}}
stacks: {{main: {{template: t.yaml}}, late: {{template: t.yaml}}}}
steps:
  - name: prepare
    env: {{P: "{{{{ password }}}}"}}
    run: echo x >> "$PROJECT/prepared"; echo "$P" > made; echo 7
    capture: {{number: stdout | int}}
  - create_stack: late
  - env: {{P: "{{{{ password }}}}"}}
    run: echo "$P"; test "$(cat made)" = "$P"; {check}
    expect: [number == 7, stacks.late.Arn != stacks.main.Arn]
    capture: {{number: number + 0}}
  - {{name: last, expect: number == 7}}
"#
    )
}

#[test]
fn a_kept_cell_goes_on_from_its_failed_step_with_its_stacks_captures_files_and_secrets() {
    let (project, moto) = on_moto(Project::new());
    project.write("templates/t.yaml", "Resources: {T: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Arn: {Value: !Ref T}}");
    project
        .one_cell(&with_check("false"))
        .run(&format!("{RUN} --target aws --keep-failed"))
        .exits(1)
        .says("--reuse")
        .says("--from-step");
    let (first, stacks) = (project.journal().info.id, moto.stacks(REGION));
    project.one_cell(&with_check("exit 3")).run("rerun --from-step").exits(1).says("exited 3");
    project
        .one_cell(&with_check("true"))
        .run("rerun --from-step --show-output")
        .exits(0)
        .says("Partial pass")
        .says("| ****");
    project.run("rerun --from-step last").exits(0).says("before `last`");
    project.run("rerun --from-step lost").exits(2).says("there is no step `lost`");
    assert_eq!((project.read("prepared").as_str(), &moto.stacks(REGION)), ("x\n", &stacks));
    project.run(&format!("report {first} reports/latest")).exits(1);

    project.run(&format!("rerun {first} --reuse")).exits(0).says("Partial pass");
    assert_eq!((project.read("prepared").as_str(), &moto.stacks(REGION)), ("x\nx\n", &stacks));
    project.run("history --target aws").says("Runs on the aws target: 1,").says("  0.0%");
    project.run(&format!("clean {first}")).exits(0);
    project.run(&format!("rerun {first} --reuse")).exits(2).says("removed by `clean`");
    assert_eq!(moto.stacks(REGION), [""; 0]);
}

#[test]
fn a_cell_that_was_not_kept_cannot_be_resumed() {
    let project = Project::new();
    project.one_cell("steps: [{run: 'false'}]").run(RUN).exits(1);
    project.run("rerun --from-step").exits(2).says("--keep-failed");
}
