//! Gives an attempt its stacks: its own, shared ones, and those named by flag.

use std::collections::BTreeMap;
use std::path::PathBuf;

use shakedown_journal::Resource;
use shakedown_scenario::{ChosenTemplate, DeletionPolicies, Scenario, Share};
use shakedown_target::{Outputs, Result, StackFailure, StackSpec, Subject, TemplateSource};
use tokio::sync::OwnedSemaphorePermit;

use super::package::{chosen_by_the_target, package};
use super::stack_info::with_events_saved;
use crate::attempt::{AttemptContext, OwnStack};
use crate::content::digest;
use crate::engine::Engine;
use crate::leases::Lease;
use crate::options::StackKey;
use crate::shared::{Made, SharedKind, SharedThing};

pub(super) const MARKER_TEMPLATE: &str = "marker.yaml";

pub(super) struct StackRequest {
    pub key: StackKey,
    pub thing: SharedThing,
    pub written: ChosenTemplate,
    pub template: TemplateSource,
    pub parameters: BTreeMap<String, String>,
    pub placeholders: Vec<String>,
    pub tags: BTreeMap<String, String>,
    pub role: Option<String>,
    pub share: Share,
    pub zone: Option<String>,
    pub needs: Vec<Lease>,
}

impl StackRequest {
    /// For one of the project's templates, shared in its region. It gets those of `offered` that it declares.
    pub async fn built_in(
        attempt: &AttemptContext,
        key: StackKey,
        file: &'static str,
        mut offered: Outputs,
    ) -> Result<Self> {
        let template = attempt.engine.project.template(file, None)?;
        offered.retain(|key, _| template.declares.parameters.contains_key(key));
        let written = ChosenTemplate::File(template);
        let (template, uploads) = match key {
            // There is no bucket yet in which to put anything.
            StackKey::Bucket => (chosen_by_the_target(attempt, &written)?, None),
            _ => package(attempt, &written, DeletionPolicies::Delete).await?,
        };
        Ok(Self {
            key,
            thing: SharedThing::BuiltIn(file),
            written,
            template,
            parameters: offered,
            placeholders: vec![],
            tags: BTreeMap::new(),
            role: None,
            share: Share::Region,
            zone: None,
            needs: Vec::from_iter(uploads),
        })
    }
}

/// Equal templates in two scenarios' folders are the same thing, so this goes by content.
pub(super) fn shared_thing(scenario: &Scenario, stack: &str) -> SharedThing {
    match scenario.templates.get(stack) {
        Some(template) => SharedThing::Template(digest(&*template.body)),
        None => SharedThing::Named(scenario.stacks[stack].template.to_string()),
    }
}

/// The stack that a flag names in place of the scenario's.
pub(super) async fn existing(attempt: &AttemptContext, key: &StackKey) -> Result<Option<Made>> {
    let Some(name) = attempt.engine.options.existing.get(key) else { return Ok(None) };
    let outputs =
        attempt.activity.awaiting_shared(attempt.target().stacks.existing_stack(&attempt.region, name)).await?;
    note_name(attempt, key, name);
    Ok(Some(Made { name: name.clone(), outputs: outputs.into(), ..Made::default() }))
}

/// A stack of the region's that takes no parameters.
pub(super) async fn simple(attempt: &AttemptContext, key: StackKey, file: &'static str) -> Result<Made> {
    if let Some(existing) = existing(attempt, &key).await? {
        return Ok(existing);
    }
    let request = StackRequest::built_in(attempt, key, file, Outputs::new()).await?;
    create(attempt, request).await.map_err(|failure| failure.fault)
}

/// Makes sure that something in the region carries the run's tags for as long as the attempt holds anything.
pub(crate) async fn mark_region(attempt: &AttemptContext) -> Result<()> {
    if attempt.resources.leases().iter().all(|lease| lease.resource().name().is_none()) {
        simple(attempt, StackKey::Marker, MARKER_TEMPLATE).await?;
    }
    Ok(())
}

pub(super) async fn create(attempt: &AttemptContext, request: StackRequest) -> Result<Made, StackFailure> {
    let StackRequest { key, thing, written, template, parameters, placeholders, tags, role, share, zone, mut needs } =
        request;
    let content = match &template {
        TemplateSource::Url(url) => digest(url),
        TemplateSource::Text { body, .. } => digest(&**body),
    };
    let (identity, folder) =
        (format!("{:?}", (content, &parameters, &placeholders, &tags, &role)), attempt.folder.clone());
    let (engine, region, short_name) = (attempt.engine.clone(), attempt.region.clone(), key.short_name().to_owned());
    let subject = if share == Share::Cell { Subject::Stack } else { Subject::SharedStack };
    needs.retain(|lease| share == Share::Cell || lease.is_shared());
    let spec = move |engine: &Engine| StackSpec {
        region,
        name: engine.name(&short_name),
        template,
        parameters,
        subject,
        placeholders,
        tags,
        role,
    };
    let resource = |spec: &StackSpec| Resource::Stack { region: spec.region.clone(), name: spec.name.clone() };
    if let (Share::Cell, StackKey::Declared(name)) = (share, &key) {
        let spec = spec(&engine);
        let turn = engine.turn(&spec.region).await;
        let lease = attempt.resources.own(resource(&spec), needs)?;
        note_name(attempt, &key, &spec.name);
        let own = OwnStack { spec: spec.clone(), lease: lease.clone(), template: written, is_busy: true };
        attempt.resources.set_own_stack(name, own.clone());
        let made = submit_and_wait(&engine, spec, lease, turn, folder).await;
        attempt.resources.set_own_stack(name, OwnStack { is_busy: false, ..own });
        return made;
    }
    let make = async move {
        let spec = spec(&engine);
        let turn = engine.turn(&spec.region).await;
        let lease = engine.intend(resource(&spec), None, needs)?;
        submit_and_wait(&engine, spec, lease, turn, folder).await.map_err(|failure| failure.fault)
    };
    let kind = SharedKind { thing, region: attempt.region.clone(), zone: zone.filter(|_| share == Share::Zone) };
    let making = attempt.engine.shared.lock().share(kind, identity, make);
    let made = attempt.activity.awaiting_shared(making).await?;
    attempt.resources.hold(made.lease.as_ref());
    note_name(attempt, &key, &made.name);
    Ok(made)
}

async fn submit_and_wait(
    engine: &Engine,
    spec: StackSpec,
    lease: Lease,
    turn: Option<OwnedSemaphorePermit>,
    logs: PathBuf,
) -> Result<Made, StackFailure> {
    let (stacks, submitted) = (engine.target.stacks.clone(), spec.clone());
    lease.creating(async move { stacks.submit_stack(&submitted).await }).await?;
    drop(turn);
    let outputs = match engine.target.stacks.await_stack(&spec).await {
        Ok(outputs) => outputs,
        Err(failure) => return Err(with_events_saved(engine, &spec, &logs, failure).await),
    };
    lease.created();
    Ok(Made { name: spec.name, outputs: outputs.into(), lease: Some(lease), stored: None })
}

fn note_name(attempt: &AttemptContext, key: &StackKey, name: &str) {
    attempt.resources.note_if_kept(|kept| drop(kept.stacks.insert(key.to_string(), name.to_owned())));
}
