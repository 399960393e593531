//! The fake's stacks. Each is a list of events, some of which lie ahead.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::wire::{Answer, Call, refuse};
use super::{World, date};
use crate::REGION;

const STACK: &str = "AWS::CloudFormation::Stack";

#[derive(Clone, Default)]
pub struct Plan {
    pub seconds: f64,
    pub deletion_seconds: f64,
    /// How the next creation or update fails.
    pub failure: Option<Failure>,
    pub outputs: Vec<(&'static str, &'static str)>,
    /// When its mount target is made.
    pub mount_target: Option<f64>,
    pub obstacle: Option<Obstacle>,
    /// The name of a bucket that its deletion skips.
    pub retains: Option<&'static str>,
    /// A nested stack, which fails, is stuck or retains in its place.
    pub nested: Option<Box<Plan>>,
}

impl Plan {
    pub fn taking(seconds: f64) -> Self {
        Self { seconds, deletion_seconds: 10.0, ..Self::default() }
    }

    pub fn failing(resource: &'static str, reason: &'static str) -> Self {
        Self { failure: Some(Failure { resource, reason }), ..Self::taking(30.0) }
    }

    pub fn stuck(obstacle: Obstacle) -> Self {
        Self { obstacle: Some(obstacle), ..Self::taking(30.0) }
    }

    pub fn around(nested: Self) -> Self {
        Self { nested: Some(nested.into()), ..Self::taking(30.0) }
    }
}

#[derive(Clone)]
pub struct Failure {
    pub resource: &'static str,
    pub reason: &'static str,
}

