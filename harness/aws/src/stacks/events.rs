//! What a stack's events say: why it failed, and what its deletion left.

use aws_sdk_cloudformation::types::{EventFilter, HookFailureMode, OperationEvent, StackEvent};
use itertools::Itertools;
use jiff::Timestamp;
use shakedown_target::{Fault, Phase, Result, RootCause, StackFailure, Subject};

use super::stack::Stack;
use crate::api::{Api, CallError, one_line};
use crate::tags::timestamp;

const STACK: &str = "AWS::CloudFormation::Stack";

#[derive(Clone, Debug)]
pub struct Event {
    /// The logical id, after those of the nested stacks that hold it: `Network/Gateway`.
    pub path: String,
    pub physical_id: String,
    pub resource_type: String,
    pub status: String,
    pub reason: String,
    at: Option<Timestamp>,
}

impl From<StackEvent> for Event {
    fn from(event: StackEvent) -> Self {
        Self {
            path: event.logical_resource_id.unwrap_or_default(),
            physical_id: event.physical_resource_id.unwrap_or_default(),
            resource_type: event.resource_type.unwrap_or_default(),
            status: event.resource_status.map(|status| status.to_string()).unwrap_or_default(),
            reason: one_line(&event.resource_status_reason.unwrap_or_default()),
            at: event.timestamp.and_then(timestamp),
        }
    }
}

impl Event {
    fn nested_stack(&self, within: &str) -> Option<&str> {
        let id = self.physical_id.as_str();
        (self.resource_type == STACK && id != within && id.starts_with("arn:")).then_some(id)
    }

    fn inside(self, parent: &Self) -> Self {
        Self { path: format!("{}/{}", parent.path, self.path), ..self }
    }

    /// `Bucket (AWS::S3::Bucket my-bucket)`.
    pub fn resource(&self) -> String {
        format!("{} ({})", self.path, format!("{} {}", self.resource_type, self.physical_id).trim_end())
    }
}

/// The events since the stack itself last entered one of `starts`, oldest first.
async fn since(api: &Api, id: &str, starts: &[&str]) -> Result<Vec<Event>> {
    let is_start = |event: &Event| event.physical_id == id && starts.contains(&event.status.as_str());
    let events = api.pages_until(
        "cloudformation:DescribeStackEvents",
        |token| api.cloudformation().describe_stack_events().stack_name(id).set_next_token(token).send(),
        |page| (page.stack_events.map(|events| events.into_iter().map(Event::from).collect()), page.next_token),
        |events, _| events.iter().any(is_start),
    );
    let events = events.await.map_err(|error| error.cannot(format_args!("read the events of {id}")))?;
    let mut events: Vec<_> = events.into_iter().take_while(|event| !is_start(event)).collect();
    events.reverse();
    Ok(events)
}

pub async fn event_log(api: &Api, id: &str) -> Result<String> {
    let line = |event: Event| {
        let line =
            format!("{:.3} {} {} {}", event.at.unwrap_or_default(), event.status, event.resource(), event.reason);
        format!("{}\n", line.trim_end())
    };
    Ok(with_nested(api, id).await?.into_iter().sorted_by_key(|event| event.at).map(line).collect())
}

async fn with_nested(api: &Api, id: &str) -> Result<Vec<Event>> {
    let mut events = since(api, id, &[]).await?;
    let nested = events.iter().filter(|event| event.nested_stack(id).is_some());
    for stack in nested.unique_by(|event| &event.physical_id).cloned().collect_vec() {
        let inner = Box::pin(with_nested(api, &stack.physical_id)).await?;
        events.extend(inner.into_iter().filter(|it| it.physical_id != stack.physical_id).map(|it| it.inside(&stack)));
    }
    Ok(events)
}

/// The failures of the last creation or update, the root cause first.
async fn failures(api: &Api, id: &str) -> Result<Vec<Event>> {
    let events = since(api, id, &["CREATE_IN_PROGRESS", "UPDATE_IN_PROGRESS"]).await?;
    // A stack that fails before any resource does, in a transform for one, tells why as it starts to roll back.
    let telling = |event: &Event| {
        event.status.ends_with("_FAILED") || event.status.ends_with("ROLLBACK_IN_PROGRESS") && !event.reason.is_empty()
    };
    let mut failures: Vec<_> = events.into_iter().filter(telling).collect();
    let cancelled =
        |event: &Event| matches!(&*event.reason, "Resource creation cancelled" | "Resource update cancelled");
    failures.sort_by_key(|event| (event.physical_id == id, cancelled(event)));
    if let Some(first) = failures.first().cloned()
        && let Some(nested) = first.nested_stack(id)
    {
        let inner = Box::pin(self::failures(api, nested)).await?;
        failures.splice(..0, inner.into_iter().filter(|it| it.physical_id != nested).map(|it| it.inside(&first)));
    }
    Ok(failures)
}

