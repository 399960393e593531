//! The target itself. Where it says nothing of its own, it is the AWS target inside the sandbox.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use shakedown_aws::{Aws, AwsSettings};
use shakedown_containers::{Owner, Podman, host, is_installed, require, tagged};
use shakedown_pcluster::bootstrap::needs_more_than_daemons;
use shakedown_suite::ImageSearch;
use shakedown_target::*;
use tokio::sync::OnceCell;
use url::{Host, Url};

use crate::emulator::Emulator;
use crate::install::Tools;
use crate::node_package::NodePackage;
use crate::sandbox::EmulatorSandbox;
use crate::{ENDPOINT, EmulatedSettings, instances, lacking};

/// The runner's address, as the instances see it.
const RUNNER_CIDR: &str = "198.18.0.1/32";

pub struct Emulated {
    context: RunContext,
    settings: EmulatedSettings,
    aws: Arc<Aws>,
    sandbox: Arc<EmulatorSandbox>,
    custom_node_package: Option<String>,
    /// With the name of the image.
    installed: OnceCell<(String, NodePackage)>,
}

impl Emulated {
    /// `kept_by` is the run whose emulator it uses, in place of one of its own.
    pub fn new(
        context: RunContext,
        settings: &EmulatedSettings,
        aws: &AwsSettings,
        custom_node_package: Option<String>,
        kept_by: Option<String>,
    ) -> Self {
        let tools = Tools::find(aws.pcluster.clone());
        let (pcluster, stack_role) = (Some(tools.cli().display().to_string()), aws.stack_role.clone());
        let aws = AwsSettings { pcluster, stack_role, ..AwsSettings::default() };
        let run = kept_by.unwrap_or_else(|| context.id.clone());
        let sandbox = Arc::new(EmulatorSandbox::new(Podman::new(context.clone()), tools, run));
        let aws =
            Arc::new(Aws::new(context.clone(), aws, vec![], Some(RUNNER_CIDR.into())).in_sandbox(sandbox.clone()));
        Self { context, settings: settings.clone(), aws, sandbox, custom_node_package, installed: OnceCell::new() }
    }

    pub fn into_target(self) -> Target {
        let all = Arc::new(self);
        Target {
            kind: TargetKind::Emulated,
            account: all.clone(),
            catalogue: all.clone(),
            stacks: all.clone(),
            clusters: all.clone(),
            objects: all.aws.clone(),
            access: all.aws.clone(),
            runner: all.clone(),
            cleanup: all.clone(),
            reservations: None,
            sandbox: Some(all.sandbox.clone()),
            emulation: Some(all),
        }
    }

    async fn installed(&self) -> Result<&(String, NodePackage)> {
        let install = || async {
            let EmulatorSandbox { tools, podman, .. } = &*self.sandbox;
            Ok((tools.install(podman).await?, NodePackage::install(tools, self.custom_node_package.as_deref()).await?))
        };
        self.installed.get_or_try_init(install).await
    }

    async fn tell(&self, owner: &str, settings: Value) -> Result<Value> {
        self.sandbox.emulator().await?.control(&format!("owners/{owner}"), settings).await
    }
}

impl Account for Emulated {}

#[async_trait]
impl Emulation for Emulated {
    async fn prepare_emulator(&self) -> Result<()> {
        if self.own_emulator().is_none() && self.custom_node_package.is_some() {
            return Err(Fault::new(Cause::Input, "a kept emulator keeps its node package: drop `--custom-node-url`"));
        }
        self.installed().await.map(drop)
    }

    fn own_emulator(&self) -> Option<Resource> {
        (self.sandbox.run == self.context.id).then(|| Resource::Emulator { run: self.context.id.clone() })
    }

    async fn start_emulator(&self) -> Result<()> {
        if self.own_emulator().is_some() {
            let ((image, node), packages) = (self.installed().await?, self.sandbox.tools.packages());
            Emulator::create(&self.sandbox.podman, &self.context, image, &packages, &node.folder).await?;
        }
        self.sandbox.emulator().await.map(drop)
    }

    async fn set_capacity(&self, owner: &str, instance_type: &str, is_available: bool) -> Result<()> {
        self.tell(owner, json!({ if is_available { "give" } else { "take" }: [instance_type] })).await.map(drop)
    }

    async fn set_boot_delay(&self, owner: &str, delay: Duration) -> Result<()> {
        self.tell(owner, json!({ "boot_delay": delay.as_secs_f64() })).await.map(drop)
    }

    async fn incidents(&self, owner: &str) -> Result<Vec<String>> {
        let incidents = self.tell(owner, json!({})).await?["incidents"].take();
        serde_json::from_value(incidents).map_err(|error| Fault::cannot("read the emulator's reply", error))
    }
}

