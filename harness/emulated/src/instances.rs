//! A container for each instance that the emulator has, and none for any other.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Weak;
use std::time::Duration;

use futures::future::try_join_all;
use serde_json::json;
use shakedown_containers::{Container, Networks, REMOVING, name_of};
use shakedown_target::{Fault, Result, Secrets, copy_folder_without_secrets};

use crate::emulator::{Emulator, Record};
use crate::request::Request;

const TICK: Duration = Duration::from_millis(100);
/// An instance makes its own network and mounts.
const POWERS: [&str; 4] = [
    "--no-hosts",
    "--cap-add=NET_ADMIN,SYS_ADMIN",
    "--security-opt=apparmor=unconfined",
    "--security-opt=label=disable",
];

/// Follows the emulator's requests for as long as this process holds it.
pub(crate) async fn serve(emulator: Weak<Emulator>) {
    while let Some(emulator) = emulator.upgrade().filter(|it| is_alive(it)) {
        if let Err(fault) = reconcile(&emulator).await
            && is_alive(&emulator)
        {
            tracing::warn!("{fault}");
        }
        tokio::time::sleep(TICK).await;
    }
}

fn is_alive(emulator: &Emulator) -> bool {
    emulator.folder.has("record.json") && !emulator.folder.has(REMOVING)
}

pub(crate) async fn reconcile(emulator: &Emulator) -> Result<()> {
    let Emulator { folder, podman, .. } = emulator;
    let texts = |name: &str| -> BTreeMap<_, _> {
        folder
            .list(name)
            .into_iter()
            .filter_map(|id| Some((id.clone(), folder.read(&format!("{name}/{id}"))?)))
            .collect()
    };
    if texts("requests") == texts("launched") {
        return Ok(());
    }
    let _lock = folder.lock().await?;
    if !is_alive(emulator) {
        return Ok(());
    }
    let (wanted, launched) = (texts("requests"), texts("launched"));
    let surplus: Vec<_> = launched.keys().filter(|id| !wanted.contains_key(*id)).collect();
    podman.remove_containers(&surplus.iter().map(|id| name_of(id)).collect::<Vec<_>>()).await?;
    surplus.iter().try_for_each(|id| folder.remove(&format!("launched/{id}")))?;

    let changed = wanted.iter().filter(|(id, text)| launched.get(*id) != Some(text));
    let changes = changed.map(|(id, text)| follow(emulator, id, launched.get(id), text));
    try_join_all(changes.collect::<Vec<_>>()).await.map(drop)
}

async fn follow(emulator: &Emulator, id: &str, before: Option<&String>, text: &str) -> Result<()> {
    let read = |text| serde_json::from_str::<Request>(text).map_err(|error| Fault::cannot("read a request", error));
    let (before, request) = (before.map(|text| read(text)).transpose()?, read(text)?);
    if let Err(fault) = change(emulator, id, before.as_ref(), &request).await {
        let incident = format!("the emulator failed: {id}: {fault}");
        emulator.control(&format!("owners/{}", request.owner), json!({ "incident": incident })).await?;
    }
    emulator.folder.write(&format!("launched/{id}"), text)
}

async fn change(emulator: &Emulator, id: &str, before: Option<&Request>, now: &Request) -> Result<()> {
    let (Emulator { folder, podman, .. }, name) = (emulator, name_of(id));
    now.lay_out_cluster(folder, id)?;
    now.lay_out_instance(folder, id)?;
    if before.is_none() {
        let Record { image, labels, packages } = folder.load()?;
        let packages = format!("--volume={}:/opt/packages:ro", packages.display());
        let container = Container {
            name: &name,
            hostname: &now.hostname(),
            image: &image,
            labels: &labels,
            networks: Networks::Of(&name_of(&emulator.id)),
            volumes: vec![(emulator.id.clone(), "/shakedown".into())],
            flags: POWERS.map(Into::into).into_iter().chain([packages]).collect(),
            command: &["/shakedown/bin/plug", id],
        };
        podman.start(container).await?;
    }
    let (was_running, before) = (before.is_none_or(|before| before.running), before.unwrap_or(now));
    let command = match (was_running, now.running) {
        (true, false) => &["stop", &name][..],
        (false, true) => &["start", &name],
        (true, true) if before.reboots != now.reboots => &["exec", &name, "/shakedown/bin/reboot"],
        (true, true) if before.public != now.public => &["exec", &name, "/shakedown/bin/take-address", id],
        _ => return Ok(()),
    };
    podman.create(&format!("{} {id}", command[0]), command).await.map(drop)
}

/// Copies /var/log of each instance that the owner has had.
pub(crate) async fn save_logs(emulator: &Emulator, owner: &str, into: &Path, secrets: &Secrets) -> Result<()> {
    let Emulator { folder, podman, .. } = emulator;
    // For an unprivileged podman, the files of a container's other users belong to strangers.
    let opening = "chmod -R a+rX /shakedown/instances/*/log; :";
    podman.ask("open the instances' logs", &["exec", &name_of(&emulator.id), "sh", "-c", opening]).await?;
    for id in folder.list("instances") {
        let instance = folder.below(&format!("instances/{id}"));
        if instance.read("owner").is_some_and(|own| own == owner) && instance.has("log") {
            instance.write("log/boot.log", instance.read("boot.log").unwrap_or_default() + "\n")?;
            copy_folder_without_secrets(&instance.path("log"), &into.join(&id), secrets)
                .map_err(|error| Fault::cannot(format_args!("save the logs of {id}"), error))?;
        }
    }
    Ok(())
}
