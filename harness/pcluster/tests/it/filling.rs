use serde_json::{Value, json};
use shakedown_pcluster::ParallelCluster;
use shakedown_target::{BlockSeats, ClusterFormat, FileUrls, Fill, InstallOptions};

fn filled(fill: &Fill, mut config: Value) -> Value {
    ParallelCluster.complete(&mut config, fill);
    config
}

fn queue(queue: Value) -> Value {
    json!({ "HeadNode": {}, "Scheduling": { "SlurmQueues": [queue] } })
}

#[test]
fn the_run_fills_in_only_where_the_configuration_is_silent() {
    let fill = Fill {
        install: InstallOptions {
            custom_ami: Some("ami-1".into()),
            pre_install: Some("s3://b/pre.sh".into()),
            ..Default::default()
        },
        key_name: Some("key".into()),
        allowed_cidr: Some("192.0.2.1/32".into()),
        tags: [("shakedown:run".into(), "new".into())].into(),
        ..Fill::default()
    };
    let own_action = json!({ "OnNodeStart": { "Sequence": [{ "Script": "s3://own/a.sh" }] } });
    let mut config = queue(json!({ "CustomActions": own_action }));
    config["Image"] = json!({ "CustomAmi": "ami-own" });
    config["LoginNodes"] = json!({ "Pools": [{}] });
    config["Tags"] = json!([{ "Key": "team", "Value": "hpc" }, { "Key": "shakedown:run", "Value": "old" }]);
    assert!(ParallelCluster.needs(&config).allowed_cidr);
    let config = filled(&fill, config);

    assert_eq!(config["Image"]["CustomAmi"], "ami-own");
    assert_eq!(config["Scheduling"]["SlurmQueues"][0], json!({ "CustomActions": own_action }));
    assert_eq!(config["HeadNode"]["Ssh"], json!({ "KeyName": "key", "AllowedIps": "192.0.2.1/32" }));
    assert_eq!(config["LoginNodes"]["Pools"][0]["Ssh"]["AllowedIps"], "192.0.2.1/32");
    assert_eq!(config["HeadNode"]["CustomActions"]["OnNodeStart"]["Script"], "s3://b/pre.sh");
    assert_eq!(config["HeadNode"]["Iam"]["S3Access"], json!([{ "BucketName": "b", "KeyName": "pre.sh" }]));
    assert_eq!(config["Tags"], json!([{ "Key": "team", "Value": "hpc" }, { "Key": "shakedown:run", "Value": "new" }]));
    assert_eq!(config["Monitoring"]["Logs"]["CloudWatch"]["DeletionPolicy"], "Delete");
    assert!(!ParallelCluster.needs(&config).allowed_cidr);
}

#[test]
fn only_resources_of_the_reserved_type_join_its_placement_group() {
    let fill = Fill { placement_groups: [("c5n.9xlarge".into(), "ours".into())].into(), ..Fill::default() };
    let group = |networking: Value, resource: Value| {
        let config = filled(&fill, queue(json!({ "Networking": networking, "ComputeResources": [resource] })));
        config["Scheduling"]["SlurmQueues"][0]["ComputeResources"][0]["Networking"]["PlacementGroup"].clone()
    };
    let (reserved, ours) =
        (json!({ "Instances": [{ "InstanceType": "c5n.9xlarge" }] }), json!({ "Enabled": true, "Name": "ours" }));
    assert_eq!(group(json!({}), reserved.clone()), ours);
    // Left alone, ParallelCluster would make a group of its own and miss the reservation.
    assert_eq!(group(json!({ "PlacementGroup": { "Enabled": true } }), reserved.clone()), ours);
    assert_eq!(group(json!({ "PlacementGroup": { "Enabled": false } }), reserved.clone()), Value::Null);
    assert_eq!(group(json!({ "PlacementGroup": { "Name": "theirs" } }), reserved), Value::Null);
    assert_eq!(group(json!({}), json!({ "InstanceType": "t3.micro" })), Value::Null);
}

