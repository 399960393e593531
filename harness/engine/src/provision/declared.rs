//! Creates and updates the stacks that a scenario declares.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::json;
use shakedown_input::Located;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{ChosenTemplate, Overlay, ParameterValue, Scope, StackUpdate, Text, Value, to_value};
use shakedown_target::{Result, StackFailure, StackResources, refuse_bad_tag};

use super::expected::Expected;
use super::package::package;
use super::stack_info::{describe, with_events_saved};
use super::stacks::{self, StackRequest};
use crate::attempt::{AttemptContext, OwnStack};
use crate::evaluation::{evaluation_fault, render};
use crate::leases::Lease;
use crate::options::StackKey;
use crate::shared::Made;

/// One creation or update.
pub(super) struct Deployer<'a> {
    pub attempt: &'a AttemptContext,
    /// The scenario's name for the stack.
    pub name: &'a str,
    pub scope: &'a Scope,
    /// At a step, where earlier ones have put their files.
    pub overlay: Option<&'a Overlay>,
}

impl Deployer<'_> {
    /// `names` gets what is known of the stack, even if it failed.
    pub async fn create(&self, needs: Vec<Lease>, names: &mut Scope) -> Result<Option<Lease>> {
        let (attempt, name, stack) = (self.attempt, self.name, &self.attempt.scenario.stacks[self.name]);
        let placed = |fault: Fault| fault.at(&stack.location);
        let expected = Expected::new(&stack.expect_failure, self.scope).map_err(placed)?;
        let made = self.make(needs).await;
        let own = || attempt.resources.own_stack(name).map(|own| own.spec.name);
        let (stack_name, lease) =
            made.as_ref().map_or_else(|_| (own(), None), |it| (Some(it.name.clone()), it.lease.clone()));
        let is_answered = made.as_ref().err().is_none_or(|failure| failure.root.is_some());
        let judged = expected.judge_stack(names, name, made.map(|made| made.outputs));
        let mut described = Ok(());
        if let Some(stack_name) = stack_name.filter(|_| is_answered) {
            described = describe(attempt, names, name, &stack_name).await;
            names.set_key("stack_names", name, stack_name);
        }
        judged.and(described).map(|()| lease).map_err(placed)
    }

    async fn make(&self, mut needs: Vec<Lease>) -> Result<Made, StackFailure> {
        let (attempt, scenario, key) = (self.attempt, &self.attempt.scenario, StackKey::Declared(self.name.into()));
        let stack = &scenario.stacks[self.name];
        let written = self.template(&stack.template)?;
        let parameters = self.parameters(&written, &stack.parameters)?;
        if let Some(existing) = stacks::existing(attempt, &key).await? {
            return Ok(existing);
        }
        let mut tags = BTreeMap::new();
        for (key, text) in &stack.tags {
            let value = render(text, self.scope)?;
            refuse_bad_tag(key, &value).map_err(|reason| Fault::new(Cause::Input, reason).at(&text.location))?;
            tags.insert(key.clone(), value);
        }
        let role = stack.role.as_ref().map(|role| render(role, self.scope)).transpose()?.filter(|it| !it.is_empty());
        let (template, uploads) = package(attempt, &written, scenario.policies_of(self.name)).await?;
        needs.extend(uploads);
        let request = StackRequest {
            key,
            thing: stacks::shared_thing(scenario, self.name),
            written,
            template,
            parameters,
            placeholders: stack.placeholders.clone(),
            tags,
            role,
            share: stack.share,
            zone: attempt.zone.clone(),
            needs,
        };
        stacks::create(attempt, request).await
    }

    /// Gives the step's `result`.
    pub async fn update(&self, before: OwnStack, update: &StackUpdate, names: &mut Scope) -> Result<Value> {
        let (attempt, name, stacks) = (self.attempt, self.name, &self.attempt.target().stacks);
        let (expected, mut next) = (Expected::new(&update.expect_failure, self.scope)?, before.clone());
        if let Some(field) = &update.template {
            next.template = self.template(field)?;
            next.spec.template = package(attempt, &next.template, attempt.scenario.policies_of(name)).await?.0;
            let is_declared =
                |key: &String| next.template.file().is_none_or(|it| it.declares.parameters.contains_key(key));
            next.spec.parameters.retain(|key, _| is_declared(key));
        }
        next.spec.parameters.extend(self.parameters(&next.template, &update.parameters)?);
        let old = stacks.stack_resources(&attempt.region, &next.spec.name).await?;
        attempt.resources.set_own_stack(name, OwnStack { is_busy: true, ..before.clone() });
        let updated = match stacks.update_stack(&next.spec).await {
            Ok(outputs) => Ok(outputs.into()),
            Err(failure) => Err(with_events_saved(&attempt.engine, &next.spec, &attempt.folder, failure).await),
        };
        let stack_name = next.spec.name.clone();
        attempt.resources.set_own_stack(name, if updated.is_ok() { next } else { before });
        let judged = expected.judge_stack(names, name, updated);
        judged.and(describe(attempt, names, name, &stack_name).await)?;
        Ok(changes(&old, &stacks.stack_resources(&attempt.region, &stack_name).await?))
    }

    pub fn template(&self, field: &Located<Text>) -> Result<ChosenTemplate> {
        let (written, project) = (render(field, self.scope)?, &self.attempt.engine.project);
        Ok(self.attempt.scenario.choose_template(project, (field, &written), self.scope, self.overlay)?)
    }

    /// Also hides those that the template calls secret.
    fn parameters(
        &self,
        template: &ChosenTemplate,
        given: &IndexMap<String, Located<ParameterValue>>,
    ) -> Result<BTreeMap<String, String>> {
        let mut parameters = BTreeMap::new();
        for (key, written) in given {
            let found =
                written.evaluate(self.scope).map_err(|error| evaluation_fault("", &error).at(&written.location));
            parameters.insert(key.clone(), found?.value.to_string());
        }
        for (key, declared) in template.file().iter().flat_map(|file| &file.declares.parameters) {
            if let Some(secret) = parameters.get(key).or(declared.default.as_ref()).filter(|_| declared.no_echo) {
                self.attempt.secrets().add(secret);
            }
        }
        Ok(parameters)
    }
}

/// A resource is replaced if it has another physical id.
fn changes(old: &StackResources, new: &StackResources) -> Value {
    // One that could not be deleted in the update's clean-up may still be listed.
    let has = |all: &StackResources, name: &str| all.get(name).is_some_and(|it| !it.status.starts_with("DELETE_"));
    let names = |keep: &dyn Fn(&str) -> bool, among: &StackResources| {
        among.keys().filter(|it| keep(it)).cloned().collect::<Vec<_>>()
    };
    to_value(json!({
        "added": names(&|name| has(new, name) && !has(old, name), new),
        "replaced": names(&|name| has(old, name) && has(new, name) && old[name].id != new[name].id, new),
        "removed": names(&|name| has(old, name) && !has(new, name), old),
    }))
}
