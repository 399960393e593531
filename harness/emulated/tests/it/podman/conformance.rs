//! The emulated target keeps the promises that the others keep.

use serde_json::json;
use shakedown_pcluster::ParallelCluster;
use shakedown_target::{ClusterRef, ClusterSpec, generate_key, public_key};
use shakedown_testkit::Conformance;

use super::{REGION, Rig};

const NETWORK: &str = "
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16, EnableDnsHostnames: true}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
Outputs: {Id: {Value: !Ref Subnet}}";

#[tokio::test(flavor = "multi_thread")]
async fn the_emulated_target_conforms() {
    let rig = Rig::started().await;
    let conformance = Conformance { target: rig.target.clone(), context: rig.context.clone(), region: REGION.into() };
    conformance.catalogue().await;
    conformance.stacks(NETWORK).await;
    conformance.failing_stacks(&NETWORK.replace("10.0.0.0/24", "10.1.0.0/24")).await;
    conformance.objects("{Resources: {B: {Type: AWS::S3::Bucket}}, Outputs: {BucketName: {Value: !Ref B}}}").await;
    let key = rig.folder.path().join("key");
    generate_key(&key).await.unwrap();
    conformance.key_pairs(&public_key(&key).await.unwrap()).await;

    let subnet = &rig.create("network", NETWORK).await.1["Id"];
    let resources = json!([{"Name": "compute", "InstanceType": "c5.xlarge"}]);
    let config = json!({
        "Image": {"Os": "alinux2023"},
        "HeadNode": {"InstanceType": "c5.xlarge", "Networking": {"SubnetId": subnet}},
        "Scheduling": {
            "Scheduler": "slurm",
            "SlurmQueues": [{"Name": "queue", "Networking": {"SubnetIds": [subnet]}, "ComputeResources": resources}],
        },
        "Monitoring": {"Logs": {"CloudWatch": {"DeletionPolicy": "Delete"}}},
        "Tags": rig.context.tags().into_iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect::<Vec<_>>(),
    });
    let (region, name, user, logs) = (REGION.into(), "cluster".into(), "ec2-user".into(), rig.folder.path().into());
    let cluster = ClusterRef { region, name, user, key, bastion: None, logs };
    let spec = ClusterSpec { cluster, config, suppress_validators: vec![], rollback: false, force: false };
    conformance.clusters(&spec, &ParallelCluster).await;
}
