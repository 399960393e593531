//! An emulator's container, and the ways into it.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_containers::{Container, Folder, Networks, Owner, POLL, Podman, host, last_lines, name_of};
use shakedown_target::{Fault, Result, RunContext, http};
use tokio::net::UnixStream;

use crate::{ENDPOINT, node_package};

/// The first start also compiles moto.
const START_TIMEOUT: Duration = Duration::from_mins(3);

macro_rules! embedded {
    ($folder:literal: $($name:literal),*) => { [$(($name, include_str!(concat!("../", $folder, "/", $name)))),*] };
}

const SCRIPTS: &[(&str, &str)] = &embedded!("node": "absent", "aws", "boot", "cfn-signal", "cluster.sh", "connect",
    "emulator", "fleet-status", "instance.sh", "manage", "mount.efs", "plug", "power", "scontrol", "shutdown",
    "slurm.conf", "supervisord.conf", "take-address");
const SERVER: &[(&str, &str)] = &embedded!("emulator": "calls.py", "cloudformation.py", "ec2.py", "instances.py",
    "maker.py", "names.py", "owners.py", "resources.py", "server.py", "stacks.py", "template.py");

/// How containers are started, whichever process starts them.
#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub image: String,
    pub labels: Vec<String>,
    /// The folder of Python packages on this machine.
    pub packages: PathBuf,
}

/// One that answers.
pub(crate) struct Emulator {
    pub podman: Podman,
    pub folder: Folder,
    /// Of its volume and its container.
    pub id: String,
    pub client: reqwest::Client,
    socket: PathBuf,
    /// `nsenter`'s options, and the namespace that each names. An open file cannot come to mean another process's.
    namespaces: Vec<(&'static str, File)>,
    _volume: File,
}

impl Emulator {
    pub async fn create(
        podman: &Podman,
        context: &RunContext,
        image: &str,
        packages: &Path,
        node: &Path,
    ) -> Result<()> {
        let owner = Owner::emulator(&context.id);
        let (folder, labels) = owner.create(podman, context, SCRIPTS).await?;
        for name in ["clusters", "emulator", "instances", "launched", "requests", "volumes"] {
            folder.make(name, 0o755)?;
        }
        SERVER.iter().try_for_each(|(name, text)| folder.write(&format!("emulator/{name}"), text))?;
        let container = Container {
            name: &name_of(&owner.id()),
            hostname: "emulator",
            image,
            labels: &labels,
            networks: Networks::Own(&[]),
            volumes: vec![(owner.id(), "/shakedown".into())],
            flags: vec![
                format!("--volume={}:/opt/packages", packages.display()),
                "--cap-add=NET_ADMIN".into(),
                "--security-opt=label=disable".into(),
            ],
            command: &["/shakedown/bin/emulator"],
        };
        let copy = folder.path("node");
        podman.start(container).await?;
        node_package::copy(node, &copy, &[]).await?;
        folder.save(&Record { image: image.into(), labels, packages: packages.into() })
    }

    /// `None` if the run has none, or its container has ended and taken all that it held along.
    pub async fn find(podman: &Podman, run: &str) -> Result<Option<Self>> {
        let id = Owner::emulator(run).id();
        let Some(volume) = podman.volume(&id).await? else { return Ok(None) };
        let folder = Folder::new(volume.mountpoint);
        let cannot = |error: &dyn std::fmt::Display| Fault::cannot("reach the emulator", error);
        let volume = File::open(folder.path("")).map_err(|error| cannot(&error))?;
        // A socket's path may have only 107 bytes.
        let socket = PathBuf::from(format!("/proc/self/fd/{}/aws.sock", volume.as_raw_fd()));
        let Some(pid) = podman.pid_of(&name_of(&id)).await? else { return Ok(None) };
        let answering = async {
            while UnixStream::connect(&socket).await.is_err() && Path::new(&format!("/proc/{pid}")).exists() {
                tokio::time::sleep(POLL).await;
            }
            UnixStream::connect(&socket).await
        };
        if !matches!(tokio::time::timeout(START_TIMEOUT, answering).await, Ok(Ok(_))) {
            let log = folder.read("emulator.log").unwrap_or_default();
            return Err(cannot(&log.lines().last().unwrap_or("it does not answer")).detail(last_lines(&log)));
        }
        let kinds = if host::is_root() { &["net"][..] } else { &["user", "net"] };
        let open = |&kind| Ok((kind, File::open(format!("/proc/{pid}/ns/{kind}")).map_err(|error| cannot(&error))?));
        Ok(Some(Self {
            podman: podman.clone(),
            client: http::client().no_proxy().unix_socket(&*socket).build().map_err(|error| cannot(&error))?,
            namespaces: kinds.iter().map(open).collect::<Result<_>>()?,
            _volume: volume,
            folder,
            id,
            socket,
        }))
    }

    pub async fn answers(&self) -> bool {
        UnixStream::connect(&self.socket).await.is_ok()
    }

    /// The words before a program's own that run it in the emulator's network.
    pub fn launcher(&self) -> Vec<String> {
        let option =
            |(kind, file): &(_, File)| format!("--{kind}=/proc/{}/fd/{}", std::process::id(), file.as_raw_fd());
        ["nsenter", "--preserve-credentials"]
            .map(Into::into)
            .into_iter()
            .chain(self.namespaces.iter().map(option))
            .collect()
    }

    /// One of the emulator's own calls.
    pub async fn control(&self, path: &str, body: Value) -> Result<Value> {
        let request = self.client.post(format!("{ENDPOINT}/_emulator/{path}")).body(body.to_string());
        let reply = async { request.send().await?.error_for_status()?.bytes().await };
        let cannot = |error: &dyn std::fmt::Display| {
            let log = self.folder.read("emulator.log").unwrap_or_default();
            Fault::cannot("ask the emulator", error).detail(last_lines(&log))
        };
        serde_json::from_slice(&reply.await.map_err(|error| cannot(&error))?).map_err(|error| cannot(&error))
    }
}
