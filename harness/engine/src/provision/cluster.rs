//! An attempt's cluster, and what the target last said of it.

use serde_json::Value as Json;
use shakedown_input::yaml;
use shakedown_journal::{Cause, Fault, Resource};
use shakedown_scenario::{Cluster, ClusterUpdate, Scope, Source, Traced, to_value};
use shakedown_target::{
    ClusterAnswer, ClusterRef, ClusterSpec, ClusterStatus, FailedStep, Hop, Node, Phase, Result, Role, Shortage,
    Subject,
};

use crate::attempt::AttemptContext;

/// A finished configuration, and what it was rendered from.
#[derive(Clone)]
pub(super) struct Configuration {
    pub template: String,
    pub vars: Scope,
    pub json: Json,
}

pub(crate) struct CellCluster<'a> {
    attempt: &'a AttemptContext,
    /// Whether the scenario has come to its cluster, which may have been refused.
    is_asked_for: bool,
    live: Option<LiveCluster>,
    description: Json,
    /// `reply` and `cluster`, as steps see them.
    names: Scope,
    /// Asking for it again would cost each step an API call.
    head: Option<Node>,
}

struct LiveCluster {
    reference: ClusterRef,
    /// False for one that `--cluster` named.
    is_own: bool,
    configuration: Configuration,
    suppress_validators: Vec<String>,
    /// How many configurations it has been given.
    versions: usize,
}

impl<'a> CellCluster<'a> {
    pub(super) fn new(attempt: &'a AttemptContext) -> Self {
        Self { attempt, is_asked_for: false, live: None, description: Json::Null, names: Scope::default(), head: None }
    }

    pub(super) fn names(&self) -> &Scope {
        &self.names
    }

    pub fn is_asked_for(&self) -> bool {
        self.is_asked_for
    }

    pub fn exists(&self) -> bool {
        self.live.is_some()
    }

    pub(super) fn refuse_a_second(&self) -> Result<()> {
        if self.exists() { Err(Fault::new(Cause::Input, "the cell already has a cluster")) } else { Ok(()) }
    }

    /// The last one that it accepted.
    pub(super) fn configuration(&self) -> Result<&Configuration> {
        Ok(&self.live()?.configuration)
    }

    pub(super) fn set_configuration(&mut self, configuration: Configuration) {
        if let Some(live) = &mut self.live {
            live.configuration = configuration;
        }
    }

    /// `None` if the scenario does not wait for the outcome.
    pub(super) async fn create(
        &mut self,
        cluster: &Cluster,
        configuration: Configuration,
        bastion: Option<String>,
    ) -> Result<Option<ClusterAnswer>> {
        let (attempt, reference) = (self.attempt, self.reference(&configuration.json, bastion)?);
        attempt.resources.note_if_kept(|kept| {
            (kept.cluster, kept.user) = (Some(reference.name.clone()), Some(reference.user.clone()));
            kept.bastion = reference.bastion.as_ref().map(ToString::to_string);
        });
        let spec = ClusterSpec {
            cluster: reference.clone(),
            config: configuration.json.clone(),
            suppress_validators: cluster.suppress_validators.clone(),
            rollback: cluster.rollback,
            force: false,
        };
        let (is_own, suppress_validators) =
            (attempt.engine.options.existing_cluster.is_none(), cluster.suppress_validators.clone());
        let live = LiveCluster { reference, is_own, configuration, suppress_validators, versions: 1 };
        self.is_asked_for = true;
        self.set_reply(&Json::Null);
        self.set_description(Json::Null);
        attempt.activity.enter(Phase::Provisioning(Subject::Cluster));
        if !is_own {
            self.live = Some(live);
            return self.adopt().await.map(Some);
        }

        attempt.doing("creating the cluster");
        attempt.save("cluster-1.yaml", &yaml::to_string(&spec.config)?)?;
        let resource = Resource::Cluster { region: attempt.region.clone(), name: spec.cluster.name.clone() };
        let lease = attempt.resources.own(resource, attempt.resources.leases())?;
        let clusters = attempt.target().clusters.clone();
        let reply = lease.creating(async move { clusters.submit_cluster(&spec).await }).await?;
        self.set_reply(&reply.json);
        if reply.fault.is_some() {
            return Ok(Some(reply));
        }
        self.live = Some(live);
        if cluster.wait == Some(false) {
            lease.created();
            return self.describe().await.map(|()| None);
        }
        let (clusters, reference) = (&attempt.target().clusters, self.live()?.reference.clone());
        // A scenario that expects a failure wants to see all of it.
        let settled = tokio::select! {
            biased;
            settled = self.settled() => settled,
            shortage = clusters.await_shortage(&reference), if !cluster.expect_failure.is_expected() => {
                Err(Phase::Provisioning(Subject::Cluster).fault(shortage.problem, shortage.summary))
            }
        };
        settled.inspect(|_| lease.created()).map(Some)
    }

