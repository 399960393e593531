//! Hands each request of the engine to its region.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use jiff::Timestamp;
use serde_json::Value;
use shakedown_target::*;

use crate::runner::public_cidr;
use crate::{Aws, clusters};

#[async_trait]
impl Target for Aws {
    fn kind(&self) -> TargetKind {
        TargetKind::Aws
    }

    fn shell(&self, folder: &Path) -> Arc<dyn Shell> {
        Arc::new(Ssh::new(folder, &self.context))
    }

    fn reserves(&self) -> bool {
        true
    }

    async fn prepare_clusters(&self) -> Result<()> {
        clusters::check(&self.settings.pcluster, &self.context).await
    }

    async fn account(&self, region: &str) -> Result<Option<String>> {
        self.region(region).await.account().await.map(Some)
    }

    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        self.region(region).await.zones().await
    }

    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        self.region(region).await.instance_type(name).await
    }

    async fn instance_types(&self, region: &str) -> Result<Vec<InstanceType>> {
        self.region(region).await.instance_types().await
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        self.ssh_allowed_cidr.get_or_try_init(|| public_cidr(&self.settings.address_url)).await.cloned()
    }

    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        self.region(region).await.runner_env().await
    }

    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        self.region(&spec.region).await.submit_stack(spec).await
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.region(&spec.region).await.await_stack(spec).await
    }

    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.region(&spec.region).await.update_stack(spec).await
    }

    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs> {
        self.region(region).await.existing_stack(name).await
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.region(&spec.cluster.region).await.submit_cluster(spec).await
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.region(&spec.cluster.region).await.submit_cluster_update(spec).await
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        self.region(&cluster.region).await.await_cluster(cluster).await
    }

    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        self.region(&cluster.region).await.describe_cluster(cluster).await
    }

    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        self.region(&cluster.region).await.nodes(cluster, role).await
    }

    async fn forget_addresses(&self, cluster: &ClusterRef) {
        self.region(&cluster.region).await.forget_head(&cluster.name);
    }

    async fn capacity_shortage(&self, cluster: &ClusterRef, step: &FailedStep) -> Option<Shortage> {
        self.region(&cluster.region).await.capacity_shortage(cluster, step).await
    }

    async fn outage(&self, region: &str) -> Option<String> {
        self.region(region).await.api.outage()
    }

    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()> {
        self.region(&cluster.region).await.export_cluster_logs(cluster).await
    }

    async fn create_key_pair(&self, region: &str, name: &str, public_key: &str) -> Result<()> {
        self.region(region).await.create_key_pair(name, public_key).await
    }

    async fn put_object(&self, region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        self.region(region).await.put_object(bucket, key, body).await
    }

    async fn head_object(&self, region: &str, bucket: &str, key: &str, owner: Option<&str>) -> Result<()> {
        self.region(region).await.head_object(bucket, key, owner).await
    }

    async fn sign(&self, request: &HttpRequest, signing: &Signing) -> Result<BTreeMap<String, String>> {
        self.region(&signing.region).await.sign(request, signing).await
    }

    async fn create_placement_group(&self, region: &str, name: &str) -> Result<()> {
        self.region(region).await.create_placement_group(name).await
    }

    async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        self.region(&spec.region).await.reserve(spec).await
    }

    async fn modify_reservation(&self, region: &str, id: &str, count: u32, until: Timestamp) -> Result<()> {
        self.region(region).await.modify_reservation(id, count, until).await
    }

    async fn capacity_blocks(&self, region: &str, instance_type: &str) -> Result<Vec<Block>> {
        self.region(region).await.capacity_blocks(instance_type).await
    }

    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        let region = self.region(resource.region()).await;
        // Boxed, or every stack that is being deleted would hold room for the largest of these.
        match resource {
            Resource::Stack { name, .. } | Resource::Cluster { name, .. } => region.remove_stack(name, run).boxed(),
            Resource::Suffixed { suffix, .. } => region.remove_suffixed(suffix, run).boxed(),
            Resource::Reservation { name, .. } => region.remove_reservation(name, run).boxed(),
            Resource::PlacementGroup { name, .. } => region.remove_placement_group(name, run).boxed(),
            Resource::KeyPair { name, .. } => region.remove_key_pair(name, run).boxed(),
            Resource::Objects { bucket, prefix, .. } => region.remove_objects(bucket, prefix).boxed(),
            Resource::Undo { .. } => {
                return Err(Fault::cannot(format_args!("remove {resource}"), "only its `undo` can"));
            }
        }
        .await
    }

    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        let region = self.region(region).await;
        let (reservations, groups, key_pairs) = tokio::try_join!(
            region.tagged_reservations(),
            region.tagged_placement_groups(),
            region.tagged_key_pairs()
        )?;
        region.with_tagged_stacks([reservations, groups, key_pairs].concat()).await
    }
}
