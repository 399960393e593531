//! Steps on the runner, with real bash.

use shakedown_journal::{Cause, Fault, StepStatus};

use crate::project::{Project, await_death, serve};

/// Runs one cell of this scenario, with the step files given, and expects this exit status.
#[track_caller]
fn play(scenario: &str, status: i32) -> Project {
    play_with(scenario, &[], status)
}

#[track_caller]
fn play_with(scenario: &str, files: &[(&str, &str)], status: i32) -> Project {
    let project = Project::new();
    project.scenario("test_it", scenario).suite(&["test_it"], "regions: [us-east-1]");
    for (path, text) in files {
        project.write(path, text);
    }
    project.run("run -c suite.yaml").exits(status);
    project
}

fn fault(project: &Project) -> Fault {
    project.journal().cells[0].verdict().1.expect("the cell has a fault")
}

fn steps(project: &Project) -> Vec<(String, StepStatus, u32)> {
    project.journal().cells[0].attempts[0]
        .steps
        .iter()
        .map(|step| (step.name.clone(), step.status, step.tries))
        .collect()
}

#[test]
fn a_false_expectation_shows_its_expression_values_output_and_place_in_junit() {
    let project = play(
        "steps:\n  - run: echo Restarts=0; echo careful >&2\n    expect: (stdout | fields).Restarts | int >= 1",
        1,
    );
    let script = "import junitparser; (case,), = junitparser.JUnitXml.fromfile('reports/latest/test_report.xml'); \
                  (result,) = case.result; print(case.classname, type(result).__name__, result.message, result.text)";
    let read = crate::project::Ran::from(project.program("python3").args(["-c", script]).output().unwrap()).exits(0);
    read.says("local.s.test_a Failure")
        .says("(stdout | fields).Restarts | int >= 1")
        .says("(stdout | fields).Restarts | int = 0")
        .says("stdout:\nRestarts=0\nstderr:\ncareful")
        .says("tries: 1")
        .says("suites/s/test_a/test_it/scenario.yaml:3");
    let folder = format!("reports/latest/{}", project.journal().cells[0].folder().display());
    assert!(project.read(format!("{folder}/results.xml")).contains("<failure"));
    assert!(project.read(format!("{folder}/attempt-1/cell.log")).contains("the verdict: expected"));
}

#[test]
fn colour_codes_and_nul_in_output_leave_no_fragment_in_junit() {
    let output = [("suites/s/test_a/test_it/output", "\x1b[31mred\x1b[0m \0 ]]>")];
    let project = play_with("steps:\n  - run: cat output\n    expect: stdout == 'red'", &output, 1);
    let xml = project.read("reports/latest/test_report.xml");
    assert!(xml.contains("␛red␛") && !["[31m", "&#27;", "\x1b", "\0"].iter().any(|bad| xml.contains(bad)), "{xml}");
}

#[test]
fn a_command_must_exit_0_unless_an_expectation_looks_at_its_exit_code() {
    for script in ["exit 3", "false; true", "false | true", "echo $UNSET"] {
        let project =
            play(&format!("steps:\n  - run: {script}\n    expect: stdout == ''\n  - run: touch \"$PROJECT/on\""), 1);
        assert!(fault(&project).summary.contains("exited"), "{script}");
        assert!(!project.root().join("on").exists(), "{script}");
    }
    play("steps:\n  - run: exit 255\n    expect: exit_code == 255", 0);
}

#[test]
fn values_reach_a_command_as_text() {
    play(
        r#"vars:
  nasty: "$(touch pwned) `id` 'a' \"b\" \\ é\n;"
steps:
  - env: {VALUE: "{{ nasty }}", TYPED: 8.10}
    run: printf '%s|%s' "$VALUE" "$TYPED"; test ! -e pwned
    expect: stdout == nasty ~ "|8.10""#,
        0,
    );
}

