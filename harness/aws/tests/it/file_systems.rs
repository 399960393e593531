//! Waiting for file systems, and their facts.

use shakedown_target::{Cause, StackSpec};

use crate::fake::{Cloud, FileSystem, Plan};
use crate::*;

const EFS: &str = "fs-0123456789abcdef0";
const LUSTRE: &str = "fs-0fedcba9876543210";

fn cloud_with(id: &'static str, state: &'static str) -> Cloud {
    let cloud = Cloud::new();
    cloud.plan("storage", Plan { outputs: vec![("DataId", id)], ..Plan::taking(30.0) });
    cloud
        .world()
        .file_systems
        .insert(id.into(), FileSystem { lustre: id == LUSTRE, ready: 120.0, state, targets_go: None });
    cloud
}

#[tokio::test(start_paused = true)]
async fn an_efs_file_system_is_ready_only_with_its_mount_targets_and_their_name() {
    let cloud = cloud_with(EFS, "available");
    let outputs = create(&cloud.aws(), &spec("storage")).await.unwrap();
    assert!((210.0..220.0).contains(&cloud.now()), "{}", cloud.now());
    assert_eq!(outputs["DataDnsName"], format!("{EFS}.efs.us-east-1.amazonaws.com"));
    assert_eq!(outputs.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn mount_targets_for_a_file_system_given_as_a_parameter_are_waited_for() {
    let cloud = cloud_with(EFS, "available");
    let spec = StackSpec { parameters: [("Ids".into(), format!("fs-00000000, {EFS}"))].into(), ..spec("targets") };
    assert_eq!(create(&cloud.aws(), &spec).await.unwrap(), [].into());
    assert!(cloud.now() >= 120.0);
}

#[tokio::test(start_paused = true)]
async fn a_lustre_file_system_is_waited_for_and_its_facts_never_replace_an_output() {
    let cloud = cloud_with(LUSTRE, "AVAILABLE");
    cloud.world().plans.get_mut("storage").unwrap().outputs.push(("DataDnsName", "own.example"));
    let outputs = create(&cloud.aws(), &spec("storage")).await.unwrap();
    assert!((120.0..130.0).contains(&cloud.now()));
    let facts = ["DataDnsName", "DataMountName", "DataEfaEnabled"].map(|name| outputs[name].as_str());
    assert_eq!(facts, ["own.example", "abcdefgh", "true"]);
}

#[tokio::test(start_paused = true)]
async fn a_file_system_that_never_becomes_usable_fails_its_stack() {
    for (id, state, why) in [(EFS, "error", "mount target fsmt-"), (LUSTRE, "MISCONFIGURED", "port 988")] {
        let fault = create(&cloud_with(id, state).aws(), &spec("storage")).await.unwrap_err().fault;
        assert_eq!(fault.cause, Cause::Stack);
        assert_has(fault, &[id, why]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_time_since_the_stack_made_its_mount_target_counts_towards_its_name() {
    for (mount_target, ready) in [(Some(280.0), 370.0), (Some(150.0), 300.0), (None, 300.0)] {
        let cloud = cloud_with(EFS, "available");
        cloud.plan("storage", Plan { outputs: vec![("DataId", EFS)], mount_target, ..Plan::taking(300.0) });
        create(&cloud.aws(), &spec("storage")).await.unwrap();
        assert!((ready..ready + 20.0).contains(&cloud.now()), "{} for {mount_target:?}", cloud.now());
    }
}
