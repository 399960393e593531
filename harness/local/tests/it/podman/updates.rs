//! Updates of a running cluster.

use serde_json::{Value, json};
use shakedown_target::{Cause, ClusterSpec, Clusters, Role};

use crate::rig::{Rig, config, queue, set};

const STRATEGY: &str = "Scheduling.SlurmSettings.QueueUpdateStrategy";
/// Each job notes the image and the disk that its node was launched with.
const JOBS: &str = r#"for queue in one two; do
  sbatch --partition $queue --wrap "jq -c '[.image, .rootVolumeSize]' /etc/shakedown/node.json >>~/$queue; sleep 999"
done"#;
const QUEUES: &str = "squeue --noheader --sort i --Format Partition:4,State:8,RestartCnt:1";
const OLD: &str = r#"["ubuntu2404",40]"#;
const NEW: &str = r#"["ami-2",45]"#;

/// Two busy queues, of which the second is then updated.
async fn update_a_busy_queue(rig: &Rig, strategy: &str) -> Value {
    let mut config = config(&[queue("one", 1, 1), queue("two", 1, 1)]);
    rig.create(&config).await;
    rig.on_head(JOBS).await;
    rig.await_output("cat ~/one ~/two", &format!("{OLD}\n{OLD}")).await;
    set(&mut config, STRATEGY, json!(strategy));
    set(&mut config, "Scheduling.SlurmQueues.1.Image.CustomAmi", json!("ami-2"));
    set(&mut config, "Scheduling.SlurmQueues.1.ComputeSettings.LocalStorage.RootVolume.Size", json!(45));
    rig.update(&config).await;
    config
}