#[test]
fn commands_run_in_a_copy_of_the_scenarios_folder() {
    let beside = [("suites/s/test_a/test_it/data/word", "hello")];
    let project = play_with("steps:\n  - run: cat data/word; touch litter\n    expect: stdout == 'hello'", &beside, 0);
    assert!(!project.root().join("suites/s/test_a/test_it/litter").exists());
    assert!(!project.root().join("reports/latest/private").exists());
}

#[test]
fn eventually_passes_late_and_fails_with_the_last_try() {
    let scenario = |tries: u32, within: &str| {
        format!(
            "steps:\n  - run: echo >> n; wc -l < n\n    expect: stdout | int == {tries}\n    eventually: {{within: {within}, every: 10ms}}"
        )
    };
    assert_eq!(steps(&play(&scenario(3, "1m"), 0))[0].2, 3);
    let project = play(&scenario(0, "300ms"), 1);
    let tries = steps(&project)[0].2;
    let detail = fault(&project).detail;
    assert!(
        detail.contains(&format!("stdout | int = {tries}\n")) && detail.contains(&format!("tries: {tries} ")),
        "{detail}"
    );
}

#[test]
fn consistently_fails_on_one_bad_try_and_looks_until_the_end() {
    let scenario = |expect: &str, lasting: &str, every: &str| {
        format!(
            "steps:\n  - run: echo >> n; wc -l < n\n    expect: {expect}\n    consistently: {{for: {lasting}, every: {every}}}"
        )
    };
    assert_eq!(steps(&play(&scenario("stdout | int != 3", "1m", "10ms"), 1))[0].2, 3);
    // The pause is longer than the whole, so only the try at the very end can see the change.
    play(&scenario("stdout | int == 1", "200ms", "1h"), 1);
    play(&scenario("stdout | int > 0", "200ms", "1h"), 0);
}

#[test]
fn a_group_that_is_tried_again_starts_from_the_same_captures_and_reports_its_last_try() {
    let project = play(
        "vars: {seen: []}
steps:
  - name: group
    eventually: {within: 1m, every: 10ms}
    steps:
      - {name: count, run: echo >> n; wc -l < n, capture: {seen: 'seen + [stdout | int]'}}
      - {name: enough, expect: 'seen[-1] == 3'}
  - {name: once, expect: 'seen == [3]'}",
        0,
    );
    let passed = |name: &str, tries| (name.to_owned(), StepStatus::Passed, tries);
    assert_eq!(steps(&project), [passed("count", 1), passed("enough", 1), passed("group", 3), passed("once", 1)]);
}

#[test]
fn loops_and_step_files_pass_values_in_and_out() {
    let double = "parameters: {number: , factor: 2}
steps:
  - env: {N: '{{ number * factor }}'}
    run: echo $N
    capture: {inner: stdout | int}
results: {product: inner}";
    let scenario = "vars: {total: 0}
steps:
  - for_each: '[1, 2, 3]'
    as: each
    use: double.yaml
    with: {number: '{{ each }}'}
    capture: {total: total + result.product}
  - expect: [total == 12, inner is not defined, each is not defined]";
    play_with(scenario, &[("suites/steps/double.yaml", double)], 0);
    play_with(&scenario.replace("== 12", "== 13"), &[("suites/steps/double.yaml", double)], 1);
}

#[test]
fn a_loop_over_nothing_is_no_pass() {
    let project = play(
        "steps:\n  - run: 'true'\n    capture: {all: stdout | lines}\n  - {for_each: all, expect: item == 'up'}",
        1,
    );
    assert!(fault(&project).summary.contains("is empty"));
}

#[test]
fn the_output_before_a_skipped_command_is_not_judged_in_its_place() {
    let project = play(
        "steps:\n  - run: echo fine\n  - {if: target == 'aws', run: echo broken}\n  - expect: \"'fine' in stdout\"",
        3,
    );
    assert!(fault(&project).summary.contains("`stdout` is not defined"));
    assert_eq!(steps(&project)[1].1, StepStatus::Skipped);
}