    fn reference(&self, config: &Json, bastion: Option<String>) -> Result<ClusterRef> {
        let (attempt, engine) = (self.attempt, &self.attempt.engine);
        let os = engine.project.cluster_format.os(config).or(attempt.cell.os.as_deref()).unwrap_or_default();
        let no_user = || Fault::new(Cause::Input, format!("the SSH user of the OS `{os}` is not known"));
        Ok(ClusterRef {
            region: attempt.region.clone(),
            name: attempt.cluster_name(),
            user: engine.project.facts.ssh_user(os).ok_or_else(no_user)?.to_owned(),
            key: attempt.key()?.path().clone(),
            bastion: bastion.filter(|bastion| !bastion.trim().is_empty()).as_deref().map(hop_of).transpose()?,
            logs: attempt.folder.clone(),
        })
    }

    /// Its creation is judged as a new one's would be. An update that failed since is the scenario's business.
    async fn adopt(&mut self) -> Result<ClusterAnswer> {
        self.describe().await?;
        match self.attempt.engine.project.cluster_format.status(&self.description) {
            ClusterStatus::Creating | ClusterStatus::CreationFailed => self.settled().await,
            _ => Ok(ClusterAnswer::good(Json::Null)),
        }
    }

    pub(super) async fn update(
        &mut self,
        update: &ClusterUpdate,
        configuration: Configuration,
    ) -> Result<ClusterAnswer> {
        let (attempt, live) = (self.attempt, self.live()?);
        attempt.activity.enter(Phase::Provisioning(Subject::Cluster));
        let mut spec = ClusterSpec {
            cluster: live.reference.clone(),
            config: configuration.json.clone(),
            suppress_validators: [&live.suppress_validators[..], &update.suppress_validators].concat(),
            rollback: false,
            force: update.force,
        };
        if !live.is_own {
            // Our tags would hand a cluster that is not this run's to `clean --expired`, or take it from its own run.
            attempt.engine.project.cluster_format.keep_run_tags(&mut spec.config, &self.description);
        }
        attempt.save(&format!("cluster-{}.yaml", live.versions + 1), &yaml::to_string(&spec.config)?)?;

        let clusters = attempt.target().clusters.clone();
        let submit = async move { clusters.submit_cluster_update(&spec).await };
        let lease = attempt.resources.leases().into_iter().find(|it| matches!(it.resource(), Resource::Cluster { .. }));
        let mut answer = match lease {
            Some(lease) => lease.creating(submit).await?,
            None => submit.await?,
        };
        self.set_reply(&answer.json);
        if answer.fault.is_none() {
            answer = self.settled().await?;
        }
        if let Some(live) = &mut self.live {
            live.versions += 1;
            if answer.fault.is_none() {
                live.configuration = configuration;
            }
        }
        Ok(answer)
    }

    /// Waits until the creation or the update has ended.
    async fn settled(&mut self) -> Result<ClusterAnswer> {
        let answer = self.attempt.target().clusters.await_cluster(&self.live()?.reference).await?;
        self.set_description(answer.json.clone());
        Ok(answer)
    }

    pub async fn describe(&mut self) -> Result<()> {
        let description = self.attempt.target().clusters.describe_cluster(&self.live()?.reference).await?;
        self.set_description(description);
        Ok(())
    }

    /// The running nodes of a role.
    pub async fn nodes(&mut self, role: Role) -> Result<Vec<Node>> {
        if let Some(head) = self.head.clone().filter(|_| role == Role::Head) {
            return Ok(vec![head]);
        }
        let nodes = self.attempt.target().clusters.nodes(&self.live()?.reference, role).await?;
        if role != Role::Head {
            return Ok(nodes);
        }
        self.head = nodes.last().cloned();
        Ok(Vec::from_iter(self.head.clone()))
    }

    /// A head node that was stopped and started has another address.
    pub async fn forget_addresses(&mut self) {
        self.head = None;
        if let Some(live) = &self.live {
            self.attempt.target().clusters.forget_addresses(&live.reference).await;
        }
    }

    pub async fn shortage(&self, step: &FailedStep) -> Option<Shortage> {
        self.attempt.target().clusters.capacity_shortage(&self.live.as_ref()?.reference, step).await
    }

    pub async fn export_logs(&self) -> Result<()> {
        let Some(live) = self.live.as_ref().filter(|live| live.is_own) else { return Ok(()) };
        self.attempt.doing("exporting the cluster's logs");
        self.attempt.target().clusters.export_cluster_logs(&live.reference).await
    }

    fn set_reply(&mut self, reply: &Json) {
        self.names.bind("reply", Traced::new(to_value(reply), Source::Parsed));
        self.head = None;
    }

    /// A description may name a new address for the head node.
    fn set_description(&mut self, description: Json) {
        self.names.bind("cluster", Traced::new(to_value(&description), Source::Parsed));
        (self.description, self.head) = (description, None);
    }

    fn live(&self) -> Result<&LiveCluster> {
        self.live.as_ref().ok_or_else(|| Fault::new(Cause::Input, "the cell has no cluster"))
    }
}

pub(super) fn hop_of(text: &str) -> Result<Hop> {
    text.trim().parse().map_err(|reason: String| Fault::new(Cause::Input, reason))
}
