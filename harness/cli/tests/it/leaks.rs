//! What must go goes, what must stay stays, and what is left is said. The stacks are moto's.

use rustix::process::Signal;
use serde_json::json;
use shakedown_testkit::Moto;

use crate::project::{Project, until};
use crate::teardown::{REGION, RUN, project, with_empty_ec2};

const LOCAL: &str = "run -c suite.yaml";
const EXPIRED: &str = "clean --expired --yes --target aws -r us-east-1";

/// Gives a stack an expiry in the past, and these tags too.
fn expire(moto: &Moto, name: &str, more: &[&str]) {
    let described = moto.call(REGION, "cloudformation", "describe_stacks", json!({ "StackName": name }));
    let stack = &described["Stacks"][0];
    let mut tags = stack["Tags"].as_array().unwrap().clone();
    tags.iter_mut()
        .filter(|tag| tag["Key"] == "shakedown:expires")
        .for_each(|tag| tag["Value"] = json!("2020-01-01T00:00:00Z"));
    tags.extend(more.iter().map(|key| json!({ "Key": key, "Value": "yes" })));
    let old = moto.call(REGION, "cloudformation", "get_template", json!({ "StackName": name }));
    let template =
        format!("{}\nMetadata: {{Why: moto takes no update without a change}}", old["TemplateBody"].as_str().unwrap());
    let parameters = stack.get("Parameters").cloned().unwrap_or(json!([]));
    let update = json!({ "StackName": name, "TemplateBody": template, "Tags": tags, "Parameters": parameters });
    moto.call(REGION, "cloudformation", "update_stack", update);
}

#[test]
fn clean_expired_spares_what_a_protected_stack_is_built_on() {
    let moto = Moto::start();
    let scenario = r#"stacks:
  beside: {template: plain.yaml}
  base: {template: plain.yaml, share: region}
  middle: {template: plain.yaml, parameters: {In: "{{ stacks.base.Arn }}"}}
  top: {template: plain.yaml, parameters: {In: "{{ stacks.middle.Arn }}"}}"#;
    let project = with_empty_ec2(project(&moto, scenario));
    let template = "Parameters: {In: {Type: String, Default: x}}\nResources: {T: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Arn: {Value: !Ref T}}";
    project.write("templates/plain.yaml", template).run(&format!("{RUN} --no-delete")).exits(0);
    for name in moto.stacks(REGION) {
        expire(&moto, &name, if name.ends_with("top") { &["DO-NOT-DELETE"] } else { &[] });
    }
    project.run(EXPIRED).exits(0).says("kept, for a DO-NOT-DELETE tag");
    let left = moto.stacks(REGION);
    assert_eq!(left.iter().filter_map(|name| name.rsplit('-').next()).collect::<Vec<_>>(), ["base", "middle", "top"]);
}

#[test]
fn clean_expired_finds_the_stacks_of_an_external_command() {
    let moto = Moto::start();
    let project = with_empty_ec2(Project::new().env(moto.env()));
    let script = r#"for name in "made-$1" "made-${1}0x"; do
  aws cloudformation create-stack --stack-name "$name" --template-body '{"Resources": {"T": {"Type": "AWS::SNS::Topic"}}}'
done; echo > begun; sleep 60"#;
    project
        .write("make.sh", script)
        .write("shakedown.toml", "[external]\ncommand = ['bash', 'make.sh', '{{ suffix }}']");
    let running = project.suite(&["test_it"], "regions: [us-east-1]").start(RUN);
    project.await_file("begun", "\n");
    running.signal(Signal::KILL);
    running.finish();
    moto.stacks(REGION).iter().filter(|name| name.starts_with("sd-")).for_each(|name| expire(&moto, name, &[]));
    project.run(EXPIRED).exits(0).says("gone: stacks *");
    assert!(matches!(&moto.stacks(REGION)[..], [other] if other.ends_with("0x")), "{:?}", moto.stacks(REGION));
}

