//! Templates that have no twin.

use itertools::Itertools;
use rustix::process::Signal;
use shakedown_journal::Cause;

use super::{RUN, faults, leftovers, run};
use crate::project::Project;

const SERVER: &str = r#"
Parameters:
  KeyName: {Type: String}
  Script: {Type: String}
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/canonical/ubuntu/server/24.04/stable/current/amd64/hvm/ebs-gp3/ami-id
Resources:
  Server:
    Type: AWS::EC2::Instance
    CreationPolicy: {ResourceSignal: {Timeout: PT2M}}
    Properties:
      ImageId: !Ref Image
      KeyName: !Ref KeyName
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          ${Script}
          /opt/aws/bin/cfn-signal -e $? --stack ${AWS::StackName} --resource Server --region ${AWS::Region}
Outputs:
  Id: {Value: !Ref Server}
  Address: {Value: !GetAtt Server.PublicIp}
  Inside: {Value: !GetAtt Server.PrivateIp}
"#;

/// A scenario's start, with a server whose user data runs `script`.
fn server(script: &str, placeholders: &str) -> String {
    format!(
        "stacks:\n  s: {{template: server.yaml, placeholders: [{placeholders}], \
         parameters: {{KeyName: '{{{{ key_name }}}}', Script: '{script}'}} }}\n\
         nodes: {{server: 'ubuntu@{{{{ stacks.s.Address }}}}', inside: 'ubuntu@{{{{ stacks.s.Inside }}}}'}}\n"
    )
}

fn project(scenarios: &[(&str, String)]) -> Project {
    let project = Project::new();
    for (name, text) in scenarios {
        project.scenario(name, text);
    }
    project.write("templates/server.yaml", SERVER);
    project.suite(&scenarios.iter().map(|(name, _)| *name).collect_vec(), "regions: [us-east-1]");
    project
}

#[test]
fn an_instance_runs_its_user_data_signals_and_can_be_reached_stopped_and_started() {
    let steps = r#"steps:
  - {node: server, run: 'cat /srv/index.html; aws sts get-caller-identity', expect: '"hello" in stdout and "Account" in stdout'}
  - {http: {url: "http://{{ stacks.s.Address }}/"}, expect: result.body | trim == "hello"}
  - {node: server, reboot: {within: 1m}}
  - node: runner
    env: {ID: "{{ stacks.s.Id }}"}
    steps:
      - run: aws ec2 stop-instances --instance-ids "$ID"
      - {run: 'timeout 2 bash -c ": < /dev/tcp/$ADDRESS/22"', env: {ADDRESS: "{{ stacks.s.Address }}"},
         expect: exit_code != 0, eventually: {within: 30s, every: 200ms}}
      - run: aws ec2 start-instances --instance-ids "$ID"
      - run: aws ec2 describe-instances --query 'Reservations[].Instances[].PublicIpAddress' --output text
        capture: {address: stdout | trim}
        expect: address != stacks.s.Address
      - {run: 'head -n 1 < "/dev/tcp/$NEW/22"', env: {NEW: "{{ address }}"}, expect: '"SSH" in stdout', eventually: {within: 1m, every: 1s}}
  - {node: inside, run: cat /srv/index.html, expect: stdout | trim == "hello"}
"#;
    let script = "echo hello >> /srv/index.html && busybox httpd -h /srv";
    run(&project(&[("test_it", server(script, "") + steps)])).exits(0).says("on the emulated target");
}

#[test]
fn what_was_not_there_is_never_a_pass_and_never_the_products_fault() {
    let stack = |more: &str| format!("stacks: {{s: {{template: function.yaml{more}}} }}\n");
    let runner = |script: &str| format!("steps: [{{node: runner, run: '{script}'}}]");
    let project = project(&[
        ("test_type", stack("")),
        ("test_expected_to_fail", stack(", expect_failure: Lambda")),
        ("test_placeholder", stack(", placeholders: ['AWS::Lambda::*', 'Custom::Thing']")),
        ("test_program", server("sudo yum install -y httpd || true", "")),
        ("test_accepted_program", server("sudo yum install -y httpd", "yum")),
        ("test_internet", server("true", "") + "steps: [{node: server, run: 'curl https://example.com || true'}]"),
        ("test_failed_signal", server("false", "")),
        ("test_call", runner("aws cloudformation detect-stack-drift --stack-name x || true")),
        ("test_exception", runner("aws ec2 run-instances --image-id ami-1 --placement AvailabilityZone=nowhere")),
    ]);
    let resources = "{F: {Type: AWS::Lambda::Function}, T: {Type: Custom::Thing}, Q: {Type: AWS::SQS::Queue}}";
    project.write("templates/function.yaml", format!("Resources: {resources}"));
    project.run(&format!("{RUN} --suppress-validators ALL"));
    assert_eq!(leftovers(&project), "");

    let types = "lacks AWS::Lambda::Function, Custom::Thing:";
    let expected = [
        ("test_type", Cause::Lacking, types),
        ("test_expected_to_fail", Cause::Lacking, types),
        ("test_program", Cause::Lacking, "lacks `yum`"),
        ("test_internet", Cause::Lacking, "looked for example.com"),
        ("test_failed_signal", Cause::Stack, "Received FAILURE signal"),
        ("test_call", Cause::Lacking, "lacks CloudFormation's DetectStackDrift"),
        ("test_exception", Cause::Infrastructure, "the emulator failed"),
    ];
    let faults = faults(&project);
    assert_eq!(faults.len(), expected.len(), "{faults:#?}");
    for (name, cause, words) in expected {
        assert!(faults.iter().any(|it| it.0 == name && it.1 == cause && it.2.contains(words)), "{name}: {faults:#?}");
    }
}

#[test]
fn a_signal_leaves_nothing_and_sigkill_nothing_after_clean() {
    let scenario = server("true", "") + r#"steps: [{node: runner, run: 'echo yes > "$PROJECT/step"; sleep 600'}]"#;
    for (signal, file, stage) in [
        (Signal::INT, "step", "yes"),
        (Signal::KILL, "step", "yes"),
        (Signal::KILL, "reports/latest/journal.jsonl", r#""resource":{"emulator""#),
        (Signal::KILL, "reports/latest/journal.jsonl", r#""resource":{"stack""#),
    ] {
        let project = project(&[("test_it", scenario.clone())]);
        let running = project.start(RUN);
        project.await_file(file, stage);
        running.signal(signal);
        running.finish();
        if signal == Signal::KILL {
            project.run("clean").exits(0);
        }
        assert_eq!(leftovers(&project), "", "{signal:?} at {stage}");
    }
}

#[test]
fn the_first_runs_stacks_and_file_system_pass() {
    let project = Project::shipped();
    project
        .run("run '*stacks*' '*file_system*' -c configs/first-run.yaml --target emulated --sequential")
        .exits(0)
        .says("2 passed");
}