/// What makes a deletion fail.
#[derive(Clone, Copy)]
pub enum Obstacle {
    Objects(&'static str),
    MountTargets(&'static str),
    UsedBy(&'static str),
    Lasting,
}

#[derive(Clone, Default)]
struct Event {
    at: f64,
    resource: String,
    physical: String,
    kind: &'static str,
    status: String,
    reason: &'static str,
}

#[derive(Clone, Default)]
pub struct Stack {
    pub id: String,
    pub name: String,
    pub tags: BTreeMap<String, String>,
    pub parameters: BTreeMap<String, String>,
    pub plan: Plan,
    pub termination_protection: bool,
    region: String,
    template: String,
    tokens: Vec<String>,
    parent: Option<String>,
    child: Option<usize>,
    events: Vec<Event>,
}

impl Stack {
    /// Empty before it exists.
    pub fn status(&self, at: f64) -> &str {
        self.own().rfind(|event| event.at <= at).map_or("", |event| &event.status)
    }

    pub fn entered(&self, status: &str) -> Option<f64> {
        self.own().rfind(|event| event.status == status).map(|event| event.at)
    }

    fn own(&self) -> impl DoubleEndedIterator<Item = &Event> {
        self.events.iter().filter(|event| event.physical == self.id)
    }

    fn enter(&mut self, at: f64, status: &str) {
        self.tell(at, (&self.name.clone(), &self.id.clone(), STACK), status, "");
    }

    fn tell(&mut self, at: f64, what: (&str, &str, &'static str), status: &str, reason: &'static str) {
        let (resource, physical, kind) = (what.0.into(), what.1.into(), what.2);
        self.events.push(Event { at, resource, physical, kind, status: status.into(), reason });
    }

    fn summary(&self, at: f64) -> Value {
        let created = date(self.events[0].at);
        json!({"StackId": self.id, "StackName": self.name, "StackStatus": self.status(at), "CreationTime": created})
    }

    fn description(&self, at: f64) -> Value {
        let members = |pairs: Vec<(&str, &str)>, key: &str, value: &str| json!({"member": pairs.iter().map(|pair| json!({key: pair.0, value: pair.1})).collect::<Value>()});
        fn texts(map: &BTreeMap<String, String>) -> Vec<(&str, &str)> {
            map.iter().map(|(key, value)| (key.as_str(), value.as_str())).collect()
        }
        let updated = self.own().rfind(|event| event.at <= at && event.status == "UPDATE_IN_PROGRESS");
        let mut description = self.summary(at);
        description["Tags"] = members(texts(&self.tags), "Key", "Value");
        description["Parameters"] = members(texts(&self.parameters), "ParameterKey", "ParameterValue");
        description["Outputs"] = members(self.plan.outputs.clone(), "OutputKey", "OutputValue");
        description["LastUpdatedTime"] = json!(updated.map(|event| date(event.at)));
        description["ParentId"] = json!(self.parent);
        description["EnableTerminationProtection"] = json!(self.termination_protection);
        description
    }
}

impl World {
    pub fn stack(&mut self, name: &str) -> &mut Stack {
        self.stacks.iter_mut().rfind(|stack| stack.name == name).unwrap()
    }

    pub fn status(&self, name: &str) -> &str {
        self.stacks.iter().rfind(|stack| stack.name == name).unwrap().status(self.now)
    }

    /// A stack that somebody else made, resting in `status`.
    pub fn foreign(&mut self, name: &str, status: &str) -> &mut Stack {
        let (index, now) = (self.add(REGION, name, Plan::taking(0.0)), self.now);
        self.stacks[index].enter(now, status);
        &mut self.stacks[index]
    }

    pub(super) fn cloudformation(&mut self, call: &Call) -> Answer {
        let (key, seen) = (call.get("StackName"), (self.now - self.lag).max(0.0));
        let named = |stack: &Stack| stack.name == key && stack.region == call.region;
        let found =
            self.stacks.iter().position(|it| it.id == key || named(it) && it.status(self.now) != "DELETE_COMPLETE");
        let visible = self.stacks.iter().rev().filter(|it| it.region == call.region && !it.status(seen).is_empty());
        let missing = || refuse(400, "ValidationError", format!("Stack with id {key} does not exist"));
        match (call.action.as_str(), found) {
            ("CreateStack", None) => self.create(call),
            ("CreateStack", Some(_)) => refuse(400, "AlreadyExistsException", format!("Stack [{key}] already exists")),
            ("ListStacks", _) => {
                let wanted = call.list("StackStatusFilter.member");
                let (page, next) = call.page(visible.filter(|stack| wanted.contains(&stack.status(seen))), 100);
                let page: Value = page.iter().map(|stack| stack.summary(seen)).collect();
                Ok(json!({"StackSummaries": {"member": page}, "NextToken": next}))
            }
            ("DescribeStacks", None) if key.is_empty() => {
                let (page, next) = call.page(visible.filter(|stack| stack.status(seen) != "DELETE_COMPLETE"), 100);
                let page: Value = page.iter().map(|stack| stack.description(seen)).collect();
                Ok(json!({"Stacks": {"member": page}, "NextToken": next}))
            }
            ("GetTemplateSummary", _) => {
                let parameter = |name: &str| json!({"ParameterKey": name, "NoEcho": name == "Password"});
                Ok(json!({"Parameters": {"member": [parameter("Password"), parameter("User")]}}))
            }
            (_, None) => missing(),
            ("DescribeStacks", Some(index)) if self.stacks[index].status(seen).is_empty() => missing(),
            ("DescribeStacks", Some(index)) => Ok(json!({"Stacks": {"member": self.stacks[index].description(seen)}})),
            ("GetTemplate", Some(index)) => Ok(json!({"TemplateBody": self.stacks[index].template})),
            ("DescribeStackEvents", Some(index)) => {
                let (page, next) = call.page(self.stacks[index].events.iter().rev().filter(|it| it.at <= self.now), 3);
                let member = |event: &&Event| {
                    json!({
                        "LogicalResourceId": event.resource, "PhysicalResourceId": event.physical,
                        "ResourceType": event.kind, "ResourceStatus": event.status, "ResourceStatusReason": event.reason,
                    })
                };
                Ok(json!({"StackEvents": {"member": page.iter().map(member).collect::<Value>()}, "NextToken": next}))
            }
            ("ListStackResources", Some(index)) => {
                let made = self.stacks[index].plan.mount_target.map(date);
                let resource =
                    made.map(|made| json!({"ResourceType": "AWS::EFS::MountTarget", "LastUpdatedTimestamp": made}));
                Ok(json!({"StackResourceSummaries": {"member": resource}}))
            }
            ("DescribeEvents", Some(_)) => {
                let event = |operation, at, mode, reason| {
                    json!({
                        "OperationId": operation, "Timestamp": date(at), "EventType": "VALIDATION_ERROR",
                        "LogicalResourceId": "Bucket", "ResourceType": "AWS::S3::Bucket", "ValidationFailureMode": mode,
                        "ValidationStatusReason": reason, "ValidationPath": "/Resources/Bucket/Properties",
                    })
                };
                let events = [
                    event("earlier", 1.0, "FAIL", "Resource of type 'AWS::S3::Bucket' already exists."),
                    event("last", 2.0, "WARN", "The bucket is not empty."),
                    event("last", 2.0, "FAIL", "Unsupported property [Misspelt]"),
                ];
                Ok(json!({"OperationEvents": {"member": events}}))
            }
            ("UpdateStack", Some(index)) => self.update(index, call),
            ("CancelUpdateStack", Some(index)) => {
                let (stack, now) = (&mut self.stacks[index], self.now);
                stack.events.retain(|event| event.at <= now);
                stack.enter(now, "UPDATE_ROLLBACK_IN_PROGRESS");
                stack.enter(now + 20.0, "UPDATE_ROLLBACK_COMPLETE");
                Ok(json!({}))
            }
            ("DeleteStack", Some(index)) => match self.stacks[index].status(self.now) {
                "DELETE_IN_PROGRESS" | "DELETE_COMPLETE" => Ok(json!({})),
                status if status.starts_with("UPDATE") && status.ends_with("IN_PROGRESS") => {
                    refuse(400, "ValidationError", format!("Stack [{key}] cannot be deleted while in status {status}"))
                }
                _ => {
                    self.delete(index);
                    Ok(json!({}))
                }
            },
            (action, _) => panic!("the fake lacks {action}"),
        }
    }

    fn add(&mut self, region: &str, name: &str, plan: Plan) -> usize {
        let id = format!("arn:aws:cloudformation:{region}:111111111111:stack/{name}/{}", self.stacks.len());
        self.stacks.push(Stack { id, name: name.into(), region: region.into(), plan, ..Stack::default() });
        self.stacks.len() - 1
    }

    fn create(&mut self, call: &Call) -> Answer {
        let plan = self.plans.get(call.get("StackName")).cloned().unwrap_or(Plan::taking(30.0));
        let index = self.add(&call.region, call.get("StackName"), plan);
        let stack = &mut self.stacks[index];
        stack.tags = call.pairs("Tags.member", "Key", "Value");
        stack.parameters = call.pairs("Parameters.member", "ParameterKey", "ParameterValue");
        stack.template = call.get("TemplateBody").into();
        self.build(index, "CREATE", "CREATE_FAILED");
        Ok(json!({"StackId": self.stacks[index].id}))
    }

    fn update(&mut self, index: usize, call: &Call) -> Answer {
        let (stack, token) = (&mut self.stacks[index], call.get("ClientRequestToken").to_owned());
        let parameters = call.pairs("Parameters.member", "ParameterKey", "ParameterValue");
        if stack.tokens.contains(&token) {
            return refuse(400, "TokenAlreadyExistsException", "A client request token already exists.");
        }
        if parameters == stack.parameters {
            return refuse(400, "ValidationError", "No updates are to be performed.");
        }
        stack.tokens.push(token);
        (stack.parameters, stack.tags) = (parameters, call.pairs("Tags.member", "Key", "Value"));
        self.build(index, "UPDATE", "UPDATE_ROLLBACK_COMPLETE");
        Ok(json!({"StackId": self.stacks[index].id}))
    }

    /// Returns whether it will succeed.
    fn build(&mut self, index: usize, verb: &str, failed_status: &str) -> bool {
        let Stack { id, name, region, plan, tags, .. } = self.stacks[index].clone();
        let (now, end, failed) = (self.now, self.now + plan.seconds, format!("{verb}_FAILED"));
        self.stacks[index].enter(now, &format!("{verb}_IN_PROGRESS"));
        let mut culprit = plan.failure.map(|it| (it.resource, "i-1".into(), "AWS::EC2::Instance", it.reason));
        if let Some(nested) = plan.nested {
            let child = self.add(&region, &format!("{name}-Inner-X1"), *nested);
            (self.stacks[child].parent, self.stacks[child].tags, self.stacks[index].child) =
                (Some(id), tags, Some(child));
            if !self.build(child, verb, failed_status) {
                culprit = Some(("Inner", self.stacks[child].id.clone(), STACK, "Embedded stack was not created"));
            }
        }
        let stack = &mut self.stacks[index];
        let Some((resource, physical, kind, reason)) = culprit else {
            stack.enter(end, &format!("{verb}_COMPLETE"));
            return true;
        };
        stack.tell(end, ("Bystander", "", "AWS::SNS::Topic"), &failed, "Resource creation cancelled");
        stack.tell(end, (resource, &physical, kind), &failed, reason);
        (0..4).for_each(|_| stack.tell(end, ("Follower", "", "AWS::SNS::Topic"), &failed, "Its dependency failed"));
        stack.enter(end, failed_status);
        false
    }

    /// Returns whether it will succeed.
    fn delete(&mut self, index: usize) -> bool {
        let Stack { plan, child, .. } = self.stacks[index].clone();
        let (now, end) = (self.now, self.now + plan.deletion_seconds);
        let stuck = plan.obstacle.and_then(|obstacle| match obstacle {
            Obstacle::Objects(bucket) => {
                (self.buckets[bucket] > 0).then_some((("Bucket", bucket, "AWS::S3::Bucket"), "The bucket is not empty"))
            }
            Obstacle::MountTargets(id) => (self.file_systems[id].targets_go.is_none_or(|at| at > now))
                .then_some((("Files", id, "AWS::EFS::FileSystem"), "It has mount targets")),
            Obstacle::UsedBy(user) => (self.status(user) != "DELETE_COMPLETE")
                .then_some((("Vpc", "vpc-1", "AWS::EC2::VPC"), "The vpc has dependencies")),
            Obstacle::Lasting => Some((("Group", "sg-1", "AWS::EC2::SecurityGroup"), "It has a dependent object")),
        });
        let child = child.map(|child| (self.delete(child), self.stacks[child].id.clone()));
        let stack = &mut self.stacks[index];
        stack.events.retain(|event| event.at <= now);
        stack.enter(now, "DELETE_IN_PROGRESS");
        let outcome = |gone| if gone { "DELETE_COMPLETE" } else { "DELETE_FAILED" };
        plan.retains.inspect(|bucket| stack.tell(end, ("Kept", bucket, "AWS::S3::Bucket"), "DELETE_SKIPPED", ""));
        stuck.inspect(|&(what, reason)| stack.tell(end, what, "DELETE_FAILED", reason));
        child.iter().for_each(|(gone, id)| stack.tell(end, ("Inner", id, STACK), outcome(*gone), ""));
        let gone = stuck.is_none() && child.is_none_or(|(gone, _)| gone);
        stack.enter(end, outcome(gone));
        gone
    }
}
