//! The file that stands in for a CloudFormation template.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::{Diagnostic, Located, yaml};

/// A template's local twin.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Twin {
    /// What it stands in for.
    pub description: String,
    /// The template's parameters that must be given.
    pub parameters: Vec<String>,
    /// Its other parameters, with their defaults.
    pub defaults: BTreeMap<String, String>,
    /// Whether it has a bucket, whose name is `bucket`.
    pub(super) bucket: bool,
    /// Shared folders. `folders.NAME` is an id for a cluster's `SharedStorage`.
    pub(super) folders: Vec<Located<String>>,
    /// Networks with no way out. `networks.NAME` is an id for a cluster's `SubnetId`.
    pub(super) networks: Vec<Located<String>>,
    /// Containers of the node image, started in order.
    pub(super) containers: IndexMap<Located<String>, Container>,
    /// The template's outputs.
    pub outputs: IndexMap<String, Located<String>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Container {
    /// An expression. If false, the container is left out.
    #[serde(rename = "if")]
    pub(super) condition: Option<Located<String>>,
    /// `containers.NAME.addresses.NETWORK` is its address on each. Later containers know it by its name.
    #[serde(default)]
    pub(super) networks: Vec<Located<String>>,
    /// Each is mounted at `/mnt/NAME`.
    #[serde(default)]
    pub(super) folders: Vec<Located<String>>,
    /// Lets SSH reach `containers.NAME.host`, as a bastion or as one of a scenario's `nodes`.
    pub(super) ssh: Option<Ssh>,
    /// Variables for `run`.
    #[serde(default)]
    pub(super) env: IndexMap<Located<String>, Located<String>>,
    /// Strict bash, run once as root. The stack is complete when it exits 0; daemons that it starts go on.
    pub(super) run: shakedown_input::yaml::Script,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Ssh {
    pub(super) user: Located<String>,
    /// The key pair that may log in. Empty means none.
    pub(super) key_name: Located<String>,
}

impl Twin {
    pub fn parse(text: &str, file: &Path) -> Result<Self, Diagnostic> {
        let twin: Self = yaml::from_str(text, file)?;
        twin.check().map_err(|fault| fault.quoting(text))?;
        Ok(twin)
    }

    fn check(&self) -> Result<(), Diagnostic> {
        let users = self.containers.values().filter_map(|container| Some(&container.ssh.as_ref()?.user));
        for name in self.folders.iter().chain(&self.networks).chain(self.containers.keys()).chain(users) {
            check_name(name, |c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-', "a-z, digits and hyphens")?;
        }
        for names in [&self.folders, &self.networks] {
            if let Some((_, name)) = names.iter().enumerate().find(|(at, name)| names[..*at].contains(name)) {
                return Err(Diagnostic::new(format!("`{name}` is listed twice")).at(&name.location));
            }
        }
        for container in self.containers.values() {
            for name in container.env.keys() {
                check_name(name, |c| c.is_ascii_alphanumeric() || c == '_', "letters, digits and underscores")?;
            }
            for (kind, used, declared) in
                [("folder", &container.folders, &self.folders), ("network", &container.networks, &self.networks)]
            {
                if let Some(name) = used.iter().find(|name| !declared.contains(name)) {
                    let fault = Diagnostic::new(format!("the twin has no {kind} `{name}`")).at(&name.location);
                    return Err(fault.suggest(name, declared.iter().map(|name| &name.value)));
                }
            }
        }
        Ok(())
    }

    /// Every parameter's value, or the reason for which CloudFormation would refuse these.
    pub(super) fn values(&self, given: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        let is_known = |name: &String| self.parameters.contains(name) || self.defaults.contains_key(name);
        if let Some(name) = given.keys().find(|name| !is_known(name)) {
            return Err(format!("it has no parameter `{name}`"));
        }
        if let Some(name) = self.parameters.iter().find(|name| !given.contains_key(*name)) {
            return Err(format!("parameter `{name}` must have a value"));
        }
        Ok(self.defaults.clone().into_iter().chain(given.clone()).collect())
    }
}

fn check_name(name: &Located<String>, allowed: fn(char) -> bool, rule: &str) -> Result<(), Diagnostic> {
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(allowed) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("`{name}` must start with a letter, and hold only {rule}")).at(&name.location))
}
