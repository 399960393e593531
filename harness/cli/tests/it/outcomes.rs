//! How cells end, and the exit status that follows.

use shakedown_journal::{Cause, Outcome};

use crate::project::Project;

const PASS: &str = "steps: [{run: 'true'}]";

/// A project with one test for each scenario, `test_0` and so on.
fn project(scenarios: &[&str]) -> Project {
    let project = Project::new();
    let names: Vec<_> = (0..scenarios.len()).map(|number| format!("test_{number}")).collect();
    for (name, scenario) in names.iter().zip(scenarios) {
        project.scenario(name, scenario);
    }
    project.suite(&names.iter().map(String::as_str).collect::<Vec<_>>(), "regions: [us-east-1]");
    project
}

fn outcomes(project: &Project) -> Vec<Outcome> {
    project.journal().cells.iter().map(|record| record.verdict().0).collect()
}

#[test]
fn a_typo_ends_its_own_cells_in_error_and_strict_refuses_the_run() {
    let project = project(&[PASS, "steps: [{expect: regoin == ''}]"]);
    project.run("run -c suite.yaml --strict").exits(2).says("did you mean `region`");
    project.run("run -c suite.yaml test_1").exits(2);
    assert!(!project.root().join("reports").exists());
    for flags in ["", "--suppress-validators ALL"] {
        project.run(&format!("run -c suite.yaml {flags}")).exits(3);
        assert_eq!(outcomes(&project), [Outcome::Passed, Outcome::Error]);
    }
}

#[test]
fn a_run_in_which_nothing_was_tested_is_not_green() {
    let project = project(&[
        "requires: region == 'eu-west-1'\nsteps: [{run: 'true'}]",
        "steps: [{if: 'false', run: 'true'}]",
        "steps: []",
    ]);
    project.run("run -c suite.yaml").exits(5);
    assert_eq!(outcomes(&project), [Outcome::Skipped; 3]);
    project.run("run -c suite.yaml -r eu-west-9").exits(5).says("regions: us-east-1");
}

#[test]
fn a_skip_for_what_the_target_lacks_is_not_green_unless_allowed() {
    let template = "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}";
    for lacking in ["requires: target == 'aws'\nsteps: [{run: 'true'}]", "stacks: {a: {template: t.yaml}}"] {
        let project = project(&[PASS, lacking]);
        project.write("templates/t.yaml", template).run("run -c suite.yaml").exits(3);
        assert_eq!(project.journal().cells[1].verdict().1.unwrap().cause, Cause::Lacking);
        project.run("run -c suite.yaml --allow-skips").exits(0);
    }
}

#[test]
fn a_cell_that_passes_on_its_retry_is_flaky_and_one_that_fails_twice_keeps_its_first_cause() {
    let second_time = |then: &str| {
        format!("steps:\n  - run: test -e \"$PROJECT/{then}\" || {{ touch \"$PROJECT/{then}\"; exit 9; }}; exit {then}")
    };
    let project = project(&[&second_time("0"), &second_time("7")]);
    project.run("run -c suite.yaml --retry-on-failures").exits(1);
    assert_eq!(outcomes(&project), [Outcome::Flaky, Outcome::Failed]);
    assert!(project.journal().cells[1].verdict().1.unwrap().summary.ends_with("exited 9"));
    assert!(project.read("reports/latest/test_report.xml").contains("<flakyFailure"));
}

#[test]
fn cells_run_side_by_side() {
    let meet = |own: &str, other: &str| {
        format!(
            "steps:\n  - run: touch \"$PROJECT/{own}\"; test -e \"$PROJECT/{other}\"\n    eventually: {{within: 3s, every: 10ms}}"
        )
    };
    project(&[&meet("a", "b"), &meet("b", "a")]).run("run -c suite.yaml").exits(0);
    project(&[&meet("a", "b"), &meet("b", "a")]).run("run -c suite.yaml -n 1").exits(1);
}

