//! What a scenario will do for one cell, as far as that is known before anything is created.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heck::ToSnakeCase;
use indexmap::IndexMap;
use serde_json::json;
use shakedown_input::jinja::Rendered;
use shakedown_input::yaml::Node;
use shakedown_input::{Diagnostic, Located, Location};
use shakedown_journal::TargetKind;
use shakedown_suite::{Cell, ReservationKind};

use crate::cluster_config::parse_config;
use crate::scope::{CLUSTER_NAMES, COMMAND_NAMES, SET_UP_NAMES};
use crate::{
    Action, Data, EvalError, Expr, PLACEHOLDER, Project, Scenario, Scope, SiteFacts, Source, Step, Text, Traced,
    to_value,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applies {
    Yes,
    /// With the reason.
    No(String),
    /// It would apply on AWS.
    NotOnThisTarget(String),
}

#[derive(Debug, Default)]
pub struct Rehearsal {
    pub problems: Vec<Diagnostic>,
    /// The stacks that the cell needs, each with those of its parameters whose values are known.
    pub stacks: IndexMap<String, IndexMap<String, String>>,
    /// The cluster configurations, at creation and after each update, with placeholders in them.
    pub configs: Vec<(Rendered, Node)>,
}

impl Project {
    fn cell_scope(&self, cell: &Cell, target: TargetKind) -> Scope {
        Scope::of_cell(cell, cell.place.regions().first().unwrap_or(&""), target, self)
    }

    /// The keys of `network`.
    pub(crate) fn network_placeholders(&self) -> Scope {
        let mut network = Scope::default();
        for template in ["vpc.yaml", "subnets.yaml"].into_iter().flat_map(|name| self.template(name, None)) {
            template.declares.outputs.keys().for_each(|output| network.set(&output.to_snake_case(), PLACEHOLDER));
        }
        for name in ["public_subnet_ids", "private_subnet_ids"] {
            network.set(name, vec![PLACEHOLDER; 2]);
        }
        network
    }
}

impl Scenario {
    pub fn applies(&self, project: &Project, cell: &Cell, target: TargetKind) -> Result<Applies, Diagnostic> {
        let Some(requires) = &self.requires else { return Ok(Applies::Yes) };
        let on = |target| holds(requires, &project.cell_scope(cell, target));
        Ok(match on(target)? {
            true => Applies::Yes,
            false if on(TargetKind::Aws)? => Applies::NotOnThisTarget(format!("the scenario requires {requires}")),
            false => Applies::No(format!("the scenario requires {requires}")),
        })
    }

    /// The most instances that the cell runs at once, by type, if the scenario or the settings say.
    pub fn peak(
        &self,
        project: &Project,
        cell: &Cell,
        target: TargetKind,
    ) -> Result<Option<BTreeMap<String, u32>>, Diagnostic> {
        let Some(peak) = &self.peak_instances else { return Ok(None) };
        let scope = project.cell_scope(cell, target);
        let wrong = |why: &dyn fmt::Display| Diagnostic::new(format!("bad `peak_instances`: {why}")).at(&peak.location);
        let reserved = cell.place.reservation().and_then(|request| request.parts.first());
        let own = cell.instance.as_deref().or(reserved.map(|part| &*part.instance_type)).unwrap_or("unknown");
        let mut counts = BTreeMap::<String, u32>::new();
        for (instance, count) in &peak.0 {
            let instance = instance.as_ref().map_or(Ok(own.to_owned()), |text| text.render(&scope));
            let count = count.evaluate(&scope).map_err(|trouble| wrong(&trouble))?;
            let count = count
                .value
                .to_string()
                .parse::<u16>()
                .map_err(|_| wrong(&format!("`{}` is not a count", count.value)))?;
            *counts.entry(instance.map_err(|trouble| wrong(&trouble))?).or_default() += u32::from(count);
        }
        Ok(Some(counts))
    }

    /// Evaluates what can be for a cell whose variants are applied, with placeholders for the rest.
    pub fn rehearse(&self, project: &Project, cell: &Cell, target: TargetKind) -> Rehearsal {
        let mut rehearser = Rehearser { scenario: self, rehearsal: Rehearsal::default(), cluster: None };
        if let Err(problem) = rehearser.run(project, cell, target) {
            rehearser.rehearsal.problems.push(problem);
        }
        rehearser.rehearsal
    }
}

/// The value of a condition that must have one.
pub fn holds(condition: &Located<Expr>, scope: &Scope) -> Result<bool, Diagnostic> {
    condition.evaluate(scope).boolean().map_err(cannot_evaluate(condition))
}

/// Whether the target may be the reason why a condition is false.
pub fn may_hold_on_aws(condition: &Expr, scope: &Scope) -> bool {
    scope.get("target") != Some(&to_value(TargetKind::Aws))
        && condition.evaluate(&scope.on_aws()).decision() != Ok(Some(false))
}

fn cannot_evaluate(condition: &Located<Expr>) -> impl Fn(EvalError) -> Diagnostic {
    move |error| Diagnostic::new(format!("cannot evaluate `{condition}`: {error}")).at(&condition.location)
}

struct Rehearser<'a> {
    scenario: &'a Scenario,
    rehearsal: Rehearsal,
    /// The configuration and variables that the cluster has by now.
    cluster: Option<(String, Scope)>,
}