#[test]
fn after_a_signal_the_undo_of_a_slow_finally_step_waits_for_its_step() {
    let project = Project::new();
    let scenario = r#"steps: [run: echo > "$PROJECT/begun"; sleep 60]
finally: [{run: 'sleep 4; touch "$PROJECT/thing" "$PROJECT/made"', undo: rm -f "$PROJECT/thing"}]"#;
    let running = project.one_cell(scenario).start(LOCAL);
    project.await_file("begun", "\n");
    running.signal(Signal::INT);
    running.finish().exits(130);
    assert_eq!(["made", "thing"].map(|name| project.root().join(name).exists()), [true, false]);
}

const LEAKS: &str = "steps: [{name: make it, run: 'true', undo: test -e \"$PROJECT/mended\"}]";

#[test]
fn a_copy_in_place_of_the_link_to_the_latest_run_hides_no_newer_run() {
    let project = Project::new();
    project.one_cell("steps: [run: 'true']").run(LOCAL).exits(0);
    // Ids tell the time only to the second.
    let copy =
        "sleep 1; cp -rL reports/latest old && \"$0\" run -c suite.yaml; rm reports/latest && mv old reports/latest";
    project.one_cell(LEAKS).program("bash").args(["-c", copy, env!("CARGO_BIN_EXE_shakedown")]).output().unwrap();
    project.run("report").exits(4);
    project.run("clean").exits(4).says("LEFT BEHIND");
    project.one_cell("steps: [run: 'false']").run(LOCAL).exits(1);
    assert!(project.root().join("reports/latest").is_symlink());
}

#[test]
fn a_bare_clean_names_what_earlier_runs_hold_until_it_is_removed_or_forgotten() {
    let project = Project::new();
    project.one_cell(LEAKS).run(LOCAL).exits(4);
    let leaky = project.journal().info.id;
    project.one_cell("steps: [run: 'true']").run(LOCAL).exits(0);
    project.run("clean").exits(4).says(&format!("The run {leaky} still holds")).says("what step `make it` made");
    project.run(&format!("clean {leaky} --forget nonsense")).exits(2);
    project.run(&format!("clean {leaky} --forget 'make it'")).exits(0).says("forgotten");
    project.run("clean").exits(0);
}

#[test]
fn an_undo_runs_although_its_log_cannot_be_made() {
    let project = Project::new();
    project.one_cell(
        "steps: [{run: mkdir \"$PROJECT/reports/latest/undo-0.log\", undo: sleep 0.2; touch \"$PROJECT/undone\"}]",
    );
    project.run(LOCAL).exits(0);
    assert!(project.root().join("undone").exists());
}

#[test]
fn a_failure_is_kept_if_its_retry_is_called_off_and_only_then() {
    let moto = Moto::start();
    let scenario = r#"stacks: {own: {template: topic.yaml}}
steps: [run: 'test -e "$PROJECT/tried" || { touch "$PROJECT/tried"; exit 1; }; echo > "$PROJECT/again"; sleep "$PAUSE"']"#;
    let flags = format!("{RUN} --keep-failed --retry-on-failures");
    project(&moto, scenario).env([("PAUSE", "0")]).run(&flags).exits(0);
    assert_eq!(moto.stacks(REGION), [""; 0]);

    let project = project(&moto, scenario).env([("PAUSE", "60")]);
    let running = project.start(&flags);
    project.await_file("again", "\n");
    running.signal(Signal::INT);
    running.finish().exits(130);
    let kept = project.journal().cells[0].kept.clone().expect("the first attempt is kept");
    assert_eq!((moto.stacks(REGION), kept.attempt), (vec![kept.stacks["own"].clone()], Some(1)));
    project.run("clean").exits(0);
}

#[test]
fn a_killed_run_leaves_no_keys_on_the_disk() {
    let moto = Moto::start();
    let project = project(&moto, "steps: [run: echo > \"$PROJECT/begun\"; sleep 60]");
    let temporary = project.write("tmp/.keep", "").root().join("tmp");
    let project = project.env([("TMPDIR", temporary.to_str().unwrap())]);
    let running =
        project.start(&format!("{RUN} --credential {REGION},{},arn:aws:iam::222222222222:role/t,", moto.endpoint));
    project.await_file("begun", "\n");
    assert_ne!(project.files_with("SecretAccessKey", &["tmp"]), "");
    running.signal(Signal::KILL);
    running.finish();
    until("the keys are gone", || std::fs::read_dir(&temporary).unwrap().count() == 1);
}
