//! Nothing is left, and nothing else is touched, whatever happens to the process. The stacks are moto's.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::json;
use shakedown_journal::{Outcome, StepStatus};
use shakedown_testkit::Moto;

use crate::project::{Project, Ran, Running, await_death, serve};

pub const REGION: &str = "us-east-1";
pub const RUN: &str = "run -c suite.yaml --target aws";
const TOPIC: &str = "Parameters:
  In: {Type: String, Default: x}
  Password: {Type: String, NoEcho: true, Default: ''}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}
Outputs: {Arn: {Value: !Ref Topic}}";
/// Two stacks, and a step that waits until the project has a file `go`.
const WAITING: &str = r#"stacks:
  shared: {template: topic.yaml, share: region}
  own: {template: topic.yaml, parameters: {In: "{{ stacks.shared.Arn }}"}}
steps:
  - run: echo $$ > "$PROJECT/pid"; until test -e "$PROJECT/go"; do sleep 0.1; done
    undo: touch "$PROJECT/undone"
finally:
  - run: touch "$PROJECT/final"
"#;

pub fn project(moto: &Moto, scenario: &str) -> Project {
    let project = Project::new().env(moto.env());
    project
        .scenario("test_it", scenario)
        .suite(&["test_it"], "regions: [us-east-1]")
        .write("templates/topic.yaml", TOPIC);
    project
}

/// moto has no reservations or placement groups, so `clean --expired` gets an EC2 that has nothing at all.
pub fn with_empty_ec2(project: Project) -> Project {
    let endpoint = serve(|request| {
        let action = request.split("Action=").nth(1).unwrap().split('&').next().unwrap();
        (200, format!("<{action}Response></{action}Response>"))
    });
    project.env([("AWS_ENDPOINT_URL_EC2", endpoint)])
}

/// A run that has reached its step.
fn waiting(moto: &Moto, flags: &str) -> (Project, Running) {
    let project = project(moto, WAITING);
    let running = project.start(&format!("{RUN} {flags}"));
    project.await_file("pid", "\n");
    (project, running)
}

#[test]
fn a_signal_runs_finally_removes_everything_and_reports() {
    let moto = Moto::start();
    for (signal, status) in [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)] {
        let (project, running) = waiting(&moto, "");
        running.signal(signal);
        running.finish().exits(status).says(Moto::ACCOUNT);
        assert_eq!(moto.stacks(REGION), [""; 0]);
        assert!(project.root().join("final").exists() && project.root().join("undone").exists());
        assert!(project.read("reports/latest/test_report.xml").contains("<error"));
        await_death(&project.root().join("pid"));
    }
}

