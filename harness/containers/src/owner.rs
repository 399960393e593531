//! Whose a container, network or volume is, and removal by that alone.

use futures::future::try_join_all;
use shakedown_target::{Cause, EXPIRES_TAG, Fault, RUN_TAG, Resource, Result, RunContext, Tagged};

use crate::digest;
use crate::folder::Folder;
use crate::podman::{Podman, name_of};

/// One label says it all, because podman joins several label filters with "or" in some listings.
const OWNER: &str = "shakedown:owner";
const KIND: &str = "shakedown:kind";
const NAME: &str = "shakedown:name";
const REGION: &str = "shakedown:region";
/// In the folder of an owner for which nothing more may be launched.
pub const REMOVING: &str = "removing";

/// A stack, a cluster or an emulator.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    kind: &'static str,
    region: &'a str,
    name: &'a str,
}

impl<'a> Owner<'a> {
    pub fn stack(region: &'a str, name: &'a str) -> Self {
        Self { kind: "stack", region, name }
    }

    pub fn cluster(region: &'a str, name: &'a str) -> Self {
        Self { kind: "cluster", region, name }
    }

    /// It serves every region.
    pub fn emulator(run: &'a str) -> Self {
        Self { kind: "emulator", region: "all", name: run }
    }

    /// Of its own volume, which is created first and removed last. It is the same in every run, so a name can be
    /// taken only once.
    pub fn id(self) -> String {
        self.part_id(self.kind, "")
    }

    /// Shaped like an id of AWS's.
    pub fn part_id(self, prefix: &str, part: &str) -> String {
        format!("{prefix}-{}", self.digest(part))
    }

    pub fn digest(self, part: &str) -> String {
        digest(&[self.kind, self.region, self.name, part], 17)
    }

    fn mark(self, run: &str) -> String {
        digest(&[run, &self.id()], 32)
    }

    /// Creates its volume. Returns that, and the flags that label everything else of its own.
    pub async fn create(
        self,
        podman: &Podman,
        context: &RunContext,
        scripts: &[(&str, &str)],
    ) -> Result<(Folder, Vec<String>)> {
        for text in [self.region, self.name] {
            if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
                let rule = "may hold only letters, digits and hyphens";
                return Err(Fault::new(
                    Cause::Input,
                    format!("`{text}`, which names a {} or its region, {rule}", self.kind),
                ));
            }
        }
        let labels = self.labels(context);
        let folder = Folder::new(podman.create_volume(&self.id(), &labels).await?);
        folder.install_scripts(scripts)?;
        Ok((folder, labels))
    }

    fn labels(self, context: &RunContext) -> Vec<String> {
        let own = [(OWNER, self.mark(&context.id)), (KIND, self.kind.into()), (NAME, self.name.into())];
        let own = own.into_iter().chain([(REGION, self.region.into())]).map(|(key, value)| (key.to_owned(), value));
        let pairs = context.tags().into_iter().chain(own);
        pairs.map(|(key, value)| format!("--label={key}={value}")).collect()
    }

    pub async fn find(self, podman: &Podman) -> Result<Folder> {
        let volume = podman.volume(&self.id()).await?;
        let absent = || Fault::new(Cause::Input, format!("{self} does not exist on this machine"));
        volume.map(|volume| Folder::new(volume.mountpoint)).ok_or_else(absent)
    }

    pub async fn remove(self, podman: &Podman, run: &str) -> Result<()> {
        // What another process removed in the meantime fails the first pass, and is absent from the second.
        match self.remove_listed(podman, run).await {
            Ok(()) => Ok(()),
            Err(_) => self.remove_listed(podman, run).await,
        }
    }

    async fn remove_listed(self, podman: &Podman, run: &str) -> Result<()> {
        let filter = format!("label={OWNER}={}", self.mark(run));
        let (own, parts): (Vec<_>, Vec<_>) =
            podman.volumes(&filter).await?.into_iter().partition(|volume| volume.name == name_of(&self.id()));
        let mut _lock = None;
        if let Some(folder) = own.first().map(|own| Folder::new(&own.mountpoint)) {
            // The lock waits for a launch that is under way. A folder that cannot be written, on a full disk say, is
            // no reason to leave the rest.
            _lock = folder.lock().await.ok();
            folder.write(REMOVING, "").ok();
        }

        let (containers, networks) = tokio::try_join!(
            podman.names(&["ps", "--all"], "{{.Names}}", &filter),
            podman.names(&["network", "ls"], "{{.Name}}", &filter),
        )?;
        // The one that is named after its owner may lend its network to the others.
        let (first, others): (Vec<_>, Vec<_>) = containers.into_iter().partition(|name| *name == name_of(&self.id()));
        podman.remove_containers(&others).await?;
        podman.remove_containers(&first).await?;
        // Never with --force, which would take along the containers of others that use them.
        let remove = async |kind, name: &str| podman.ask(&format!("remove {kind} {name}"), &[kind, "rm", name]).await;
        let networks = networks.iter().map(|name| remove("network", name));
        try_join_all(networks.chain(parts.iter().map(|part| remove("volume", &part.name)))).await?;
        try_join_all(own.iter().map(|own| remove("volume", &own.name))).await.map(drop)
    }
}

impl std::fmt::Display for Owner<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} in {}", self.kind, self.name, self.region)
    }
}

/// In every region if none is given.
pub async fn tagged(podman: &Podman, region: &str) -> Result<Vec<Tagged>> {
    let filter = if region.is_empty() { format!("label={REGION}") } else { format!("label={REGION}={region}") };
    let volumes = podman.volumes(&filter).await?;
    let found = volumes.iter().filter_map(|volume| {
        let (name, region) = (volume.label(NAME)?, volume.label(REGION)?);
        let (owner, resource) = match volume.label(KIND)? {
            "stack" => (Owner::stack(region, name), Resource::Stack { region: region.into(), name: name.into() }),
            "emulator" => (Owner::emulator(name), Resource::Emulator { run: name.into() }),
            _ => (Owner::cluster(region, name), Resource::Cluster { region: region.into(), name: name.into() }),
        };
        let (run, expires) = (volume.label(RUN_TAG)?.into(), volume.label(EXPIRES_TAG)?.parse().ok()?);
        (volume.name == name_of(&owner.id())).then_some(Tagged {
            resource,
            run,
            expires,
            created: volume.created_at,
            protected: false,
        })
    });
    Ok(found.collect())
}