impl Rehearser<'_> {
    fn run(&mut self, project: &Project, cell: &Cell, target: TargetKind) -> Result<(), Diagnostic> {
        let scenario = self.scenario;
        if scenario.applies(project, cell, target)? != Applies::Yes {
            return Ok(());
        }
        scenario.peak(project, cell, target)?;
        let mut scope = project.cell_scope(cell, target);
        let mut site = Scope::default();
        site.extend(&to_value(site_placeholders(project, cell, target)));
        for (name, value) in site.names().filter_map(|name| Some((name, site.get(name)?))) {
            scope.bind(name, Traced::new(value, if value.is_none() { Source::Written } else { Source::Unknown }));
        }
        scope.define(&scenario.vars)?;
        for name in SET_UP_NAMES.iter().chain(&CLUSTER_NAMES).chain(&COMMAND_NAMES).chain(&["result"]) {
            scope.bind(name, Traced::unknown());
        }
        scope.bind("network", Traced::new(project.network_placeholders().to_map().value, Source::Unknown));
        for (name, stack) in &scenario.stacks {
            let wanted = stack.condition.as_ref().map(|it| it.evaluate(&scope).decision().map_err(cannot_evaluate(it)));
            if wanted.transpose()? != Some(Some(false)) {
                let mut known = IndexMap::new();
                for (key, text) in &stack.parameters {
                    let value = self.fill(text, &text.location, &scope).filter(|value| value.source != Source::Unknown);
                    known.extend(value.map(|value| (key.clone(), value.value.to_string())));
                }
                self.refuse_recorded_secrets(name, &known, cell);
                self.rehearsal.stacks.insert(name.clone(), known);
            }
        }
        if let Some(cluster) = &scenario.cluster {
            self.cluster = Some(self.render(&cluster.config, Scope::default(), &cluster.vars, &scope));
        }
        for steps in [&scenario.steps, &scenario.on_failure, &scenario.finally] {
            self.steps(steps, &mut scope);
        }
        Ok(())
    }

    /// A cell is written to the journal and the reports whole, since `rerun` needs it.
    fn refuse_recorded_secrets(&mut self, stack: &str, known: &IndexMap<String, String>, cell: &Cell) {
        let Some(template) = self.scenario.templates.get(stack) else { return };
        let recorded = json!([cell.test_config, cell.benchmarks, cell.variant]).to_string();
        for (key, value) in known {
            let secret = template.declares.parameters.get(key).is_some_and(|parameter| parameter.no_echo);
            if secret && !value.is_empty() && recorded.contains(&json!(value).to_string()) {
                let fault =
                    Diagnostic::new(format!("the `NoEcho` parameter `{key}` comes from the cell, which reports show"));
                let fault = fault.help("take it from the environment: \"{{ environ('NAME') }}\"");
                self.rehearsal.problems.push(fault.at(&self.scenario.stacks[stack].parameters[key].location));
            }
        }
    }

    fn steps(&mut self, steps: &[Located<Step>], scope: &mut Scope) {
        for step in steps {
            // An earlier step's `if` may keep a step from running, so its faults count only if it surely runs.
            let runs = step.condition.as_ref().map_or(Some(true), |condition| self.decide(condition, scope));
            let problems = self.rehearsal.problems.len();
            if runs != Some(false) {
                step.each.iter().for_each(|(item, _)| scope.bind(item, Traced::unknown()));
                self.action(step, scope);
            }
            step.capture.keys().for_each(|name| scope.bind(name, Traced::unknown()));
            if runs == Some(true) {
                for expect in &step.expect {
                    self.decide(expect, scope);
                }
            } else if runs.is_none() {
                self.rehearsal.problems.truncate(problems);
            }
        }
    }

    fn action(&mut self, step: &Step, scope: &mut Scope) {
        for text in step.env.values().chain(&step.node) {
            self.fill(text, &text.location, scope);
        }
        match &step.action {
            Action::Steps(steps) => self.steps(steps, scope),
            Action::CreateCluster(cluster) => {
                self.cluster = Some(self.render(&cluster.config, Scope::default(), &cluster.vars, scope));
            }
            Action::UpdateCluster(update) => {
                let Some((config, vars)) = self.cluster.clone() else { return };
                let updated = self.render(update.config.as_deref().unwrap_or(&config), vars, &update.vars, scope);
                if !update.expect_failure.is_expected() {
                    self.cluster = Some(updated);
                }
            }
            Action::RenderCluster { config, vars } => drop(self.render(config, Scope::default(), vars, scope)),
            _ => {}
        }
    }

    fn render(
        &mut self,
        config: &str,
        mut vars: Scope,
        more: &IndexMap<String, Located<Data>>,
        scope: &Scope,
    ) -> (String, Scope) {
        match self.take(scope.clone().define(more)) {
            Some(defined) => vars.add(&defined),
            None => more.keys().for_each(|name| vars.bind(name, Traced::unknown())),
        }
        let guessed = Arc::<AtomicBool>::default();
        match self.scenario.render_noting_guesses(config, scope, &vars, guessed.clone()).and_then(parse_config) {
            Ok(rendered) => self.rehearsal.configs.push(rendered),
            // A stand-in has every key that its value will have, so a name that is not defined is never its doing.
            Err(fault) if guessed.load(Ordering::Relaxed) && !fault.message.ends_with("is not defined") => {}
            Err(fault) => self.rehearsal.problems.push(fault),
        }
        (config.to_owned(), vars)
    }

    /// `None` if only a run can know.
    fn decide(&mut self, condition: &Located<Expr>, scope: &Scope) -> Option<bool> {
        self.take(condition.evaluate(scope).decision().map_err(cannot_evaluate(condition)))?
    }

    fn fill(&mut self, text: &Text, at: &Location, scope: &Scope) -> Option<Traced> {
        self.take(text.evaluate(scope).map_err(|why| Diagnostic::new(why.to_string()).at(at)))
    }

    fn take<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|fault| self.rehearsal.problems.push(fault)).ok()
    }
}