#[test]
fn diagnostics_and_finally_all_run_and_never_change_the_verdict() {
    let after = "\non_failure:\n  - run: exit 7\n  - run: touch \"$PROJECT/diagnosed\"\nfinally:\n  - run: exit 8\n  - run: touch \"$PROJECT/final\"";
    for (script, status) in [("exit 0", 0), ("exit 6", 1)] {
        let project = play(&format!("steps:\n  - run: {script}{after}"), status);
        assert_eq!(project.root().join("diagnosed").exists(), status == 1);
        assert!(project.root().join("final").exists());
        let record = &project.journal().cells[0];
        assert!(
            record.notes.iter().any(|note| note.contains("`finally`") && note.contains("exited 8")),
            "{:?}",
            record.notes
        );
        assert_eq!(record.verdict().1.map(|fault| fault.summary), (status == 1).then(|| "exit 6: exited 6".into()));
    }
}

#[test]
fn a_time_limit_is_the_verdict_and_leaves_no_process() {
    let hang = "run: sleep 600 & echo $! > \"$PROJECT/pid\"; wait";
    for scenario in [format!("steps:\n  - {hang}\n    timeout: 2s"), format!("timeout: 2s\nsteps:\n  - {hang}")] {
        let project = play(&scenario, 1);
        let fault = fault(&project);
        assert_eq!(fault.cause, Cause::Timeout);
        assert!(
            fault.summary.contains("2s") && fault.location.is_some_and(|at| at.contains("scenario.yaml:")),
            "{}",
            fault.summary
        );
        assert_eq!(steps(&project)[0].1, StepStatus::Failed);
        await_death(&project.root().join("pid"));
    }
}

#[test]
fn huge_output_is_logged_whole_and_never_judged_in_part() {
    let flood = "steps:\n  - run: echo ERROR; head -c 20000000 /dev/zero | tr '\\0' x";
    let project = play(flood, 0);
    let log = project.journal().cells[0].attempts[0].steps[0].log.clone().unwrap();
    assert!(project.root().join("reports/latest").join(log).metadata().unwrap().len() >= 20_000_006);
    let project = play(&format!("{flood}\n    expect: \"'ERROR' not in stdout\""), 1);
    assert!(fault(&project).summary.contains("over the 16 MiB"));
}

#[test]
fn undo_runs_latest_first_even_for_a_step_that_failed() {
    let step = |name: &str, run: &str| {
        format!("  - {{run: '{run}', env: {{NAME: {name}}}, undo: 'echo $NAME >> \"$PROJECT/undone\"'}}\n")
    };
    let project = play(&format!("steps:\n{}{}{}", step("a", "true"), step("b", "false"), step("c", "true")), 1);
    assert_eq!(project.read("undone"), "b\na\n");
}

#[test]
fn a_failed_undo_is_a_leak_until_clean_succeeds() {
    let project = play("steps:\n  - {name: make it, run: 'true', undo: 'test -e \"$PROJECT/mended\"'}", 4);
    project.run("clean").exits(4).says("what step `make it` made");
    project.write("mended", "");
    project.run("clean").exits(0).says("gone: what step `make it` made");
    project.run("report").exits(0);
}

#[test]
fn a_request_must_succeed_unless_an_expectation_looks_at_its_status() {
    let url = serve(|request| (403, request.replace("\r\n", "|"))) + "/path";
    let request = format!(
        "steps:\n  - http: {{url: '{url}', method: DELETE, headers: {{X-Where: '{{{{ region }}}}'}}}}\n    expect:\n      - result.body is matching('^DELETE /path .*x-where. us-east-1')"
    );
    assert!(fault(&play(&request, 1)).summary.ends_with("answered 403"));
    play(&format!("{request}\n      - result.status == 403"), 0);
}
