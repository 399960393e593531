//! Who the caller is, and what IAM's policy simulation says that it may not do.

use std::sync::Arc;

use aws_sdk_iam::types::{ContextEntry, ContextKeyTypeEnum, EvaluationResult, PolicyEvaluationDecisionType};
use itertools::Itertools;
use shakedown_target::{AccountUse, Denial, Fault, Result, name_start};
use tokio::sync::OnceCell;

use crate::api::Api;
use crate::permissions::{PERMISSIONS, Permission};

const ACTIONS_PER_REQUEST: usize = 100;

pub struct IdentityClient {
    api: Arc<Api>,
    caller: OnceCell<Caller>,
    simulation: OnceCell<Result<Simulation>>,
}

#[derive(Clone)]
pub struct Caller {
    pub account: String,
    partition: String,
    arn: String,
}

struct Simulation {
    iam: aws_sdk_iam::Client,
    principal: String,
    /// Those of all our actions that are not allowed on every resource.
    limited: Vec<EvaluationResult>,
}

impl IdentityClient {
    pub fn new(api: Arc<Api>) -> Self {
        Self { api, caller: OnceCell::new(), simulation: OnceCell::new() }
    }

    pub async fn caller(&self) -> Result<Caller> {
        let ask = || async {
            let action = format!("identify the AWS account for {}", self.api.region);
            let request = aws_sdk_sts::Client::new(&self.api.config).get_caller_identity();
            let reply = self.api.call("sts:GetCallerIdentity", || request.clone().send()).await;
            let reply = reply.map_err(|error| error.cannot(&action))?;
            let account = reply.account.ok_or_else(|| Fault::cannot(action, "STS named none"))?;
            let arn = reply.arn.unwrap_or_default();
            Ok(Caller { account, partition: arn.split(':').nth(1).unwrap_or_default().into(), arn })
        };
        self.caller.get_or_try_init(ask).await.cloned()
    }

    /// `role` is an ARN, or the name of a role in the caller's account.
    pub async fn role_arn(&self, role: &str) -> Result<String> {
        if role.starts_with("arn:") {
            return Ok(role.into());
        }
        let Caller { account, partition, .. } = self.caller().await?;
        Ok(format!("arn:{partition}:iam::{account}:role/{role}"))
    }

    pub async fn denials(&self, what: &AccountUse) -> Result<Vec<Denial>> {
        let simulation = self.simulation.get_or_init(|| self.simulate_all()).await.as_ref().map_err(Fault::clone)?;
        let mut denials = vec![];
        for permission in PERMISSIONS.iter().filter(|permission| permission.serves(what)) {
            let is_its = |result: &&EvaluationResult| permission.actions.contains(&result.eval_action_name());
            let mut denied = simulation.limited.iter().filter(is_its).cloned().collect_vec();
            // A careful policy allows them only on resources that are named as ours are.
            if !denied.is_empty() && permission.resource != "*" {
                let actions = denied.iter().map(EvaluationResult::eval_action_name).collect_vec();
                denied = self.denied(simulation, &actions, &self.resource_of(permission).await?).await?;
            }
            if !denied.is_empty() {
                denials.push(Denial {
                    principal: simulation.principal.clone(),
                    purpose: permission.purpose,
                    is_fatal: permission.is_essential && denied.iter().any(|it| it.missing_context_values().is_empty()),
                    actions: denied.into_iter().map(|result| result.eval_action_name).collect(),
                });
            }
        }
        Ok(denials)
    }

    async fn simulate_all(&self) -> Result<Simulation> {
        let iam = aws_sdk_iam::Client::new(&self.api.config);
        let mut simulation = Simulation { principal: self.principal(&iam).await?, iam, limited: vec![] };
        let actions = PERMISSIONS.iter().flat_map(|permission| permission.actions).copied().unique().collect_vec();
        for actions in actions.chunks(ACTIONS_PER_REQUEST) {
            let denied = self.denied(&simulation, actions, "*").await?;
            simulation.limited.extend(denied);
        }
        Ok(simulation)
    }

    /// The user, or the role of a session. A session's ARN lacks the role's path, which only IAM knows.
    async fn principal(&self, iam: &aws_sdk_iam::Client) -> Result<String> {
        let Caller { account, partition, arn } = self.caller().await?;
        match arn.splitn(6, ':').last().unwrap_or_default().split('/').collect_vec()[..] {
            ["user", ..] => Ok(arn),
            ["assumed-role", name, _] => {
                let reply = self.api.call_once("iam:GetRole", || iam.get_role().role_name(name).send()).await;
                let pathless = || format!("arn:{partition}:iam::{account}:role/{name}");
                Ok(reply.ok().and_then(|reply| reply.role).map_or_else(pathless, |role| role.arn))
            }
            _ => Err(Fault::cannot("simulate the caller's policies", "it is neither an IAM user nor a role")),
        }
    }

    async fn denied(&self, simulation: &Simulation, actions: &[&str], resource: &str) -> Result<Vec<EvaluationResult>> {
        let region = ContextEntry::builder().context_key_name("aws:RequestedRegion");
        let region = region.context_key_type(ContextKeyTypeEnum::String).context_key_values(&self.api.region);
        let request = (simulation.iam.simulate_principal_policy().policy_source_arn(&simulation.principal))
            .set_action_names(Some(actions.iter().map(|&action| action.into()).collect()))
            .resource_arns(resource)
            .context_entries(region.build())
            .max_items(1000);
        let (mut results, mut marker) = (vec![], None);
        loop {
            let page = self
                .api
                .call_once("iam:SimulatePrincipalPolicy", || request.clone().set_marker(marker.clone()).send())
                .await;
            let page = page.map_err(|error| error.cannot("simulate the caller's policies"))?;
            results.extend(page.evaluation_results.into_iter().flatten());
            marker = page.marker.filter(|_| page.is_truncated);
            if marker.is_none() {
                results.retain(|result| result.eval_decision != PolicyEvaluationDecisionType::Allowed);
                return Ok(results);
            }
        }
    }

    async fn resource_of(&self, permission: &Permission) -> Result<String> {
        let Caller { account, partition, .. } = self.caller().await?;
        let name = format!("{}-1", name_start(&self.api.context.id));
        let resource = permission.resource.replace("REGION", &self.api.region).replace("ACCOUNT", &account);
        Ok(format!("arn:{partition}:{}", resource.replace("NAME", &name)))
    }
}
