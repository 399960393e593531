//! Clusters.
//!
//! The harness and the nodes talk only through the cluster's folder, so any process can take a cluster over:
//!
//! | File | Written by | Says |
//! |---|---|---|
//! | `record.json` | the harness | The configuration, and how containers are started |
//! | `requests/NODE` | the harness, Slurm, `fleet` | The id of the instance that this node should have |
//! | `launched/ID` | the harness | That the instance has a container |
//! | `instances/ID/` | the harness, `boot` | What it was launched with; `ready` or `failed`; its logs |
//! | `status` | the harness, `fleet` | The cluster's; `failure` names the folder that holds the reason |
//! | `update/` | the harness | What `fleet` must do for the update in progress |

mod changes;
mod config;
mod describe;
mod instances;
mod slurm;

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shakedown_target::{
    Cause, ClusterAnswer, ClusterRef, ClusterSpec, Phase, Problem, Result, Role, Subject, public_key,
};

use self::changes::{Changes, Strategy};
use self::config::Config;
use crate::bucket::{self, Bucket};
use crate::folder::Folder;
use crate::owner::Owner;
use crate::podman::Podman;
use crate::twin::{FOLDER_PREFIX, NETWORK_PREFIX};
use crate::{Local, lacking};

#[derive(Clone)]
pub(crate) struct Cluster {
    podman: Podman,
    folder: Folder,
}

#[derive(Serialize, Deserialize)]
struct Record {
    name: String,
    region: String,
    user: String,
    config: Value,
    rollback: bool,
    created: Timestamp,
    image: String,
    /// Those of the run that made the cluster, whichever run launches a node.
    labels: Vec<String>,
    networks: Vec<String>,
}

impl Cluster {
    /// With the reply of `create-cluster`. There is no cluster if that is a refusal.
    pub(crate) async fn create(local: &Local, spec: &ClusterSpec) -> Result<(Option<Self>, ClusterAnswer)> {
        let (podman, ClusterRef { region, name, user, key, .. }) = (&local.podman, &spec.cluster);
        let config = match accept(podman, &spec.config).await? {
            Ok(config) => config,
            Err(refusal) => return Ok((None, refusal)),
        };
        let (image, key) = tokio::try_join!(local.image(), public_key(key))?;
        let owner = Owner::cluster(region, name);
        let (folder, labels) = owner.create(podman, &local.context).await?;
        let mut networks = twin_networks(&config);
        if networks.is_empty() {
            podman.create_network(&owner.id(), &labels).await?;
            networks.push(owner.id());
        }

        for name in ["home", "instances", "launched", "requests", "storage"] {
            folder.make(name, 0o755)?;
        }
        for position in 0..config.storage.len() {
            folder.make(&format!("storage/{position}"), 0o1777)?;
        }
        folder.write("key.pub", format!("{key}\n"))?;
        folder.write("hosts", "127.0.0.1 localhost\n")?;
        folder.write("slurm.conf", slurm::slurm_conf(&config))?;
        // Slurm's plugin for version 2 wants systemd.
        folder.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n")?;
        folder.write("status", "CREATE_IN_PROGRESS\n")?;
        let cluster = Self { podman: podman.clone(), folder };
        config.slots().filter(|slot| !slot.is_dynamic).try_for_each(|slot| cluster.request(&slot.name))?;
        let record = Record {
            name: name.clone(),
            region: region.clone(),
            user: user.clone(),
            config: spec.config.clone(),
            rollback: spec.rollback,
            created: Timestamp::now(),
            image: image.into(),
            labels,
            networks,
        };
        cluster.folder.save(&record)?;
        let reply = ClusterAnswer::good(json!({ "cluster": cluster.summary(&record) }));
        Ok((Some(cluster), reply))
    }

    pub(crate) async fn find(podman: &Podman, cluster: &ClusterRef) -> Result<Self> {
        let folder = Owner::cluster(&cluster.region, &cluster.name).find(podman).await?;
        Ok(Self { podman: podman.clone(), folder })
    }

