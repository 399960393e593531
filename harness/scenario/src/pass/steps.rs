//! The static pass over steps. It knows a step by its declaration, never by its kind.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use shakedown_input::{Diagnostic, Located, Location};

use super::field::Field;
use super::{MAX_STEPS_FOLLOWED, Pass, Purpose};
use crate::declaration::Vars;
use crate::render::parse_config;
use crate::scope::{CLUSTER_NAMES, COMMAND_NAMES, StandInsRead};
use crate::{Cluster, ClusterUpdate, Declaration, ExpectedFailure, Failing, Gives, Scope, Step, Traced, Use};

/// What a Jinja file renders to.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Product {
    Text,
    ClusterConfig,
}

impl Pass<'_> {
    pub(super) fn steps(&mut self, steps: &[Located<Step>]) {
        for step in steps {
            self.steps_seen += 1;
            self.enter(step);
            let holds = step.condition.as_ref().map_or(Some(true), |condition| self.decide(condition));
            self.under(holds, |pass| pass.step(step));
            if holds == Some(false) {
                self.bind_unknown(step.capture.keys().map(String::as_str));
            }
        }
    }

    /// Notes that what is read from now on is read by this step.
    fn enter(&mut self, step: &Located<Step>) {
        let place = self.after_a_command.then(|| step.location.clone());
        self.check(|names, _| names.step_after_a_command = place);
    }

    fn step(&mut self, step: &Located<Step>) {
        let outer = self.scope.clone();
        if let Some((item, list)) = &step.each {
            let list_value = self.value_of(&list.to_string(), list);
            self.define(item, &list.location, unknown_from(list_value));
        }
        let Declaration { uses, gives, .. } = step.declare();
        let texts = step.name.iter().chain(&step.node).chain(step.env.values()).map(Use::Text);
        let common = texts.chain(step.waits().map(Use::Wait)).chain(step.undo.iter().map(Use::Script));
        let mut result = Traced::unknown();
        for used in common.chain(uses) {
            result = self.take_use(used, &step.location).unwrap_or(result);
        }
        self.enter(step);
        self.after_a_command |= gives == Gives::CommandOutput;
        if gives != Gives::LastOutput {
            self.scope.forget_output();
        }
        match gives {
            Gives::LastOutput | Gives::Nothing => {}
            Gives::Result => self.scope.bind("result", result),
            Gives::CommandOutput => self.bind_unknown(COMMAND_NAMES),
        }
        // A capture may be taken again by a loop or a try, or be a list with an item for each node.
        for (name, expr) in &step.capture {
            let value = self.value_of(name, expr);
            self.define(name, &expr.location, unknown_from(value));
        }
        for expect in &step.expect {
            match &mut self.purpose {
                Purpose::Names(names) => names.expectation(expect, &self.scope),
                Purpose::Cell(..) => drop(self.decide(expect)),
            }
        }
        for (name, metric) in &step.metrics {
            self.value_of(name, &metric.value);
            metric.limit.iter().for_each(|limit| drop(self.value_of("limit", limit)));
        }
        step.each.iter().for_each(|(item, _)| self.scope.copy(item, &outer));
    }

    /// Gives the step's `result`, if something is known of it.
    fn take_use(&mut self, used: Use<'_>, at: &Location) -> Option<Traced> {
        match used {
            Use::Text(text) => drop(self.value(Field::Text(text), &text.location)),
            Use::Wait(wait) => drop(self.value(Field::Text(&wait.0), at)),
            Use::Data(data) => drop(self.value(Field::Data(data), &data.location)),
            Use::Script(script) => drop(self.check(|names, scope| names.script(script, scope, at))),
            Use::File(_) => {}
            Use::Template(name, vars) => drop(self.render(name, Product::Text, Scope::default(), vars)),
            Use::ClusterConfig(name, vars) => drop(self.render(name, Product::ClusterConfig, Scope::default(), vars)),
            Use::Steps(steps) => self.steps(steps),
            Use::StepFile(name, with) => return self.step_file(name, with),
            Use::NewCluster(cluster) => self.create_cluster(cluster),
            Use::Cluster => drop(self.check(|names, _| names.existing_cluster(at))),
            Use::ClusterUpdate(update) => self.update_cluster(update, at),
            Use::OwnStack(name) => drop(self.check(|names, _| names.own_stack(name))),
            Use::NewStack(name) => self.stack_of_a_step(name),
            Use::StackUpdate(update) => self.update_stack(update, at),
        }
        None
    }

    fn step_file(&mut self, name: &Located<String>, with: &Vars) -> Option<Traced> {
        let file = self.scenario.step_file(name);
        let mut given = Scope::default();
        with.iter().for_each(|(key, data)| given.bind(key, self.value_of(key, data)));
        let is_followed = self.check(|names, _| names.begin_step_file(name, file, with));
        let mut result = None;
        if is_followed.unwrap_or(self.steps_seen < MAX_STEPS_FOLLOWED) {
            let caller = std::mem::replace(&mut self.scope, self.after_set_up.clone());
            CLUSTER_NAMES.into_iter().for_each(|name| self.scope.copy(name, &caller));
            for (key, default) in &file.parameters {
                self.read(Field::Data(default), &default.location);
                let value = given.traced(key).cloned().unwrap_or_else(|| self.value_of(key, default));
                self.define(key, &default.location, value);
            }
            self.steps(&file.steps);
            let results: Vec<_> = file.results.values().map(|expr| self.value_of(&expr.to_string(), expr)).collect();
            result = Some(unknown_from(Traced::of_all(&results)));
            self.scope = caller;
            self.check(|names, _| names.end_step_file(file));
        }
        // The file may have made it.
        if self.cluster.is_some() || result.is_none() && self.scenario.needs.cluster {
            self.bind_unknown(CLUSTER_NAMES);
        }
        result
    }

    pub(super) fn create_cluster(&mut self, cluster: &Located<Cluster>) {
        if self.surely_has_cluster {
            let problem = Diagnostic::new("the cell already has a cluster by this step").at(&cluster.location);
            self.found.problems.push(problem.help("a cell has one: keep either `cluster` or one `create_cluster`"));
        }
        let vars = self.render(&cluster.config, Product::ClusterConfig, Scope::default(), &cluster.vars);
        cluster.bastion.iter().for_each(|bastion| drop(self.value(Field::Text(bastion), &bastion.location)));
        self.expected(&cluster.expect_failure, Failing::Cluster, &cluster.location);
        self.check(|names, _| names.new_cluster(cluster));
        // One that is refused, as may be expected, leaves room for another.
        self.surely_has_cluster |= self.is_sure && !cluster.expect_failure.is_expected();
        self.cluster = Some((cluster.config.value.clone(), vars));
        self.bind_unknown(CLUSTER_NAMES);
    }

    fn update_cluster(&mut self, update: &ClusterUpdate, at: &Location) {
        self.expected(&update.expect_failure, Failing::Cluster, at);
        let Some((last, vars)) = self.cluster.clone() else { return };
        let config = update.config.as_deref().unwrap_or(&last);
        let vars = self.render(config, Product::ClusterConfig, vars, &update.vars);
        if !update.expect_failure.is_expected() {
            self.cluster = Some((config.clone(), vars));
        }
    }

    pub(super) fn expected(&mut self, expected: &ExpectedFailure, failing: Failing, at: &Location) {
        self.check(|names, _| names.outcome(expected, failing, at));
        if let ExpectedFailure::Matching(pattern) = expected {
            self.value(Field::Text(pattern), at);
        }
    }

    /// Gives `vars` with `more` over them.
    fn render(&mut self, template: &str, product: Product, mut vars: Scope, more: &Vars) -> Scope {
        let outer = self.scope.clone();
        for (name, data) in more {
            let value = self.value_of(name, data);
            self.scope.bind(name, value);
            vars.copy(name, &self.scope);
        }
        self.scope = outer;
        if self.check(|names, scope| names.template(template, scope)).is_some() {
            return vars;
        }
        let read = Arc::<StandInsRead>::default();
        let rendered = self.scenario.render_noting_stand_ins(template, &self.scope, &vars, read.clone());
        let (rendered, may_be_misled) = match product {
            Product::Text => (rendered.map(|_| None), &read.any),
            Product::ClusterConfig => (rendered.and_then(parse_config).map(Some), &read.misleading),
        };
        // A stand-in has every key that its value will have, so a name that is not defined is never its doing.
        if !rendered.as_ref().is_err_and(|problem| may_be_misled.load(Relaxed) && !problem.is_about_undefined) {
            let config = self.take(rendered).flatten();
            self.found.configs.extend(config);
        }
        vars
    }
}

/// A value that only a run can know, and that is computed from this one.
fn unknown_from(value: Traced) -> Traced {
    Traced { basis: value.basis, ..Traced::unknown() }
}
