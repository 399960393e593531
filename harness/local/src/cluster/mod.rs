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

mod describe;
mod instances;

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_containers::{Folder, Owner, Podman};
use shakedown_pcluster::changes::{Changes, Strategy};
use shakedown_pcluster::model::{ComputeResource, Config, ConfigError};
use shakedown_pcluster::replies::{Rejection, status_word};
use shakedown_target::{Cause, ClusterAnswer, ClusterRef, ClusterSpec, ClusterStatus, Fault, Result, Role, public_key};

use crate::bucket::{self, Bucket};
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

impl Record {
    fn model(&self) -> Result<Config> {
        Config::read(&self.config).map_err(unusable)
    }
}

fn slurm_conf(config: &Config) -> String {
    let hardware = |resource: &ComputeResource| format!("CPUs={}", crate::labels::vcpus(&resource.instance_type));
    format!(
        "{}{}",
        include_str!("../../node/slurm.conf"),
        shakedown_pcluster::slurm::nodes_and_partitions(config, hardware)
    )
}

fn unusable(error: ConfigError) -> Fault {
    match error {
        ConfigError::Invalid(why) => Fault::new(Cause::Input, why),
        ConfigError::Unsupported(what) => lacking(what),
    }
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
        let (folder, labels) = owner.create(podman, &local.context, &crate::SCRIPTS).await?;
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
        folder.write("slurm.conf", slurm_conf(&config))?;
        // Slurm's plugin for version 2 wants systemd.
        folder.write("cgroup.conf", "CgroupPlugin=cgroup/v1\n")?;
        folder.write("status", format!("{}\n", status_word(ClusterStatus::Creating)))?;
        let cluster = Self { podman: podman.clone(), folder };
        config.nodes().filter(|planned| !planned.is_dynamic).try_for_each(|planned| cluster.request(&planned.name))?;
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
        let reply = cluster.summary(&record).accepted(None);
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
        if !matches!(status, ClusterStatus::Created | ClusterStatus::Updated | ClusterStatus::UpdateFailed) {
            return Ok(Rejection::Busy(status).answer());
        }
        let changes = Changes::between(&record.config, &spec.config).map_err(unusable)?;
        let (change_set, errors) = (changes.change_set(), changes.refusals());
        if changes.is_empty() {
            return Ok(Rejection::NoChanges.answer());
        } else if !errors.is_empty() && !spec.force {
            return Ok(Rejection::UpdateNotAllowed { errors, change_set }.answer());
        } else if twin_networks(&new).iter().any(|network| !record.networks.contains(network)) {
            return Err(lacking("a way to add a twin's network to a running cluster"));
        }

        let old = record.model()?;
        let kept: BTreeMap<_, _> = new.nodes().map(|planned| (planned.name, planned.group.role)).collect();
        let replaced = changes.replaced_queues();
        let mut orders = String::new();
        for planned in old.nodes() {
            let order = match (planned.group.role, kept.contains_key(&planned.name), Strategy::of(&spec.config)) {
                (Role::Login, false, _) => {
                    self.folder.remove(&format!("requests/{}", planned.name))?;
                    continue;
                }
                (Role::Compute, false, _) => "REMOVE",
                (Role::Compute, true, Some(strategy)) if replaced.contains(&planned.group.name[..]) => match strategy {
                    Strategy::Drain => "POWER_DOWN_ASAP",
                    Strategy::Terminate => "POWER_DOWN_FORCE",
                },
                _ => continue,
            };
            orders += &format!("{} {order}\n", planned.name);
        }
        self.folder.remove("update")?;
        self.folder.make("update", 0o700)?;
        let update = self.folder.below("update");
        update.write("nodes", orders)?;
        update.write("slurm.conf", slurm_conf(&new))?;
        self.fetch_actions(&new.head, &update).await?;
        kept.iter().filter(|(_, role)| **role == Role::Login).try_for_each(|(name, _)| self.request(name))?;

        let record = Record { config: spec.config.clone(), ..record };
        self.folder.save(&record)?;
        self.folder.write("status", format!("{}\n", status_word(ClusterStatus::Updating)))?;
        Ok(self.summary(&record).accepted(Some(change_set)))
    }
}

/// The configuration, or the reply that refuses it. Whatever it refers to must be a twin's.
async fn accept(podman: &Podman, config: &Value) -> Result<Result<Config, ClusterAnswer>> {
    let config = match Config::read(config) {
        Err(ConfigError::Invalid(why)) => return Ok(Err(Rejection::InvalidConfiguration(why).answer())),
        read => read.map_err(unusable)?,
    };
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
    Ok(Ok(config))
}

/// Every node joins all of them, as subnets of one VPC reach each other.
fn twin_networks(config: &Config) -> Vec<String> {
    let subnets = config.groups().flat_map(|group| &group.subnets);
    subnets.filter(|id| id.starts_with(NETWORK_PREFIX)).unique().cloned().collect()
}
