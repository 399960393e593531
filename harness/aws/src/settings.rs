//! What the user says about AWS: the `[aws]` table, and `--credential`.

use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AwsSettings {
    /// The ParallelCluster CLI: a name on PATH, or a path. By default `pcluster`, or the emulated target's own.
    pub pcluster: Option<String>,
    /// Answers with the caller's public IPv4 address. Asked only when SSH is needed and `ssh_allowed_cidr` is not set.
    pub address_url: String,
    /// The port of sshd on clusters' nodes.
    pub ssh_port: u16,
    /// A shell command that stands in for TCP to the first host on the way to a node, as OpenSSH's `ProxyCommand` does.
    /// `%h` is the host, which for a head node is its instance's id, and `%p` the port.
    pub ssh_proxy_command: Option<String>,
    /// The name or the ARN of the role under which CloudFormation makes the stacks.
    pub stack_role: Option<String>,
    /// The ids of zones, such as `use1-az3`, that are never chosen. A suite may still name one.
    pub exclude_zones: Vec<ZoneId>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct ZoneId(pub String);

impl TryFrom<String> for ZoneId {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.rsplit_once("-az").is_some_and(|(region, number)| !region.is_empty() && number.parse::<u8>().is_ok())
        {
            true => Ok(Self(text)),
            false => Err(format!("`{text}` is not a zone's id, such as `use1-az3`: names differ by account")),
        }
    }
}

impl Default for AwsSettings {
    fn default() -> Self {
        Self {
            pcluster: None,
            address_url: "https://checkip.amazonaws.com".into(),
            ssh_port: 22,
            ssh_proxy_command: None,
            stack_role: None,
            exclude_zones: vec![],
        }
    }
}

impl AwsSettings {
    pub(crate) fn pcluster(&self) -> &str {
        self.pcluster.as_deref().unwrap_or("pcluster")
    }

    pub fn excluded_zones(&self) -> Vec<String> {
        self.exclude_zones.iter().map(|zone| zone.0.clone()).collect()
    }
}

/// The role to assume in one region.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credential {
    pub region: String,
    pub sts_endpoint: Option<String>,
    pub role: String,
    pub external_id: Option<String>,
}

impl Credential {
    /// The region that a request to the endpoint is signed for, which is the one in its name.
    pub(crate) fn sts_region(&self) -> String {
        let labels = self.sts_endpoint.as_deref().unwrap_or_default().split(['/', '.']);
        match labels.skip_while(|label| !matches!(*label, "sts" | "sts-fips")).nth(1) {
            Some("amazonaws") => "us-east-1",
            Some(label) if label.ends_with(|c: char| c.is_ascii_digit()) && label.contains('-') => label,
            _ => &self.region,
        }
        .into()
    }
}

impl FromStr for Credential {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A role's name and an external id may hold commas too; the id is the likelier to.
        let fields: Vec<_> = text.splitn(4, ',').map(str::trim).collect();
        let [region, endpoint, role, external_id] = fields[..] else {
            return Err("use REGION,STS_ENDPOINT,ROLE_ARN,EXTERNAL_ID; the endpoint and the id may be empty".into());
        };
        if fields.iter().any(|field| field.contains(|c: char| c.is_whitespace() || c.is_control())) {
            return Err("a field holds white space".into());
        }
        if region.is_empty() || !region.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-') {
            return Err(format!("`{region}` is not a region, such as us-east-1"));
        }
        if !role.starts_with("arn:") || !role.contains(":role/") {
            return Err(format!("`{role}` is not a role's ARN, such as arn:aws:iam::123456789012:role/tests"));
        }
        let given = |field: &str| (!field.is_empty()).then(|| field.to_owned());
        let sts_endpoint = given(endpoint).map(|it| if it.contains("://") { it } else { format!("https://{it}") });
        if let Some(url) = &sts_endpoint
            && !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
        {
            return Err(format!("`{endpoint}` is not an endpoint, such as https://sts.us-east-1.amazonaws.com"));
        }
        Ok(Self { region: region.into(), sts_endpoint, role: role.into(), external_id: given(external_id) })
    }
}
