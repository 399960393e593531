//! What is not the fault of the thing under test is an error, and what is, is a failure.

use std::net::TcpListener;
use std::time::Duration;

use rustix::process::Signal;
use shakedown_journal::{Cause, Outcome};
use shakedown_testkit::Moto;

use crate::project::{Project, serve};
use crate::teardown::{RUN, project};

const LOCAL: &str = "run -c suite.yaml";

#[test]
fn a_time_limit_on_what_cannot_be_reached_is_an_error() {
    let (project, listener) = (Project::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let silent = listener.local_addr().unwrap();
    for scenario in [
        "nodes: {web: 'u@127.0.0.1:1'}\nsteps: [{node: web, run: 'true', timeout: 1s}]".to_owned(),
        format!("timeout: 1s\nnodes: {{web: 'u@{silent}'}}\nsteps: [{{node: web, run: 'true'}}]"),
        "steps: [{http: {url: 'http://127.0.0.1:1'}, eventually: {within: 1h, every: 10s}, timeout: 1s}]".into(),
        "timeout: 1s\nsteps: [{http: {url: 'http://127.0.0.1:1'}, eventually: {within: 1h}}]".into(),
        format!("steps: [{{http: {{url: 'http://{silent}'}}, timeout: 1s}}]"),
    ] {
        project.one_cell(&scenario).run(LOCAL).exits(3);
        assert_eq!(project.cause(), Some(Cause::Connection), "{scenario}");
    }
    project.one_cell("steps: [{run: 'false', eventually: {within: 1h}, timeout: 1s}]").run(LOCAL).exits(1);
}

#[test]
fn a_time_limit_that_passes_while_the_run_is_suspended_is_no_failure() {
    let begin = "echo > \"$PROJECT/begun\"";
    for limit in [
        "steps: [{run: '@; sleep 60', timeout: 2s}]",
        "timeout: 2s\nsteps: [run: '@; sleep 60']",
        "steps: [{run: '@; false', eventually: {within: 2s}}]",
    ] {
        let project = Project::new();
        let running = project.one_cell(&limit.replace('@', begin)).start(LOCAL);
        project.await_file("begun", "\n");
        running.signal(Signal::STOP);
        std::thread::sleep(Duration::from_secs(3));
        running.signal(Signal::CONT);
        running.finish().exits(3).says("while shakedown was suspended");
    }
}

#[test]
fn a_slip_of_the_authors_is_the_scenarios_and_a_wrong_answer_the_products() {
    let project = Project::new();
    for (step, cause) in [
        ("{run: echo 5, expect: stdout > 1, eventually: {within: 1m}}", Cause::Input),
        ("{run: echo 5, expect: dict(stdout) == none}", Cause::Input),
        ("{run: no-such-program}", Cause::Input),
        ("{run: ./no-such-script}", Cause::Input),
        ("{run: no-such-program, expect: exit_code != 0}", Cause::Input),
        ("{run: 'test -z \"$(no-such-program)\"'}", Cause::Input),
        ("{run: aws sts get-caller-identity}", Cause::Lacking),
        ("{run: aws sts get-caller-identity, expect: exit_code != 0}", Cause::Lacking),
        ("{run: exit 127}", Cause::Step),
        ("{run: echo many, expect: stdout | int > 1}", Cause::Step),
        ("{run: echo null, expect: stdout | from_json > 1}", Cause::Step),
        ("{run: 'echo {}', capture: {all: stdout | from_json}}, {if: all.ready, run: 'true'}", Cause::Step),
    ] {
        project.one_cell(&format!("steps: [{step}]")).run(LOCAL);
        assert_eq!(project.cause(), Some(cause), "{step}");
    }
    project.one_cell("steps: [run: no-such-program 2>/dev/null || env]").run(LOCAL).exits(0);
}

#[test]
fn a_loop_that_fails_names_its_item() {
    let project = Project::new();
    project.one_cell("steps: [{for_each: \"['red', 'green']\", as: colour, expect: colour | length == 3}]");
    project.run(LOCAL).exits(1);
    assert!(project.journal().cells[0].verdict().1.unwrap().summary.ends_with("(for colour = green)"));
}

#[test]
fn a_stack_that_cannot_be_deleted_for_lack_of_credentials_is_an_error() {
    let moto = Moto::start();
    // It takes a stack, says that it is there, and refuses to delete it.
    let endpoint = serve(|request| {
        let action = request.split("Action=").nth(1).unwrap().split('&').next().unwrap();
        let result = match action {
            "CreateStack" => "<StackId>id</StackId>",
            "DescribeStacks" => {
                "<Stacks><member><StackId>id</StackId><StackStatus>CREATE_COMPLETE</StackStatus></member></Stacks>"
            }
            _ => return (403, "<ErrorResponse><Error><Code>ExpiredToken</Code></Error></ErrorResponse>".into()),
        };
        (200, format!("<{action}Response><{action}Result>{result}</{action}Result></{action}Response>"))
    });
    let project = project(&moto, "stacks: {a: {template: topic.yaml}}\nsteps: [delete_stack: a]");
    let project = project.env([("AWS_ENDPOINT_URL_CLOUDFORMATION", endpoint)]);
    project.run(RUN).says("ExpiredToken");
    assert_eq!(project.cause(), Some(Cause::Infrastructure));
    assert_eq!(project.journal().cells[0].attempts[0].steps.len(), 1);
}

#[test]
fn an_error_of_awss_own_gets_one_more_attempt() {
    let project = Project::new();
    // botocore's words.
    let error = "An error occurred (InternalError) when calling the RunInstances operation";
    let once = format!("test -e \"$PROJECT/met\" || {{ touch \"$PROJECT/met\"; echo '{error}' >&2; false; }}");
    project.one_cell(&format!("steps:\n  - run: |\n      {once}")).run(LOCAL).exits(0);
    assert_eq!(project.journal().cells[0].verdict().0, Outcome::Flaky);
    project.one_cell(&format!("steps:\n  - run: echo '{error}' >&2; false")).run(LOCAL).exits(3);
    assert_eq!(project.journal().cells[0].attempts.len(), 2);
}
