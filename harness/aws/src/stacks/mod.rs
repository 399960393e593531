//! Creates and updates stacks, and reads their outputs.

mod content;
mod delete;
mod deleted;
mod events;
mod pace;
mod poller;
mod protected;
mod stack;
mod tagged;
mod template;

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_cloudformation::types::{Capability, Parameter, StackStatus, Tag};
use parking_lot::Mutex;
use shakedown_target::{Fault, Outputs, Phase, Problem, Result, StackFailure, StackSpec, Subject, TemplateSource};
use tokio::time::Instant;

pub use self::delete::StackRemover;
pub use self::events::{event_log, explain};
use self::poller::Poller;
pub use self::poller::{Operation, Verb};
pub use self::stack::Stack;
use self::stack::is_busy;
pub use self::tagged::with_tagged_stacks;
pub use self::template::TemplateShape;
use crate::api::{Api, CallError};
use crate::creations::Creations;
use crate::file_systems::FileSystemClient;

const CAPABILITIES: [Capability; 3] =
    [Capability::CapabilityIam, Capability::CapabilityNamedIam, Capability::CapabilityAutoExpand];

pub struct StackClient {
    api: Arc<Api>,
    file_systems: Arc<FileSystemClient>,
    poller: Arc<Poller>,
    pub creations: Creations,
    /// The stacks that this process has asked something of, by name.
    known: Mutex<HashMap<String, KnownStack>>,
}

#[derive(Clone)]
struct KnownStack {
    operation: Operation,
    shape: Option<TemplateShape>,
    /// The stack as the operation left it, and when that was read.
    settled: Option<(Stack, Instant)>,
}

impl StackClient {
    pub fn new(api: Arc<Api>, file_systems: Arc<FileSystemClient>, is_emulated: bool) -> Self {
        let (poller, creations) = (Poller::new(api.clone(), is_emulated), Creations::new(&api.context));
        Self { api, file_systems, poller, creations, known: Mutex::default() }
    }

    /// Notes an operation that CloudFormation has accepted.
    pub fn began(&self, name: &str, operation: Operation, shape: Option<TemplateShape>) {
        self.known.lock().insert(name.into(), KnownStack { operation, shape, settled: None });
    }

    /// The stack once it rests, or `None` if there is none.
    pub async fn settled(&self, name: &str) -> Result<Option<Stack>> {
        let known = self.known.lock().get(name).map(|known| known.operation.clone());
        let operation = match known {
            Some(operation) => operation,
            None => match Stack::describe(&self.api, name).await? {
                Some(stack) if is_busy(stack.status.as_str()) => Operation::new(&stack.id, Verb::Update, None),
                stack => return Ok(stack.filter(|stack| !stack.is_deleted())),
            },
        };
        let stack = self.poller.settle(&operation).await?;
        if let Some(known) = self.known.lock().get_mut(name) {
            known.settled = stack.clone().map(|stack| (stack, Instant::now()));
        }
        Ok(stack)
    }

    pub async fn submit_stack(&self, spec: &StackSpec, role: Option<String>) -> Result<(), StackFailure> {
        let name = &spec.name;
        self.hide_no_echo(spec).await;
        let (body, url) = body_and_url(&spec.template);
        let (mut tags, token) = (self.api.context.tags(), token());
        tags.extend(spec.tags.clone());
        let send = || {
            (self.api.cloudformation().create_stack())
                .stack_name(name)
                .set_template_body(body.map(Into::into))
                .set_template_url(url.map(Into::into))
                .set_parameters(parameters(spec))
                .set_capabilities(Some(CAPABILITIES.into()))
                .set_tags(Some(tags.iter().map(|(key, value)| tag(key, value)).collect()))
                .set_role_arn(role.clone())
                .client_request_token(&token)
                // What failed stays to be looked at, and is then deleted in one pass instead of two.
                .disable_rollback(true)
                .send()
        };
        tracing::info!("creating stack {name} in {}", self.api.region);
        let id = match self.api.call("cloudformation:CreateStack", send).await {
            Ok(reply) => reply.stack_id.unwrap_or_else(|| name.clone()),
            // The reply to an earlier try may have been lost.
            Err(error) if error.is("AlreadyExistsException") || error.is("TokenAlreadyExistsException") => {
                self.own_stack(name).await?.ok_or_else(|| error.cannot(format_args!("create stack {name}")))?.id
            }
            Err(error) => {
                self.creations.failed(name, &error);
                return Err(refusal(&error, "create", spec));
            }
        };
        self.creations.made(name, &id);
        let shape = body.map(TemplateShape::of);
        self.began(name, Operation::new(&id, Verb::Create, shape.and_then(|shape| shape.family)), shape);
        Ok(())
    }

