//! The runner's side: the environment of its `aws` and `pcluster` commands, and its public address.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use aws_credential_types::Credentials;
use backon::{ExponentialBuilder, Retryable};
use jiff::Timestamp;
use serde_json::json;
use shakedown_pcluster::CliEnvironment;
use shakedown_target::{Fault, Result, RunContext, Sandbox, WatchedFolder};
use tempfile::NamedTempFile;
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::api::{Api, Keys, causes};

/// An AWS profile whose keys are read from a file that is kept fresh, since a child can outlast a role's session.
/// It lies outside the run's folder, which CI jobs publish.
struct Profile {
    _renewal: AbortOnDropHandle<()>,
    folder: WatchedFolder,
}

impl Profile {
    async fn new(keys: Keys, context: &RunContext) -> Result<Self> {
        let mut written = keys.current().await.map_err(|error| error.cannot("get credentials for the runner"))?;
        let create = || {
            let folder = context.watched_folder()?;
            let file = folder.path().join("keys.json");
            write_keys(&file, &written)?;
            let path =
                shlex::try_quote(file.to_str().ok_or(io::ErrorKind::InvalidFilename)?).map_err(io::Error::other)?;
            let config = format!("[profile shakedown]\ncredential_process = cat {path}\n");
            std::fs::write(folder.path().join("config"), config)?;
            io::Result::Ok((folder, file))
        };
        let (folder, file) = create().map_err(|error| Fault::cannot("write an AWS profile", error))?;
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(60)).await;
                let renewed =
                    keys.current().await.map_err(io::Error::other).and_then(|current| match current == written {
                        true => Ok(()),
                        false => write_keys(&file, &current).map(|()| written = current),
                    });
                if let Err(error) = renewed {
                    tracing::warn!("cannot renew the runner's AWS credentials: {error}");
                }
            }
        });
        Ok(Self { _renewal: AbortOnDropHandle::new(renewal), folder })
    }
}

fn write_keys(file: &Path, keys: &Credentials) -> io::Result<()> {
    let content = json!({
        "Version": 1,
        "AccessKeyId": keys.access_key_id(),
        "SecretAccessKey": keys.secret_access_key(),
        "SessionToken": keys.session_token(),
        "Expiration": keys.expiry().and_then(|end| Timestamp::try_from(end).ok()),
    });
    let mut new = NamedTempFile::new_in(file.parent().ok_or(io::ErrorKind::InvalidFilename)?)?;
    new.write_all(content.to_string().as_bytes())?;
    Ok(new.persist(file).map(drop)?)
}

/// The environment of the runner's commands in one region.
pub struct RunnerEnvironment {
    api: Arc<Api>,
    /// There is one only under a role given by `--credential`.
    profile: Option<OnceCell<Profile>>,
    sandbox: Option<Arc<dyn Sandbox>>,
}

impl RunnerEnvironment {
    pub fn new(api: Arc<Api>, has_role: bool, sandbox: Option<Arc<dyn Sandbox>>) -> Self {
        Self { api, profile: has_role.then(OnceCell::new), sandbox }
    }

    pub fn region_only(&self) -> BTreeMap<String, String> {
        ["AWS_REGION", "AWS_DEFAULT_REGION"].map(|name| (name.into(), self.api.region.clone())).into()
    }
}

#[async_trait]
impl CliEnvironment for RunnerEnvironment {
    /// Without a role of ours, the CLIs find and renew the user's credentials as they always do.
    async fn variables(&self) -> Result<BTreeMap<String, String>> {
        if let Some(sandbox) = &self.sandbox {
            return sandbox.variables(&self.api.region).await;
        }
        let mut env = vec![];
        env.extend(self.api.config.endpoint_url().map(|url| ("AWS_ENDPOINT_URL", url.into())));
        if let Some(profile) = &self.profile {
            let profile = profile.get_or_try_init(|| Profile::new(self.api.keys.clone(), &self.api.context)).await?;
            env.push(("AWS_CONFIG_FILE", profile.folder.path().join("config").display().to_string()));
            env.push(("AWS_SHARED_CREDENTIALS_FILE", "/dev/null".into()));
            env.extend(["AWS_PROFILE", "AWS_DEFAULT_PROFILE"].map(|name| (name, "shakedown".into())));
            // These would win over the profile. Empty, they count as unset.
            let keys =
                ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE"];
            env.extend(keys.map(|name| (name, String::new())));
        }
        Ok(env.into_iter().map(|(name, value)| (name.into(), value)).chain(self.region_only()).collect())
    }
}

/// The address from which `url` sees the runner, as a CIDR block.
pub async fn public_cidr(url: &str) -> Result<String> {
    let cannot = |why: &str| {
        Fault::cannot(
            format_args!("learn this machine's address from {url}"),
            format_args!("{why}; set `ssh_allowed_cidr`"),
        )
    };
    let ask = || async {
        // SSH goes through no HTTP proxy, and over IPv4.
        let client = reqwest::Client::builder().no_proxy().local_address(Some(Ipv4Addr::UNSPECIFIED.into()));
        client.timeout(Duration::from_secs(10)).build()?.get(url).send().await?.error_for_status()?.text().await
    };
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));
    let answer = ask.retry(pauses).await.map_err(|error| cannot(&causes(&error)))?;
    let address: Ipv4Addr = answer.trim().parse().map_err(|_| cannot("its answer is not an IPv4 address"))?;
    Ok(format!("{address}/32"))
}
