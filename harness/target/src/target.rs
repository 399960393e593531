//! The one interface between a run and the place where it runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;

use crate::*;

/// Creates and removes things.
///
/// A call that creates (`submit_*`, `reserve`, `create_*`, `put_object`) is always awaited to its end, so that removal
/// never overtakes creation; it should return as soon as the request has an answer. Every other future may be dropped.
/// Throttling and lost replies are the target's to retry: they are never a verdict.
///
/// A method's default says that the target lacks it, which skips the cell.
#[async_trait]
pub trait Target: Send + Sync {
    fn kind(&self) -> TargetKind;

    /// Reaches this target's nodes, and runs commands on the runner, for one attempt. Host keys go in `folder`.
    fn shell(&self, folder: &std::path::Path) -> Arc<dyn Shell>;

    /// A program and its arguments that stand in for TCP to this host, if it needs one.
    fn proxy(&self, _hop: &Hop) -> Option<Vec<String>> {
        None
    }

    /// Why the region does not answer just now, if it does not. A time limit asks, before it blames a slow stack.
    async fn outage(&self, _region: &str) -> Option<String> {
        None
    }

    /// How many clusters it can carry at once.
    fn cluster_limit(&self) -> Option<usize> {
        None
    }

    /// Makes sure, before a run starts, that clusters can be made. A missing prerequisite is one sentence.
    async fn prepare_clusters(&self) -> Result<()>;

    /// The account behind the region's credentials, on a target that has accounts.
    async fn account(&self, _region: &str) -> Result<Option<String>> {
        Ok(None)
    }

    /// The region's usable zones, sorted by id.
    async fn zones(&self, region: &str) -> Result<Vec<Zone>>;

    /// `None` if the region does not offer it.
    async fn instance_type(&self, region: &str, name: &str) -> Result<Option<InstanceType>>;

    /// Every type that the region offers.
    async fn instance_types(&self, _region: &str) -> Result<Vec<InstanceType>> {
        Err(lacks(self.kind(), "a catalogue of instance types"))
    }

    /// The addresses that may open SSH to what the run creates, as a CIDR block.
    async fn ssh_allowed_cidr(&self) -> Result<String>;

    /// The environment in which the `aws` and `pcluster` CLIs on the runner act in this region, for as long as they run.
    async fn runner_env(&self, region: &str) -> Result<BTreeMap<String, String>>;

    async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure>;

    /// Waits until the submitted stack, and the file systems that it holds, can be used.
    async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure>;

    /// Updates and waits. An update that changes nothing succeeds.
    async fn update_stack(&self, _spec: &StackSpec) -> Result<Outputs, StackFailure> {
        Err(lacks(self.kind(), "stack updates").into())
    }

    /// The outputs of a stack that another run, or somebody else, made.
    async fn existing_stack(&self, region: &str, name: &str) -> Result<Outputs>;

    /// The reply of `create-cluster`.
    async fn submit_cluster(&self, spec: &ClusterSpec) -> Result<ClusterAnswer>;

    /// The reply of `update-cluster`.
    async fn submit_cluster_update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer>;

    /// Waits until the submitted creation or update has settled, and gives the reply of `describe-cluster`.
    async fn await_cluster(&self, cluster: &ClusterRef) -> Result<ClusterAnswer>;

    /// The reply of `describe-cluster`, also for a cluster that another run kept.
    async fn describe_cluster(&self, cluster: &ClusterRef) -> Result<Value>;

    /// The running nodes of one role, as they are now.
    async fn nodes(&self, cluster: &ClusterRef, role: Role) -> Result<Vec<Node>>;

    /// Makes the next call of `nodes` look their addresses up again. A head node gets a new one when it is restarted.
    async fn forget_addresses(&self, _cluster: &ClusterRef) {}

    /// The lack of capacity or quota that kept away the nodes which this step was waiting for, if there is one.
    async fn capacity_shortage(&self, _cluster: &ClusterRef, _step: &FailedStep) -> Option<Shortage> {
        None
    }

