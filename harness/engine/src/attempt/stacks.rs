//! Gives an attempt its stacks: its own, shared ones, and those named by flag.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use shakedown_input::Located;
use shakedown_journal::{Cause, Fault, Resource, TargetKind};
use shakedown_scenario::{Failing, Scenario, Scope, Share, StackTemplate, Text};
use shakedown_suite::Cell;
use shakedown_target::{INLINE_TEMPLATE_BYTES, Outputs, Result, StackFailure, StackSpec, Subject, TemplateSource};
use tokio::sync::OwnedSemaphorePermit;

use super::network::{BUCKET, KEY, MARKER, SUBNETS, VPC};
use super::{Expected, Supply};
use crate::engine::Engine;
use crate::ledger::Lease;
use crate::recorder::lock;
use crate::shared::{Kind, Made};
use crate::steps::render;

pub(crate) struct StackRequest {
    /// The scenario's name for it.
    pub name: String,
    /// What [`interests`] calls its template.
    pub what: String,
    pub template: TemplateSource,
    pub parameters: BTreeMap<String, String>,
    pub share: Share,
    pub zone: Option<String>,
    pub needs: Vec<Lease>,
}

/// The kinds of shared things that a cell may come to use.
pub(crate) fn interests(cell: &Cell, scenario: &Scenario) -> Vec<Kind> {
    let needs = &scenario.needs;
    let zone = cell.place.zone();
    let large = scenario.templates.values().any(|template| template.body.len() > INLINE_TEMPLATE_BYTES);
    let built_in = [
        (needs.name("network"), VPC, None),
        (needs.name("network"), SUBNETS, zone.filter(|_| !scenario.second_zone)),
        (needs.name("bucket") || large, BUCKET, None),
        (needs.name("key_name"), KEY, None),
        (scenario.external.is_some(), MARKER, None),
    ];
    let built_in = built_in.into_iter().filter(|(wanted, ..)| *wanted).map(|(_, what, zone)| (what.to_owned(), zone));
    let shared = scenario.stacks.iter().filter(|(_, stack)| stack.share != Share::Cell);
    let shared = shared.map(|(name, stack)| (what(scenario, name), zone.filter(|_| stack.share == Share::Zone)));
    let in_each_region = |(what, zone): (String, Option<&str>)| {
        let kind = |region: &str| Kind { what: what.clone(), region: region.to_owned(), zone: zone.map(str::to_owned) };
        cell.place.regions().into_iter().map(kind).collect::<Vec<_>>()
    };
    built_in.chain(shared).flat_map(in_each_region).collect()
}

/// Equal templates in two scenarios' folders are the same kind, so this goes by content.
pub(super) fn what(scenario: &Scenario, stack: &str) -> String {
    match scenario.templates.get(stack) {
        Some(template) => digest(&template.body),
        None => scenario.stacks[stack].template.to_string(),
    }
}

