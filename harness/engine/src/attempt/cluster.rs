//! An attempt's cluster.

use indexmap::IndexMap;
use serde_json::Value as Json;
use shakedown_input::{Located, yaml};
use shakedown_journal::{Cause, Fault, Resource};
use shakedown_scenario::{
    Cluster, ClusterUpdate, Data, ExpectedFailure, Failing, Fill, Scope, Source, Traced, to_value,
};
use shakedown_target::{ClusterAnswer, ClusterRef, ClusterSpec, Node, Phase, Result, Subject};

use super::set_up::hop_of;
use super::{Attempt, Expected};
use crate::job::unsound;
use crate::recorder::lock;
use crate::steps::render;

#[derive(Clone)]
pub(crate) struct LiveCluster {
    pub reference: ClusterRef,
    /// False for one that `--cluster` named.
    pub is_own: bool,
    /// Asking for it again would cost each step an API call.
    pub head: Option<Node>,
    config: String,
    vars: Scope,
    suppress_validators: Vec<String>,
    /// How many configurations it has been given.
    versions: usize,
}

impl Attempt {
    /// A finished configuration, and `vars` with `more` over them.
    pub async fn configuration(
        &mut self,
        config: &str,
        vars: &Scope,
        more: &IndexMap<String, Located<Data>>,
        scope: &Scope,
    ) -> Result<(Json, Scope)> {
        let mut vars = vars.clone();
        vars.add(&scope.clone().define(more).map_err(unsound)?);
        let (_, config) = self.scenario.render_config(config, scope, &vars).map_err(unsound)?;
        let mut config = yaml::without_spelling(config.to_json_as_typed());
        if Fill::wants_subnets(&config) && self.scope.get("network").is_none() {
            self.scope.set("network", self.supply.network(false).await?.0);
        }

        let engine = &self.supply.engine;
        let text = |value: Option<shakedown_scenario::Value>| Some(value?.as_str()?.to_owned());
        let subnet = |key| text(self.scope.get("network").and_then(|network| network.get_attr(key).ok()));
        let mut fill = Fill {
            install: engine.options.install.clone(),
            key_name: text(scope.get("key_name").cloned()),
            public_subnet: subnet("public_subnet_id"),
            private_subnet: subnet("private_subnet_id"),
            tags: engine.context.tags().map(|(key, value)| (key.to_owned(), value)).into(),
            ..Fill::default()
        };
        if Fill::wants_cidr(&config) {
            fill.allowed_cidr = Some(engine.target.ssh_allowed_cidr().await?);
        }
        if let Some(seating) = &lock(&self.supply.holdings).seating {
            fill.placement_groups =
                seating.groups.iter().map(|(instance, (name, _))| (instance.clone(), name.clone())).collect();
            fill.blocks = seating.blocks.clone();
        }
        fill.apply(&mut config);
        Ok((config, vars))
    }

    pub async fn create_cluster(&mut self, cluster: &Cluster, scope: &Scope) -> Result<()> {
        if self.cluster.is_some() {
            return Err(Fault::new(Cause::Input, "the cell already has a cluster"));
        }
        let (supply, expected) = (self.supply.clone(), Expected::new(&cluster.expect_failure, scope)?);
        supply.enter(Phase::Connecting);
        let (target, existing) = (supply.engine.target.clone(), &supply.engine.options.existing_cluster);
        let (config, vars) = self.configuration(&cluster.config, &Scope::default(), &cluster.vars, scope).await?;
        let os = config["Image"]["Os"].as_str().or(supply.cell.os.as_deref()).unwrap_or_default();
        let no_user = || Fault::new(Cause::Input, format!("the SSH user of the OS `{os}` is not known"));
        let bastion = cluster.bastion.as_ref().map(|bastion| render(bastion, scope)).transpose()?;
        let reference = ClusterRef {
            region: supply.region.clone(),
            name: existing.clone().unwrap_or_else(|| supply.name.clone()),
            user: supply.engine.project.facts.ssh_user(os).ok_or_else(no_user)?.to_owned(),
            key: supply.key()?.path().clone(),
            bastion: bastion.filter(|bastion| !bastion.trim().is_empty()).as_deref().map(hop_of).transpose()?,
            logs: supply.folder.clone(),
        };
        {
            let kept = &mut lock(&supply.holdings).kept;
            (kept.cluster, kept.user) = (Some(reference.name.clone()), Some(reference.user.clone()));
            kept.bastion = reference.bastion.as_ref().map(ToString::to_string);
        }
        let suppress_validators = cluster.suppress_validators.clone();
        let spec = ClusterSpec {
            cluster: reference.clone(),
            config,
            suppress_validators,
            rollback: cluster.rollback,
            force: false,
        };
        let live = LiveCluster {
            reference: reference.clone(),
            is_own: existing.is_none(),
            head: None,
            config: cluster.config.value.clone(),
            vars,
            suppress_validators: spec.suppress_validators.clone(),
            versions: 1,
        };
        self.hear("reply", &Json::Null);
        self.hear("cluster", &Json::Null);
        supply.enter(Phase::Provisioning(Subject::Cluster));
        if existing.is_some() {
            self.cluster = Some(live);
            self.describe_cluster().await?;
            let status = self.scope.get("cluster").and_then(|cluster| cluster.get_attr("clusterStatus").ok());
            let mut answer = ClusterAnswer::good(Json::Null);
            // Its creation is judged as a new one's would be. An update that failed since is the scenario's business.
            if matches!(
                status.as_ref().and_then(|status| status.as_str()),
                Some("CREATE_IN_PROGRESS" | "CREATE_FAILED")
            ) {
                answer = target.await_cluster(&reference).await?;
                self.hear("cluster", &answer.json);
            }
            return self.judge_cluster(answer, &expected, &cluster.expect_failure);
        }

        supply.doing("creating the cluster");
        supply.save("cluster-1.yaml", &yaml::to_string(&spec.config).map_err(unsound)?)?;
        let resource = Resource::Cluster { region: reference.region.clone(), name: reference.name.clone() };
        let lease = supply.own(resource, supply.leases())?;
        let submit = target.clone();
        let mut answer = lease.creating(async move { submit.submit_cluster(&spec).await }).await?;
        self.hear("reply", &answer.json);
        if answer.fault.is_none() {
            self.cluster = Some(live);
            if cluster.wait == Some(false) {
                lease.created();
                return self.describe_cluster().await;
            }
            answer = target.await_cluster(&reference).await?;
            self.hear("cluster", &answer.json);
            lease.created();
        }
        self.trail.coverage.provisioned = true;
        self.judge_cluster(answer, &expected, &cluster.expect_failure)
    }