#[tokio::test(flavor = "multi_thread")]
async fn under_drain_only_the_changed_queue_is_replaced_once_its_job_lets_go() {
    let rig = Rig::new().await;
    update_a_busy_queue(&rig, "DRAIN").await;
    assert_eq!(rig.on_head("sinfo --noheader --Node --format %T").await, "mixed\ndraining!");
    assert_eq!(rig.on_head(&format!("sleep 3; {QUEUES}")).await, "one RUNNING 0\ntwo RUNNING 0");
    rig.on_head("scontrol requeue 2").await;
    rig.await_output("cat ~/one ~/two", &format!("{OLD}\n{OLD}\n{NEW}")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn under_terminate_jobs_run_again_on_replaced_nodes_and_on_those_that_a_resize_leaves() {
    let rig = Rig::new().await;
    let mut config = update_a_busy_queue(&rig, "TERMINATE").await;
    rig.await_output("cat ~/one ~/two", &format!("{OLD}\n{OLD}\n{NEW}")).await;
    assert_eq!(rig.on_head(QUEUES).await, "one RUNNING 0\ntwo RUNNING 1");

    set(&mut config, "Scheduling.SlurmQueues.0", queue("one", 0, 2));
    set(&mut config, "Scheduling.SlurmQueues.1.ComputeResources", queue("two", 2, 2)["ComputeResources"].take());
    rig.update(&config).await;
    rig.await_output(QUEUES, "one RUNNING 1\ntwo RUNNING 1").await;
    let nodes = "one-dy-cr-1 mix\none-dy-cr-2 idle~\ntwo-st-cr-1 mix\ntwo-st-cr-2 idle";
    rig.await_output("sinfo --noheader --Node --format '%N %t'", nodes).await;
    assert_eq!(rig.names(Role::Compute).await, ["one-dy-cr-1", "two-st-cr-1", "two-st-cr-2"]);
    assert_eq!(rig.on_head("srun --partition two --nodes 2 hostname | sort").await, "two-st-cr-1\ntwo-st-cr-2");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_update_is_refused_in_pclusters_words_unless_it_is_forced() {
    let rig = Rig::new().await;
    let original = config(&[queue("q", 1, 2), queue("spare", 0, 1)]);
    rig.create(&original).await;
    let stopped = "All compute nodes must be stopped";
    let (strategy, terminate) =
        (" or QueueUpdateStrategy must be set", " or QueueUpdateStrategy must be set to TERMINATE");
    let (q, resource) = ("Scheduling.SlurmQueues.0", "Scheduling.SlurmQueues.0.ComputeResources.0");
    for (chosen, path, value, parameter, reason) in [
        ("COMPUTE_FLEET_STOP", format!("{q}.Image.CustomAmi"), json!("ami-2"), "[q].Image.CustomAmi", strategy),
        ("DRAIN", format!("{resource}.MinCount"), json!(0), "[q].ComputeResources[cr].MinCount", terminate),
        ("DRAIN", format!("{resource}.MinCount"), json!(2), "[q].ComputeResources[cr].MinCount", terminate),
        ("DRAIN", format!("{resource}.MaxCount"), json!(1), "[q].ComputeResources[cr].MaxCount", terminate),
        ("DRAIN", "Scheduling.SlurmQueues".into(), json!([queue("q", 1, 2)]), "", terminate),
        (
            "TERMINATE",
            format!("{resource}.InstanceType"),
            json!("c6i.large"),
            "[q].ComputeResources[cr].InstanceType",
            "",
        ),
    ] {
        let mut config = original.clone();
        set(&mut config, STRATEGY, json!(chosen));
        set(&mut config, &path, value);
        let answer = rig.local.submit_cluster_update(&rig.spec(&config)).await.unwrap();
        assert_eq!((answer.fault.unwrap().cause, &answer.json["message"]), (Cause::Cluster, &json!("Update failure")));
        let errors = answer.json["updateValidationErrors"].as_array().unwrap();
        let errors: Vec<_> = errors.iter().map(|error| json!([error["parameter"], error["message"]])).collect();
        assert_eq!(errors, [json!([format!("Scheduling.SlurmQueues{parameter}"), format!("{stopped}{reason}")])]);
    }

    let unchanged = rig.local.submit_cluster_update(&rig.spec(&original)).await.unwrap();
    assert_eq!(unchanged.json["message"], "Bad Request: No changes found in your cluster configuration.");
    let mut config = original.clone();
    config["SharedStorage"] = json!([{ "MountDir": "/new", "Name": "s", "StorageType": "Ebs" }]);
    assert_eq!(rig.local.submit_cluster_update(&rig.spec(&config)).await.unwrap_err().cause, Cause::Lacking);
    let mut config = original;
    set(&mut config, "HeadNode.InstanceType", json!("c5.large"));
    let spec = rig.spec(&config);
    assert!(
        rig.local
            .submit_cluster_update(&spec)
            .await
            .unwrap()
            .fault
            .unwrap()
            .summary
            .contains("not currently supported")
    );
    assert_eq!(rig.local.submit_cluster_update(&ClusterSpec { force: true, ..spec }).await.unwrap().fault, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn growth_needs_no_strategy_and_an_update_runs_the_head_nodes_action() {
    let rig = Rig::new().await;
    let [script] = rig.scripts([r#"echo "$1" >>/var/updates; exit "$1""#]).await;
    let mut config = config(&[queue("q", 0, 1)]);
    set(&mut config, "HeadNode.CustomActions.OnNodeUpdated", json!({ "Script": script.s3, "Args": ["0"] }));
    set(&mut config, "LoginNodes.Pools", json!([{ "Name": "pool", "Count": 0, "InstanceType": "t3.micro" }]));
    rig.create(&config).await;
    set(&mut config, "Scheduling.SlurmQueues", json!([queue("q", 1, 3), queue("new", 0, 1)]));
    set(&mut config, "LoginNodes.Pools.0.Count", json!(1));
    rig.update(&config).await;
    assert_eq!(rig.on(&rig.nodes(Role::Login).await[0], "srun --partition new hostname").await, "new-dy-cr-1");

    set(&mut config, "HeadNode.CustomActions.OnNodeUpdated.Args", json!(["4"]));
    set(&mut config, "LoginNodes.Pools.0.Count", json!(0));
    rig.local.submit_cluster_update(&rig.spec(&config)).await.unwrap();
    let fault = rig.local.await_cluster(&rig.cluster).await.unwrap().fault.unwrap();
    assert_eq!(
        fault.summary,
        "cluster c is UPDATE_FAILED: on head: Failed to execute OnNodeUpdated script 1, return code: 4."
    );
    assert_eq!((&rig.on_head("cat /var/updates").await[..], rig.nodes(Role::Login).await), ("0\n4", vec![]));
}
