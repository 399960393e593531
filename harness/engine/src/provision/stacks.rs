//! Gives an attempt its stacks: its own, shared ones, and those named by flag.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use shakedown_input::Located;
use shakedown_journal::Resource;
use shakedown_scenario::{ChosenTemplate, Scenario, Scope, Share, Text};
use shakedown_target::{Outputs, Result, StackFailure, StackSpec, Subject, TemplateSource};
use tokio::sync::OwnedSemaphorePermit;

use crate::attempt::AttemptContext;
use crate::engine::Engine;
use crate::evaluation::render;
use crate::leases::Lease;
use crate::options::StackKey;
use crate::shared::{Made, SharedKind, SharedThing};

pub(super) const MARKER_TEMPLATE: &str = "marker.yaml";

pub(super) struct StackRequest {
    pub key: StackKey,
    pub thing: SharedThing,
    pub template: TemplateSource,
    /// Where the template has been put, if it is too large for a request.
    pub uploaded: Option<String>,
    pub parameters: BTreeMap<String, String>,
    pub placeholders: Vec<String>,
    pub share: Share,
    pub zone: Option<String>,
    pub needs: Vec<Lease>,
}

impl StackRequest {
    /// For one of the project's templates, shared in its region. It gets those of `offered` that it declares.
    pub fn built_in(attempt: &AttemptContext, key: StackKey, file: &'static str, mut offered: Outputs) -> Result<Self> {
        let template = attempt.engine.project.template(file, None)?;
        offered.retain(|key, _| template.declares.parameters.contains_key(key));
        Ok(Self {
            key,
            thing: SharedThing::BuiltIn(file),
            template: source(attempt, &ChosenTemplate::File(template))?,
            uploaded: None,
            parameters: offered,
            placeholders: vec![],
            share: Share::Region,
            zone: None,
            needs: vec![],
        })
    }
}

/// Equal templates in two scenarios' folders are the same thing, so this goes by content.
pub(super) fn shared_thing(scenario: &Scenario, stack: &str) -> SharedThing {
    match scenario.templates.get(stack) {
        Some(template) => SharedThing::Template(digest(&template.body)),
        None => SharedThing::Named(scenario.stacks[stack].template.to_string()),
    }
}

pub(super) fn digest(text: &str) -> u64 {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}

pub(super) fn declared_template(attempt: &AttemptContext, stack: &str, scope: &Scope) -> Result<ChosenTemplate> {
    let written = render(&attempt.scenario.stacks[stack].template, scope)?;
    Ok(attempt.scenario.choose_template(&attempt.engine.project, stack, &written, scope)?)
}

/// What the target builds from the template.
pub(super) fn source(attempt: &AttemptContext, template: &ChosenTemplate) -> Result<TemplateSource> {
    let text = |(path, body)| TemplateSource::Text { path, body };
    let (own, twin) = match template {
        ChosenTemplate::Url(url) => (TemplateSource::Url(url.clone()), None),
        ChosenTemplate::File(file) => (text((file.path.clone(), file.body.clone())), file.twin.clone().map(text)),
    };
    attempt.target().stacks.choose_template(own, twin)
}

/// Fills in the parameters of a declared stack, and hides those that its template calls secret.
pub(super) fn parameters(
    attempt: &AttemptContext,
    template: &ChosenTemplate,
    given: &IndexMap<String, Located<Text>>,
    scope: &Scope,
) -> Result<BTreeMap<String, String>> {
    let parameters = given.iter().map(|(key, text)| Ok((key.clone(), render(text, scope)?)));
    let parameters: BTreeMap<_, _> = parameters.collect::<Result<_>>()?;
    let ChosenTemplate::File(template) = template else { return Ok(parameters) };
    for (key, declared) in &template.declares.parameters {
        if let Some(secret) = parameters.get(key).or(declared.default.as_ref()).filter(|_| declared.no_echo) {
            attempt.secrets().add(secret);
        }
    }
    Ok(parameters)
}

/// The stack that a flag names in place of the scenario's.
pub(super) async fn existing(attempt: &AttemptContext, key: &StackKey) -> Result<Option<Made>> {
    let Some(name) = attempt.engine.options.existing.get(key) else { return Ok(None) };
    let outputs =
        attempt.activity.awaiting_shared(attempt.target().stacks.existing_stack(&attempt.region, name)).await?;
    note_name(attempt, key, name);
    Ok(Some(Made { name: name.clone(), outputs: outputs.into(), lease: None }))
}

/// A stack of the region's that takes no parameters.
pub(super) async fn simple(attempt: &AttemptContext, key: StackKey, file: &'static str) -> Result<Made> {
    if let Some(existing) = existing(attempt, &key).await? {
        return Ok(existing);
    }
    let request = StackRequest::built_in(attempt, key, file, Outputs::new())?;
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
    let StackRequest { key, thing, template, uploaded, parameters, placeholders, share, zone, mut needs } = request;
    let content = match &template {
        TemplateSource::Url(url) => digest(url),
        TemplateSource::Text { body, .. } => digest(body),
    };
    let identity = (parameters.clone(), placeholders.clone(), Some(content));
    let template = uploaded.map_or(template, TemplateSource::Url);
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
    };
    let resource = |spec: &StackSpec| Resource::Stack { region: spec.region.clone(), name: spec.name.clone() };
    if let (Share::Cell, StackKey::Declared(name)) = (share, &key) {
        let spec = spec(&engine);
        let turn = engine.turn(&spec.region).await;
        let lease = attempt.resources.own(resource(&spec), needs)?;
        note_name(attempt, &key, &spec.name);
        attempt.resources.set_own_stack(name, spec.clone(), lease.clone());
        return submit_and_wait(&engine, spec, lease, turn).await;
    }
    let make = async move {
        let spec = spec(&engine);
        let turn = engine.turn(&spec.region).await;
        let lease = engine.intend(resource(&spec), None, needs)?;
        submit_and_wait(&engine, spec, lease, turn).await.map_err(|failure| failure.fault)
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
) -> Result<Made, StackFailure> {
    let (stacks, submitted) = (engine.target.stacks.clone(), spec.clone());
    lease.creating(async move { stacks.submit_stack(&submitted).await }).await?;
    drop(turn);
    let outputs = engine.target.stacks.await_stack(&spec).await?;
    lease.created();
    Ok(Made { name: spec.name, outputs: outputs.into(), lease: Some(lease) })
}

fn note_name(attempt: &AttemptContext, key: &StackKey, name: &str) {
    attempt.resources.note_if_kept(|kept| drop(kept.stacks.insert(key.to_string(), name.to_owned())));
}
