//! The part of EC2: a container for each instance that is requested, and none for any other.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::json;
use shakedown_containers::{Container, Folder, Networks, Owner, REMOVING, name_of};
use shakedown_pcluster::model::{Config, HEAD, NodeGroup, PlannedNode};
use shakedown_target::{ClusterStatus, Result, Role};
use tokio_util::sync::CancellationToken;

use super::{Cluster, Record};
use crate::bucket::{self, Bucket};

const TICK: Duration = Duration::from_millis(100);

impl Cluster {
    /// Follows the cluster's requests until it is removed, or until `stop`.
    pub(crate) async fn serve(self, stop: CancellationToken) {
        while self.is_alive() && !stop.is_cancelled() {
            if let Err(fault) = self.reconcile().await
                && self.is_alive()
            {
                tracing::warn!("{fault}");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    pub(crate) fn is_alive(&self) -> bool {
        self.folder.has("record.json") && !self.folder.has(REMOVING)
    }

    pub(super) fn request(&self, node: &str) -> Result<()> {
        let request = format!("requests/{node}");
        if self.folder.has(&request) {
            return Ok(());
        }
        self.folder.write(&request, format!("i-{:017x}\n", fastrand::u128(..1 << 68)))
    }

    pub(super) fn instance(&self, id: &str) -> Folder {
        self.folder.below(&format!("instances/{id}"))
    }

    pub(super) fn head(&self) -> String {
        self.folder.read(&format!("requests/{HEAD}")).unwrap_or_default()
    }

    /// The node of each instance that should be running.
    pub(super) fn wanted(&self) -> Result<BTreeMap<String, String>> {
        let mut nodes = self.folder.list("requests");
        if self.status() == ClusterStatus::CreationFailed {
            let rollback = self.folder.load::<Record>()?.rollback;
            nodes.retain(|node| node == HEAD && !rollback);
        }
        let is_id = |id: &String| id.strip_prefix("i-").is_some_and(|id| id.chars().all(|c| c.is_ascii_hexdigit()));
        let id = |node: &str| self.folder.read(&format!("requests/{node}")).filter(is_id);
        Ok(nodes.into_iter().filter_map(|node| Some((id(&node)?, node))).collect())
    }

    pub(super) fn is_reconciled(&self) -> Result<bool> {
        Ok(self.wanted()?.keys().eq(&self.folder.list("launched")))
    }

    async fn reconcile(&self) -> Result<()> {
        if self.is_reconciled()? {
            return Ok(());
        }
        let _lock = self.folder.lock().await?;
        if !self.is_alive() {
            return Ok(());
        }
        let (wanted, launched) = (self.wanted()?, self.folder.list("launched"));
        // First, so that a node and its replacement never both answer.
        let surplus: Vec<_> = launched.iter().filter(|id| !wanted.contains_key(*id)).collect();
        self.podman.remove_containers(&surplus.iter().map(|id| name_of(id)).collect::<Vec<_>>()).await?;
        for id in surplus {
            self.instance(id).write("state", "terminated\n")?;
            self.folder.remove(&format!("launched/{id}"))?;
        }

        let record: Record = self.folder.load()?;
        let config = record.model()?;
        let missing = wanted.iter().filter(|(id, _)| !launched.contains(id));
        // A node that an update has just taken away has no planned; `fleet` is about to withdraw its request.
        let to_launch =
            missing.filter_map(|(id, node)| Some((id, config.nodes().find(|planned| planned.name == *node)?)));
        let launches = to_launch.map(async |(id, planned)| {
            self.folder.make(&format!("instances/{id}"), 0o755)?;
            if let Err(fault) = self.launch(&record, &config, &planned, id).await {
                tracing::warn!("{fault}");
                self.instance(id).write("boot.log", &fault.detail)?;
                self.instance(id).write("failed", format!("Launch {fault}\n"))?;
            }
            self.folder.write(&format!("launched/{id}"), "")
        });
        join_all(launches.collect::<Vec<_>>()).await.into_iter().collect()
    }

    async fn launch(&self, record: &Record, config: &Config, planned: &PlannedNode<'_>, id: &str) -> Result<()> {
        let (instance, group) = (self.instance(id), planned.group);
        let role = role_name(group.role);
        let facts = json!({
            "name": planned.name,
            "role": role,
            "queue": (group.role == Role::Compute).then_some(&group.name),
            "instanceId": id,
            "instanceType": planned.instance_type,
            "image": group.image,
            "rootVolumeSize": group.root_volume_gib,
            "launchTime": format!("{:.3}", Timestamp::now()),
        });
        instance.write("node.json", format!("{facts}\n"))?;
        instance.write("settings", format!("{role}\n{}\n{}\n", record.user, group.proxy))?;
        self.fetch_actions(group, &instance).await?;

        let mut volumes = vec![(Owner::cluster(&record.region, &record.name).id(), "/shakedown".to_owned())];
        // Sorted, so that a folder is mounted before those below it.
        let mut mounts = BTreeMap::from([("/home", "/shakedown/home".to_owned())]);
        for (position, storage) in config.storage.iter().enumerate() {
            let source = format!("/shakedown/storage/{position}");
            volumes.extend(storage.existing.clone().map(|id| (id, source.clone())));
            mounts.insert(&storage.mount_dir, source);
        }
        let lines = mounts.iter().map(|(dir, source)| format!("{source} {dir} none bind,X-mount.mkdir 0 0\n"));
        instance.write("fstab", format!("tmpfs /run tmpfs mode=755 0 0\n{}", lines.collect::<String>()))?;

        // A node mounts its shared folders itself, so that it can lose them and mount them again.
        let flags =
            ["--no-hosts", "--cap-add=SYS_ADMIN", "--security-opt=apparmor=unconfined", "--security-opt=label=disable"];
        let container = Container {
            name: &name_of(id),
            hostname: &planned.name,
            image: &record.image,
            labels: &record.labels,
            networks: Networks::Own(&record.networks),
            volumes,
            flags: flags.map(Into::into).into(),
            command: &["/shakedown/bin/init", id],
        };
        self.podman.start(container).await
    }

    /// Lays out the scripts as their buckets hold them now. One that is not there fails when its turn comes.
    pub(super) async fn fetch_actions(&self, group: &NodeGroup, into: &Folder) -> Result<()> {
        let mut buckets = BTreeMap::new();
        for action in &group.actions {
            let place = format!("{}/{}", action.event, action.number);
            into.make(&place, 0o755)?;
            let arguments: String = action.arguments.iter().flat_map(|argument| [argument, "\0"]).collect();
            into.write(&format!("{place}/arguments"), arguments)?;
            let Some((name, key)) = bucket::locate(&action.url) else { continue };
            if !buckets.contains_key(name) {
                buckets.insert(name, Bucket::find(&self.podman, name).await?);
            }
            if let Some(script) = buckets[name].as_ref().and_then(|bucket| bucket.get(&key)) {
                into.write_program(&format!("{place}/script"), &script)?;
            }
        }
        Ok(())
    }
}

pub(super) fn role_name(role: Role) -> &'static str {
    match role {
        Role::Head => "head",
        Role::Compute => "compute",
        Role::Login => "login",
    }
}
