//! Creates and changes what a scenario declares: its network, bucket, stacks and cluster.

mod bucket;
mod cluster;
mod declared;
mod expected;
mod interests;
mod key_pair;
mod network;
mod package;
mod scenario_files;
mod set_up;
mod signed_files;
mod site;
mod stack_info;
mod stack_steps;
mod stacks;
mod uploads;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value as Json;
use shakedown_input::{Located, yaml};
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Cluster, ClusterUpdate, Data, Failing, Scope, Source, Traced, to_value};
use shakedown_target::{Fill, Hop, Phase, Result};

pub(crate) use self::cluster::CellCluster;
use self::cluster::Configuration;
use self::expected::Expected;
pub(crate) use self::interests::interests;
use self::network::Network;
use self::set_up::SetUpResult;
pub(crate) use self::stacks::mark_region;
use crate::attempt::AttemptContext;
use crate::coverage::Coverage;
use crate::evaluation::render;

pub(crate) struct Provisioner<'a> {
    attempt: &'a AttemptContext,
    /// The names that set-up has defined, other than the cluster's.
    names: Scope,
    made: SetUpResult,
    key_name: Option<String>,
    /// The scenario's `nodes`.
    named_nodes: BTreeMap<String, Vec<Hop>>,
    pub cluster: CellCluster<'a>,
}

impl<'a> Provisioner<'a> {
    pub fn new(attempt: &'a AttemptContext) -> Self {
        let (names, made, key_name, named_nodes) = Default::default();
        Self { attempt, names, made, key_name, named_nodes, cluster: CellCluster::new(attempt) }
    }

    /// What every step sees of set-up.
    pub fn scope(&self) -> Scope {
        let mut scope = self.names.clone();
        scope.add(self.cluster.names());
        scope
    }

    /// Gives `files` new URLs where the old ones will soon stop working.
    pub async fn renew_urls(&mut self) {
        self.made.signed.renew(self.attempt, &mut self.names).await;
    }

    pub fn hops_to(&self, node: &str) -> Option<&[Hop]> {
        self.named_nodes.get(node).map(Vec::as_slice)
    }

    pub async fn set_up(&mut self, coverage: &mut Coverage) -> Result<()> {
        let (attempt, scenario) = (self.attempt, &self.attempt.scenario);
        self.names = Scope::of_cell(&attempt.cell, &attempt.region, attempt.target().kind, &attempt.engine.project);
        self.names.extend(&to_value(site::facts(attempt).await?));
        self.names.offer(&site::region_facts(attempt).await?, Source::Written);
        for name in ["stacks", "failures", "files", "stack_info"] {
            self.names.bind(name, Traced::new(Scope::default().to_map().value, Source::Output));
        }
        // Everything that can skip the cell is known before its first resource, the key pair, is made.
        self.names.set("key_name", "");
        self.define_vars()?;
        let plan = set_up::plan(attempt, &self.names, coverage)?;
        if scenario.needs.key_pair {
            self.names.set("key_name", self.key_name.insert(key_pair::name(attempt).await?).as_str());
            self.define_vars()?;
        }
        set_up::make(attempt, plan, &mut self.names, &mut self.made, coverage).await?;
        for (name, texts) in &scenario.nodes {
            let hop = |text| cluster::hop_of(&render(text, &self.names)?).map_err(|fault| fault.at(&text.location));
            let hops: Vec<_> = texts.iter().map(hop).collect::<Result<_>>()?;
            let written = hops.iter().map(ToString::to_string).collect();
            attempt.resources.note_if_kept(|kept| drop(kept.nodes.insert(name.clone(), written)));
            self.named_nodes.insert(name.clone(), hops);
        }
        if let Some(cluster) = &scenario.cluster {
            self.create_cluster(cluster, &self.scope(), coverage).await.map_err(|fault| fault.at(&cluster.location))?;
        }
        Ok(())
    }

    /// A kept cell keeps what it drew at random.
    fn define_vars(&mut self) -> Result<()> {
        let drawn = &self.attempt.engine.options.resumption.progress.drawn;
        for (name, data) in &self.attempt.scenario.vars {
            match drawn.get(name).filter(|_| data.is_drawn()) {
                Some(value) => self.names.set(name, to_value(value)),
                None => self.names.define_one(name, data)?,
            }
        }
        Ok(())
    }

