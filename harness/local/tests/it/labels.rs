//! What the target says without podman, and what it gives the runner.

use std::net::TcpListener;

use shakedown_local::{Local, LocalSettings};
use shakedown_target::{Catalogue, Clusters, Runner};

use crate::rig::Rig;

#[tokio::test]
async fn zones_and_instance_types_follow_from_their_names() {
    let rig = Rig::new().await;
    let zones = rig.local.zones("us-west-2").await.unwrap();
    let zones: Vec<_> = zones.iter().map(|zone| format!("{} {}", zone.id, zone.name)).collect();
    assert_eq!(zones, ["usw2-az1 us-west-2a", "usw2-az2 us-west-2b", "usw2-az3 us-west-2c"]);
    for (name, architecture, vcpus) in [
        ("t3.micro", "x86_64", 2),
        ("g4dn.8xlarge", "x86_64", 32),
        ("c6gn.xlarge", "arm64", 4),
        ("p6e-gb200.36xlarge", "arm64", 144),
    ] {
        let facts = rig.local.instance_type("us-west-2", name).await.unwrap().unwrap();
        assert_eq!((&facts.architecture[..], facts.vcpus, facts.gpus, facts.efa_devices), (architecture, vcpus, 0, 0));
    }
    let settings = LocalSettings { image: None, max_clusters: 77.try_into().ok() };
    assert_eq!(Local::new(rig.context.clone(), settings).cluster_limit(), Some(77));
}

/// Runs the calling test again with these variables, and says whether this is that second process.
fn is_in_environment(variables: &[(&str, &str)]) -> bool {
    if std::env::var_os("SECOND_PROCESS").is_some() {
        return true;
    }
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    test.args(["--exact", std::thread::current().name().unwrap()]).env("SECOND_PROCESS", "1");
    let output = test.envs(variables.iter().copied()).output().unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}");
    false
}

#[tokio::test]
async fn a_runner_step_gets_neither_the_users_credentials_nor_an_endpoint() {
    let (endpoint, home) = (TcpListener::bind("127.0.0.1:0").unwrap(), tempfile::tempdir().unwrap());
    let url = format!("http://{}", endpoint.local_addr().unwrap());
    std::fs::create_dir(home.path().join(".aws")).unwrap();
    let credentials = "[default]\naws_access_key_id = users-id\naws_secret_access_key = users-key\n";
    std::fs::write(home.path().join(".aws/credentials"), credentials).unwrap();
    let users = [
        ("HOME", home.path().to_str().unwrap()),
        ("AWS_ACCESS_KEY_ID", "users-id"),
        ("AWS_SECRET_ACCESS_KEY", "users-key"),
        ("AWS_SESSION_TOKEN", "users-token"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", &url),
        ("AWS_ENDPOINT_URL_STS", &url),
    ];
    if !is_in_environment(&users) {
        endpoint.set_nonblocking(true).unwrap();
        return assert!(endpoint.accept().is_err(), "the step connected");
    }
    let rig = Rig::new().await;
    let script = "env; aws configure get aws_access_key_id --profile default || true
                  AWS_MAX_ATTEMPTS=1 aws sts get-caller-identity --cli-read-timeout 1";
    let output = rig.try_run(None, script, rig.local.runner_env("eu-west-1").await.unwrap()).await.unwrap();
    assert!(output.stderr.shown().contains("the local target has no AWS"), "is `aws` on PATH? {:?}", output.stderr);
    assert!(output.stdout.shown().contains("AWS_REGION=eu-west-1\n") && !output.stdout.shown().contains("users-"));
}

#[tokio::test]
async fn without_podman_one_sentence_says_how_to_install_it() {
    if is_in_environment(&[("PATH", "/nonexistent")]) {
        let (folder, expires) = ("/nonexistent".into(), jiff::Timestamp::MAX);
        let context = shakedown_target::RunContext {
            id: "run".into(),
            folder,
            expires,
            secrets: Default::default(),
            user_tags: Default::default(),
        };
        let fault = Local::new(context, LocalSettings::default()).prepare_clusters().await.unwrap_err();
        let sentence = "this target needs `podman`: install it with `sudo apt-get install podman ";
        assert!(fault.summary.starts_with(sentence) && fault.detail.is_empty(), "{fault:?}");
    }
}
