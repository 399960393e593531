//! Inputs that check nothing, or not what they seem to, and must not pass.

use shakedown_journal::{Cause, Outcome};
use shakedown_testkit::Moto;

use crate::project::{Project, serve};
use crate::teardown::{RUN, project};

const LOCAL: &str = "run -c suite.yaml";

#[test]
fn a_cell_whose_every_step_is_skipped_is_skipped() {
    let project = Project::new();
    let idle = "- {undo: 'true'}\n";
    for (scenario, cause, status) in [
        (format!("steps:\n{idle}- {{if: target == 'aws', run: 'true'}}"), Cause::Lacking, 3),
        (
            format!("vars: {{real: \"{{{{ target == 'aws' }}}}\"}}\nsteps:\n{idle}- {{if: real, run: 'true'}}"),
            Cause::Lacking,
            3,
        ),
        ("nodes: {web: u@web}\nsteps: [steps: [{if: target == 'aws', run: 'true'}]]".into(), Cause::Lacking, 3),
        (format!("steps:\n{idle}- {{if: target == 'aws' and os == 'rhel8', run: 'true'}}"), Cause::NotApplicable, 5),
        ("nodes: {web: u@web}".into(), Cause::NotApplicable, 5),
    ] {
        project.one_cell(&scenario).run(LOCAL).exits(status);
        assert_eq!(project.cause(), Some(cause), "{scenario}");
    }
}

#[test]
fn a_stack_that_comes_up_passes_only_a_scenario_with_no_steps() {
    let (moto, stack) = (Moto::start(), "stacks: {a: {template: topic.yaml}}\n");
    project(&moto, stack).run(RUN).exits(0);
    project(&moto, &format!("{stack}steps: [{{if: os == 'rhel8', run: 'true'}}]")).run(RUN).exits(5);
}

/// CloudFormation refuses each stack with the value of its parameter `In` as the reason.
fn refusing(moto: &Moto) -> Project {
    let endpoint = serve(|request| {
        let reason = request.split("ParameterValue=").nth(1).unwrap_or("does not exist").split('&').next().unwrap();
        let error = format!("<Code>ValidationError</Code><Message>{}</Message>", reason.replace("%20", " "));
        (400, format!("<ErrorResponse><Error>{error}</Error></ErrorResponse>"))
    });
    project(moto, "").env([("AWS_ENDPOINT_URL_CLOUDFORMATION", endpoint)])
}

#[test]
fn an_expected_failure_passes_only_for_the_reason_that_it_names() {
    let moto = Moto::start();
    let project = refusing(&moto);
    let (denied, reads) = ("me is not authorized to perform x", "steps: [expect: failures.a.status == 'REFUSED']");
    for (reason, expected, steps, cause) in [
        ("Size must be even", "must be (even|odd)", "", None),
        ("Size must be even", "must be small", "", Some(Cause::Stack)),
        (denied, "must be even", "", Some(Cause::Infrastructure)),
        (denied, "perform", "", Some(Cause::Infrastructure)),
        (denied, "not authorized to perform x", "", None),
        (denied, "true", reads, Some(Cause::Infrastructure)),
        ("Size must be even", "true", reads, None),
        (
            "Size must be even",
            "true",
            "steps: [run: 'true', {if: os == 'x', expect: failures.a != none}]",
            Some(Cause::NotApplicable),
        ),
    ] {
        let stack = format!("{{template: topic.yaml, parameters: {{In: {reason}}}, expect_failure: {expected}}}");
        let ran = project.one_cell(&format!("stacks: {{a: {stack}}}\n{steps}")).run(RUN);
        assert_eq!(project.cause(), cause, "{stack}: {ran:?}");
    }
    let bare = "stacks: {a: {template: topic.yaml, expect_failure: true}}\nsteps: [run: 'true']";
    project.one_cell(bare).run(RUN).exits(2).says("expect_failure: PATTERN");
}

#[test]
fn a_failure_inside_a_script_fails_its_step_or_is_refused() {
    let project = Project::new();
    for (script, status) in [
        ("|\n      v=$(false; echo x)\n      echo on", 1),
        ("|\n      export v=$(false)\n      echo on", 1),
        ("|\n      ! grep -q a <<< a\n      echo on", 2),
        ("echo one\n      false", 2),
    ] {
        project.one_cell(&format!("steps:\n  - run: {script}\n")).run(LOCAL).exits(status);
    }
}

#[test]
fn a_script_saved_on_windows_runs_as_its_clean_twin_and_data_stays_as_it_is() {
    let project = Project::new();
    project.write("suites/s/test_a/test_it/rows.csv", "a\r\n");
    for start in ["", "\u{feff}#!/bin/bash\r\n"] {
        project.write("suites/s/test_a/test_it/check.sh", format!("{start}set -e\r\ntest a = b\r\necho on\r\n"));
        let scenario =
            "steps: [{run: bash check.sh, expect: [exit_code == 1, stderr == '']}, run: test $(wc -c < rows.csv) = 3]";
        project.one_cell(scenario).run(LOCAL).exits(0);
    }
}

#[test]
fn a_value_is_deployed_and_run_again_as_it_was_typed() {
    let moto = Moto::start();
    let scenario = r#"
variants: {engine: [15.10]}
vars: {other: 3.10, flag: True}
stacks: {a: {template: echo.yaml, parameters: {In: "{{ engine }} {{ other }} {{ flag }}"}}}
steps: [{expect: stacks.a.Out == "15.10 3.10 True"}, run: test -e "$PROJECT/mended"]"#;
    let project = project(&moto, scenario);
    let template =
        "Parameters: {In: {Type: String}}\nResources: {T: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Out: {Value: !Ref In}}";
    project.write("templates/echo.yaml", template).run(RUN).exits(1).says("-15.10]").says("mended");
    project.write("mended", "").run("rerun").exits(0);
}

#[test]
fn a_flag_that_names_nothing_is_refused() {
    let moto = Moto::start();
    let project = project(&moto, "stacks: {storage: {template: topic.yaml}}");
    for (flags, words) in [
        ("--stack storge=theirs", "did you mean `storage`"),
        ("--stack storage=a --stack storage=b", "given twice"),
        ("--credential us-esat-1,,arn:aws:iam::222222222222:role/tests,", "did you mean `us-east-1`"),
        ("--cluster theirs", "no selected cell has a cluster"),
    ] {
        project.run(&format!("{RUN} {flags}")).exits(2).says(words);
    }
}

#[test]
fn external_results_that_do_not_show_a_pass_are_none() {
    let project = Project::new();
    project.write("shakedown.toml", "[external]\ncommand = ['cp', 'results.xml', '{{ output_dir }}']");
    project.suite(&["test_it"], "regions: [us-east-1]");
    for (inside, counted, outcome) in [
        ("<testcase name='b' status='run' result='completed'/>", 2, Outcome::Passed),
        ("<testcase name='b' status='notrun' result='suppressed'/>", 2, Outcome::Passed),
        ("<testcase name='b' status='failed'/>", 2, Outcome::Failed),
        ("<testcase name='b' status='notrun'/>", 2, Outcome::Error),
        ("<testcase name='b' status='exploded'/>", 2, Outcome::Error),
        ("<error message='the fork crashed'/>", 1, Outcome::Error),
        ("<failure message='a hook failed'/>", 1, Outcome::Failed),
        ("", 2, Outcome::Error),
    ] {
        project.write("results.xml", format!("<testsuite tests='{counted}'><testcase name='a'/>{inside}</testsuite>"));
        project.run(LOCAL);
        assert_eq!(project.journal().cells[0].verdict().0, outcome, "{inside}");
    }
}
