//! A template fits CloudFormation's limits, leaves no snapshot, and gets the parameters that it declares.

use shakedown_input::Diagnostic;
use shakedown_scenario::{Scenario, StackTemplate};

use crate::collector::Findings;
use crate::request::Case;

const MAX_TEMPLATE_BYTES: usize = 1_000_000;
const MAX_VALUE_BYTES: usize = 4096;

pub(super) fn limits(_: &Scenario, _: &str, template: &StackTemplate, out: &mut Findings<'_>) {
    let declares = &template.declares;
    for (what, count, limit) in [
        ("bytes", declares.size, MAX_TEMPLATE_BYTES),
        ("Parameters", declares.parameters.len(), 200),
        ("Resources", declares.resources.len(), 500),
        ("Outputs", declares.outputs.len(), 200),
    ] {
        if count > limit {
            let fault = Diagnostic::new(format!("the template has {count} {what}, and CloudFormation takes {limit}"));
            out.error(fault.at(&declares.location));
        }
    }
}

/// A stack's events do not tell of a final snapshot, so it would be a leak that no run names.
pub(super) fn snapshots(_: &Scenario, _: &str, template: &StackTemplate, out: &mut Findings<'_>) {
    for (name, resource) in &template.declares.resources {
        let by_default = match resource.type_name.as_str() {
            "AWS::RDS::DBCluster" => true,
            "AWS::RDS::DBInstance" => resource.body.path(&["Properties", "DBClusterIdentifier"]).is_none(),
            _ => false,
        };
        if resource.body.get("DeletionPolicy").map_or(by_default, |policy| policy.as_str() == Some("Snapshot")) {
            let fault = Diagnostic::new(format!("deleting `{name}` would leave a snapshot behind"));
            out.error(fault.at(&resource.location).help("give it `DeletionPolicy: Delete`"));
        }
    }
}

pub(super) fn parameter_names(scenario: &Scenario, name: &str, template: &StackTemplate, out: &mut Findings<'_>) {
    let (stack, declared, path) = (&scenario.stacks[name], &template.declares.parameters, template.path.display());
    let at_creation = stack.parameters.iter().map(|(key, value)| (key, &value.location));
    let given = at_creation.chain(scenario.needs.stacks[name].updated_parameters.iter().map(|(key, at)| (key, at)));
    for (key, at) in given.filter(|(key, _)| !declared.contains_key(*key)) {
        let fault = Diagnostic::new(format!("{path} has no parameter `{key}`")).at(at);
        out.error(fault.suggest(key, declared.keys()));
    }
    for (key, parameter) in
        declared.iter().filter(|(key, it)| it.default.is_none() && !stack.parameters.contains_key(*key))
    {
        let fault = Diagnostic::new(format!("the stack `{name}` does not give the parameter `{key}`"));
        out.error(fault.at(&stack.location).help(format!("{} declares it with no default", parameter.location)));
    }
}

pub(super) fn parameter_values(case: &Case<'_>, out: &mut Findings<'_>) {
    let Some(scenario) = case.scenario else { return };
    for (name, values) in
        case.rehearsal.stacks.iter().filter(|(name, _)| !scenario.stacks[*name].expect_failure.is_expected())
    {
        for (key, value) in values {
            let fault = |message| Diagnostic::new(message).at(&scenario.stacks[name].parameters[key].location);
            if value.len() > MAX_VALUE_BYTES {
                out.error(fault(format!(
                    "`{key}` has {} bytes, and CloudFormation takes {MAX_VALUE_BYTES}",
                    value.len()
                )));
            }
            let Some(parameter) = case.rehearsal.templates.get(name).and_then(|it| it.declares.parameters.get(key))
            else {
                continue;
            };
            let allowed = &parameter.allowed_values;
            // A list's items are judged one by one.
            let is_allowed = |value: &str| allowed.iter().any(|allowed| allowed == value);
            if !allowed.is_empty() && !is_allowed(value) && !value.split(',').all(|item| is_allowed(item.trim())) {
                out.error(match parameter.no_echo {
                    true => fault(format!("`{key}` has a value that its template does not allow")),
                    false => {
                        fault(format!("`{key}` cannot be `{value}`")).help(format!("use one of {}", allowed.join(", ")))
                    }
                });
            }
        }
    }
}
