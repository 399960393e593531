//! The target itself.

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::Value;
use shakedown_containers::{Owner, Podman, host, image, is_installed, tagged};
use shakedown_target::*;
use tokio::sync::OnceCell;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::bucket::Bucket;
use crate::cluster::Cluster;
use crate::{LocalSettings, labels, lacking, twin};

/// The way into a container waits for its sshd, so a failure is mostly a node that is gone.
const SSH_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Local {
    pub(crate) context: RunContext,
    pub(crate) podman: Podman,
    settings: LocalSettings,
    image: OnceCell<String>,
    /// Public keys by name. They last as long as this process, and leave nothing to remove.
    key_pairs: Mutex<HashMap<String, String>>,
    /// Those that this process serves, by id.
    clusters: Mutex<HashMap<String, Cluster>>,
    serving: DropGuard,
}

impl Local {
    pub fn new(context: RunContext, settings: LocalSettings) -> Self {
        Self {
            podman: Podman::new(context.clone()),
            context,
            settings,
            image: OnceCell::new(),
            key_pairs: Mutex::default(),
            clusters: Mutex::default(),
            serving: CancellationToken::new().drop_guard(),
        }
    }

    pub fn into_target(self) -> Target {
        Target::of(TargetKind::Local, Arc::new(self), None)
    }

    pub(crate) async fn image(&self) -> Result<&str> {
        Ok(self
            .image
            .get_or_try_init(|| image::prepare(&self.podman, &["bookworm"], self.settings.image.as_deref()))
            .await?)
    }

    /// The empty name is no key at all.
    pub(crate) fn public_key(&self, name: &str) -> Result<String> {
        let key = self.key_pairs.lock().get(name).cloned();
        key.or(name.is_empty().then(String::new)).ok_or_else(|| lacking(format_args!("the key pair `{name}`")))
    }

    /// From now on this process launches and removes the cluster's nodes, whichever process made it.
    async fn cluster(&self, cluster: &ClusterRef) -> Result<Cluster> {
        let id = Owner::cluster(&cluster.region, &cluster.name).id();
        let known = self.clusters.lock().get(&id).cloned();
        match known.filter(Cluster::is_alive) {
            Some(known) => Ok(known),
            None => Ok(self.serve(cluster, Cluster::find(&self.podman, cluster).await?)),
        }
    }

    fn serve(&self, reference: &ClusterRef, cluster: Cluster) -> Cluster {
        let id = Owner::cluster(&reference.region, &reference.name).id();
        self.clusters.lock().insert(id, cluster.clone());
        tokio::spawn(cluster.clone().serve(self.serving.token().clone()));
        cluster
    }
}

impl Account for Local {}

#[async_trait]
impl Catalogue for Local {
    async fn zones(&self, region: &str) -> Result<Vec<Zone>> {
        Ok(labels::zones(region))
    }

    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>> {
        Ok(Some(labels::instance_type(region, name)))
    }

    /// A zone is only a label, so any will do.
    async fn zone(&self, region: &str, id: &str) -> Result<Option<(usize, Zone)>> {
        let known = labels::zones(region).into_iter().enumerate().find(|(_, zone)| zone.id == id);
        Ok(known.or_else(|| Some((0, Zone { id: id.into(), name: id.into() }))))
    }
}

#[async_trait]
impl Stacks for Local {
    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        twin::submit(self, spec).await
    }

    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        twin::outputs(self, &spec.region, &spec.name, spec.subject).await
    }

    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs> {
        twin::outputs(self, region, name, Subject::SharedStack).await.map_err(|failure| failure.fault)
    }

    async fn update_stack(&self, _: &StackSpec) -> Result<Outputs, StackFailure> {
        Err(lacking("stack updates").into())
    }

    fn choose_template(&self, template: TemplateSource, twin: Option<TemplateSource>) -> Result<TemplateSource> {
        twin.ok_or_else(|| match template {
            TemplateSource::Text { path, .. } => Fault::new(
                Cause::Lacking,
                format!("{} has no local twin: `--target emulated` runs the template itself", path.display()),
            ),
            TemplateSource::Url(_) => lacking("a twin of a template in S3"),
        })
    }

    fn largest_inline_template(&self) -> usize {
        usize::MAX
    }
}

