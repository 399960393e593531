//! What `check --target aws` finds of the machine, the credentials and the permissions.

use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use serde_json::json;
use sha2::{Digest, Sha256};
use shakedown_testkit::Moto;

use crate::project::{Project, serve};

const CHECK: &str = "check -c suite.yaml --target aws";
const STACK: &str = "stacks: {web: {template: web.yaml}}";

fn with_a_stack(project: Project) -> Project {
    project.one_cell(STACK).write("templates/web.yaml", "Resources: {Role: {Type: AWS::IAM::Role}}");
    project
}

#[test]
fn a_pcluster_that_does_not_start_or_lacks_node_js_is_found_with_its_remedy() {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    project.scenario("t", "cluster: {config: c.yaml}").suite(&["t"], "regions: [us-east-1], oss: [rhel9]");
    project.write("suites/s/test_a/t/c.yaml", "HeadNode: {}").write("shakedown.toml", "aws.pcluster = './pcluster'");
    let check_with = |script: &str, path: String| {
        project.write("pcluster", format!("#!/bin/sh\n{script}"));
        std::fs::set_permissions(project.root().join("pcluster"), PermissionsExt::from_mode(0o755)).unwrap();
        crate::project::Ran::from(project.command(CHECK).env("PATH", path).output().unwrap())
    };
    let path = std::env::var("PATH").unwrap();
    // What the real one prints after a plain `pip install`.
    let crash = "echo \"ModuleNotFoundError: No module named 'six'\" >&2; exit 1";
    check_with(crash, path.clone()).exits(2).says("ERROR PclusterValidator").says("aws-parallelcluster six");
    check_with("true", "/nonexistent".into()).exits(2).says("needs Node.js");
    check_with("true", path).exits(0);
}

#[test]
fn a_region_whose_credentials_fail_has_one_finding_and_only_its_cells_end_in_error() {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    project
        .scenario("t", "steps: [{run: 'true'}]")
        .suite(&["t"], "regions: [us-east-1, usw2-az1], instances: [c5.xlarge]");
    let flag = "--credential us-west-2,http://127.0.0.1:1,arn:aws:iam::1:role/r,";
    let checked = project.run(&format!("{CHECK} {flag}")).exits(2).says("ERROR CredentialsValidator").says("aws login");
    assert!(!checked.stdout.contains("WARNING"), "{checked:?}");
    project.run(&format!("run -c suite.yaml --target aws {flag}")).exits(3).says("1 passed");
}

/// The cache is as aws-config's login/cache.rs reads it.
#[test]
fn a_profile_from_aws_login_is_used() {
    let (moto, session) = (Moto::start(), "arn:aws:iam::123456789012:user/tester");
    let project = with_a_stack(Project::new().env(moto.env()));
    let keys = json!({
        "accessKeyId": "dummy", "secretAccessKey": "dummy", "sessionToken": "dummy", "accountId": "123456789012",
        "expiresAt": "2127-01-01T00:00:00Z",
    });
    let token = json!({ "accessToken": keys, "tokenType": "aws_sigv4", "refreshToken": "r", "idToken": "i", "clientId": "c", "dpopKey": "k" });
    let name = Sha256::digest(session).iter().map(|byte| format!("{byte:02x}")).join("");
    project.write(&format!("cache/{name}.json"), token.to_string());
    project.write("config", format!("[default]\nlogin_session = {session}\nregion = us-east-1\n"));
    let mut check = project.command(CHECK);
    check.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").env_remove("AWS_SESSION_TOKEN");
    check.env("AWS_CONFIG_FILE", "config").env("AWS_LOGIN_CACHE_DIRECTORY", "cache");
    crate::project::Ran::from(check.output().unwrap()).exits(0);
}

#[test]
fn only_the_permissions_that_the_run_needs_are_asked_for_and_a_fatal_one_stops_it() {
    // As IAM's API reference shows the reply.
    let iam = serve(|request| {
        let denied = ["cloudformation%3ADeleteStack", "iam%3APassRole", "ec2%3AImportKeyPair"];
        let result = |action: &str| {
            let action = action.replace("%3A", ":");
            format!(
                "<member><EvalActionName>{action}</EvalActionName><EvalDecision>implicitDeny</EvalDecision></member>"
            )
        };
        let results: String = denied.into_iter().filter(|action| request.contains(action)).map(result).collect();
        let result = format!(
            "<SimulatePrincipalPolicyResult><EvaluationResults>{results}</EvaluationResults></SimulatePrincipalPolicyResult>"
        );
        (200, format!("<SimulatePrincipalPolicyResponse>{result}</SimulatePrincipalPolicyResponse>"))
    });
    let moto = Moto::start();
    let project = with_a_stack(Project::new().env(moto.env()));
    project.run(CHECK).exits(0).says("INFO PermissionsValidator: the permissions were not checked");

    let project = project.env([("AWS_ENDPOINT_URL_IAM", iam)]);
    let ran = project.run("run -c suite.yaml --target aws").exits(2).says("nothing was created");
    let levels = ran
        .stderr
        .lines()
        .filter_map(|line| Some((line.split_once(' ')?.0, line.split_once("not allowed ")?.1.split(' ').next()?)));
    assert_eq!(levels.collect_vec(), [("ERROR", "cloudformation:DeleteStack"), ("WARNING", "iam:PassRole")]);
    assert!(moto.stacks("us-east-1").is_empty());
}
