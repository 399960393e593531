//! A target is a set of parts, each a small trait.
//!
//! A call that creates (`submit_*`, `reserve`, `create_*`, `put_object`) is always awaited to its end, so that removal
//! never overtakes creation; it should return as soon as the request has an answer. Every other future may be dropped.
//! Throttling and lost replies are the target's to retry: they are never a verdict. What a target cannot do gives a
//! fault with the cause `Lacking`, which skips the cell.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use shakedown_journal::{Resource, TargetKind};
use shakedown_suite::ImageSearch;

use crate::sandbox::Sandbox;
use crate::shell::{Hop, Node, Role, Shell};
use crate::spec::*;
use crate::{Cause, Fault, Result};

#[derive(Clone)]
pub struct Target {
    /// Its name, for reports and for scenarios.
    pub kind: TargetKind,
    pub account: Arc<dyn Account>,
    pub catalogue: Arc<dyn Catalogue>,
    pub stacks: Arc<dyn Stacks>,
    pub clusters: Arc<dyn Clusters>,
    pub objects: Arc<dyn Objects>,
    pub access: Arc<dyn NodeAccess>,
    pub runner: Arc<dyn Runner>,
    pub cleanup: Arc<dyn Cleanup>,
    /// Without it, reservation variables reserve nothing.
    pub reservations: Option<Arc<dyn Reservations>>,
    pub emulation: Option<Arc<dyn Emulation>>,
    /// Where every command on the runner must run. The shells of `access` see to that themselves.
    pub sandbox: Option<Arc<dyn Sandbox>>,
}

impl Target {
    /// A target whose parts are all one object.
    pub fn of<T>(kind: TargetKind, all: Arc<T>, reservations: Option<Arc<dyn Reservations>>) -> Self
    where
        T: Account + Catalogue + Stacks + Clusters + Objects + NodeAccess + Runner + Cleanup + 'static,
    {
        Self {
            kind,
            account: all.clone(),
            catalogue: all.clone(),
            stacks: all.clone(),
            clusters: all.clone(),
            objects: all.clone(),
            access: all.clone(),
            runner: all.clone(),
            cleanup: all,
            reservations,
            emulation: None,
            sandbox: None,
        }
    }
}

/// The defaults are for a target that has no accounts.
#[async_trait]
pub trait Account: Send + Sync {
    /// The account behind the region's credentials.
    async fn account(&self, _region: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// What the region's credentials may not do of this. A fault means that it cannot be known.
    async fn denials(&self, _region: &str, _what: &AccountUse) -> Result<Vec<Denial>> {
        Ok(vec![])
    }

    /// Why the region does not answer just now, if it does not. A time limit asks, before it blames a slow stack.
    async fn outage(&self, _region: &str) -> Option<String> {
        None
    }
}

/// What a region offers.
#[async_trait]
pub trait Catalogue: Send + Sync {
    /// The region's usable zones, sorted by id.
    async fn zones(&self, region: &str) -> Result<Vec<Zone>>;

    /// A zone and its position in its region, or `None` if the account lacks it.
    async fn zone(&self, region: &str, id: &str) -> Result<Option<(usize, Zone)>> {
        Ok(self.zones(region).await?.into_iter().enumerate().find(|(_, zone)| zone.id == id))
    }

    /// `None` if the region does not offer it.
    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>>;

    /// The id of the newest image, if there is one. The default is for a target on which that is only a label.
    async fn image(&self, _region: &str, _search: &ImageSearch, _architecture: &str) -> Result<Option<String>> {
        Ok(Some("ami-00000000000000000".into()))
    }
}

#[async_trait]
pub trait Stacks: Send + Sync {
    /// What this target builds for a template, which may have a local twin.
    fn choose_template(&self, template: TemplateSource, _twin: Option<TemplateSource>) -> Result<TemplateSource> {
        Ok(template)
    }

    /// The largest template that fits in a request, in bytes. A larger one is put in a bucket first.
    fn largest_inline_template(&self) -> usize {
        INLINE_TEMPLATE_BYTES
    }

    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure>;

    /// Waits until the submitted stack, and the file systems that it holds, can be used.
    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure>;

    /// Updates and waits. An update that changes nothing succeeds.
    async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure>;

    /// The outputs of a stack that another run, or somebody else, made.
    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs>;

    /// `None` if there is no such stack.
    async fn stack_id(&self, _region: &str, name: &str) -> Result<Option<String>> {
        Ok(Some(name.into()))
    }

    async fn stack_resources(&self, _region: &str, _name: &str) -> Result<StackResources> {
        Err(Fault::new(Cause::Lacking, "this target's stacks have no resources: `--target emulated` makes them"))
    }

    /// All its events and those of its nested stacks, a line each and the oldest first.
    async fn stack_events(&self, _region: &str, _name: &str) -> Result<String> {
        Ok(String::new())
    }
}

/// Configurations and replies are JSON that only a [`ClusterFormat`](crate::ClusterFormat) looks into.
#[async_trait]
pub trait Clusters: Send + Sync {
    /// How many clusters it can carry at once.
    fn cluster_limit(&self) -> Option<usize> {
        None
    }