#[test]
fn max_failures_stops_the_run_and_rerun_does_the_rest() {
    let project = project(&["steps: [{run: 'test -e \"$PROJECT/mended\"'}]"; 4]);
    project.run("run -c suite.yaml --sequential --max-failures 2").exits(1);
    assert_eq!(outcomes(&project), [Outcome::Failed, Outcome::Failed, Outcome::Error, Outcome::Error]);
    project.write("mended", "").run("rerun").exits(0);
    assert_eq!(outcomes(&project), [Outcome::Passed; 4]);
}

#[test]
fn the_runs_time_limit_ends_its_cells_in_error() {
    let project = project(&["steps: [{run: sleep 600, undo: 'touch \"$PROJECT/undone\"'}]"]);
    project.run("run -c suite.yaml --time-limit 3s").exits(3).says("time limit");
    assert!(project.root().join("undone").exists());
}

#[test]
fn an_option_of_aws_is_refused_on_the_local_target() {
    let project = project(&[PASS]);
    for flags in [
        "--custom-ami ami-1",
        "--vpc-stack v",
        "--reports cw",
        "--reserve-in us-east-1",
        "--key-name k --key-path suite.yaml",
    ] {
        project.run(&format!("run -c suite.yaml {flags}")).exits(2).says("add `--target aws`");
    }
    project.run("run -c suite.yaml --reports html junitxml json").exits(0);
}

#[test]
fn a_mistake_in_the_settings_is_named_with_its_line() {
    let project = project(&[PASS]);
    for (settings, message) in [
        ("\ntargt = 'aws'", "did you mean `target`"),
        ("\ntarget = ", ""),
        ("[prices]\nc5 = 'dear'", "expected"),
        ("\nssh_allowed_cidr = '10.0.0.1'", "CIDR"),
    ] {
        project
            .write("shakedown.toml", settings)
            .run("run -c suite.yaml")
            .exits(2)
            .says("shakedown.toml:2")
            .says(message);
    }
}

#[test]
fn plan_forecasts_and_creates_nothing() {
    let project = Project::new();
    project.scenario("test_a", "estimate: 1h\npeak_instances: 3\nsteps: [{run: 'true'}]");
    let place = "regions: [{{ c5_xlarge_CAPACITY_RESERVATION_3_INSTANCES_2_HOURS }}], instances: [c5.xlarge], oss: [rocky8, rocky9]";
    project.suite(&["test_a"], place).write("shakedown.toml", "target = 'aws'\n[prices]\n'c5.xlarge' = 1.0");
    let plan = project.run("plan -c suite.yaml").exits(0).says("2h 10m").says("6.50");
    assert_eq!(project.run("run --dry-run -c suite.yaml").exits(0).stdout, plan.stdout);
    assert!(!project.root().join("reports").exists());
}

#[test]
fn schemas_and_completions_are_printed() {
    let project = Project::new();
    for (file, pointer) in [
        ("scenario", "/$defs/Step/properties/eventually"),
        ("steps", "/properties/results"),
        ("settings", "/properties/external"),
        ("twin", "/properties"),
    ] {
        let schema: serde_json::Value =
            serde_json::from_str(&project.run(&format!("schema {file}")).exits(0).stdout).unwrap();
        assert!(schema.pointer(pointer).is_some(), "{file}: {schema:#}");
    }
    project.run("completions bash").exits(0).says("--keep-failed");
}

#[test]
fn a_presigned_url_in_the_suite_reaches_its_step_and_no_record() {
    let project = project(&["steps: [{expect: test_config.url is endingwith('=abc' ~ '123')}, {run: 'false'}]"]);
    let config = "      test-config: {url: '{{ URL }}'}\n      dimensions:";
    project.write("suite.yaml", project.read("suite.yaml").replace("      dimensions:", config));
    project
        .run("run -c suite.yaml --var URL=https://127.0.0.1/a?X-Amz-Signature=abc123")
        .exits(1)
        .says("false: exited 1");
    crate::project::Ran::from(project.program("grep").args(["-r", "abc123", "reports"]).output().unwrap()).exits(1);
    project.run("rerun").exits(2).says("presigned URL");
}