/// What CloudFormation found wrong before it began the last operation. The stack's own events do not have that.
async fn failed_validations(api: &Api, id: &str) -> Result<Vec<Event>, CallError> {
    let request = api.cloudformation().describe_events().stack_name(id);
    let request = request.filters(EventFilter::builder().failed_events(true).build());
    let events = api.pages(
        "cloudformation:DescribeEvents",
        |token| request.clone().set_next_token(token).send(),
        |page| (page.operation_events, page.next_token),
    );
    let events = events.await?;
    let last = events.iter().max_by_key(|event| event.timestamp).and_then(|event| event.operation_id.clone());
    let refused = |event: OperationEvent| {
        (event.operation_id == last && event.validation_failure_mode != Some(HookFailureMode::Warn)).then_some(())?;
        let place = event.validation_path.map(|path| format!(" (at {path})")).unwrap_or_default();
        Some(Event {
            reason: one_line(&event.validation_status_reason?) + &place,
            path: event.logical_resource_id.unwrap_or_default(),
            physical_id: event.physical_resource_id.unwrap_or_default(),
            resource_type: event.resource_type.unwrap_or_default(),
            status: "VALIDATION_FAILED".into(),
            at: event.timestamp.and_then(timestamp),
        })
    };
    Ok(events.into_iter().filter_map(refused).collect())
}

/// Explains a stack that settled in a failed state.
pub async fn explain(api: &Api, stack: &Stack, name: &str, subject: Subject) -> StackFailure {
    let status = stack.status.to_string();
    let mut failures = match failures(api, &stack.id).await {
        Ok(failures) => failures,
        // Without the events, a lack of capacity cannot be ruled out.
        Err(fault) => return Fault { summary: format!("{name} is {status}, but we {fault}"), ..fault }.into(),
    };
    let mut told = failures.iter().map(|event| &event.reason).chain(&stack.reason);
    if told.any(|reason| reason.contains("DescribeEvents") || reason.contains("EarlyValidation")) {
        match failed_validations(api, &stack.id).await {
            Ok(validations) => drop(failures.splice(..0, validations)),
            Err(error) => tracing::warn!("cannot read why {name} failed its validation: {error}"),
        }
    }
    let root = match failures.first().cloned() {
        Some(event) => {
            RootCause { status, resource: event.path, resource_type: event.resource_type, reason: event.reason }
        }
        None => {
            let reason = one_line(stack.reason.as_deref().unwrap_or("CloudFormation gave no reason"));
            RootCause { status, resource: stack.name.clone(), resource_type: STACK.into(), reason }
        }
    };
    let RootCause { status, resource, resource_type, reason } = &root;
    let line = |event: &Event| format!("{} {}: {}", event.status, event.resource(), event.reason);
    let fault =
        Phase::Provisioning(subject).refusal(format_args!("{name} is {status}: {resource} ({resource_type})"), reason);
    let fault = fault
        .detail(&stack.id)
        .detail(failures.iter().filter(|it| !it.reason.is_empty()).take(20).map(line).join("\n"));
    StackFailure { fault, root: Some(root.into()) }
}

/// The resources that the last deletion failed on, in nested stacks too.
pub async fn stuck(api: &Api, id: &str) -> Result<Vec<Event>> {
    let mut stuck = vec![];
    let events = since(api, id, &["DELETE_IN_PROGRESS"]).await?;
    for event in events.into_iter().filter(|event| event.status == "DELETE_FAILED" && event.physical_id != id) {
        let inner = match event.nested_stack(id) {
            Some(nested) => Box::pin(self::stuck(api, nested)).await?,
            None => vec![],
        };
        match inner.is_empty() {
            true => stuck.push(event),
            false => stuck.extend(inner.into_iter().map(|inner| inner.inside(&event))),
        }
    }
    Ok(stuck)
}

/// The resources that a deleted stack, or one nested in it, let go of without deleting: also in an earlier update.
pub async fn retained(api: &Api, id: &str) -> Result<Vec<Event>> {
    let events = since(api, id, &[]).await?;
    let skipped = events.iter().filter(|event| event.status == "DELETE_SKIPPED" && !event.physical_id.is_empty());
    // SAM and the CDK retain a function's versions, which go with the function all the same.
    let went_with_its_function = |version: &Event| {
        let is_its = |it: &Event| version.physical_id.contains(&format!(":function:{}:", it.physical_id));
        version.resource_type == "AWS::Lambda::Version"
            && events.iter().any(|it| it.status == "DELETE_COMPLETE" && is_its(it))
    };
    let skipped = skipped.filter(|event| !went_with_its_function(event));
    let mut retained: Vec<_> = skipped.unique_by(|event| &event.physical_id).cloned().collect();
    let deleted = events.iter().filter(|event| event.status == "DELETE_COMPLETE" && event.nested_stack(id).is_some());
    for nested in deleted.unique_by(|event| &event.physical_id).collect_vec() {
        let inner = Box::pin(self::retained(api, &nested.physical_id)).await?;
        retained.extend(inner.into_iter().map(|inner| inner.inside(nested)));
    }
    Ok(retained)
}