fn digest(value: &impl std::hash::Hash) -> String {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    format!("{:016x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(value))
}

impl Supply {
    /// What this target builds from the template.
    pub fn source(&self, template: &StackTemplate) -> Result<TemplateSource> {
        let (path, body) = match (self.engine.target.kind(), &template.twin) {
            (TargetKind::Aws, _) => (template.path.clone(), template.body.clone()),
            (TargetKind::Local, Some(twin)) => twin.clone(),
            (TargetKind::Local, None) => {
                return Err(Fault::new(Cause::Lacking, format!("{} has no local twin", template.path.display())));
            }
        };
        Ok(TemplateSource::Text { path, body })
    }

    /// Fills in parameters, and hides those that the template calls secret.
    pub fn parameters(
        &self,
        given: &IndexMap<String, Located<Text>>,
        template: Option<&StackTemplate>,
        scope: &Scope,
    ) -> Result<BTreeMap<String, String>> {
        let parameters = given.iter().map(|(key, text)| Ok((key.clone(), render(text, scope)?)));
        let parameters: BTreeMap<_, _> = parameters.collect::<Result<_>>()?;
        for (key, declared) in template.iter().flat_map(|template| &template.declares.parameters) {
            if let Some(secret) = parameters.get(key).or(declared.default.as_ref()).filter(|_| declared.no_echo) {
                self.engine.context.secrets.add(secret);
            }
        }
        Ok(parameters)
    }

    /// The stack that a flag names in place of the scenario's.
    pub async fn existing(&self, name: &str) -> Result<Option<Made>> {
        let Some(existing) = self.engine.options.existing.get(name) else { return Ok(None) };
        let outputs = self.awaiting_shared(self.engine.target.existing_stack(&self.region, existing)).await?;
        lock(&self.holdings).kept.stacks.insert(name.to_owned(), existing.clone());
        Ok(Some(Made { name: existing.clone(), outputs: outputs.into(), lease: None }))
    }

    pub async fn stack(&self, request: StackRequest) -> Result<Made, StackFailure> {
        let StackRequest { name, what, template, parameters, share, zone, mut needs } = request;
        let identity = format!("{parameters:?} {}", if let TemplateSource::Url(url) = &template { url } else { "" });
        let template = match template {
            TemplateSource::Text { body, .. }
                if body.len() > INLINE_TEMPLATE_BYTES && self.engine.target.kind() == TargetKind::Aws =>
            {
                let key = format!("templates/{}", digest(&body));
                TemplateSource::Url(Box::pin(self.put(&key, body.as_bytes().to_vec())).await?.1.url)
            }
            template => template,
        };
        let (engine, region) = (self.engine.clone(), self.region.clone());
        let kind = name.rsplit(':').next().unwrap_or_default().to_owned();
        let subject = if share == Share::Cell { Subject::Stack } else { Subject::SharedStack };
        needs.retain(|lease| share == Share::Cell || lease.is_shared());
        let spec = move |engine: &Engine| StackSpec { region, name: engine.name(&kind), template, parameters, subject };
        let resource = |spec: &StackSpec| Resource::Stack { region: spec.region.clone(), name: spec.name.clone() };
        if share == Share::Cell {
            let spec = spec(&engine);
            let turn = engine.turn(&spec.region).await;
            let lease = self.own(resource(&spec), needs)?;
            {
                let mut holdings = lock(&self.holdings);
                holdings.kept.stacks.insert(name.clone(), spec.name.clone());
                holdings.stacks.insert(name, (spec.clone(), lease.clone()));
            }
            return create(&engine, spec, lease, turn).await;
        }
        let make = async move {
            let spec = spec(&engine);
            let turn = engine.turn(&spec.region).await;
            let lease = engine.intend(resource(&spec), None, needs)?;
            create(&engine, spec, lease, turn).await.map_err(|failure| failure.fault)
        };
        let kind = Kind { what, region: self.region.clone(), zone: zone.filter(|_| share == Share::Zone) };
        let making = lock(&self.engine.shared).share(kind, identity, make);
        let made = self.awaiting_shared(making).await?;
        self.hold(made.lease.as_ref());
        lock(&self.holdings).kept.stacks.insert(name, made.name.clone());
        Ok(made)
    }

    /// `None` if the stack is not the attempt's own to change.
    pub fn own_stack(&self, name: &str) -> Option<(StackSpec, Lease)> {
        lock(&self.holdings).stacks.get(name).cloned()
    }
}

async fn create(
    engine: &Engine,
    spec: StackSpec,
    lease: Lease,
    turn: Option<OwnedSemaphorePermit>,
) -> Result<Made, StackFailure> {
    let (target, submitted) = (engine.target.clone(), spec.clone());
    lease.creating(async move { target.submit_stack(&submitted).await }).await?;
    drop(turn);
    let outputs = engine.target.await_stack(&spec).await?;
    lease.created();
    Ok(Made { name: spec.name, outputs: outputs.into(), lease: Some(lease) })
}

/// Puts a stack's outputs in the scope, or the cause of the failure that was expected of it.
pub(crate) fn settle(
    scope: &mut Scope,
    name: &str,
    result: Result<Arc<Outputs>, StackFailure>,
    expected: &Expected,
) -> Result<()> {
    let failing = Failing::Stack(name.into());
    match result {
        Ok(outputs) => {
            scope.set_key("stacks", name, shakedown_scenario::to_value(outputs));
            expected.judge(&failing, None)
        }
        Err(StackFailure { fault, root: Some(root) }) => {
            scope.set_key("failures", name, shakedown_scenario::to_value(&root));
            expected.judge(&failing, Some((fault, &root.reason)))
        }
        Err(failure) => Err(failure.fault),
    }
}