    /// Saves the cluster's logs in `cluster.logs`.
    async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()>;

    async fn create_key_pair(&self, region: &str, name: &str, public_key: &str) -> Result<()>;

    async fn put_object(&self, region: &str, bucket: &str, key: &str, body: Vec<u8>) -> Result<StoredObject>;

    /// Whether the object can be read. `owner` is the account that must own the bucket.
    async fn head_object(&self, _region: &str, _bucket: &str, _key: &str, _owner: Option<&str>) -> Result<()> {
        Err(lacks(self.kind(), "S3"))
    }

    /// The headers that sign the request.
    async fn sign(&self, _request: &HttpRequest, _signing: &Signing) -> Result<BTreeMap<String, String>> {
        Err(lacks(self.kind(), "AWS credentials"))
    }

    /// Sends a request from the runner. Redirects are answers too, and are not followed.
    async fn http(&self, request: &HttpRequest) -> Result<HttpResponse> {
        let failed = |error: reqwest::Error| {
            let reasons = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
            let reason = reasons.last().map(ToString::to_string).unwrap_or_default();
            let problem = if error.is_builder() { Problem::BadScenario } else { Problem::NoAnswer };
            Phase::Connecting.fault(problem, format!("cannot request {}: {reason}", request.url))
        };
        let mut headers = request.headers.clone();
        if let Some(signing) = &request.signing {
            headers.extend(self.sign(request, signing).await?);
        }
        let method = request.method.parse();
        let method = method.map_err(|_| Fault::new(Cause::Input, format!("`{}` is not a method", request.method)))?;
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().map_err(failed)?;
        let sending = client.request(method, &request.url).body(request.body.clone());
        let sending = headers.iter().fold(sending, |sending, (name, value)| sending.header(name, value));
        let mut response = sending.send().await.map_err(failed)?;
        let mut body = vec![];
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend(chunk);
            if body.len() > Stream::LIMIT {
                return Err(
                    Phase::Running.fault(Problem::WrongAnswer, format!("the reply of {} is over 16 MiB", request.url))
                );
            }
        }
        Ok(HttpResponse { status: response.status().as_u16(), body: String::from_utf8_lossy(&body).into_owned() })
    }

    /// Whether reservation variables reserve anything here.
    fn reserves(&self) -> bool {
        false
    }

    async fn create_placement_group(&self, _region: &str, _name: &str) -> Result<()> {
        Err(lacks(self.kind(), "placement groups"))
    }

    /// Returns the id once it is active. After a fault whose cause is `Capacity` or `Quota`, nothing is held.
    async fn reserve(&self, _spec: &ReservationSpec) -> Result<String> {
        Err(lacks(self.kind(), "reservations"))
    }

    async fn modify_reservation(&self, _region: &str, _id: &str, _count: u32, _until: Timestamp) -> Result<()> {
        Err(lacks(self.kind(), "reservations"))
    }

    async fn capacity_blocks(&self, _region: &str, _instance_type: &str) -> Result<Vec<Block>> {
        Err(lacks(self.kind(), "capacity blocks"))
    }

    /// Removes a resource of run `run`, in whatever state, and waits until it is gone. One that does not exist, or
    /// whose tag names another run, counts as gone and is not touched. A fault names what is left. The engine runs
    /// [`Resource::Undo`] itself.
    async fn remove(&self, resource: &Resource, run: &str) -> Result<Removal>;

    /// Everything in the region that carries our tags. A cluster is listed as one, and nested stacks are left out.
    async fn tagged(&self, region: &str) -> Result<Vec<Tagged>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Gone,
    /// It is tagged `DO-NOT-DELETE`.
    Protected,
}

fn lacks(target: TargetKind, what: &str) -> Fault {
    Fault::new(Cause::Lacking, format!("the {target} target lacks {what}"))
}
