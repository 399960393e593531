//! The AWS target of shakedown. No other crate names the SDK's types.

mod api;
mod clusters;
mod ec2;
mod file_systems;
mod ledger;
mod memo;
mod metrics;
mod objects;
mod region;
mod runner;
mod settings;
mod sign;
mod stacks;
mod tags;
mod target;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use shakedown_target::{Result, RunContext};
use tokio::sync::OnceCell;

use crate::api::Loader;
use crate::memo::Memo;
pub use crate::metrics::{Metric, Unit};
use crate::region::Region;
pub use crate::settings::{AwsSettings, Credential};

pub struct Aws {
    context: RunContext,
    settings: AwsSettings,
    credentials: Vec<Credential>,
    ssh_allowed_cidr: OnceCell<String>,
    loader: Loader,
    regions: Memo<Arc<Region>>,
}

impl Aws {
    /// Reads no setting and builds no client until one is needed.
    pub fn new(
        context: RunContext,
        settings: AwsSettings,
        credentials: Vec<Credential>,
        ssh_allowed_cidr: Option<String>,
    ) -> Self {
        let ssh_allowed_cidr = OnceCell::new_with(ssh_allowed_cidr);
        Self { context, settings, credentials, ssh_allowed_cidr, loader: api::usual_loader(), regions: Memo::default() }
    }

    /// Takes the SDK's settings from `loader` instead of the environment: for an emulator, or a clock of one's own.
    pub fn with_loader(self, loader: impl Fn() -> aws_config::ConfigLoader + Send + Sync + 'static) -> Self {
        Self { loader: Arc::new(loader), ..self }
    }

    /// The regions that are enabled in the account of the usual region, and those that have a role of their own.
    pub async fn regions(&self) -> Result<Vec<String>> {
        let usual = (self.loader)().no_credentials().load().await.region().map(ToString::to_string);
        let enabled = self.region(usual.as_deref().unwrap_or("us-east-1")).await.enabled_regions().await?;
        let all: BTreeSet<_> = enabled.into_iter().chain(self.credentials.iter().map(|it| it.region.clone())).collect();
        Ok(all.into_iter().collect())
    }

    pub async fn put_metrics(&self, region: &str, namespace: &str, at: Timestamp, metrics: &[Metric]) -> Result<()> {
        self.region(region).await.put_metrics(namespace, at, metrics).await
    }

    async fn region(&self, name: &str) -> Arc<Region> {
        let new = || async {
            let role = self.credentials.iter().rfind(|credential| credential.region == name);
            Ok::<_, Infallible>(Region::new(name, &self.context, &self.settings, &self.loader, role).await.into())
        };
        let Ok(region) = self.regions.get(name, new).await;
        region
    }
}

/// Teardown must go on after a panic elsewhere, and nothing here is left half changed under a lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
