//! Custom actions, and their failure.

use serde_json::json;
use shakedown_target::{Cause, Cleanup, ClusterSpec, Clusters, Resource, Role};

use crate::rig::{Rig, config, eventually, queue, set};

#[tokio::test(flavor = "multi_thread")]
async fn actions_run_as_root_in_order_with_their_arguments_as_given() {
    let rig = Rig::new().await;
    let note = r#"{ printf '<%s>' "$@"; echo " $(whoami) $(mountpoint -q /shared && echo mounted)"; } >>/var/notes"#;
    let [note] = rig.scripts([note]).await;
    let actions = json!({
        "OnNodeStart": { "Script": note.s3, "Args": ["R curl wget", "", "'a' $(b)\n*"] },
        "OnNodeConfigured": { "Sequence": (1..=11).map(|n| json!({ "Script": note.https, "Args": [n.to_string()] })).collect::<Vec<_>>() },
    });
    let mut config = config(&[queue("q", 1, 1)]);
    config["SharedStorage"] = json!([{ "MountDir": "/shared", "Name": "s", "StorageType": "Ebs" }]);
    set(&mut config, "HeadNode.CustomActions", actions.clone());
    set(&mut config, "Scheduling.SlurmQueues.0.CustomActions", actions);
    rig.create(&config).await;
    let configured: String = (1..=11).map(|number| format!("\n<{number}> root mounted")).collect();
    for role in [Role::Head, Role::Compute] {
        let notes = rig.on(&rig.nodes(role).await[0], "cat /var/notes").await;
        assert_eq!(notes, format!("<R curl wget><><'a' $(b)\n*> root {configured}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_head_action_fails_the_cluster_and_leaves_only_the_head_node() {
    let rig = Rig::new().await;
    let [good, bad] = rig.scripts(["true", "echo the reason; exit 3"]).await;
    let mut config = config(&[queue("q", 1, 1)]);
    let sequence = [&good, &bad, &good].map(|script| json!({ "Script": script.s3 }));
    set(&mut config, "HeadNode.CustomActions.OnNodeStart.Sequence", json!(sequence));
    let answer = rig.try_create(&rig.spec(&config)).await;

    let fault = answer.fault.unwrap();
    let summary = "cluster c is CREATE_FAILED: on head: Failed to execute OnNodeStart script 2, return code: 3.";
    assert_eq!((fault.cause, &fault.summary[..], &fault.detail[..]), (Cause::Cluster, summary, "the reason"));
    let failure = json!({ "failureCode": "OnNodeStartExecutionFailure", "failureReason": "Failed to execute OnNodeStart script." });
    assert_eq!((&answer.json["failures"], &answer.json["headNode"]["state"]), (&json!([failure]), &json!("running")));
    assert_eq!(rig.on_head("hostname; ls /var/log/cfn-init.log 2>/dev/null || true").await, "head");
    assert_eq!((rig.nodes(Role::Compute).await, rig.inventory()[0].len()), (vec![], 1));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_that_is_not_in_its_bucket_is_a_failed_download_and_rollback_removes_the_nodes() {
    let rig = Rig::new().await;
    let [kept, removed] = rig.scripts(["true", "true"]).await;
    let (bucket, prefix) = removed.s3["s3://".len()..].split_once('/').unwrap();
    let objects = Resource::Objects { region: rig.region.clone(), bucket: bucket.into(), prefix: prefix.into() };
    rig.local.remove(&objects, &rig.context.id).await.unwrap();
    let mut config = config(&[queue("q", 0, 1)]);
    set(&mut config, "HeadNode.CustomActions.OnNodeStart.Script", json!(kept.s3));
    set(&mut config, "HeadNode.CustomActions.OnNodeConfigured.Script", json!(removed.s3));
    let answer = rig.try_create(&ClusterSpec { rollback: true, ..rig.spec(&config) }).await;
    assert_eq!(answer.json["failures"][0]["failureCode"], "OnNodeConfiguredDownloadFailure");
    assert_eq!((answer.json.get("headNode"), rig.inventory()[0].len()), (None, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_static_node_whose_action_fails_fails_the_cluster() {
    let rig = Rig::new().await;
    let [bad] = rig.scripts(["exit 1"]).await;
    let mut config = config(&[queue("q", 1, 1)]);
    set(&mut config, "Scheduling.SlurmQueues.0.CustomActions.OnNodeConfigured.Script", json!(bad.s3));
    let answer = rig.try_create(&rig.spec(&config)).await;
    assert_eq!(answer.json["failures"][0]["failureCode"], "StaticNodeBootstrapFailure");
    assert!(answer.fault.unwrap().summary.contains("on q-st-cr-1: Failed to execute OnNodeConfigured script 1"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dynamic_node_is_listed_while_its_action_runs_and_removed_when_that_fails() {
    let rig = Rig::new().await;
    let [bad] = rig.scripts(["until [[ -e /home/rocky/go ]]; do sleep 0.2; done; exit 1"]).await;
    let mut config = config(&[queue("q", 0, 1)]);
    set(&mut config, "Scheduling.SlurmQueues.0.CustomActions.OnNodeConfigured.Script", json!(bad.s3));
    rig.create(&config).await;
    rig.on_head("sbatch --wrap 'touch ~/ran'").await;
    let node = eventually(async || rig.nodes(Role::Compute).await.pop().ok_or("no node".into())).await;
    rig.on(&node, "(sleep 1; touch ~/go) &").await;
    rig.await_output(&format!("cat /shakedown/instances/{}/state", node.id), "terminated").await;
    assert!(!rig.nodes(Role::Compute).await.contains(&node) && !rig.inventory()[0].concat().contains(&node.id));
    rig.await_output("[[ ! -e ~/ran ]] && squeue --noheader --Format RestartCnt", "1").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ten_failed_launches_stop_a_queue_until_the_next_update() {
    let rig = Rig::new().await;
    let [bad] = rig.scripts(["exit 1"]).await;
    let mut config = config(&[queue("q", 0, 10), queue("other", 0, 1)]);
    set(&mut config, "Scheduling.SlurmQueues.0.CustomActions.OnNodeStart.Script", json!(bad.s3));
    rig.create(&config).await;
    let availability = "sinfo --noheader --format '%R %a'";
    let fleet = async || rig.local.describe_cluster(&rig.cluster).await.unwrap()["computeFleetStatus"].take();
    rig.on_head("sudo scontrol update NodeName='q-dy-cr-[1-10]' State=POWER_UP").await;
    rig.await_output(availability, "q inactive\nother up").await;
    assert_eq!(fleet().await, "PROTECTED");

    config["Tags"] = json!([{ "Key": "changed", "Value": "yes" }]);
    rig.update(&config).await;
    assert_eq!((&rig.on_head(availability).await[..], fleet().await), ("q up\nother up", json!("RUNNING")));
}