    pub async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        let name = &spec.name;
        let stack = self.settled(name).await?;
        let stack = stack.ok_or_else(|| Fault::cannot(format_args!("wait for stack {name}"), "it was deleted"))?;
        tracing::info!("stack {name} is {}", stack.status);
        if !stack.succeeded() {
            return Err(explain(&self.api, &stack, &format!("stack {name}"), spec.subject).await);
        }
        Ok(self.outputs(stack, spec.subject).await?)
    }

    pub async fn update_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        let name = &spec.name;
        let before = Stack::describe(&self.api, name).await?;
        let before = before.ok_or_else(|| Fault::cannot(format_args!("update stack {name}"), "it does not exist"))?;
        self.hide_no_echo(spec).await;
        let (body, url) = body_and_url(&spec.template);
        let token = token();
        let send = || {
            (self.api.cloudformation().update_stack())
                .stack_name(&before.id)
                .set_template_body(body.map(Into::into))
                .set_template_url(url.map(Into::into))
                .set_parameters(parameters(spec))
                .set_capabilities(Some(CAPABILITIES.into()))
                // The tags that are not repeated are removed.
                .set_tags(Some(before.tags.iter().map(|(key, value)| tag(key, value)).collect()))
                .client_request_token(&token)
                .retain_except_on_create(true)
                .send()
        };
        tracing::info!("updating stack {name} in {}", self.api.region);
        match self.api.call("cloudformation:UpdateStack", send).await {
            Ok(_) => {}
            Err(error) if error.is("TokenAlreadyExistsException") => {}
            Err(error) if error.message.contains("No updates are to be performed") => {
                return Ok(self.outputs(before, spec.subject).await?);
            }
            Err(error) => return Err(refusal(&error, "update", spec)),
        }
        self.began(name, Operation::update(&before, None), Some(TemplateShape::UNKNOWN));
        self.await_stack(spec).await
    }

    pub async fn existing_stack(&self, name: &str) -> Result<Outputs> {
        let unusable = |why| {
            Phase::Provisioning(Subject::SharedStack)
                .fault(Problem::WrongAnswer, format!("cannot use stack {name} in {}: {why}", self.api.region))
        };
        let stack = self.settled(name).await?.ok_or_else(|| unusable("it does not exist".into()))?;
        match stack.status {
            StackStatus::UpdateRollbackComplete | StackStatus::ImportRollbackComplete => {
                self.outputs(stack, Subject::SharedStack).await
            }
            _ if stack.succeeded() => self.outputs(stack, Subject::SharedStack).await,
            status => Err(unusable(format!("it is {status}"))),
        }
    }

    async fn outputs(&self, stack: Stack, subject: Subject) -> Result<Outputs> {
        self.file_systems.add_facts(&stack.id, stack.outputs, &stack.parameter_values, subject).await
    }

    /// The stack of this name, if this run made it.
    pub async fn own_stack(&self, name: &str) -> Result<Option<Stack>> {
        Ok(self.find_stack(name).await?.filter(|stack| stack.tags.run() == Some(&self.api.context.id)))
    }

    pub async fn find_stack(&self, name: &str) -> Result<Option<Stack>> {
        let look = |id: Option<String>| async move { Stack::describe(&self.api, id.as_deref().unwrap_or(name)).await };
        self.creations.find(name, look).await
    }

    /// Only CloudFormation can read a template that is given by URL.
    async fn hide_no_echo(&self, spec: &StackSpec) {
        let (TemplateSource::Url(url), false) = (&spec.template, spec.parameters.is_empty()) else { return };
        let send = || self.api.cloudformation().get_template_summary().template_url(url).send();
        match self.api.call("cloudformation:GetTemplateSummary", send).await {
            Ok(summary) => (summary.parameters().iter())
                .filter(|parameter| parameter.no_echo == Some(true))
                .filter_map(|parameter| spec.parameters.get(parameter.parameter_key()?))
                .for_each(|value| self.api.context.secrets.add(value)),
            Err(error) => {
                tracing::warn!("every parameter of {} is hidden, since any may be NoEcho: {error}", spec.name);
                spec.parameters.values().for_each(|value| self.api.context.secrets.add(value));
            }
        }
    }
}

/// A request that CloudFormation finds wrong is the stack's own failure.
fn refusal(error: &CallError, verb: &str, spec: &StackSpec) -> StackFailure {
    let action = format!("{verb} stack {}", spec.name);
    match error.is("ValidationError") {
        true => StackFailure::refused(spec.subject, format_args!("cannot {action}"), error.to_string()),
        false => error.cannot(action).into(),
    }
}

fn body_and_url(template: &TemplateSource) -> (Option<&str>, Option<&str>) {
    match template {
        TemplateSource::Text { body, .. } => (Some(body), None),
        TemplateSource::Url(url) => (None, Some(url)),
    }
}

fn parameters(spec: &StackSpec) -> Option<Vec<Parameter>> {
    let parameter = |(key, value)| Parameter::builder().parameter_key(key).parameter_value(value).build();
    (!spec.parameters.is_empty()).then(|| spec.parameters.iter().map(parameter).collect())
}

fn tag(key: &str, value: &str) -> Tag {
    Tag::builder().key(key).value(value).build()
}

fn token() -> String {
    format!("shakedown-{:032x}", fastrand::u128(..))
}
