//! The static pass over stacks: their creation, in set-up or at a step, and their updates.

use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::json;
use shakedown_input::{Diagnostic, Located, Location};
use shakedown_suite::Cell;

use super::field::Field;
use super::{Pass, Purpose};
use crate::{Failing, Overlay, ParameterValue, Source, Stack, StackTemplate, StackUpdate, Text};

/// What a stack is given at its creation or at an update.
#[derive(Clone, Debug)]
pub struct Deployment {
    pub stack: String,
    pub location: Location,
    /// `None` unless it is a file that is there by now.
    pub template: Option<Arc<StackTemplate>>,
    /// Each with its value, if that is known.
    pub parameters: IndexMap<String, Located<Option<String>>>,
    pub is_an_update: bool,
    pub is_meant_to_fail: bool,
    /// Whether an earlier step may make the files that its template names.
    pub follows_a_command: bool,
}

impl Deployment {
    pub(super) fn instance_types(&self) -> impl Iterator<Item = &str> {
        let given = |name: &str| self.parameters.get(name).map(|it| it.as_deref().unwrap_or(crate::PLACEHOLDER));
        self.template.iter().flat_map(move |template| template.declares.instance_types(given))
    }
}

impl Pass<'_> {
    /// `None` if only a run can know.
    pub(super) fn is_wanted(&mut self, stack: &Stack) -> Option<bool> {
        stack.condition.as_ref().map_or(Some(true), |condition| self.decide(condition))
    }

    pub(super) fn stacks_of_set_up(&mut self, stacks: &[(&str, Option<bool>)]) {
        for &(name, is_wanted) in stacks {
            self.under(is_wanted, |pass| pass.create_stack(name));
        }
        if let Purpose::Cell(..) = self.purpose {
            let wanted: Vec<_> = stacks.iter().filter(|(_, it)| *it == Some(true)).map(|(name, _)| *name).collect();
            self.take(self.scenario.order_stacks(self.project, &wanted, &self.scope));
        }
    }

    pub(super) fn stack_of_a_step(&mut self, name: &Located<String>) {
        let Some(stack) = self.scenario.stacks.get(&name.value) else {
            self.check(|names, _| names.own_stack(name));
            return;
        };
        let is_wanted = self.is_wanted(stack);
        self.under(is_wanted, |pass| pass.create_stack(name));
    }

    fn create_stack(&mut self, name: &str) {
        let stack = &self.scenario.stacks[name];
        self.check(|names, _| names.begin_stack());
        let (template, parameters) = (self.template(&stack.template), self.parameters(&stack.parameters));
        stack.tags.values().chain(&stack.role).for_each(|text| drop(self.value(Field::Text(text), &text.location)));
        self.expected(&stack.expect_failure, Failing::Stack(name.into()), &stack.location);
        self.check(|names, _| names.end_stack(name, stack));
        self.note(Deployment {
            stack: name.into(),
            location: stack.location.clone(),
            template,
            parameters,
            is_an_update: false,
            is_meant_to_fail: stack.expect_failure.is_expected(),
            follows_a_command: self.after_a_command,
        });
    }

    pub(super) fn update_stack(&mut self, update: &StackUpdate, at: &Location) {
        self.check(|names, _| names.begin_stack());
        let (template, given) =
            (update.template.as_ref().map(|it| self.template(it)), self.parameters(&update.parameters));
        self.check(|names, _| names.end_stack_update());
        self.expected(&update.expect_failure, Failing::Stack(update.name.value.clone()), at);
        let took_effect = |it: &&Deployment| it.stack == update.name.value && !(it.is_an_update && it.is_meant_to_fail);
        let Some(last) = self.found.deployments.iter().rfind(took_effect).cloned() else { return };
        let mut next = Deployment { is_an_update: true, is_meant_to_fail: update.expect_failure.is_expected(), ..last };
        if let Some(template) = template {
            let is_declared =
                |key: &String| template.as_ref().is_none_or(|it| it.declares.parameters.contains_key(key));
            next.parameters.retain(|key, _| is_declared(key));
            (next.template, next.location, next.follows_a_command) = (template, at.clone(), self.after_a_command);
        }
        next.parameters.extend(given);
        self.note(next);
    }

    fn template(&mut self, field: &Located<Text>) -> Option<Arc<StackTemplate>> {
        let written = self.value(Field::Text(field), &field.location);
        let name = (written.source != Source::Unknown).then(|| written.value.to_string())?;
        let chosen = self.scenario.choose_template(self.project, (field, &name), &self.scope, None);
        let path = self.project.template_path(&name, Some(&self.scenario.folder), &Overlay::default());
        let may_be_made = self.after_a_command && chosen.is_err() && !path.exists();
        self.take((!may_be_made).then_some(chosen)?)?.file().cloned()
    }

    fn parameters(
        &mut self,
        given: &IndexMap<String, Located<ParameterValue>>,
    ) -> IndexMap<String, Located<Option<String>>> {
        let known = |(key, written): (&String, &Located<ParameterValue>)| {
            let found = self.value(Field::Parameter(written), &written.location);
            let value = (found.source != Source::Unknown).then(|| found.value.to_string());
            (key.clone(), Located { value, location: written.location.clone() })
        };
        given.iter().map(known).collect()
    }

    fn note(&mut self, deployment: Deployment) {
        if let Purpose::Cell(cell, _) = self.purpose {
            self.found.problems.extend(recorded_secrets(&deployment, cell));
            self.found.deployments.push(deployment);
        }
    }
}

/// A cell is written to the journal and the reports whole, since `rerun` needs it.
fn recorded_secrets(Deployment { template, parameters, .. }: &Deployment, cell: &Cell) -> Vec<Diagnostic> {
    let is_recorded = |value: &String| {
        let recorded = json!([cell.test_config, cell.benchmarks, cell.axes, cell.variant]).to_string();
        !value.is_empty() && recorded.contains(&json!(value).to_string())
    };
    let is_secret =
        |key: &String| template.iter().filter_map(|it| it.declares.parameters.get(key)).any(|it| it.no_echo);
    let problem = |(key, value): (&String, &Located<_>)| {
        Diagnostic::new(format!("the `NoEcho` parameter `{key}` comes from the cell, which reports show"))
            .help("use \"{{ random_password() }}\", or take it from the environment: \"{{ environ('NAME') }}\"")
            .at(&value.location)
    };
    parameters.iter().filter(|(key, it)| is_secret(key) && it.as_ref().is_some_and(is_recorded)).map(problem).collect()
}
