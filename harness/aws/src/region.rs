//! One region as a run sees it. The other modules add its methods, by subject.

use std::sync::Arc;

use shakedown_target::{Fault, Removal, Result, RunContext};
use tokio::sync::OnceCell;

use crate::api::{Api, Keys, Loader};
use crate::clusters::Clusters;
use crate::ec2::Catalogue;
use crate::ledger::{Kind, Ledger};
use crate::memo::Memo;
use crate::runner::Profile;
use crate::stacks::Stacks;
use crate::tags::Tags;
use crate::{AwsSettings, Credential};

pub struct Region {
    pub name: String,
    pub context: RunContext,
    pub api: Arc<Api>,
    pub ledger: Ledger,
    pub stacks: Stacks,
    pub clusters: Clusters,
    pub catalogue: Catalogue,
    /// There is one only under a role given by `--credential`.
    pub profile: Option<OnceCell<Profile>>,
    /// The keys of the roles under which requests are signed, by ARN.
    pub signers: Memo<Keys>,
    account: OnceCell<String>,
}

impl Region {
    pub async fn new(
        name: &str,
        context: &RunContext,
        settings: &AwsSettings,
        loader: &Loader,
        role: Option<&Credential>,
    ) -> Self {
        let config = loader().region(aws_config::Region::new(name.to_owned())).no_credentials().load().await;
        let clock = config.time_source().unwrap_or_default();
        let mut api = Arc::new(Api::new(&config, Keys::caller(loader.clone(), name, clock, context.secrets.clone())));
        if let Some(role) = role {
            api = Arc::new(Api::new(&config, Keys::role(api, role, context)));
        }
        Self {
            name: name.into(),
            context: context.clone(),
            stacks: Stacks::new(api.clone()),
            api,
            ledger: Ledger::default(),
            clusters: Clusters::new(settings),
            catalogue: Catalogue::default(),
            profile: role.map(|_| OnceCell::new()),
            signers: Memo::default(),
            account: OnceCell::new(),
        }
    }

    /// What to report instead of removing a resource for `run`, if it must be left alone.
    pub fn spared(&self, kind: Kind, name: &str, tags: &Tags, run: &str) -> Option<Removal> {
        // What this process made stays its own, even if an update has stripped the tags.
        let maker = self.ledger.has_made(kind, name).then_some(self.context.id.as_str());
        match maker.or(tags.run()) == Some(run) {
            true => tags.protect().then_some(Removal::Protected),
            false => Some(Removal::Gone),
        }
    }

    pub async fn account(&self) -> Result<String> {
        let ask = || async {
            let action = format!("identify the AWS account for {}", self.name);
            let request = aws_sdk_sts::Client::new(&self.api.config).get_caller_identity();
            let reply = self.api.call("sts:GetCallerIdentity", || request.clone().send()).await;
            reply.map_err(|error| error.cannot(&action))?.account.ok_or_else(|| Fault::cannot(action, "STS named none"))
        };
        self.account.get_or_try_init(ask).await.cloned()
    }
}