/// Graviton's families have a `g` after their generation, as `c7gn` does.
fn likely_architecture(instance: &str) -> &'static str {
    let after_generation = instance.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric);
    if after_generation.starts_with('g') || instance.starts_with("a1.") { "arm64" } else { "x86_64" }
}

fn site_placeholders(project: &Project, cell: &Cell, target: TargetKind) -> SiteFacts {
    let some = || Some(PLACEHOLDER.to_owned());
    let parts =
        cell.place.reservation().filter(|_| target == TargetKind::Aws).map_or(&[][..], |request| &request.parts);
    let reserved = |kind| some().filter(|_| parts.iter().any(|part| part.kind == kind));
    let facts = json!({
        "name": cell.instance, "architecture": cell.instance.as_deref().map(likely_architecture), "vcpus": 4, "gpus": 1,
        "gpu_manufacturer": "NVIDIA", "efa_devices": 1, "network_cards": 1, "current_generation": true,
        "zones": [PLACEHOLDER],
    });
    SiteFacts {
        az_id: Some(cell.place.zone().unwrap_or("use1-az1").into()),
        availability_zone: Some(format!("{}a", cell.place.regions().first().unwrap_or(&""))),
        instance_facts: cell.instance.as_ref().map(|_| to_value(facts)),
        unique: PLACEHOLDER.into(),
        tags: ["shakedown:run", "shakedown:expires"].map(|key| (key.into(), PLACEHOLDER.into())).into(),
        ssh_user: cell.os.as_deref().and_then(|os| project.facts.ssh_user(os)).map(str::to_owned).or_else(some),
        key_name: some(),
        ssh_allowed_cidr: some(),
        capacity_reservation_framework_placement_group: reserved(ReservationKind::Grouped),
        capacity_block_id: reserved(ReservationKind::Block),
    }
}
