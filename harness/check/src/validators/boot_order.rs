//! An instance that a stack waits for must not boot before its route to the internet exists.
//!
//! CloudFormation orders an instance after its subnet, but not after the subnet's route. When the instance wins that
//! race, its downloads or its signal fail, and the wait condition times out.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::Value;
use shakedown_cloudformation::Resource;
use shakedown_input::Diagnostic;
use shakedown_scenario::StackTemplate;

use crate::collector::Findings;

const WAIT_CONDITION: &str = "AWS::CloudFormation::WaitCondition";

type Names<'a> = BTreeSet<&'a str>;

pub(super) fn route_first(template: &StackTemplate, out: &mut Findings<'_>) {
    let resources = &template.declares.resources;
    let waits =
        |resource: &Resource| resource.type_name == WAIT_CONDITION || resource.body.get("CreationPolicy").is_some();
    if !resources.values().any(waits) {
        return;
    }
    let bodies: IndexMap<_, _> =
        resources.iter().map(|(name, resource)| (name.as_str(), resource.body.to_json())).collect();
    let graph = Graph::new(&bodies);
    for (instance, waiter) in graph.awaited_instances() {
        let missing = graph.missing(instance);
        if !missing.is_empty() {
            let message = format!(
                "`{instance}` can boot before its route to the internet exists, and then {waiter} times out: \
                 it lacks `DependsOn: [{}]`",
                missing.iter().join(", ")
            );
            out.warn(Diagnostic::new(message).at(&resources[instance].location));
        }
    }
}

struct Graph<'a> {
    bodies: &'a IndexMap<&'a str, Value>,
    /// What each resource is directly ordered after.
    after: HashMap<&'a str, Names<'a>>,
}

impl<'a> Graph<'a> {
    fn new(bodies: &'a IndexMap<&'a str, Value>) -> Self {
        let after = bodies.iter().map(|(name, body)| (*name, &depends_on(body) | &references(body))).collect();
        Self { bodies, after }
    }

    fn of_type(&self, kind: &'static str) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        self.bodies.iter().filter(move |(_, body)| body["Type"] == kind).map(|(name, body)| (*name, body))
    }

