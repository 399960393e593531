//! The local target keeps the promises that the others keep.

use shakedown_local::{Local, LocalSettings};
use shakedown_pcluster::ParallelCluster;
use shakedown_target::public_key;
use shakedown_testkit::Conformance;

use crate::rig::{Rig, config, queue, templates};

#[tokio::test(flavor = "multi_thread")]
async fn the_local_target_conforms() {
    let rig = Rig::new().await;
    let target = Local::new(rig.context.clone(), LocalSettings::default()).into_target();
    let conformance = Conformance { target, context: rig.context.clone(), region: rig.region.clone() };
    conformance.catalogue().await;
    conformance.stacks("networks: [n]\noutputs: {Id: '{{ networks.n }}'}").await;
    conformance.failing_stacks("networks: [n]\ncontainers: {c: {networks: [n], run: exit 1}}").await;
    conformance.objects(&std::fs::read_to_string(templates().join("bucket.local.yaml")).unwrap()).await;
    conformance.key_pairs(&public_key(&rig.cluster.key).await.unwrap()).await;
    conformance.clusters(&rig.spec(&config(&[queue("q", 0, 1)])), &ParallelCluster).await;
}
