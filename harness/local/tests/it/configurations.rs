//! Configurations that never get as far as podman.

use serde_json::{Value, json};
use shakedown_target::{Cause, Clusters};

use crate::rig::{Rig, config, queue, set};

const QUEUE: &str = "Scheduling.SlurmQueues.0";
const RESOURCE: &str = "Scheduling.SlurmQueues.0.ComputeResources.0";

fn with(path: &str, value: Value) -> Value {
    let mut config = config(&[queue("q", 1, 2)]);
    set(&mut config, path, value);
    config
}

#[tokio::test]
async fn what_containers_cannot_be_is_lacking() {
    let rig = Rig::new().await;
    for (path, value, what) in [
        ("Scheduling.Scheduler", json!("awsbatch"), "the scheduler awsbatch"),
        (&format!("{RESOURCE}.Efa.Enabled"), json!(true), "EFA"),
        (&format!("{RESOURCE}.MaxCount"), json!(4_000_000_000u32), "room for more than 10000 nodes"),
        ("SharedStorage", json!([{ "MountDir": "/fsx", "StorageType": "FsxLustre" }]), "FsxLustre storage"),
        ("DirectoryService.DomainName", json!("corp"), "DirectoryService"),
    ] {
        let fault = rig.local.submit_cluster(&rig.spec(&with(path, value))).await.unwrap_err();
        assert_eq!((fault.cause, fault.summary), (Cause::Lacking, format!("the local target lacks {what}")));
    }
}

#[tokio::test]
async fn a_wrong_configuration_is_refused_with_the_place() {
    let rig = Rig::new().await;
    for (path, value, reason) in [
        (&format!("{RESOURCE}.MinCount")[..], json!(3), "SlurmQueues[0].ComputeResources[0].MaxCount must be at least"),
        (&format!("{RESOURCE}.MinCount"), json!(-1), "ComputeResources[0].MinCount must be a count"),
        (&format!("{RESOURCE}.InstanceType"), json!("c5\nInclude"), "InstanceType must be a word"),
        (&format!("{QUEUE}.Name"), json!("../q"), "SlurmQueues[0].Name must be"),
        (&format!("{QUEUE}.Name"), json!("a-st-b"), "SlurmQueues[0].Name must be"),
        ("Scheduling.SlurmQueues", json!([queue("q", 0, 1), queue("q", 1, 1)]), "has the queue q twice"),
        ("Scheduling.SlurmQueues", json!([]), "at least one queue"),
        (
            "HeadNode.CustomActions.OnNodeStart",
            json!({ "Script": "s", "Sequence": [] }),
            "either a Script or a Sequence",
        ),
        (
            "HeadNode.CustomActions.OnNodeStart",
            json!({ "Script": "s", "Args": [1] }),
            "OnNodeStart.Args[0] must be text",
        ),
        (
            "SharedStorage",
            json!([{ "MountDir": "/a/../etc", "StorageType": "Ebs" }]),
            "SharedStorage[0].MountDir must be",
        ),
    ] {
        let answer = rig.local.submit_cluster(&rig.spec(&with(path, value))).await.unwrap();
        let fault = answer.fault.unwrap();
        assert!(fault.cause == Cause::Cluster && fault.summary.contains(reason), "{fault:?}");
        assert_eq!(answer.json["message"], "Invalid cluster configuration.");
    }
}

#[tokio::test]
async fn no_damage_to_a_configuration_is_more_than_a_refusal() {
    let rig = Rig::new().await;
    // A script from nowhere stops the configurations that survive.
    let whole = with("HeadNode.CustomActions.OnNodeStart.Script", json!("nowhere"));
    let parts = ["", "Image", "Scheduling", "Scheduling.SlurmSettings", "LoginNodes", QUEUE, RESOURCE];
    let keys =
        ["Os", "Name", "Networking", "Pools", "Instances", "MaxCount", "Efa", "CustomSlurmSettings", "CustomActions"];
    let values =
        [json!(null), json!(-1), json!(1e30), json!(""), json!("é\0"), json!([]), json!([[]]), json!([{}]), json!({})];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let mut config = whole.clone();
        let path = format!("{}.{}", random.choice(parts).unwrap(), random.choice(keys).unwrap());
        set(&mut config, path.trim_start_matches('.'), random.choice(&values).unwrap().clone());
        let fault = rig.local.submit_cluster(&rig.spec(&config)).await.map_or_else(Some, |answer| answer.fault);
        assert!(matches!(fault.as_ref().map(|fault| fault.cause), Some(Cause::Cluster | Cause::Lacking)), "{config}");
    }
}
