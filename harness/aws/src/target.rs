//! The parts of the target. Each request goes to a client of its region.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::OptionFuture;
use jiff::Timestamp;
use serde_json::Value;
use shakedown_pcluster::{CliEnvironment, capacity_shortage, check_cli};
use shakedown_suite::ImageSearch;
use shakedown_target::*;
use tokio::sync::OnceCell;

use crate::api::{Loader, sandboxed_loader, usual_loader};
use crate::memo::Memo;
use crate::metrics::{Metric, put_metrics};
use crate::region::Region;
use crate::runner::public_cidr;
use crate::settings::{AwsSettings, Credential};
use crate::stack_resources::all_resources_of;
use crate::stacks::{event_log, with_tagged_stacks};

pub struct Aws {
    context: RunContext,
    settings: AwsSettings,
    credentials: Vec<Credential>,
    ssh_allowed_cidr: OnceCell<String>,
    cli_checked: OnceCell<()>,
    loader: Loader,
    sandbox: Option<Arc<dyn Sandbox>>,
    regions: Memo<Arc<Region>>,
}

impl Aws {
    /// Reads no setting and builds no client until one is needed.
    pub fn new(
        context: RunContext,
        settings: AwsSettings,
        credentials: Vec<Credential>,
        ssh_allowed_cidr: Option<String>,
    ) -> Self {
        let ssh_allowed_cidr = OnceCell::new_with(ssh_allowed_cidr);
        Self {
            context,
            settings,
            credentials,
            ssh_allowed_cidr,
            cli_checked: OnceCell::new(),
            loader: usual_loader(),
            sandbox: None,
            regions: Memo::default(),
        }
    }

    /// Takes the SDK's settings from `loader` instead of the environment: for an emulator, or a clock of one's own.
    pub fn with_loader(self, loader: impl Fn() -> aws_config::ConfigLoader + Send + Sync + 'static) -> Self {
        Self { loader: Arc::new(loader), ..self }
    }

    /// Keeps the SDK, `pcluster`, SSH and the runner's commands inside the sandbox.
    pub fn in_sandbox(self, sandbox: Arc<dyn Sandbox>) -> Self {
        Self { loader: sandboxed_loader(sandbox.clone()), sandbox: Some(sandbox), credentials: vec![], ..self }
    }

    /// The regions that are enabled in the account of the usual region, and those that have a role of their own.
    pub async fn regions(&self) -> Result<Vec<String>> {
        let usual = (self.loader)().no_credentials().load().await.region().map(ToString::to_string);
        let enabled = self.region(usual.as_deref().unwrap_or("us-east-1")).await.catalogue.enabled_regions().await?;
        let all: BTreeSet<_> = enabled.into_iter().chain(self.credentials.iter().map(|it| it.region.clone())).collect();
        Ok(all.into_iter().collect())
    }

    pub async fn put_metrics(&self, region: &str, namespace: &str, at: Timestamp, metrics: &[Metric]) -> Result<()> {
        put_metrics(&self.region(region).await.api, namespace, at, metrics).await
    }

    /// Every type that the region offers.
    pub async fn instance_types(&self, region: &str) -> Result<Vec<InstanceType>> {
        self.region(region).await.catalogue.instance_types().await
    }

    /// The headers that sign the request.
    pub async fn sign(&self, request: &HttpRequest, signing: &Signing) -> Result<BTreeMap<String, String>> {
        self.region(&signing.region).await.signer.sign(request, signing).await
    }

    pub fn into_target(self) -> Target {
        let aws = Arc::new(self);
        Target::of(TargetKind::Aws, aws.clone(), Some(aws))
    }

    async fn region(&self, name: &str) -> Arc<Region> {
        let new = || async {
            let role = self.credentials.iter().rfind(|credential| credential.region == name);
            Ok::<_, Infallible>(
                Region::new(name, &self.context, &self.settings, &self.loader, role, &self.sandbox).await.into(),
            )
        };
        let Ok(region) = self.regions.get(name, new).await;
        region
    }
}

#[async_trait]
impl Account for Aws {
    async fn account(&self, region: &str) -> Result<Option<String>> {
        Ok(Some(self.region(region).await.identity.caller().await?.account))
    }

    async fn denials(&self, region: &str, what: &AccountUse) -> Result<Vec<Denial>> {
        self.region(region).await.identity.denials(what).await
    }

    async fn outage(&self, region: &str) -> Option<String> {
        self.region(region).await.api.outage()
    }
}

#[async_trait]
impl Catalogue for Aws {
    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        self.region(region).await.catalogue.zones().await
    }

    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        self.region(region).await.catalogue.instance_type(name).await
    }

    async fn image(&self, region: &str, search: &ImageSearch, architecture: &str) -> Result<Option<String>> {
        self.region(region).await.catalogue.newest_image(search, architecture).await
    }
}

#[async_trait]
impl Stacks for Aws {
    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        let region = self.region(&spec.region).await;
        let role = spec.role.as_ref().or(self.settings.stack_role.as_ref());
        let role = OptionFuture::from(role.map(|role| region.identity.role_arn(role))).await.transpose()?;
        region.stacks.submit_stack(spec, role).await
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.region(&spec.region).await.stacks.await_stack(spec).await
    }

    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.region(&spec.region).await.stacks.update_stack(spec).await
    }

    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs> {
        self.region(region).await.stacks.existing_stack(name).await
    }

    async fn stack_id(&self, region: &str, name: &str) -> Result<Option<String>> {
        Ok(self.region(region).await.stacks.find_stack(name).await?.map(|stack| stack.id))
    }

    async fn stack_resources(&self, region: &str, name: &str) -> Result<StackResources> {
        let resources = all_resources_of(&self.region(region).await.api, name).await;
        resources.map_err(|error| error.cannot(format_args!("list the resources of {name}")))
    }

    async fn stack_events(&self, region: &str, name: &str) -> Result<String> {
        let Some(id) = self.stack_id(region, name).await? else { return Ok(String::new()) };
        event_log(&self.region(region).await.api, &id).await
    }
}

