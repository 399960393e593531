//! Nothing on the emulated target gets out, or uses the user's credentials. A listener of the test's own stands for AWS.

use std::io::ErrorKind;
use std::net::TcpListener;

use super::{faults, run};
use crate::project::Project;

/// Passes only inside the sandbox.
const PROBE: &str = r#"
set -euxo pipefail
[[ $(env | grep -c the-users-own) == 0 ]]
[[ $(aws configure get aws_secret_access_key || true) != the-users-own ]]
aws sts get-caller-identity | grep 123456789012
python3 -c 'import boto3; print(boto3.client("sqs").create_queue(QueueName="q"))' | grep 127.0.0.1:4566
# It has no route but to the instances, and its loopback is not the machine's.
[[ $(awk 'NR > 1 { print $1 }' /proc/net/route | sort -u) == outside ]]
if (: <"/dev/tcp/127.0.0.1/$PORT"); then exit 1; fi
"#;

#[test]
fn the_sdk_pcluster_steps_and_external_commands_reach_only_the_emulator() {
    let aws = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, port) = (format!("http://{}", aws.local_addr().unwrap()), aws.local_addr().unwrap().port().to_string());
    let project = Project::new();
    let file = project.root().join("aws-config").display().to_string();
    project.write("aws-config", format!("[default]\naws_secret_access_key = the-users-own\nendpoint_url = {url}\n"));
    let own = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE"];
    let urls =
        ["AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_CLOUDFORMATION", "http_proxy", "ALL_PROXY"];
    let project = (project.env(own.map(|name| (name, "the-users-own"))).env(urls.map(|name| (name, &url)))).env([
        ("AWS_CONFIG_FILE", &file),
        ("AWS_SHARED_CREDENTIALS_FILE", &file),
        ("PORT", &port),
    ]);
    project.write("probe.sh", PROBE).write("templates/queue.yaml", "Resources: {Q: {Type: AWS::SQS::Queue}}");
    project.write(
        "external.sh",
        r#"bash probe.sh && echo '<testsuite><testcase name="a"/></testsuite>' >"$1/results.xml""#,
    );
    let settings = format!(
        "[aws]\naddress_url = '{url}'\n[external]\ncommand = ['bash', 'external.sh', '{{{{ output_dir }}}}']\n\
         variants_command = ['bash', '-c', '! (: </dev/tcp/127.0.0.1/{port})']\n"
    );
    project.write("shakedown.toml", settings).scenario(
        "test_steps",
        r#"stacks: {s: {template: queue.yaml}}
steps:
  - {node: runner, run: 'bash "$PROJECT/probe.sh"', undo: 'bash "$PROJECT/probe.sh"'}
  - {node: runner, run: pcluster list-clusters, expect: '(stdout | from_json).clusters == []'}
  - expect: ssh_allowed_cidr == "198.18.0.1/32"
"#,
    );
    project.scenario("test_http", "steps: [{http: {url: 'https://sts.amazonaws.com.invalid/'}}]");
    project.suite(&["test_steps", "test_external", "test_http"], "regions: [eu-west-1]");
    let ran = run(&project).says("2 passed");
    assert!(matches!(&faults(&project)[..], [(_, _, why)] if why.contains("lacks a way to https://sts")), "{ran:?}");
    aws.set_nonblocking(true).unwrap();
    assert_eq!(aws.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
