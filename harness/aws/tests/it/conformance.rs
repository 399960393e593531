//! The AWS target keeps its promises on moto and on the fake, which so are known to agree.

use serde_json::json;
use shakedown_aws::Aws;
use shakedown_pcluster::ParallelCluster;
use shakedown_target::{ClusterFormat, Fill, generate_key};
use shakedown_testkit::{Conformance, Moto, PCLUSTER};

use crate::fake::{Cloud, Plan, date};
use crate::moto::aws_on;
use crate::*;

const TOPIC: &str = "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}\nOutputs: {Id: {Value: {Ref: Topic}}}";

fn conformance(aws: Aws, folder: &Path) -> Conformance {
    Conformance { target: aws.into_target(), context: context(RUN, folder), region: REGION.into() }
}

/// moto has no capacity reservations.
#[tokio::test]
async fn the_aws_target_conforms_on_moto() {
    let (moto, folder) = (Moto::start(), tempfile::tempdir().unwrap());
    let (folder, key) = (folder.path(), folder.path().join("key"));
    let env = moto.env().into_iter().map(|(name, value)| format!("{name}='{value}' ")).collect::<String>();
    let pcluster = format!("{env} STAND_IN={} STAND_IN_AUTHORIZED=/dev/null exec {PCLUSTER} \"$@\"", folder.display());
    let conformance = conformance(aws_on(&moto, folder, with_pcluster(folder, &pcluster), vec![]), folder);
    conformance.catalogue().await;
    conformance.stacks(TOPIC).await;
    conformance
        .failing_stacks("Resources: {Topic: {Type: 'AWS::SNS::Topic'}}\nParameters: {Needed: {Type: String}}")
        .await;
    conformance.objects(&std::fs::read_to_string(templates::repository().join("templates/bucket.yaml")).unwrap()).await;
    let public_key = generate_key(&key).await.unwrap();
    conformance.key_pairs(&public_key).await;

    conformance.target.access.create_key_pair(REGION, "pair", &public_key).await.unwrap();
    let mut spec = cluster_spec(folder);
    spec.config = json!({
        "Image": {"Os": "alinux2023"},
        "HeadNode": {"Networking": {"ElasticIp": true}},
        "Scheduling": {"Scheduler": "slurm", "SlurmQueues": [{"Name": "q"}]},
    });
    let tags = conformance.context.tags();
    ParallelCluster.complete(&mut spec.config, &Fill { tags, key_name: Some("pair".into()), ..Fill::default() });
    conformance.clusters(&spec, &ParallelCluster).await;
}

/// The fake has no objects and no clusters.
#[tokio::test(start_paused = true)]
async fn the_aws_target_conforms_on_the_fake() {
    let cloud = Cloud::new();
    cloud.plan("good", Plan { outputs: vec![("Id", "topic")], ..Plan::taking(30.0) });
    cloud.plan("bad", Plan::failing("Topic", "Invalid parameter: Topic Name"));
    let conformance = conformance(cloud.aws(), "/nonexistent".as_ref());
    conformance.catalogue().await;
    conformance.stacks(TOPIC).await;
    conformance.failing_stacks(TOPIC).await;
    conformance.key_pairs("ssh-ed25519 AAAA").await;
    conformance.reservations("use1-az4", date(cloud.now())).await;
}