#[async_trait]
impl Catalogue for Emulated {
    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        self.aws.zones(region).await
    }

    async fn image(&self, region: &str, search: &ImageSearch, architecture: &str) -> Result<Option<String>> {
        self.aws.image(region, search, architecture).await
    }

    /// A container has neither GPUs nor EFA, whatever its instance type.
    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        let offered = self.aws.instance_type(region, name).await?;
        Ok(offered.map(|it| InstanceType { gpus: 0, gpu_manufacturer: None, efa_devices: 0, ..it }))
    }
}

#[async_trait]
impl Stacks for Emulated {
    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        self.tell(&spec.name, json!({ "placeholders": spec.placeholders })).await?;
        self.aws.submit_stack(spec).await
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.aws.await_stack(spec).await
    }

    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        self.aws.update_stack(spec).await
    }

    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs> {
        self.aws.existing_stack(region, name).await
    }

    async fn stack_id(&self, region: &str, name: &str) -> Result<Option<String>> {
        self.aws.stack_id(region, name).await
    }

    async fn stack_resources(&self, region: &str, name: &str) -> Result<StackResources> {
        self.aws.stack_resources(region, name).await
    }

    async fn stack_events(&self, region: &str, name: &str) -> Result<String> {
        self.aws.stack_events(region, name).await
    }
}

#[async_trait]
impl Clusters for Emulated {
    fn cluster_limit(&self) -> Option<usize> {
        Some(self.settings.max_clusters.map_or_else(|| host::cluster_limit(3), NonZeroUsize::get))
    }

    async fn prepare_clusters(&self) -> Result<()> {
        require("node")?;
        self.installed().await?;
        self.aws.prepare_clusters().await
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        needs_more_than_daemons(&spec.config).map_or(Ok(()), |what| Err(lacking(what)))?;
        self.aws.submit_cluster(spec).await
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        needs_more_than_daemons(&spec.config).map_or(Ok(()), |what| Err(lacking(what)))?;
        self.aws.submit_cluster_update(spec).await
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        self.aws.await_cluster(cluster).await
    }

    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        self.aws.describe_cluster(cluster).await
    }

    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        self.aws.nodes(cluster, role).await
    }

    async fn forget_addresses(&self, cluster: &ClusterRef) {
        self.aws.forget_addresses(cluster).await;
    }

    async fn capacity_shortage(&self, cluster: &ClusterRef, step: &FailedStep) -> Option<Shortage> {
        self.aws.capacity_shortage(cluster, step).await
    }

    async fn await_shortage(&self, cluster: &ClusterRef) -> Shortage {
        self.aws.await_shortage(cluster).await
    }

    /// No agent sends them to CloudWatch.
    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()> {
        let (emulator, into) = (self.sandbox.emulator().await?, cluster.logs.join("nodes"));
        instances::save_logs(emulator, &cluster.name, &into, &self.context.secrets).await
    }
}

#[async_trait]
impl Runner for Emulated {
    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        self.sandbox.variables(region).await
    }

    /// It reaches the emulator, its instances and this machine.
    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        let signature = match &request.signing {
            Some(signing) => self.aws.sign(request, signing).await?,
            None => BTreeMap::new(),
        };
        let Ok(url) = Url::parse(&request.url) else { return http::send(request, &signature).await };
        let (emulator, host) = (self.sandbox.emulator().await?, url.host_str().unwrap_or_default());
        let instance = async || emulator.control(&format!("addresses/?name={host}"), json!({})).await;
        if url.origin().ascii_serialization() == ENDPOINT
            || url.scheme() == "http" && instance().await?["address"].is_string()
        {
            return http::send_by(&emulator.client, request, &signature).await;
        }
        match url.host() {
            Some(Host::Ipv4(address)) if address.is_loopback() => {}
            Some(Host::Domain("localhost")) => {}
            _ => return Err(lacking(format_args!("a way to {}://{host}", url.scheme()))),
        }
        let direct = http::client().no_proxy().build().map_err(|error| Fault::cannot("make an HTTP client", error))?;
        http::send_by(&direct, request, &signature).await
    }
}

#[async_trait]
impl Cleanup for Emulated {
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        if let Resource::Emulator { run: name } = resource {
            if is_installed("podman") {
                Owner::emulator(name).remove(&self.sandbox.podman, run).await?;
            }
            return Ok(Removal::Gone);
        }
        // What an emulator held has ended with it.
        let Some(emulator) = self.sandbox.find().await? else { return Ok(Removal::Gone) };
        if !emulator.answers().await {
            return Ok(Removal::Gone);
        }
        let removal = self.aws.remove(resource, run).await?;
        emulator.control("requests/", json!({})).await?;
        instances::reconcile(emulator).await.map(|()| removal)
    }

    /// With no region, the emulators on this machine. With one, what this run's emulator holds there.
    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        if !region.is_empty() {
            return self.aws.tagged(region).await;
        }
        let all = tagged(&self.sandbox.podman, "").await?.into_iter();
        Ok(all.filter(|found| matches!(found.resource, Resource::Emulator { .. })).collect())
    }

    fn finds_suffixed_stacks(&self) -> bool {
        true
    }
}
