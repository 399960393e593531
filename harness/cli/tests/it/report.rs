//! `report` and `history`, on the folders of real runs.

use std::fs;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::project::Project;

const REPORTS: [&str; 6] = [
    "report.html",
    "summary.md",
    "test_report.xml",
    "test_report.json",
    "failed_tests_config.yaml",
    "collected_tests.txt",
];

/// Two tests on two OSes. `test_b` fails on rhel9 if it is `broken`.
fn project(broken: bool) -> Project {
    let project = Project::new();
    project.suite(&["test_a", "test_b"], "regions: [us-east-1], oss: [rhel9, rocky9]");
    project.scenario("test_a", "steps:\n  - run: 'true'\n");
    set_broken(&project, broken);
    project
}

fn set_broken(project: &Project, broken: bool) {
    let expect = if broken { "os != 'rhel9'" } else { "os != 'other'" };
    project.scenario("test_b", &format!("steps:\n  - run: 'true'\n    expect: {expect}\n"));
}

/// Runs the suite, and returns the run's folder.
fn run(project: &Project, flags: &str, status: i32) -> String {
    project.run(&format!("run -c suite.yaml {flags}")).exits(status);
    format!("reports/{}.out", project.journal().info.id)
}

#[test]
fn report_rebuilds_the_same_files_from_the_journal() {
    let project = project(true);
    let folder = run(&project, "", 1);
    let cell = project.journal().cells[0].folder().join("results.xml").display().to_string();
    let paths = REPORTS.iter().chain([&cell.as_str()]).map(|name| format!("{folder}/{name}")).collect_vec();
    let before = paths.iter().map(|path| project.read(path)).collect_vec();
    paths.iter().for_each(|path| fs::remove_file(project.root().join(path)).unwrap());
    project
        .run("report")
        .exits(1)
        .says("3 passed, 1 failed")
        .says(&format!("shakedown rerun {folder} 's/test_a.py::test_b["));
    assert_eq!(paths.iter().map(|path| project.read(path)).collect_vec(), before);
}

#[test]
fn a_merge_is_green_only_with_every_shard_once() {
    let project = project(false).env([("GITHUB_STEP_SUMMARY", "step.md")]);
    let shard = |shard, build| run(&project, &format!("--shard {shard} --global-build-number {build}"), 0);
    let (first, second, of_another_build) = (shard("1/2", 7), shard("2/2", 7), shard("2/2", 8));
    project.write("step.md", "earlier\n");
    project.run(&format!("report {first} {second} --output-dir merged")).exits(0).says("4 cells (4 passed)");
    let counts: Value = serde_json::from_str(&project.read("merged/test_report.json")).unwrap();
    assert_eq!(counts["all"]["succeeded"], 4);
    assert!(project.read("step.md").starts_with(&format!("earlier\n{}", project.read("merged/summary.md"))));

    for (runs, says) in [
        (first.clone(), "shard 2/2 is missing"),
        (format!("{first} {second} {second}"), "shard 2/2 is given twice"),
        (format!("{first} {of_another_build}"), "is not a shard of the same run"),
    ] {
        project.run(&format!("report {runs} --output-dir merged")).exits(3).says(says);
        assert!(project.read("merged/test_report.xml").contains(says));
    }
}

#[test]
fn a_run_that_was_killed_is_reported_and_is_not_green() {
    let project = project(false);
    let journal = format!("{}/journal.jsonl", run(&project, "", 0));
    let whole = project.read(&journal);
    project.write(&journal, &whole[..whole.len() - 5]);
    project.run("report").exits(3).says("has not ended");
}

#[test]
fn report_refuses_what_it_cannot_merge_or_would_overwrite() {
    let project = project(false);
    project.run("report").exits(2).says("there is no run in reports/latest");
    let folder = run(&project, "", 0);
    let journal = project.read(format!("{folder}/journal.jsonl"));
    project.write("on-aws/journal.jsonl", journal.replace(r#""target":"local""#, r#""target":"aws""#));
    project.run(&format!("report {folder} on-aws")).exits(2).says("different targets");
    project.run(&format!("report {folder} --output-dir on-aws")).exits(2).says("holds a run");
    project.write("damaged/journal.jsonl", journal.replacen('\n', "\n?\n", 1));
    project.run("report damaged").exits(2).says("damaged/journal.jsonl:2");
    project
        .run(&format!("report {folder} --output-dir suite.yaml"))
        .exits(3)
        .says("cannot write suite.yaml/report.html");
    project.run(&format!("report {folder} --output-dir ./{folder}")).exits(0);
}

#[test]
fn history_shows_each_tests_record_on_one_target_worst_first() {
    let project = project(false);
    run(&project, "", 0);
    set_broken(&project, true);
    let first_failure = run(&project, "", 1);
    assert!(project.read("reports/latest/summary.md").contains("(product): new"));
    run(&project, "", 1);
    assert!(project.read("reports/latest/summary.md").contains("(product): known"));

    let history = |flags| -> Value {
        serde_json::from_str(&project.run(&format!("history --format json {flags}")).exits(0).stdout).unwrap()
    };
    let all = history("");
    let worst = &all["tests"][0];
    assert_eq!(
        (&all["runs"], &worst["test"], &worst["cells"]["failed"]),
        (&json!(3), &json!("s/test_a.py::test_b"), &json!(2))
    );
    assert_eq!(format!("reports/{}.out", worst["first_failure"]["id"].as_str().unwrap()), first_failure);
    assert_eq!(history("--last 1")["tests"][0]["pass_rate"], 50.0);

    let text = project.run("history ::test_b").exits(0).stdout;
    let row = text.lines().last().unwrap().split_whitespace().collect_vec();
    assert_eq!((&row[..5], text.lines().count()), (&["3", "6", "66.7%", "0.0%", "0"][..], 4));
    project.run("history nothing").exits(5).says("no test with `nothing`");
    project.write("shakedown.toml", "target = 'aws'").run("history").exits(5).says("no run on the aws target");
}
