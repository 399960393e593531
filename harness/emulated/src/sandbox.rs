//! The emulator's network, as the only one that the runner's commands have.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use itertools::Itertools;
use shakedown_containers::{Owner, Podman, host, is_installed, name_of, ssh_proxy};
use shakedown_target::{Fault, Hop, Result, Sandbox};
use tokio::sync::OnceCell;

use crate::emulator::Emulator;
use crate::install::Tools;
use crate::{ENDPOINT, instances};

/// Nothing inside can reach a proxy.
const PROXIES: [&str; 6] = ["http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"];

pub(crate) struct EmulatorSandbox {
    pub podman: Podman,
    pub tools: Tools,
    /// The run that the emulator belongs to.
    pub run: String,
    emulator: OnceCell<Arc<Emulator>>,
}

impl EmulatorSandbox {
    pub fn new(podman: Podman, tools: Tools, run: String) -> Self {
        Self { podman, tools, run, emulator: OnceCell::new() }
    }

    /// From now on this process launches and removes its instances, whichever process started it.
    pub async fn find(&self) -> Result<Option<&Emulator>> {
        let attach = || async {
            let found = if is_installed("podman") { Emulator::find(&self.podman, &self.run).await? } else { None };
            let emulator = Arc::new(found.ok_or(None)?);
            tokio::spawn(instances::serve(Arc::downgrade(&emulator)));
            Ok::<_, Option<Fault>>(emulator)
        };
        match self.emulator.get_or_try_init(attach).await {
            Ok(emulator) => Ok(Some(emulator)),
            Err(fault) => fault.map_or(Ok(None), Err),
        }
    }

    pub async fn emulator(&self) -> Result<&Emulator> {
        let ended = || Fault::cannot("reach the emulator", format_args!("that of the run {} is not running", self.run));
        self.find().await?.ok_or_else(ended)
    }
}

#[async_trait]
impl Sandbox for EmulatorSandbox {
    async fn launcher(&self) -> Result<Vec<String>> {
        // Before the emulator starts and after it has ended, a command gets a network with nothing in it.
        let empty_network = if host::is_root() { "unshare --net" } else { "podman unshare unshare --net" };
        let mut words = match self.find().await? {
            Some(emulator) => emulator.launcher(),
            None => empty_network.split(' ').map_into().collect(),
        };
        let is_kept = |name: &String| name.ends_with("_REGION");
        let unset = host::aws_variables().filter(|name| !is_kept(name)).chain(PROXIES.map(Into::into));
        words.push("env".into());
        words.extend(unset.map(|name| format!("--unset={name}")));
        let dummies = host::dummy_aws("", ENDPOINT).into_iter().filter(|(name, _)| !is_kept(name));
        words.extend(dummies.map(|(name, value)| format!("{name}={value}")));
        Ok(words)
    }

    async fn variables(&self, region: &str) -> Result<BTreeMap<String, String>> {
        let ours = self.tools.for_runner().display().to_string();
        let in_front = |name: &str| {
            let inherited = std::env::var(name).ok().filter(|list| !list.is_empty());
            (name.to_owned(), [&ours].into_iter().chain(&inherited).join(":"))
        };
        Ok(host::dummy_aws(region, ENDPOINT).into_iter().chain(["PATH", "PYTHONPATH"].map(in_front)).collect())
    }

    fn proxy(&self, hop: &Hop) -> Vec<String> {
        let container = name_of(&Owner::emulator(&self.run).id());
        ssh_proxy(&container, &["/shakedown/bin/connect", &hop.host, &hop.port.to_string()])
    }

    fn endpoint(&self) -> &str {
        ENDPOINT
    }

    async fn client(&self) -> Result<reqwest::Client> {
        Ok(self.emulator().await?.client.clone())
    }
}