#[test]
fn deletion_does_not_wait_for_a_slow_finally_and_a_second_signal_exits_at_once() {
    let moto = Moto::start();
    let project = project(&moto, &WAITING.replace("touch \"$PROJECT/final\"", "sleep 600"));
    let running = project.start(RUN);
    project.await_file("pid", "\n");
    running.signal(Signal::INT);
    project.await_file("reports/latest/journal.jsonl", r#"{"removed":{"id":0}}"#);
    assert_eq!(moto.stacks(REGION), [""; 0]);
    running.signal(Signal::TERM);
    running.finish().exits(143).says("shakedown clean reports/");
    assert!(!project.root().join("reports/latest/test_report.xml").exists());
}

#[test]
fn after_sigkill_report_is_not_green_clean_finishes_and_rerun_does_what_was_left() {
    let moto = Moto::start();
    let (project, running) = waiting(&moto, "");
    running.signal(Signal::KILL);
    running.finish();
    await_death(&project.root().join("pid"));
    assert_eq!(moto.stacks(REGION).len(), 2);
    let journal = project.read("reports/latest/journal.jsonl");
    project.write("reports/latest/journal.jsonl", format!("{journal}{{\"at\":\"20"));

    project.run("report").exits(4);
    for _ in 0..2 {
        project.run("clean").exits(0);
        assert_eq!(moto.stacks(REGION), [""; 0]);
    }
    assert!(project.root().join("undone").exists());
    project.run("report").exits(3);
    project.write("go", "").run("rerun").exits(0);
    assert_eq!(project.journal().cells[0].verdict().0, Outcome::Passed);
}

#[test]
fn clean_refuses_a_live_run_and_leaves_it_alone_while_it_cleans_another() {
    let moto = Moto::start();
    let (live, running) = waiting(&moto, "");
    let live = with_empty_ec2(live);
    let its_stacks = moto.stacks(REGION);
    live.run("clean").exits(2).says("still live");
    live.run("rerun").exits(2).says("still live");
    live.run("clean --expired --yes --target aws -r us-east-1").exits(0);

    let kept = project(&moto, WAITING);
    kept.write("go", "").run(&format!("{RUN} --no-delete")).exits(0).says("shakedown clean");
    assert_eq!(moto.stacks(REGION).len(), 4);
    assert!(!kept.root().join("undone").exists());
    kept.run("clean").exits(0);
    assert_eq!(moto.stacks(REGION), its_stacks);
    live.write("go", "");
    running.finish().exits(0);
}

#[test]
fn clean_refuses_another_account_in_which_everything_would_seem_gone() {
    let moto = Moto::start();
    let project = project(&moto, WAITING);
    project.write("go", "").run(&format!("{RUN} --no-delete")).exits(0);
    let other = format!("--credential {REGION},{},arn:aws:iam::210987654321:role/other,", moto.endpoint);
    project.run(&format!("clean {other}")).exits(2).says("210987654321");
    assert_eq!(moto.stacks(REGION).len(), 2);
}

#[test]
fn clean_expired_goes_by_tags_lists_first_and_spares_what_is_not_ours_or_is_protected() {
    let moto = Moto::start();
    let project = with_empty_ec2(project(&moto, WAITING));
    let (past, future) = ("2020-01-01T00:00:00Z", "2999-01-01T00:00:00Z");
    let ours = |expires| json!([{ "Key": "shakedown:run", "Value": "gone-run" }, { "Key": "shakedown:expires", "Value": expires }]);
    let mut protected = ours(past);
    protected.as_array_mut().unwrap().push(json!({ "Key": "DO-NOT-DELETE", "Value": "yes" }));
    for (name, tags) in
        [("expired", ours(past)), ("young", ours(future)), ("foreign", json!([])), ("protected", protected)]
    {
        moto.call(
            REGION,
            "cloudformation",
            "create_stack",
            json!({ "StackName": name, "TemplateBody": TOPIC, "Tags": tags }),
        );
    }
    let expired = "clean --expired --target aws -r us-east-1 eu-west-1";
    project.run(expired).exits(0).says("stack expired in us-east-1").says("--yes");
    assert_eq!(moto.stacks(REGION).len(), 4);
    project.run(&format!("{expired} --yes")).exits(0);
    assert_eq!(moto.stacks(REGION), ["young", "foreign", "protected"]);
}

#[test]
fn a_stack_given_by_flag_is_used_and_never_removed() {
    let moto = Moto::start();
    moto.call(REGION, "cloudformation", "create_stack", json!({ "StackName": "theirs", "TemplateBody": TOPIC }));
    let scenario = "stacks: {proxy: {template: topic.yaml}}\nsteps:\n  - expect: \"'theirs' in stacks.proxy.Arn\"\n  - delete_stack: proxy";
    let project = project(&moto, scenario);
    project.run(&format!("{RUN} --proxy-stack theirs")).exits(0);
    project.run("clean").exits(0);
    assert_eq!(moto.stacks(REGION), ["theirs"]);
    assert_eq!(project.journal().cells[0].attempts[0].steps[1].status, StepStatus::Skipped);
    project.run(&format!("{RUN} --proxy-stack absent")).exits(3);
    project.run(RUN).exits(1);
}

#[test]
fn a_closed_standard_output_does_not_stop_a_run() {
    let moto = Moto::start();
    let project = project(&moto, WAITING);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status =
        project.write("go", "").command(RUN).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    assert_eq!(status.code(), Some(0));
    assert_eq!(moto.stacks(REGION), [""; 0]);
}

#[test]
fn a_journal_that_cannot_be_written_stops_creation_and_what_exists_is_removed() {
    let moto = Moto::start();
    let project = project(&moto, "stacks: {own: {template: topic.yaml}}\nsteps: [{expect: region != ''}]");
    // The first line fits in 8 KiB, and those of twelve cells do not.
    let limited = format!("trap '' XFSZ; ulimit -f 8; exec \"$0\" {RUN} --repeat 12 -n 2");
    let output =
        project.program("bash").args(["-c", &limited, env!("CARGO_BIN_EXE_shakedown")]).stderr(Stdio::piped()).output();
    Ran::from(output.unwrap()).exits(3).says("cannot write the journal");
    assert!((1..12).contains(&project.journal().resources.len()));
    assert_eq!(moto.stacks(REGION), [""; 0]);
    project.run("clean").exits(0);
}

#[test]
fn secrets_reach_no_file_of_the_run_and_keys_are_private() {
    let moto = Moto::start();
    let scenario = r#"files: {script: scenario.yaml}
stacks:
  own: {template: topic.yaml, parameters: {Password: "{{ environ('PASSWORD') }}", In: "{{ key_name }}"}}
steps:
  - env: {URL: "{{ files.script.https }}"}
    run: |
      stat -c %a "$PROJECT"/reports/latest/private/{.,key} > "$PROJECT/modes"
      echo "$URL" > "$PROJECT/url"
      echo "$PASSWORD $AWS_SECRET_ACCESS_KEY $URL"
    expect: stdout == ''"#;
    let project = project(&moto, scenario).env([("PASSWORD", "correct horse")]);
    let ran = project.run(&format!("{RUN} --show-output")).exits(1).says("**** ****");
    assert_eq!(project.read("modes"), "700\n600\n");
    let url = project.read("url");
    let signature = url.split("X-Amz-Signature=").nth(1).unwrap().split(['&', '\n']).next().unwrap();
    for secret in ["correct horse", Moto::SECRET_KEY, signature] {
        assert!(!ran.stdout.contains(secret) && !ran.stderr.contains(secret), "{secret}");
        Ran::from(project.program("grep").args(["-rF", secret, "reports"]).output().unwrap()).exits(1);
    }
    assert_eq!(moto.call(REGION, "s3", "list_buckets", json!({}))["Buckets"], json!([]));
    assert_eq!(moto.call(REGION, "ec2", "describe_key_pairs", json!({}))["KeyPairs"], json!([]));
}