    pub async fn update_cluster(&mut self, update: &ClusterUpdate, scope: &Scope) -> Result<()> {
        let (live, expected) = (self.live_cluster()?.clone(), Expected::new(&update.expect_failure, scope)?);
        let name = update.config.as_deref().unwrap_or(&live.config).clone();
        let (config, vars) = self.configuration(&name, &live.vars, &update.vars, scope).await?;
        self.supply.enter(Phase::Provisioning(Subject::Cluster));
        let suppress_validators = [&live.suppress_validators[..], &update.suppress_validators].concat();
        let mut spec = ClusterSpec {
            cluster: live.reference.clone(),
            config,
            suppress_validators,
            rollback: false,
            force: update.force,
        };
        if !live.is_own {
            // Our tags would hand a cluster that is not this run's to `clean --expired`, or take it from its own run.
            spec.config["Tags"] = configured_tags(self.scope.get("cluster"), &spec.config["Tags"]);
        }
        self.supply
            .save(&format!("cluster-{}.yaml", live.versions + 1), &yaml::to_string(&spec.config).map_err(unsound)?)?;

        let target = self.supply.engine.target.clone();
        let lease = self.supply.leases().into_iter().find(|lease| matches!(lease.resource(), Resource::Cluster { .. }));
        let (submit, reference) = (target.clone(), spec.cluster.clone());
        let submit = async move { submit.submit_cluster_update(&spec).await };
        let mut answer = match lease {
            Some(lease) => lease.creating(submit).await?,
            None => submit.await?,
        };
        self.hear("reply", &answer.json);
        if answer.fault.is_none() {
            answer = target.await_cluster(&reference).await?;
            self.hear("cluster", &answer.json);
        }
        if let Some(live) = &mut self.cluster {
            live.versions += 1;
            if answer.fault.is_none() {
                (live.config, live.vars) = (name, vars);
            }
        }
        self.judge_cluster(answer, &expected, &update.expect_failure)
    }

    pub async fn describe_cluster(&mut self) -> Result<()> {
        let description = self.supply.engine.target.describe_cluster(&self.live_cluster()?.reference).await?;
        self.hear("cluster", &description);
        Ok(())
    }

    /// Gives steps a reply of `pcluster`, which may name a new address for the head node.
    fn hear(&mut self, name: &str, json: &Json) {
        self.scope.bind(name, Traced::new(to_value(json), Source::Parsed));
        self.cluster.iter_mut().for_each(|cluster| cluster.head = None);
    }

    fn judge_cluster(&mut self, answer: ClusterAnswer, expected: &Expected, written: &ExpectedFailure) -> Result<()> {
        expected.judge(&Failing::Cluster, answer.fault.map(|fault| (fault, answer.reason.as_str())))?;
        self.expect_to_read(written, Failing::Cluster);
        Ok(())
    }

    pub fn live_cluster(&self) -> Result<&LiveCluster> {
        self.cluster.as_ref().ok_or_else(|| Fault::new(Cause::Input, "the cell has no cluster"))
    }
}

/// The configuration's tags, with ours as the cluster already has them.
fn configured_tags(description: Option<&shakedown_scenario::Value>, tags: &Json) -> Json {
    let ours = |key: &Json| key.as_str().is_some_and(|key| key.starts_with("shakedown:"));
    let description = serde_json::to_value(description).unwrap_or_default();
    let had = description["tags"].as_array().into_iter().flatten().filter(|tag| ours(&tag["key"]));
    let had = had.map(|tag| serde_json::json!({ "Key": tag["key"], "Value": tag["value"] }));
    tags.as_array().into_iter().flatten().filter(|tag| !ours(&tag["Key"])).cloned().chain(had).collect()
}