fn with_a_block() -> Fill {
    Fill { blocks: [("p5.48xlarge".into(), BlockSeats { id: "cr-1".into(), count: 4 })].into(), ..Fill::default() }
}

#[test]
fn the_resources_of_a_blocks_type_become_static_nodes_that_fit_the_block() {
    let flexible = json!({ "Instances": [{ "InstanceType": "p4d.24xlarge" }, { "InstanceType": "p5.48xlarge" }] });
    let small = json!({ "InstanceType": "p5.48xlarge", "MinCount": 0, "MaxCount": 1 });
    let config = queue(json!({ "AllocationStrategy": "lowest-price", "ComputeResources": [flexible, small] }));
    let on_the_block = |count| {
        let target = json!({ "CapacityReservationId": "cr-1" });
        json!({ "InstanceType": "p5.48xlarge", "MinCount": count, "MaxCount": count, "CapacityReservationTarget": target })
    };
    assert_eq!(
        filled(&with_a_block(), config)["Scheduling"]["SlurmQueues"][0],
        json!({ "CapacityType": "CAPACITY_BLOCK", "ComputeResources": [on_the_block(2), on_the_block(1)] })
    );
}

#[test]
fn a_queue_that_mixes_a_blocks_type_with_another_is_refused_unless_it_asks_for_other_capacity() {
    let resources = json!([{ "InstanceType": "p5.48xlarge" }, { "Name": "small", "InstanceType": "c5.xlarge" }]);
    let mistake = |queue_value| ParallelCluster.block_mistake(&queue(queue_value), &["p5.48xlarge"]);
    let said = mistake(json!({ "Name": "gpu", "ComputeResources": resources })).unwrap();
    assert!(said.contains(r#"the queue "gpu""#) && said.contains(r#""small""#), "{said}");
    let spot = json!({ "CapacityType": "SPOT", "ComputeResources": resources });
    assert_eq!(mistake(spot.clone()), None);
    assert_eq!(filled(&with_a_block(), queue(spot.clone()))["Scheduling"]["SlurmQueues"][0], spot);
}

#[test]
fn a_url_that_may_end_gives_way_to_one_that_lasts_and_where_none_can_only_on_node_updated_changes() {
    let file = FileUrls { s3: "s3://b/k".into(), first_https: "https://b/k?first".into() };
    let fill = Fill { short_lived_urls: [("https://b/k?second".into(), file)].into(), ..Fill::default() };
    let script = json!({ "Script": "https://b/k?second" });
    let actions =
        json!({ "OnNodeStart": { "Sequence": [script, { "Script": "https://other" }] }, "OnNodeUpdated": script });
    let scripts = |iam: Value| {
        let head = filled(&fill, json!({ "HeadNode": { "Iam": iam, "CustomActions": actions } }))["HeadNode"].take();
        let (start, updated) =
            (&head["CustomActions"]["OnNodeStart"]["Sequence"], &head["CustomActions"]["OnNodeUpdated"]);
        json!([start[0]["Script"], start[1]["Script"], updated["Script"], head["Iam"]["S3Access"]])
    };
    assert_eq!(
        scripts(json!({})),
        json!(["s3://b/k", "https://other", "s3://b/k", [{ "BucketName": "b", "KeyName": "k" }]])
    );
    assert_eq!(
        scripts(json!({ "InstanceRole": "own" })),
        json!(["https://b/k?first", "https://other", "https://b/k?second", null])
    );
}

#[test]
fn a_configuration_of_the_wrong_shape_is_left_as_it_is() {
    let install =
        InstallOptions { custom_ami: Some("ami-1".into()), pre_install: Some("s3://b/k".into()), ..Default::default() };
    let wrong =
        json!({ "Image": "text", "HeadNode": 1, "Tags": {}, "Monitoring": [], "Scheduling": { "SlurmQueues": [2] } });
    assert_eq!(filled(&Fill { install, ..Fill::default() }, wrong.clone()), wrong);
}
