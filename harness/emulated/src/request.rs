//! What the emulator asks of an instance's container, and the files that the instance boots from.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;
use serde::Deserialize;
use shakedown_containers::{Folder, host};
use shakedown_pcluster::bootstrap::{Head, HeadNodeData, node_of};
use shakedown_pcluster::model::ConfigError;
use shakedown_target::{Fault, Result, Role};

use crate::ENDPOINT;

/// The default user of an image, by a word in its name. An image that has none of them gets all.
const USERS: [(&str, &str); 7] = [
    ("ubuntu", "ubuntu"),
    ("debian", "admin"),
    ("rocky", "rocky"),
    ("al2023", "ec2-user"),
    ("amzn", "ec2-user"),
    ("alinux", "ec2-user"),
    ("rhel", "ec2-user"),
];

#[derive(Deserialize)]
pub(crate) struct Request {
    region: String,
    /// The name of its cluster or top-level stack, or nothing.
    pub owner: String,
    vpc: String,
    address: String,
    prefix: u8,
    /// Its address on the bridge that the runner is on.
    outside: String,
    /// Its public address, if it has one. A restart or an elastic IP changes it.
    pub public: String,
    image: String,
    key: String,
    boot_delay: f64,
    placeholders: Vec<String>,
    scripts: Vec<String>,
    tags: BTreeMap<String, String>,
    pub running: bool,
    pub reboots: u32,
    cluster: Option<Cluster>,
}

#[derive(Deserialize)]
struct Cluster {
    id: String,
    data: HeadNodeData,
}

impl Request {
    pub fn hostname(&self) -> String {
        format!("ip-{}", self.address.replace('.', "-"))
    }

    /// `volume` is the emulator's.
    pub fn lay_out_instance(&self, volume: &Folder, id: &str) -> Result<()> {
        let instance = volume.below(&format!("instances/{id}"));
        ["", "scripts"].into_iter().try_for_each(|name| instance.make(name, 0o755))?;
        for (position, script) in self.scripts.iter().enumerate() {
            instance.write_program(&format!("scripts/{position:03}"), script.as_bytes())?;
        }
        let mut environment = host::dummy_aws(&self.region, ENDPOINT);
        // By this the emulator knows whose calls they are.
        environment.extend((!self.owner.is_empty()).then(|| ("AWS_ACCESS_KEY_ID".into(), self.owner.clone())));
        instance.write("environment", environment.iter().map(|(name, value)| format!("{name}={value}\n")).join(""))?;
        instance.write("key.pub", format!("{}\n", self.key.trim()))?;
        instance.write("owner", &self.owner)?;
        instance.write("settings", self.settings(id).map_err(|error| Fault::cannot("write its settings", error))?)
    }

    /// For a head node: the configuration that its cluster should now have.
    pub fn lay_out_cluster(&self, volume: &Folder, id: &str) -> Result<()> {
        let Some((cluster, Role::Head, _)) = self.node() else { return Ok(()) };
        let folder = volume.below(&format!("clusters/{}", cluster.id));
        let version = cluster.data.handle.rsplit('/').next().unwrap_or_default();
        let head = Head { instance_id: id, hostname: &self.hostname(), address: &self.address };
        let files =
            cluster.data.files(&head).map_err(|(ConfigError::Invalid(why) | ConfigError::Unsupported(why))| {
                Fault::cannot("read the cluster's configuration", why)
            })?;
        for (path, content) in files {
            let path = format!("versions/{version}/{path}");
            let above = Path::new(&path).ancestors().skip(1);
            above.map(Path::to_string_lossy).try_for_each(|name| folder.make(&name, 0o755))?;
            folder.write(&path, content)?;
        }
        folder.write("wanted", format!("{version}\n"))
    }

    fn node(&self) -> Option<(&Cluster, Role, &str)> {
        self.cluster.as_ref().zip(node_of(&self.tags)).map(|(cluster, (role, queue))| (cluster, role, queue))
    }

    fn users(&self) -> Vec<&str> {
        let named = USERS.iter().find(|(word, _)| self.image.to_lowercase().contains(word)).map(|(_, user)| *user);
        let user = self.node().map(|(cluster, ..)| cluster.data.user()).or(named);
        user.map_or_else(|| USERS.iter().map(|(_, user)| *user).unique().collect(), |user| vec![user])
    }

    /// As bash reads them.
    fn settings(&self, id: &str) -> Result<String, shlex::QuoteError> {
        let (prefix, boot_delay) = (self.prefix.to_string(), self.boot_delay.to_string());
        let mut words = vec![
            ("id", id),
            ("owner", &self.owner),
            ("vpc", &self.vpc),
            ("address", &self.address),
            ("prefix", &prefix),
            ("outside", &self.outside),
            ("public", &self.public),
            ("boot_delay", &boot_delay),
        ];
        let node =
            self.node().map(|(cluster, role, queue)| (format!("/shakedown/clusters/{}", cluster.id), role, queue));
        if let Some((folder, role, queue)) = &node {
            let role = if *role == Role::Head { "head" } else { "compute" };
            words.extend([("cluster", folder.as_str()), ("role", role), ("queue", queue)]);
        }
        let lists = [("users", self.users()), ("placeholders", self.placeholders.iter().map(String::as_str).collect())];
        let words = words.into_iter().map(|(name, word)| Ok(format!("{name}={}\n", shlex::try_quote(word)?)));
        words.chain(lists.map(|(name, items)| Ok(format!("{name}=({})\n", shlex::try_join(items)?)))).collect()
    }
}