    /// The reply of `update-cluster`.
    pub(crate) async fn update(&self, spec: &ClusterSpec) -> Result<ClusterAnswer> {
        let new = match accept(&self.podman, &spec.config).await? {
            Ok(config) => config,
            Err(refusal) => return Ok(refusal),
        };
        let _lock = self.folder.lock().await?;
        let record: Record = self.folder.load()?;
        let status = self.status();
        if !["CREATE_COMPLETE", "UPDATE_COMPLETE", "UPDATE_FAILED"].contains(&&status[..]) {
            return Ok(refusal(
                json!({ "message": format!("Cannot execute update while stack is in {status} status.") }),
            ));
        }
        let changes = Changes::between(&record.config, &spec.config)?;
        let (change_set, errors) = (changes.change_set(), changes.refusals());
        if changes.is_empty() {
            return Ok(refusal(json!({ "message": "No changes found in your cluster configuration." })));
        } else if !errors.is_empty() && !spec.force {
            let reply =
                json!({ "message": "Update failure", "updateValidationErrors": errors, "changeSet": change_set });
            return Ok(refusal(reply));
        } else if twin_networks(&new).iter().any(|network| !record.networks.contains(network)) {
            return Err(lacking("a way to add a twin's network to a running cluster"));
        }

        let old = Config::read(&record.config)?;
        let kept: BTreeMap<_, _> = new.slots().map(|slot| (slot.name, slot.group.role)).collect();
        let replaced = changes.replaced_queues();
        let mut orders = String::new();
        for slot in old.slots() {
            let order = match (slot.group.role, kept.contains_key(&slot.name), Strategy::of(&spec.config)) {
                (Role::Login, false, _) => {
                    self.folder.remove(&format!("requests/{}", slot.name))?;
                    continue;
                }
                (Role::Compute, false, _) => "REMOVE",
                (Role::Compute, true, Some(strategy)) if replaced.contains(&slot.group.name[..]) => match strategy {
                    Strategy::Drain => "POWER_DOWN_ASAP",
                    Strategy::Terminate => "POWER_DOWN_FORCE",
                },
                _ => continue,
            };
            orders += &format!("{} {order}\n", slot.name);
        }
        self.folder.remove("update")?;
        self.folder.make("update", 0o700)?;
        let update = self.folder.below("update");
        update.write("nodes", orders)?;
        update.write("slurm.conf", slurm::slurm_conf(&new))?;
        self.fetch_actions(&new.head, &update).await?;
        kept.iter().filter(|(_, role)| **role == Role::Login).try_for_each(|(name, _)| self.request(name))?;

        let record = Record { config: spec.config.clone(), ..record };
        self.folder.save(&record)?;
        self.folder.write("status", "UPDATE_IN_PROGRESS\n")?;
        Ok(ClusterAnswer::good(json!({ "cluster": self.summary(&record), "changeSet": change_set })))
    }
}

/// The configuration, or the reply that refuses it.
async fn accept(podman: &Podman, config: &Value) -> Result<Result<Config, ClusterAnswer>> {
    match check(podman, config).await {
        Err(fault) if fault.cause == Cause::Cluster => {
            let errors = [json!({ "level": "ERROR", "type": "ConfigSchemaValidator", "message": fault.summary })];
            Ok(Err(refusal(
                json!({ "message": "Invalid cluster configuration.", "configurationValidationErrors": errors }),
            )))
        }
        other => other.map(Ok),
    }
}

/// Whatever a configuration refers to must be a twin's.
async fn check(podman: &Podman, config: &Value) -> Result<Config> {
    let config = Config::read(config)?;
    for id in config.storage.iter().filter_map(|storage| storage.existing.as_ref()) {
        // Were it missing, podman would make up a volume that carries no label.
        if !id.starts_with(FOLDER_PREFIX) || podman.volume(id).await?.is_none() {
            return Err(lacking(format_args!("the storage `{id}`, which no twin made")));
        }
    }
    let buckets = config.groups().flat_map(|group| &group.actions).map(|action| {
        let unreachable = || lacking(format_args!("a way to {}, which is in no twin's bucket", action.url));
        bucket::locate(&action.url).map(|(bucket, _)| bucket).ok_or_else(unreachable)
    });
    for bucket in buckets.collect::<Result<Vec<_>>>()?.into_iter().unique() {
        Bucket::require(podman, bucket).await?;
    }
    Ok(config)
}

/// Every node joins all of them, as subnets of one VPC reach each other.
fn twin_networks(config: &Config) -> Vec<String> {
    let subnets = config.groups().flat_map(|group| &group.subnets);
    subnets.filter(|id| id.starts_with(NETWORK_PREFIX)).unique().cloned().collect()
}

fn refusal(json: Value) -> ClusterAnswer {
    let errors = ["configurationValidationErrors", "updateValidationErrors"].map(|key| json[key].as_array());
    let reason =
        |error: &Value| [&error["parameter"], &error["message"]].iter().filter_map(|it| it.as_str()).join(": ");
    let reasons: Vec<_> = errors.into_iter().flatten().flatten().map(reason).collect();
    let first = reasons.first().cloned().unwrap_or_else(|| reason(&json));
    let fault = Phase::Provisioning(Subject::Cluster)
        .fault(Problem::WrongAnswer, format!("the configuration was refused: {first}"));
    let reason = [reason(&json)].iter().chain(&reasons).join("\n");
    ClusterAnswer { fault: Some(fault.detail(reasons.iter().skip(1).join("\n"))), json, reason }
}
