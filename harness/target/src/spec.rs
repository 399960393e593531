//! What is asked of a target, and what it answers.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;
use shakedown_journal::{Fault, Resource};
use shakedown_suite::Platform;

use crate::{Hop, Phase, Problem, Subject};

/// The largest template that fits in a request; a larger one goes through a bucket.
pub const INLINE_TEMPLATE_BYTES: usize = 51_200;

/// A stack's outputs, and the facts that the target adds about its file systems.
pub type Outputs = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Zone {
    /// `use1-az6`, the same in every account.
    pub id: String,
    /// `us-east-1a`, this account's name for it.
    pub name: String,
}

/// What scenarios see as `instance_facts`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct InstanceType {
    pub name: String,
    /// `x86_64` or `arm64`.
    pub architecture: String,
    pub vcpus: u32,
    pub gpus: u32,
    pub gpu_manufacturer: Option<String>,
    /// 0 where EFA is not supported.
    pub efa_devices: u32,
    pub network_cards: u32,
    pub current_generation: bool,
    /// The ids of the region's zones that offer it.
    pub zones: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TemplateSource {
    /// On the local target, the twin. `path` is for messages.
    Text {
        path: PathBuf,
        body: Arc<str>,
    },
    Url(String),
}

#[derive(Clone, Debug)]
pub struct StackSpec {
    pub region: String,
    pub name: String,
    pub template: TemplateSource,
    pub parameters: BTreeMap<String, String>,
    pub subject: Subject,
    /// Globs for what an emulator may leave out of it.
    pub placeholders: Vec<String>,
    /// Over those of the run.
    pub tags: BTreeMap<String, String>,
    /// The name or the ARN of the role under which CloudFormation acts, in place of the target's usual one.
    pub role: Option<String>,
}

/// A stack's resources by their logical ids, each after those of the nested stacks that hold it: `Network/Gateway`.
pub type StackResources = BTreeMap<String, StackResource>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct StackResource {
    /// The physical one, if it has come that far.
    pub id: Option<String>,
    #[serde(rename = "type")]
    pub type_name: String,
    pub status: String,
}

/// A stack that was refused, or that settled in a failed state.
#[derive(Clone, Debug)]
pub struct StackFailure {
    pub fault: Fault,
    /// Known when the stack itself failed or was refused, as opposed to a call about it.
    pub root: Option<Box<RootCause>>,
}

impl StackFailure {
    /// For a request that was judged and found wrong.
    pub fn refused(subject: Subject, what: impl std::fmt::Display, reason: String) -> Self {
        let fault = Phase::Provisioning(subject).refusal(what, &reason);
        let (status, resource, resource_type) = ("REFUSED".into(), String::new(), String::new());
        Self { fault, root: Some(RootCause { status, resource, resource_type, reason }.into()) }
    }
}

impl From<Fault> for StackFailure {
    fn from(fault: Fault) -> Self {
        Self { fault, root: None }
    }
}

/// The first resource that failed, followed into nested stacks. Scenarios see it as `failures.NAME`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RootCause {
    /// The stack's.
    pub status: String,
    pub resource: String,
    pub resource_type: String,
    pub reason: String,
}

/// A cluster, and how its nodes are reached.
#[derive(Clone, Debug)]
pub struct ClusterRef {
    pub region: String,
    pub name: String,
    /// The SSH user of its OS.
    pub user: String,
    /// A private key; the public one can be had from it with `ssh-keygen -y`.
    pub key: PathBuf,
    pub bastion: Option<Hop>,
    /// The attempt's folder, for the target's own logs of this cluster.
    pub logs: PathBuf,
}

#[derive(Clone, Debug)]
pub struct ClusterSpec {
    pub cluster: ClusterRef,
    /// A complete ParallelCluster configuration, with the run's tags. It may hold presigned URLs.
    pub config: Value,
    /// Values for `--suppress-validators`.
    pub suppress_validators: Vec<String>,
    /// `--rollback-on-failure`, for a create.
    pub rollback: bool,
    /// `--force-update`, for an update.
    pub force: bool,
}

