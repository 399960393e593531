use serde_json::{Value, json};
use shakedown_pcluster::ParallelCluster;
use shakedown_target::{ClusterFormat, Fill, InstallOptions};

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

#[test]
fn a_queue_of_a_blocks_type_names_the_block() {
    let fill = Fill { blocks: [("p5.48xlarge".into(), "cr-1".into())].into(), ..Fill::default() };
    let config = filled(&fill, queue(json!({ "ComputeResources": [{ "InstanceType": "p5.48xlarge" }] })));
    let queue = &config["Scheduling"]["SlurmQueues"][0];
    assert_eq!(queue["CapacityType"], "CAPACITY_BLOCK");
    assert_eq!(queue["CapacityReservationTarget"]["CapacityReservationId"], "cr-1");
}

#[test]
fn a_configuration_of_the_wrong_shape_is_left_as_it_is() {
    let install =
        InstallOptions { custom_ami: Some("ami-1".into()), pre_install: Some("s3://b/k".into()), ..Default::default() };
    let wrong =
        json!({ "Image": "text", "HeadNode": 1, "Tags": {}, "Monitoring": [], "Scheduling": { "SlurmQueues": [2] } });
    assert_eq!(filled(&Fill { install, ..Fill::default() }, wrong.clone()), wrong);
}
