//! The clients of one region.

use std::sync::Arc;

use shakedown_pcluster::Cli;
use shakedown_target::{RunContext, Sandbox};

use crate::api::{Api, Keys, Loader};
use crate::clusters::ClusterClient;
use crate::ec2::{CatalogueClient, KeyPairClient, PlacementGroupClient, ReservationClient};
use crate::file_systems::FileSystemClient;
use crate::identity::IdentityClient;
use crate::objects::ObjectClient;
use crate::runner::RunnerEnvironment;
use crate::settings::{AwsSettings, Credential};
use crate::sign::Signer;
use crate::stacks::{StackClient, StackRemover};

pub struct Region {
    pub api: Arc<Api>,
    pub catalogue: CatalogueClient,
    pub stacks: Arc<StackClient>,
    pub stack_remover: StackRemover,
    pub clusters: ClusterClient,
    pub objects: Arc<ObjectClient>,
    pub key_pairs: KeyPairClient,
    pub placement_groups: Arc<PlacementGroupClient>,
    pub reservations: ReservationClient,
    pub runner: Arc<RunnerEnvironment>,
    pub signer: Signer,
    pub identity: IdentityClient,
}

impl Region {
    pub async fn new(
        name: &str,
        context: &RunContext,
        settings: &AwsSettings,
        loader: &Loader,
        role: Option<&Credential>,
        sandbox: &Option<Arc<dyn Sandbox>>,
    ) -> Self {
        let config = loader().region(aws_config::Region::new(name.to_owned())).no_credentials().load().await;
        let caller =
            Keys::caller(loader.clone(), name, config.time_source().unwrap_or_default(), context.secrets.clone());
        let mut api = Arc::new(Api::new(&config, caller, context));
        if let Some(role) = role {
            api = Arc::new(Api::new(&config, Keys::role(api, role, context), context));
        }
        let runner = Arc::new(RunnerEnvironment::new(api.clone(), role.is_some(), sandbox.clone()));
        let (program, environment) = (settings.pcluster().to_owned(), runner.clone());
        let cli = Arc::new(Cli {
            program,
            region: name.into(),
            context: context.clone(),
            environment,
            sandbox: sandbox.clone(),
        });
        let stacks = Arc::new(StackClient::new(
            api.clone(),
            FileSystemClient::new(api.clone(), sandbox.is_some()).into(),
            sandbox.is_some(),
        ));
        let objects = Arc::new(ObjectClient::new(api.clone()));
        let placement_groups = Arc::new(PlacementGroupClient::new(api.clone()));
        Self {
            catalogue: CatalogueClient::new(api.clone()),
            stack_remover: StackRemover::new(api.clone(), stacks.clone(), objects.clone(), cli.clone()),
            clusters: ClusterClient::new(api.clone(), stacks.clone(), cli, settings),
            key_pairs: KeyPairClient::new(api.clone()),
            reservations: ReservationClient::new(api.clone(), placement_groups.clone()),
            signer: Signer::new(api.clone()),
            identity: IdentityClient::new(api.clone()),
            api,
            stacks,
            objects,
            placement_groups,
            runner,
        }
    }
}