/// JSON as the `pcluster` CLI prints it. A fault here is a refusal or a failed state, which a scenario may expect.
#[derive(Clone, Debug)]
pub struct ClusterAnswer {
    pub json: Value,
    pub fault: Option<Fault>,
    /// Why it failed, in the words of `pcluster` and AWS alone.
    pub reason: String,
}

impl ClusterAnswer {
    pub fn good(json: Value) -> Self {
        Self { json, fault: None, reason: String::new() }
    }

    /// Its fault reads "WHAT: REASON".
    pub fn failed(json: Value, what: impl std::fmt::Display, reason: String, detail: &str) -> Self {
        let fault = Phase::Provisioning(Subject::Cluster).refusal(what, &reason.replace('\n', " ")).detail(detail);
        Self { json, fault: Some(fault), reason }
    }
}

/// What a step that failed was doing, by which a target tells whether it was waiting for nodes that never came.
#[derive(Clone, Debug, Default)]
pub struct FailedStep {
    /// The role, queue or node that it asked for by name, if it lists nodes or found none.
    pub wanted: Option<String>,
    /// Its script and the values of its `env`.
    pub command: String,
    pub output: String,
    /// Whether it ran out of time, as opposed to failing at once.
    pub waited: bool,
}

/// Nodes that could not be launched.
#[derive(Clone, Debug)]
pub struct Shortage {
    pub problem: Problem,
    pub summary: String,
}

#[derive(Clone, Debug)]
pub struct ReservationSpec {
    pub region: String,
    /// Unique in the account: the client token, and a tag by which it is found again.
    pub name: String,
    pub zone: String,
    pub instance_type: String,
    pub platform: Platform,
    pub count: u32,
    pub until: Timestamp,
    pub placement_group: Option<String>,
}

/// An active capacity block of the account's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    pub id: String,
    pub zone: String,
    pub platform: Platform,
    pub available: u32,
    /// When its instances begin to be terminated.
    pub until: Timestamp,
}

#[derive(Clone, Debug)]
pub struct StoredObject {
    /// `s3://BUCKET/KEY`.
    pub s3: String,
    /// Its unsigned URL, as CloudFormation takes it for a template.
    pub url: String,
    /// A presigned URL.
    pub https: String,
    /// How much longer that is sure to work, if the keys that signed it end before the run does.
    pub https_lifetime: Option<Duration>,
}

#[derive(Clone, Debug)]
pub struct HttpRequest {
    pub method: String,
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
    pub signing: Option<Signing>,
}

#[derive(Clone, Debug, Serialize)]
pub struct HttpResponse {
    pub status: u16,
    pub body: String,
}

/// Signature version 4, as the caller or under a role.
#[derive(Clone, Debug)]
pub struct Signing {
    pub region: String,
    pub service: String,
    pub role: Option<String>,
}

/// A resource found by its tags alone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tagged {
    pub resource: Resource,
    pub run: String,
    pub expires: Timestamp,
    pub created: Timestamp,
    /// It is tagged `DO-NOT-DELETE`, or a stack with that tag is built on it.
    pub protected: bool,
}

/// Something that a run does in an account, and needs permissions for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccountUse {
    Stacks,
    StackUpdates,
    /// A stack is given a role.
    StackRoles,
    /// A template has a `Transform`.
    Transforms,
    /// A template reads Parameter Store.
    SsmParameters,
    /// A template has a resource of this type, which CloudFormation makes as the caller.
    Resource(String),
    Zones,
    Images,
    KeyPairs,
    Objects,
    Reservations,
    PlacementGroups,
    Clusters,
    Metrics,
}

/// Actions that a policy does not allow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Denial {
    pub principal: String,
    pub actions: Vec<String>,
    /// What they are for, as in "to create and delete stacks".
    pub purpose: &'static str,
    /// Whether the run surely cannot do without them, and no condition or narrower resource can allow them after all.
    pub is_fatal: bool,
}