    /// All that a resource is ordered after.
    fn before(&self, name: &'a str) -> Names<'a> {
        let (mut found, mut pending) = (Names::new(), vec![name]);
        while let Some(next) = pending.pop() {
            pending.extend(self.after.get(next).into_iter().flatten().filter(|name| found.insert(name)));
        }
        found
    }

    /// An instance's body, and those of the launch templates and network interfaces that it is made of.
    fn parts(&self, instance: &'a str) -> Vec<&'a Value> {
        const KINDS: [&str; 3] =
            ["AWS::EC2::LaunchTemplate", "AWS::EC2::NetworkInterface", "AWS::AutoScaling::LaunchConfiguration"];
        let (mut names, mut next) = (vec![instance], 0);
        while let Some(name) = names.get(next) {
            let keys = ["LaunchTemplate", "LaunchConfigurationName", "NetworkInterfaceId"];
            let used = references_under(&self.bodies[name], &keys).into_iter();
            let is_part =
                |name: &&str| self.bodies.get(name).is_some_and(|body| KINDS.iter().any(|it| body["Type"] == *it));
            names.extend(used.filter(is_part).filter(|name| !names.contains(name)).collect_vec());
            next += 1;
        }
        names.into_iter().map(|name| &self.bodies[name]).collect()
    }

    /// Each instance whose signal the stack waits for, with what waits.
    fn awaited_instances(&self) -> IndexMap<&'a str, String> {
        let instances = self.of_type("AWS::EC2::Instance").chain(self.of_type("AWS::AutoScaling::AutoScalingGroup"));
        let instances: Vec<_> = instances.map(|(name, _)| (name, self.parts(name))).collect();
        let mut awaited = IndexMap::new();
        for (condition, body) in self.of_type(WAIT_CONDITION) {
            let handles = references(&body["Properties"]["Handle"]);
            // A condition with no handle is signalled by its name: `cfn-signal --resource NAME`.
            let signals = |part: &&Value| match handles.is_empty() {
                true => part.to_string().split(|c: char| !c.is_alphanumeric()).contains(&condition),
                false => !references(part).is_disjoint(&handles),
            };
            let mut own = instances.iter().filter(|(_, parts)| parts.iter().any(signals)).collect_vec();
            if own.is_empty() {
                own.extend(instances.iter().filter(|(name, _)| self.after[condition].contains(name)));
            }
            for (instance, _) in own {
                awaited.entry(*instance).or_insert_with(|| format!("`{condition}`"));
            }
        }
        for (instance, _) in
            instances.iter().filter(|(name, _)| !self.bodies[name]["CreationPolicy"]["ResourceSignal"].is_null())
        {
            awaited.entry(*instance).or_insert_with(|| "its `CreationPolicy`".into());
        }
        awaited
    }

    /// The resources that make up an instance's way out, and that it is not ordered after.
    fn missing(&self, instance: &'a str) -> Names<'a> {
        let parts = self.parts(instance).into_iter();
        let subnets: Names<'_> =
            parts.flat_map(|part| references_under(part, &["SubnetId", "VPCZoneIdentifier"])).collect();
        let names = |body: &'a Value, key: &str| references(&body["Properties"][key]);
        let before = self.before(instance);
        let mut needed = Names::new();
        for (association, body) in self.of_type("AWS::EC2::SubnetRouteTableAssociation") {
            if names(body, "SubnetId").is_disjoint(&subnets) {
                continue;
            }
            let tables = names(body, "RouteTableId");
            let leads_out = |body: &'a Value| {
                body["Properties"]["DestinationCidrBlock"] == "0.0.0.0/0"
                    && !names(body, "RouteTableId").is_disjoint(&tables)
            };
            for (route, body) in self.of_type("AWS::EC2::Route").filter(|(_, body)| leads_out(body)) {
                needed.extend([route, association]);
                // A route that exists proves that its gateway is attached.
                if !before.contains(route) {
                    let gateways = names(body, "GatewayId");
                    let attachments = self.of_type("AWS::EC2::VPCGatewayAttachment");
                    let attachments =
                        attachments.filter(|(_, it)| !names(it, "InternetGatewayId").is_disjoint(&gateways));
                    needed.extend(attachments.map(|(name, _)| name));
                }
            }
        }
        // The instance cannot wait for what waits for it, such as a route to itself.
        needed.retain(|name| !before.contains(name) && !self.before(name).contains(instance));
        needed
    }
}

fn depends_on(body: &Value) -> Names<'_> {
    let named = &body["DependsOn"];
    named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

/// Each key at any depth, with its value.
fn entries(value: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let (mut pending, mut found) = (vec![value], vec![]);
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        for (key, value) in value.as_object().into_iter().flatten() {
            found.push((key.as_str(), value));
            pending.push(value);
        }
    }
    found.into_iter()
}

/// The resources and parameters that a value names with `Ref`, `Fn::GetAtt` or `Fn::Sub`.
fn references(value: &Value) -> Names<'_> {
    let mut found = Names::new();
    for (function, argument) in entries(value) {
        let Some(text) = argument.as_str().or(argument[0].as_str()) else { continue };
        match function {
            "Ref" | "Fn::GetAtt" => found.extend(text.split('.').next()),
            "Fn::Sub" => found.extend(text.split("${").skip(1).filter_map(|rest| rest.split(['.', '}']).next())),
            _ => {}
        }
    }
    found
}

fn references_under<'a>(value: &'a Value, keys: &[&str]) -> Names<'a> {
    entries(value).filter(|(key, _)| keys.contains(key)).flat_map(|(_, value)| references(value)).collect()
}
