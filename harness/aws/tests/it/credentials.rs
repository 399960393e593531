//! Whose keys are used where, and how they are kept fresh and hidden.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use shakedown_aws::{Aws, AwsSettings, Credential};
use shakedown_target::{Account, NodeAccess, Runner, Stacks};

use crate::fake::{Cloud, DENIAL, Plan};
use crate::*;

const ROLE: &str = "arn:aws:iam::222222222222:role/tests";

pub fn under_role(cloud: &Cloud) -> (Aws, RunContext) {
    let context = context(RUN, "/nonexistent".as_ref());
    let credential = format!("{REGION},https://sts.eu-west-1.example,{ROLE},my,id").parse().unwrap();
    (cloud.aws_for(context.clone(), vec![credential]), context)
}

#[test]
fn a_credential_has_four_fields_of_which_two_may_be_empty() {
    let credential: Credential = format!("us-east-1,,{ROLE},").parse().unwrap();
    assert_eq!((credential.sts_endpoint, credential.external_id), (None, None));
    let wrong = [
        ("us-east-1,role".into(), "REGION,STS_ENDPOINT"),
        (format!("US East,,{ROLE},"), "white space"),
        (format!(",,{ROLE},"), "not a region"),
        ("us-east-1,,tests,".into(), "not a role's ARN"),
        (format!("us-east-1,ftp://sts,{ROLE},"), "not an endpoint"),
    ];
    for (text, why) in wrong {
        assert_has(text.parse::<Credential>().unwrap_err(), &[why]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_role_serves_its_own_region_only() {
    let cloud = Cloud::new();
    let (aws, _) = under_role(&cloud);
    assert_eq!(aws.account(REGION).await.unwrap().unwrap(), "222222222222");
    assert_eq!(aws.account("us-west-2").await.unwrap().unwrap(), "111111111111");
    let call = cloud.world().last("AssumeRole").clone();
    assert_eq!([call.get("RoleArn"), call.get("ExternalId")], [ROLE, "my,id"]);
    assert_eq!([call.url.host_str().unwrap(), &call.region], ["sts.eu-west-1.example", "eu-west-1"]);
}

#[tokio::test(start_paused = true)]
async fn a_role_that_cannot_be_assumed_is_named() {
    let cloud = Cloud::new();
    cloud.world().befall("AssumeRole", [DENIAL]);
    assert_has(under_role(&cloud).0.account(REGION).await.unwrap_err(), &[ROLE, "not authorized"]);
}

#[tokio::test(start_paused = true)]
async fn a_roles_keys_are_renewed_before_they_expire_and_all_keys_are_secrets() {
    let cloud = Cloud::new();
    cloud.plan("slow", Plan::taking(2.2 * 3600.0));
    let (aws, context) = under_role(&cloud);
    create(&aws, &spec("slow")).await.unwrap();
    let world = cloud.world();
    assert_eq!(world.count("AssumeRole"), 5);
    assert!(world.calls.iter().all(|call| world.sessions.get(&call.key).is_none_or(|ends| ends - call.at > 600.0)));
    let shown = context.secrets.redact("secret-of-CALLERKEY0000 secret-of-ROLEKEY0004 token-of-ROLEKEY0004");
    assert_eq!(shown, "**** **** ****");
}

#[tokio::test(start_paused = true)]
async fn keys_that_expire_unannounced_are_fetched_again_and_the_call_repeated() {
    let cloud = Cloud::new();
    let aws = cloud.aws();
    aws.submit_stack(&spec("web")).await.unwrap();
    cloud.world().caller_key += 1;
    aws.await_stack(&spec("web")).await.unwrap();
    assert_eq!(cloud.world().calls.last().unwrap().key, "CALLERKEY0001");
}

#[tokio::test(start_paused = true)]
async fn the_runners_keys_are_private_stay_fresh_for_hours_and_go_with_the_run() {
    let cloud = Cloud::new();
    let (aws, _) = under_role(&cloud);
    let config = PathBuf::from(&aws.runner_env(REGION).await.unwrap()["AWS_CONFIG_FILE"]);
    assert_eq!(config.parent().unwrap().metadata().unwrap().permissions().mode() & 0o077, 0);
    for _ in 0..20 {
        tokio::time::sleep(Duration::from_secs(600)).await;
        let keys: serde_json::Value =
            serde_json::from_slice(&std::fs::read(config.with_file_name("keys.json")).unwrap()).unwrap();
        // boto3 insists on ten minutes.
        assert!(cloud.world().sessions[keys["AccessKeyId"].as_str().unwrap()] - cloud.now() > 900.0);
    }
    drop(aws);
    assert!(!config.parent().unwrap().exists());
}

/// A target whose address is told by a server that answers once.
fn told(answer: &'static str, given: Option<&str>) -> Aws {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address_url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{answer}", answer.len()).unwrap();
    });
    let settings = AwsSettings { address_url, ..Default::default() };
    Aws::new(context(RUN, "/nonexistent".as_ref()), settings, vec![], given.map(Into::into))
}

#[tokio::test]
async fn ssh_is_open_to_the_runners_address_or_to_what_was_given_and_never_to_a_guess() {
    let asking = told("203.0.113.7\n", None);
    for _ in 0..2 {
        assert_eq!(asking.ssh_allowed_cidr().await.unwrap(), "203.0.113.7/32");
    }
    assert_eq!(told("203.0.113.7", Some("198.51.100.0/24")).ssh_allowed_cidr().await.unwrap(), "198.51.100.0/24");
    assert_has(told("<html>Log in", None).ssh_allowed_cidr().await.unwrap_err(), &["set `ssh_allowed_cidr`"]);
}
