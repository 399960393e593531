//! What a scenario will do for one cell, as far as that is known before anything is created.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use heck::ToSnakeCase;
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::{Object, ObjectRepr};
use serde_json::json;
use shakedown_input::jinja::Rendered;
use shakedown_input::yaml::Node;
use shakedown_input::{Diagnostic, Located};
use shakedown_journal::TargetKind;
use shakedown_suite::{Cell, ReservationKind};

use crate::{Action, Data, Expr, Project, Scenario, Scope, SiteFacts, Step, to_value};

/// Stands for what only a run can know. A URL that holds it cannot be checked.
pub const PLACEHOLDER: &str = "shakedown-placeholder";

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
        Scope::of_cell(cell, cell.place.regions().first().unwrap_or(&""), target, &self.facts)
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
            let count = count.to_string().parse::<u16>().map_err(|_| wrong(&format!("`{count}` is not a count")))?;
            *counts.entry(instance.map_err(|trouble| wrong(&trouble))?).or_default() += u32::from(count);
        }
        Ok(Some(counts))
    }

    /// Evaluates what can be for a cell whose variants are applied, with placeholders for the rest.
    pub fn rehearse(&self, project: &Project, cell: &Cell, target: TargetKind) -> Rehearsal {
        let mut rehearser =
            Rehearser { scenario: self, rehearsal: Rehearsal::default(), guess: Arc::default(), cluster: None };
        if let Err(problem) = rehearser.run(project, cell, target) {
            rehearser.rehearsal.problems.push(problem);
        }
        rehearser.rehearsal
    }
}

/// The value of a condition that must have one.
pub fn holds(condition: &Located<Expr>, scope: &Scope) -> Result<bool, Diagnostic> {
    let wrong = |trouble| Diagnostic::new(format!("cannot evaluate `{condition}`: {trouble}")).at(&condition.location);
    condition.evaluate(scope).boolean().map_err(wrong)
}

/// A value that has every key. It remembers that it was used, after which a fault may be its own doing.
#[derive(Debug, Default)]
struct Guess(AtomicBool);

impl Object for Guess {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        self.0.store(true, Ordering::Relaxed);
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        self.0.store(true, Ordering::Relaxed);
        Some(Value::from_dyn_object(self.clone()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PLACEHOLDER)
    }
}

struct Rehearser<'a> {
    scenario: &'a Scenario,
    rehearsal: Rehearsal,
    guess: Arc<Guess>,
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
        scope.extend(&to_value(site_placeholders(project, cell, target)));
        scope.define(&scenario.vars)?;
        if scenario.needs.name("network") {
            scope.set("network", project.network_placeholders().to_value());
        }
        for name in [
            "bucket",
            "files",
            "stacks",
            "failures",
            "cluster",
            "reply",
            "stdout",
            "stderr",
            "exit_code",
            "node",
            "result",
        ] {
            scope.set(name, self.guess());
        }
        for (name, stack) in &scenario.stacks {
            if stack.condition.as_ref().map_or(Ok(true), |condition| holds(condition, &scope))? {
                let mut known = IndexMap::new();
                for (key, text) in &stack.parameters {
                    let rendered =
                        text.render(&scope).map_err(|why| Diagnostic::new(why.to_string()).at(&text.location));
                    known.extend(
                        self.sure(rendered)
                            .filter(|value| !value.contains(PLACEHOLDER))
                            .map(|value| (key.clone(), value)),
                    );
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
            let runs = step.condition.as_ref().map_or(Some(true), |condition| self.sure(holds(condition, scope)));
            let problems = self.rehearsal.problems.len();
            if runs != Some(false) {
                step.each.iter().for_each(|(item, _)| scope.set(item, self.guess()));
                self.action(step, scope);
            }
            step.capture.keys().for_each(|name| scope.set(name, self.guess()));
            if runs == Some(true) {
                for expect in &step.expect {
                    self.sure(holds(expect, scope));
                }
            } else if runs.is_none() {
                self.rehearsal.problems.truncate(problems);
            }
        }
    }

    fn action(&mut self, step: &Step, scope: &mut Scope) {
        for text in step.env.values().chain(&step.node) {
            self.sure(text.render(scope).map_err(|why| Diagnostic::new(why.to_string()).at(&text.location)));
        }
        match &step.action {
            Action::Steps(steps) => self.steps(steps, scope),
            Action::CreateCluster(cluster) => {
                self.cluster = Some(self.render(&cluster.config, Scope::default(), &cluster.vars, scope));
            }
            Action::UpdateCluster(update) => {
                let Some((config, vars)) = self.cluster.clone() else { return };
                let updated = self.render(update.config.as_deref().unwrap_or(&config), vars, &update.vars, scope);
                if !update.expect_failure {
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
        match self.sure(scope.clone().define(more)) {
            Some(defined) => vars.extend(&defined.to_value()),
            None => more.keys().for_each(|name| vars.set(name, self.guess())),
        }
        let rendered = self.scenario.render_config(config, scope, &vars);
        // A placeholder has every key, so a name that is not defined is never its doing.
        if rendered.as_ref().is_err_and(|fault| fault.message.ends_with("is not defined")) {
            self.guess.0.store(false, Ordering::Relaxed);
        }
        let rendered = self.sure(rendered);
        self.rehearsal.configs.extend(rendered);
        (config.to_owned(), vars)
    }

    /// The value of what was just evaluated. Its fault is reported unless a placeholder took part.
    fn sure<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        let guessed = self.guess.0.swap(false, Ordering::Relaxed);
        result.map_err(|fault| self.rehearsal.problems.extend((!guessed).then_some(fault))).ok()
    }

    fn guess(&self) -> Value {
        Value::from_dyn_object(self.guess.clone())
    }
}

fn site_placeholders(project: &Project, cell: &Cell, target: TargetKind) -> SiteFacts {
    let some = || Some(PLACEHOLDER.to_owned());
    let parts =
        cell.place.reservation().filter(|_| target == TargetKind::Aws).map_or(&[][..], |request| &request.parts);
    let reserved = |kind| some().filter(|_| parts.iter().any(|part| part.kind == kind));
    let facts = json!({
        "name": cell.instance, "architecture": "x86_64", "vcpus": 4, "gpus": 1, "gpu_manufacturer": "NVIDIA",
        "efa_devices": 1, "network_cards": 1, "current_generation": true, "zones": [],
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
