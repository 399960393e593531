//! Over several nights: metrics, quarantine, owners, and what history says.

use serde_json::{Value, json};

use crate::deploying::{REGION, on_moto};
use crate::project::{Project, Ran};

const RUN: &str = "run -c suite.yaml";

/// A cell for each of two OSes runs the script in the project's file of that name.
fn project() -> Project {
    let project = Project::new();
    let scenario =
        "owner: storage\nsteps:\n  - {name: mount, env: {OS: '{{ os }}'}, run: 'bash \"$PROJECT/$OS\" # known hang'}";
    project.scenario("test_it", scenario).suite(&["test_it"], "regions: [us-east-1], oss: [rhel8, rhel9]");
    project
}

fn night(project: &Project, rhel8: &str, rhel9: &str) -> Ran {
    project.write("rhel8", rhel8).write("rhel9", rhel9).run(RUN)
}

fn history(project: &Project, options: &str) -> Value {
    serde_json::from_str(&project.run(&format!("history --format json {options}")).exits(0).stdout).unwrap()
}

#[test]
fn a_metric_is_held_to_its_limit_and_after_three_runs_to_its_baseline_until_a_new_level_is_accepted() {
    let (project, moto) = on_moto(Project::new());
    let scenario = r#"
steps:
  - for_each: "[8, 64]"
    run: cat "$PROJECT/number"
    metrics: {latency: {value: stdout | float, unit: us, better: lower, limit: 20, tolerance: 10%}}
"#;
    let measure = |number: &str, options: &str| {
        project.one_cell(scenario).write("number", number).run(&format!("{RUN} --target aws {options}"))
    };
    measure("21", "").exits(1).says("latency[8] is 21 us, beyond its limit of 20 us");
    measure("nan", "").exits(1);
    for number in ["10", "15", "9"] {
        measure(number, "").exits(0).says("no baseline yet for 2 metrics");
    }
    measure("11.5", "").exits(1).says("over 10% worse than its baseline of 10 us");
    measure("11", "--reports cw").exits(0);
    assert!(project.read("reports/latest/test_report.xml").contains(r#"name="metric.latency[64]" value="11""#));
    let counts: Value = serde_json::from_str(&project.read("reports/latest/test_report.json")).unwrap();
    assert_eq!(counts["metrics"]["s/test_a.py::test_it[us-east-1-None]"]["latency[8]"]["baseline"], 10.0);
    assert!(moto.call(REGION, "cloudwatch", "list_metrics", json!({})).to_string().contains("latency[64]"));

    measure("18", "--accept-metrics").exits(0);
    measure("19", "").exits(0);
    project.run("history --target aws").says("latency[64]: 10 15 9 11 18 19 us (baseline 18.5)");
}

#[test]
fn a_judged_metric_must_say_which_way_is_better() {
    let project = Project::new();
    project.one_cell("steps: [{metrics: {a: {value: '1', limit: 2}}}]").run(RUN).exits(2).says("better: lower");
}

#[test]
fn only_the_failure_that_a_quarantine_names_is_excused_and_only_until_its_day() {
    let project = project();
    let entry = |until: &str| {
        format!("[[quarantine]]\ncells = '*rhel9*'\nmatching = 'known hang'\nticket = 'T-1'\nuntil = {until}")
    };
    let (hang, other) = ("echo known hang; seq 100; exit 1", "echo crash; exit 1");
    project.write("shakedown.toml", entry("2999-01-01"));
    night(&project, "", hang).exits(0).says("1 passed, 1 quarantined").says("Quarantined: 1 cell.");
    let junit = project.read("reports/latest/test_report.xml");
    assert!(junit.contains("<skipped message=\"quarantined (T-1)") && !junit.contains("<failure"), "{junit}");
    night(&project, "", other).exits(1).says("Quarantined: 0 cells.");
    night(&project, hang, hang).exits(1).says("1 failed, 1 quarantined");
    night(&project, "", "").exits(0).says("T-1 may be over");

    project.write("shakedown.toml", entry("2020-01-01"));
    night(&project, "", hang).exits(1).says("1 failed").says("T-1 expired on 2020-01-01");
    night(&project, "", "").exits(1);
    project.write("shakedown.toml", entry("2999-01-01").replace("ticket = 'T-1'", "")).run(RUN).exits(2).says("ticket");
    project
        .write("shakedown.toml", entry("2999-01-01").replace("known hang", ".*"))
        .run(RUN)
        .exits(2)
        .says("shakedown.toml:3");
}

#[test]
fn a_second_failure_is_not_hidden_behind_a_quarantined_one() {
    let project = Project::new();
    project.write("shakedown.toml", "[[quarantine]]\ncells = '*'\nmatching = 'hang'\nticket = 'T'\nuntil = 2999-01-01");
    project.one_cell("steps: [{run: 'echo hang; false', continue_on_failure: true}, {run: 'false'}]").run(RUN).exits(1);
}

#[test]
fn owners_head_the_summary_and_another_output_makes_a_failure_new() {
    let project = project();
    project.write("shakedown.toml", "[owners]\n'*rhel9*' = 'kernel'");
    night(&project, "echo warning at 01:00; exit 1", "echo warning; exit 1").exits(1);
    let summary = project.read("reports/latest/summary.md");
    let of_storage = summary.split("## Owner: storage").nth(1).unwrap();
    assert!(
        summary.contains("## Owner: kernel") && of_storage.contains("rhel8") && !of_storage.contains("rhel9"),
        "{summary}"
    );
    night(&project, "echo warning at 02:00; exit 1", "").says("(product; known)");
    night(&project, "echo segmentation fault; exit 1", "").says("(product; new)");
    let stopped = project.run(&format!("{RUN} --sequential --max-failures 1")).says("in error (interruption)");
    assert!(!stopped.stdout.contains("new)"), "{stopped:?}");
}

#[test]
fn a_run_and_its_rerun_give_each_cell_once() {
    let project = project();
    night(&project, "", "exit 1").exits(1);
    let first = project.journal().info.id;
    project.write("rhel9", "").run("rerun").exits(0);
    project.run(&format!("report {first} reports/latest")).exits(0).says("2 cells (1 passed, 1 flaky)");
    assert!(project.read("reports/merged/test_report.xml").contains("<flakyFailure"));
}

#[test]
fn history_tells_a_broken_cell_from_one_that_comes_and_goes() {
    let project = project();
    for rhel8 in ["", "exit 1", "", "exit 1"] {
        night(&project, rhel8, "exit 1");
    }
    project.write("rhel8", "").run("rerun -o rhel8").exits(0);
    project.run("history").says("always fails in 1 of its cells").says("test_it[us-east-1-rhel9-None]");
    let (test, cells) = (&history(&project, "")["tests"][0], &history(&project, "--by cell")["cells"]);
    assert_eq!(test["failing_since"], test["first_failure"]);
    assert_eq!(
        [&cells[0]["pass_rate"], &cells[0]["flakiness"], &cells[1]["pass_rate"], &cells[1]["flakiness"]],
        [0.0, 0.0, 60.0, 60.0]
    );
}

#[test]
fn a_report_has_dollars_where_prices_are_set() {
    let (project, _moto) = on_moto(Project::new());
    project
        .scenario("test_it", "peak_instances: 2\nsteps: [{run: sleep 0.2}]")
        .suite(&["test_it"], "regions: [us-east-1], instances: [c5.xlarge]");
    let ran =
        project.write("shakedown.toml", "prices = {'c5.xlarge' = 36000}").run(&format!("{RUN} --target aws")).exits(0);
    let dollars: f64 = ran.stdout.split("or $").nth(1).unwrap().split(".\n").next().unwrap().parse().unwrap();
    assert!(dollars >= 4.0 && project.read("reports/latest/summary.md").contains("or $"), "{ran:?}");
}