    /// Takes an update that a kept cluster has had for its last one.
    pub async fn recall_update(&mut self, update: &ClusterUpdate, scope: &Scope) -> Result<()> {
        if !update.expect_failure.is_expected() {
            let configuration = self.updated(update, scope).await?;
            self.cluster.set_configuration(configuration);
        }
        Ok(())
    }

    async fn updated(&mut self, update: &ClusterUpdate, scope: &Scope) -> Result<Configuration> {
        let last = self.cluster.configuration()?.clone();
        self.configure(update.config.as_deref().unwrap_or(&last.template), last.vars.clone(), &update.vars, scope).await
    }

    pub async fn create_cluster(&mut self, cluster: &Cluster, scope: &Scope, coverage: &mut Coverage) -> Result<()> {
        self.cluster.refuse_a_second()?;
        let expected = Expected::new(&cluster.expect_failure, scope)?;
        self.attempt.activity.enter(Phase::Connecting);
        let configuration = self.configure(&cluster.config, Scope::default(), &cluster.vars, scope).await?;
        let bastion = cluster.bastion.as_ref().map(|bastion| render(bastion, scope)).transpose()?;
        let Some(answer) = self.cluster.create(cluster, configuration, bastion).await? else { return Ok(()) };
        coverage.provisioned |= self.attempt.engine.options.existing_cluster.is_none();
        expected.judge_cluster(answer)?;
        coverage.await_reason(&cluster.expect_failure, Failing::Cluster);
        Ok(())
    }

    pub async fn update_cluster(
        &mut self,
        update: &ClusterUpdate,
        scope: &Scope,
        coverage: &mut Coverage,
    ) -> Result<()> {
        let (expected, configuration) =
            (Expected::new(&update.expect_failure, scope)?, self.updated(update, scope).await?);
        expected.judge_cluster(self.cluster.update(update, configuration).await?)?;
        coverage.await_reason(&update.expect_failure, Failing::Cluster);
        Ok(())
    }

    /// The configuration as the target would get it.
    pub async fn render_cluster(
        &mut self,
        template: &str,
        vars: &IndexMap<String, Located<Data>>,
        scope: &Scope,
    ) -> Result<Json> {
        Ok(self.configure(template, Scope::default(), vars, scope).await?.json)
    }

    /// Renders a configuration with `more` over `vars`, and fills in what it leaves to the run.
    async fn configure(
        &mut self,
        template: &str,
        mut vars: Scope,
        more: &IndexMap<String, Located<Data>>,
        scope: &Scope,
    ) -> Result<Configuration> {
        let (attempt, engine) = (self.attempt, &self.attempt.engine);
        vars.add(&scope.clone().define(more)?);
        let (_, written) = attempt.scenario.render_config(template, scope, &vars)?;
        let mut json = yaml::without_spelling(written.to_json_as_typed());
        let needs = engine.project.cluster_format.needs(&json);
        if needs.network && self.made.network.is_none() {
            self.names.set("network", self.made.network.insert(network::create(attempt, false).await?.0).to_value());
        }
        let mut seats = attempt.resources.seats().unwrap_or_default();
        let block_types: Vec<_> = seats.blocks.keys().map(String::as_str).collect();
        if let Some(mistake) = engine.project.cluster_format.block_mistake(&json, &block_types) {
            return Err(Fault::new(Cause::Input, mistake));
        }
        seats.blocks.iter_mut().for_each(|(name, block)| block.count = attempt.peak(name).unwrap_or(block.count));
        let mut fill = Fill {
            install: engine.options.install.clone(),
            key_name: self.key_name.clone(),
            allowed_cidr: None,
            public_subnet: self.made.network.as_ref().and_then(Network::public_subnet),
            private_subnet: self.made.network.as_ref().and_then(Network::private_subnet),
            tags: engine.context.tags(),
            placement_groups: seats.group_names(),
            blocks: seats.blocks,
            short_lived_urls: self.made.signed.short_lived_urls(),
        };
        if needs.allowed_cidr {
            fill.allowed_cidr = Some(engine.target.access.ssh_allowed_cidr().await?);
        }
        engine.project.cluster_format.complete(&mut json, &fill);
        Ok(Configuration { template: template.to_owned(), vars, json })
    }
}