#[async_trait]
impl Clusters for Aws {
    async fn prepare_clusters(&self) -> Result<()> {
        let check = || check_cli(self.settings.pcluster(), &self.context, self.sandbox.as_deref());
        self.cli_checked.get_or_try_init(check).await.copied()
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.region(&spec.cluster.region).await.clusters.create(spec).await
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.region(&spec.cluster.region).await.clusters.update(spec).await
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        self.region(&cluster.region).await.clusters.wait(cluster).await
    }

    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        self.region(&cluster.region).await.clusters.nodes.describe(cluster).await
    }

    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        self.region(&cluster.region).await.clusters.nodes.list(cluster, role).await
    }

    async fn forget_addresses(&self, cluster: &ClusterRef) {
        self.region(&cluster.region).await.clusters.nodes.forget_head(&cluster.name);
    }

    async fn capacity_shortage(&self, cluster: &ClusterRef, step: &FailedStep) -> Option<Shortage> {
        capacity_shortage(&self.region(&cluster.region).await.clusters.nodes, cluster, step).await
    }

    async fn await_shortage(&self, cluster: &ClusterRef) -> Shortage {
        self.region(&cluster.region).await.clusters.await_shortage(cluster).await
    }

    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()> {
        self.region(&cluster.region).await.clusters.logs.save(cluster).await
    }
}

#[async_trait]
impl Objects for Aws {
    async fn put_object(&self, region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        self.region(region).await.objects.put_object(bucket, key, body).await
    }

    async fn presign(&self, region: &str, bucket: &str, key: &str) -> Result<StoredObject> {
        self.region(region).await.objects.presign(bucket, key).await
    }

    async fn head_object(&self, region: &str, bucket: &str, key: &str, owner: Option<&str>) -> Result<()> {
        self.region(region).await.objects.head_object(bucket, key, owner).await
    }
}

#[async_trait]
impl NodeAccess for Aws {
    fn shell(&self, folder: &Path) -> Arc<dyn Shell> {
        Arc::new(Ssh::new(folder, &self.context).sandbox(self.sandbox.clone()))
    }

    async fn proxy(&self, region: &str, hop: &Hop) -> Result<Option<Vec<String>>> {
        Ok(match (&self.sandbox, &self.settings.ssh_proxy_command) {
            (Some(sandbox), _) => Some(sandbox.proxy(hop)),
            (None, Some(command)) => Some(hop.through(command, self.runner_env(region).await?)),
            (None, None) => None,
        })
    }

    async fn create_key_pair(&self, region: &str, name: &str, public_key: &str) -> Result<()> {
        self.region(region).await.key_pairs.create_key_pair(name, public_key).await
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        self.ssh_allowed_cidr.get_or_try_init(|| public_cidr(&self.settings.address_url)).await.cloned()
    }
}

#[async_trait]
impl Runner for Aws {
    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        self.region(region).await.runner.variables().await
    }

    async fn caller_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        Ok(self.region(region).await.runner.region_only())
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        match &request.signing {
            Some(signing) => http::send(request, &self.sign(request, signing).await?).await,
            None => http::send(request, &BTreeMap::new()).await,
        }
    }
}

#[async_trait]
impl Reservations for Aws {
    async fn create_placement_group(&self, region: &str, name: &str) -> Result<()> {
        self.region(region).await.placement_groups.create_placement_group(name).await
    }

    async fn reserve(&self, spec: &ReservationSpec) -> Result<String> {
        self.region(&spec.region).await.reservations.reserve(spec).await
    }

    async fn modify_reservation(&self, region: &str, id: &str, count: u32, until: Timestamp) -> Result<()> {
        self.region(region).await.reservations.modify_reservation(id, count, until).await
    }

    async fn capacity_blocks(&self, region: &str, instance_type: &str) -> Result<Vec<Block>> {
        self.region(region).await.reservations.capacity_blocks(instance_type).await
    }
}

#[async_trait]
impl Cleanup for Aws {
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        let region = self.region(resource.region()).await;
        // Boxed, or every stack that is being deleted would hold room for the largest of these.
        match resource {
            Resource::Stack { name, .. } | Resource::Cluster { name, .. } => {
                region.stack_remover.remove_stack(name, run).boxed()
            }
            Resource::Suffixed { suffix, .. } => region.stack_remover.remove_suffixed(suffix, run).boxed(),
            Resource::Reservation { name, .. } => region.reservations.remove_reservation(name, run).boxed(),
            Resource::PlacementGroup { name, .. } => region.placement_groups.remove_placement_group(name, run).boxed(),
            Resource::KeyPair { name, .. } => region.key_pairs.remove_key_pair(name, run).boxed(),
            Resource::Objects { bucket, prefix, .. } => region.objects.remove_objects(bucket, prefix).boxed(),
            Resource::Undo { .. } | Resource::Emulator { .. } => {
                return Err(Fault::cannot(format_args!("remove {resource}"), "it is not AWS's"));
            }
        }
        .await
    }

    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        let region = self.region(region).await;
        let (reservations, groups, key_pairs) = tokio::try_join!(
            region.reservations.tagged_reservations(),
            region.placement_groups.tagged_placement_groups(),
            region.key_pairs.tagged_key_pairs()
        )?;
        with_tagged_stacks(&region.api, [reservations, groups, key_pairs].concat()).await
    }

    fn finds_suffixed_stacks(&self) -> bool {
        true
    }
}