    /// Makes sure, before a run starts, that clusters can be made. A missing prerequisite is one sentence.
    async fn prepare_clusters(&self) -> Result<()>;

    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer>;

    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer>;

    /// Waits until the submitted creation or update has ended, and gives the cluster's description.
    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer>;

    /// Also for a cluster that another run kept.
    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value>;

    /// The running nodes of one role, as they are now.
    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>>;

    /// Makes the next call of `nodes` look their addresses up again. A head node gets a new one when it is restarted.
    async fn forget_addresses(&self, _cluster: &ClusterRef) {}

    /// The lack of capacity or quota that kept away the nodes which this step was waiting for, if there is one.
    async fn capacity_shortage(&self, _cluster: &ClusterRef, _step: &FailedStep) -> Option<Shortage> {
        None
    }

    /// Resolves once a cluster that is being created is held up by a lack of capacity or quota that lasts.
    async fn await_shortage(&self, _cluster: &ClusterRef) -> Shortage {
        std::future::pending().await
    }

    /// Saves the cluster's logs in `cluster.logs`.
    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()>;
}

#[async_trait]
pub trait Objects: Send + Sync {
    async fn put_object(&self, region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject>;

    /// Signs an object's URL anew. It is asked only of a target that gives an `https_lifetime`.
    async fn presign(&self, _region: &str, bucket: &str, key: &str) -> Result<StoredObject> {
        Err(Fault::cannot(format_args!("presign s3://{bucket}/{key}"), "this target's URLs do not end"))
    }

    /// Whether the object can be read. `owner` is the account that must own the bucket.
    async fn head_object(&self, region: &str, bucket: &str, key: &str, owner: Option<&str>) -> Result<()>;
}

/// The way to a target's nodes.
#[async_trait]
pub trait NodeAccess: Send + Sync {
    /// Reaches the nodes, and runs commands on the runner, for one attempt. Host keys go in `folder`.
    fn shell(&self, folder: &Path) -> Arc<dyn Shell>;

    /// A program and its arguments that stand in for TCP to this host, if it needs one.
    async fn proxy(&self, _region: &str, _hop: &Hop) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    async fn create_key_pair(&self, region: &str, name: &str, public_key: &str) -> Result<()>;

    /// The addresses that may open SSH to what the run creates, as a CIDR block.
    async fn ssh_allowed_cidr(&self) -> Result<String>;
}

/// How steps on the runner reach the target.
#[async_trait]
pub trait Runner: Send + Sync {
    /// The environment in which the `aws` and `pcluster` CLIs act in this region, for as long as they run.
    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>>;

    /// The same for a program that assumes the region's role itself, which it could not do from inside that role.
    async fn caller_env(&self, region: &str) -> Result<BTreeMap<String, String>> {
        self.runner_env(region).await
    }

    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse>;
}

#[async_trait]
pub trait Reservations: Send + Sync {
    async fn create_placement_group(&self, region: &str, name: &str) -> Result<()>;

    /// Returns the id once it is active. After a fault whose cause is `Capacity` or `Quota`, nothing is held.
    async fn reserve(&self, spec: &ReservationSpec) -> Result<String>;

    async fn modify_reservation(&self, region: &str, id: &str, count: u32, until: Timestamp) -> Result<()>;

    async fn capacity_blocks(&self, region: &str, instance_type: &str) -> Result<Vec<Block>>;
}

/// An emulator of AWS. An owner is the name of a cluster or of a stack that is not nested.
#[async_trait]
pub trait Emulation: Send + Sync {
    /// Installs and builds, before a run starts, what the emulator needs.
    async fn prepare_emulator(&self) -> Result<()>;

    /// What the run is to start, and everything else needs. `None` if it uses the one that another run kept.
    fn own_emulator(&self) -> Option<Resource>;

    async fn start_emulator(&self) -> Result<()>;

    /// Whether the owner's launches of this instance type succeed.
    async fn set_capacity(&self, owner: &str, instance_type: &str, is_available: bool) -> Result<()>;

    /// How much longer the owner's new instances take to boot.
    async fn set_boot_delay(&self, owner: &str, delay: Duration) -> Result<()>;

    /// Where the emulator has fallen short for the owner, which its instances may have kept to themselves.
    async fn incidents(&self, owner: &str) -> Result<Vec<String>>;
}

#[async_trait]
pub trait Cleanup: Send + Sync {
    /// Removes a resource of run `run`, in whatever state, and waits until it is gone. One that does not exist, or
    /// whose tag names another run, counts as gone and is not touched. A fault names what is left. The engine runs
    /// [`Resource::Undo`] itself.
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal>;

    /// Everything in the region that carries our tags. A cluster is listed as one, and nested stacks are left out.
    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>>;

    /// Whether `tagged` also finds an external command's stacks, beside a tagged resource of their run.
    fn finds_suffixed_stacks(&self) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Gone,
    /// It is tagged `DO-NOT-DELETE`.
    Protected,
}