#[async_trait]
impl Clusters for Local {
    fn cluster_limit(&self) -> Option<usize> {
        Some(self.settings.max_clusters.map_or_else(|| host::cluster_limit(4), NonZeroUsize::get))
    }

    async fn prepare_clusters(&self) -> Result<()> {
        self.image().await.map(drop)
    }

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let (cluster, reply) = Cluster::create(self, spec).await?;
        if let Some(cluster) = cluster {
            self.serve(&spec.cluster, cluster);
        }
        Ok(reply)
    }

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        self.cluster(&spec.cluster).await?.update(spec).await
    }

    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer> {
        self.cluster(cluster).await?.settled().await
    }

    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value> {
        Ok(serde_json::json!(self.cluster(cluster).await?.describe()?))
    }

    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>> {
        self.cluster(cluster).await?.nodes(cluster, role)
    }

    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()> {
        self.cluster(cluster).await?.export_logs(cluster, &self.context.secrets)
    }
}

#[async_trait]
impl Objects for Local {
    async fn put_object(&self, _region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject> {
        Bucket::require(&self.podman, bucket).await?.put(key, &body)
    }

    async fn head_object(&self, _region: &str, bucket: &str, key: &str, _owner: Option<&str>) -> Result<()> {
        let absent = || Fault::new(Cause::Input, format!("there is no s3://{bucket}/{key}"));
        Bucket::require(&self.podman, bucket).await?.get(key).map(drop).ok_or_else(absent)
    }
}

#[async_trait]
impl NodeAccess for Local {
    fn shell(&self, folder: &Path) -> Arc<dyn Shell> {
        Arc::new(Ssh::new(folder, &self.context).patience(SSH_CONNECT_TIMEOUT).proxy(twin::way_to))
    }

    async fn proxy(&self, _: &str, hop: &Hop) -> Result<Option<Vec<String>>> {
        Ok(twin::way_to(hop))
    }

    async fn create_key_pair(&self, _region: &str, name: &str, public_key: &str) -> Result<()> {
        self.key_pairs.lock().insert(name.into(), public_key.into());
        Ok(())
    }

    async fn ssh_allowed_cidr(&self) -> Result<String> {
        Ok("127.0.0.1/32".into())
    }
}

#[async_trait]
impl Runner for Local {
    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        let blanked = host::aws_variables().map(|name| {
            let value = if name.starts_with("AWS_ENDPOINT_URL") { NO_AWS } else { "" };
            (name, value.into())
        });
        Ok(blanked.chain(host::dummy_aws(region, NO_AWS)).collect())
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        match request.signing {
            Some(_) => Err(lacking("AWS credentials")),
            None => http::send(request, &BTreeMap::new()).await,
        }
    }
}

#[async_trait]
impl Cleanup for Local {
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal> {
        // Without podman nothing can have been made.
        match resource {
            _ if !is_installed("podman") => {}
            Resource::Stack { region, name } => Owner::stack(region, name).remove(&self.podman, run).await?,
            Resource::Cluster { region, name } => Owner::cluster(region, name).remove(&self.podman, run).await?,
            Resource::Objects { bucket, prefix, .. } => {
                Bucket::find(&self.podman, bucket).await?.map_or(Ok(()), |bucket| bucket.remove_below(prefix))?;
            }
            Resource::KeyPair { .. }
            | Resource::Reservation { .. }
            | Resource::PlacementGroup { .. }
            | Resource::Suffixed { .. }
            | Resource::Emulator { .. }
            | Resource::Undo { .. } => {}
        }
        Ok(Removal::Gone)
    }

    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>> {
        let all = tagged(&self.podman, region).await?.into_iter();
        Ok(all.filter(|found| !matches!(found.resource, Resource::Emulator { .. })).collect())
    }
}
