//! Creates and updates stacks, and reads their outputs.

mod delete;
mod deleted;
mod events;
mod pace;
mod poller;
mod protected;
mod stack;
mod template;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use aws_sdk_cloudformation::types::{Capability, Parameter, StackStatus, Tag};
use shakedown_target::{Fault, Outputs, Phase, Problem, Result, StackFailure, StackSpec, Subject, TemplateSource};
use tokio::time::Instant;

use self::deleted::Deleted;
pub use self::events::explain;
use self::poller::Poller;
pub use self::poller::{Operation, Verb};
pub use self::stack::Stack;
use self::stack::is_busy;
pub use self::template::Shape;
use crate::api::{Api, CallError};
use crate::ledger::Kind;
use crate::lock;
use crate::region::Region;

const CAPABILITIES: [Capability; 3] =
    [Capability::CapabilityIam, Capability::CapabilityNamedIam, Capability::CapabilityAutoExpand];

pub struct Stacks {
    poller: Arc<Poller>,
    /// The stacks that this process has asked something of, by name.
    known: Mutex<HashMap<String, Known>>,
    deleted: Deleted,
}

#[derive(Clone)]
struct Known {
    operation: Operation,
    shape: Option<Shape>,
    /// The stack as the operation left it, and when that was read.
    settled: Option<(Stack, Instant)>,
}

impl Stacks {
    pub fn new(api: Arc<Api>) -> Self {
        Self { poller: Poller::new(api), known: Mutex::default(), deleted: Deleted::default() }
    }

    /// Notes an operation that CloudFormation has accepted.
    pub fn began(&self, name: &str, operation: Operation, shape: Option<Shape>) {
        lock(&self.known).insert(name.into(), Known { operation, shape, settled: None });
    }

    /// The stack once it rests, or `None` if there is none.
    pub async fn settled(&self, api: &Api, name: &str) -> Result<Option<Stack>> {
        let known = lock(&self.known).get(name).map(|known| known.operation.clone());
        let operation = match known {
            Some(operation) => operation,
            None => match Stack::describe(api, name).await? {
                Some(stack) if is_busy(stack.status.as_str()) => Operation::new(&stack.id, Verb::Update, None),
                stack => return Ok(stack.filter(|stack| !stack.is_deleted())),
            },
        };
        let stack = self.poller.settle(&operation).await?;
        if let Some(known) = lock(&self.known).get_mut(name) {
            known.settled = stack.clone().map(|stack| (stack, Instant::now()));
        }
        Ok(stack)
    }
}

impl Region {
    pub async fn submit_stack(&self, spec: &StackSpec) -> Result<(), StackFailure> {
        let name = &spec.name;
        self.hide_no_echo(spec).await;
        let (body, url) = body_and_url(&spec.template);
        let (tags, token) = (self.context.tags(), token());
        let send = || {
            (self.api.cloudformation().create_stack())
                .stack_name(name)
                .set_template_body(body.map(Into::into))
                .set_template_url(url.map(Into::into))
                .set_parameters(parameters(spec))
                .set_capabilities(Some(CAPABILITIES.into()))
                .set_tags(Some(tags.iter().map(|(key, value)| tag(key, value)).collect()))
                .client_request_token(&token)
                // What failed stays to be looked at, and is then deleted in one pass instead of two.
                .disable_rollback(true)
                .send()
        };
        tracing::info!("creating stack {name} in {}", self.name);
        let id = match self.api.call("cloudformation:CreateStack", send).await {
            Ok(reply) => reply.stack_id.unwrap_or_else(|| name.clone()),
            // The reply to an earlier try may have been lost.
            Err(error) if error.is("AlreadyExistsException") || error.is("TokenAlreadyExistsException") => {
                self.own_stack(name).await?.ok_or_else(|| error.cannot(format_args!("create stack {name}")))?.id
            }
            Err(error) => {
                self.ledger.failed(Kind::Stack, name, &error);
                return Err(refusal(&error, "create", spec));
            }
        };
        self.ledger.made(Kind::Stack, name, &id);
        let shape = body.map(Shape::of);
        self.stacks.began(name, Operation::new(&id, Verb::Create, shape.and_then(|shape| shape.family)), shape);
        Ok(())
    }

    pub async fn await_stack(&self, spec: &StackSpec) -> Result<Outputs, StackFailure> {
        let name = &spec.name;
        let stack = self.stacks.settled(&self.api, name).await?;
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
        tracing::info!("updating stack {name} in {}", self.name);
        match self.api.call("cloudformation:UpdateStack", send).await {
            Ok(_) => {}
            Err(error) if error.is("TokenAlreadyExistsException") => {}
            Err(error) if error.message.contains("No updates are to be performed") => {
                return Ok(self.outputs(before, spec.subject).await?);
            }
            Err(error) => return Err(refusal(&error, "update", spec)),
        }
        self.stacks.began(name, Operation::update(&before, None), Some(Shape::UNKNOWN));
        self.await_stack(spec).await
    }

    pub async fn existing_stack(&self, name: &str) -> Result<Outputs> {
        let unusable = |why| {
            Phase::Provisioning(Subject::SharedStack)
                .fault(Problem::WrongAnswer, format!("cannot use stack {name} in {}: {why}", self.name))
        };
        let stack = self.stacks.settled(&self.api, name).await?.ok_or_else(|| unusable("it does not exist".into()))?;
        match stack.status {
            StackStatus::UpdateRollbackComplete | StackStatus::ImportRollbackComplete => {
                self.outputs(stack, Subject::SharedStack).await
            }
            _ if stack.succeeded() => self.outputs(stack, Subject::SharedStack).await,
            status => Err(unusable(format!("it is {status}"))),
        }
    }

    /// The stack of this name, if this run made it.
    pub async fn own_stack(&self, name: &str) -> Result<Option<Stack>> {
        Ok(self.find_stack(name).await?.filter(|stack| stack.tags.run() == Some(&self.context.id)))
    }

    pub async fn find_stack(&self, name: &str) -> Result<Option<Stack>> {
        let look = |id: Option<String>| async move { Stack::describe(&self.api, id.as_deref().unwrap_or(name)).await };
        self.ledger.find(Kind::Stack, name, look).await
    }

    /// Only CloudFormation can read a template that is given by URL.
    async fn hide_no_echo(&self, spec: &StackSpec) {
        let (TemplateSource::Url(url), false) = (&spec.template, spec.parameters.is_empty()) else { return };
        let send = || self.api.cloudformation().get_template_summary().template_url(url).send();
        match self.api.call("cloudformation:GetTemplateSummary", send).await {
            Ok(summary) => (summary.parameters().iter())
                .filter(|parameter| parameter.no_echo == Some(true))
                .filter_map(|parameter| spec.parameters.get(parameter.parameter_key()?))
                .for_each(|value| self.context.secrets.add(value)),
            Err(error) => {
                tracing::warn!("every parameter of {} is hidden, since any may be NoEcho: {error}", spec.name);
                spec.parameters.values().for_each(|value| self.context.secrets.add(value));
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
