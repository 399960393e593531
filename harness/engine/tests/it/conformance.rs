//! The target in memory keeps the promises that the real ones keep.

use std::sync::Arc;

use shakedown_pcluster::ParallelCluster;
use shakedown_target::{Cause, ClusterRef, ClusterSpec, RunContext};
use shakedown_testkit::Conformance;
use shakedown_testkit::memory::{Cloud, Luck, MemoryTarget, Op, Replies, START};

struct Plain;

impl Replies for Plain {}

#[tokio::test(start_paused = true)]
async fn the_target_in_memory_conforms() {
    let cloud = Cloud::new(|call| if call.is(Op::Await, "bad") { Luck::Refused(Cause::Stack) } else { Luck::Usual });
    let (region, expires) = ("eu-west-1".to_owned(), START + std::time::Duration::from_hours(9));
    let context = RunContext {
        id: "one".into(),
        folder: "".into(),
        expires,
        secrets: Default::default(),
        user_tags: Default::default(),
    };
    let target = MemoryTarget::new(&cloud, &context, Arc::new(Plain)).into_target();
    let conformance = Conformance { target, context, region: region.clone() };
    conformance.catalogue().await;
    conformance.stacks("").await;
    conformance.failing_stacks("").await;
    conformance.objects("").await;
    conformance.key_pairs("").await;
    let now = cloud.state().now();
    conformance.reservations("eu-west-1-az1", now).await;
    let cluster =
        ClusterRef { region, name: "c".into(), user: "u".into(), key: "key".into(), bastion: None, logs: "".into() };
    let spec =
        ClusterSpec { cluster, config: Default::default(), suppress_validators: vec![], rollback: false, force: false };
    conformance.clusters(&spec, &ParallelCluster).await;
}
