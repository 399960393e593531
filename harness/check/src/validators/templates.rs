//! A template fits CloudFormation's limits, has the files that it names, and gets the parameters that it declares.

use shakedown_cloudformation::PartContent;
use shakedown_input::Diagnostic;
use shakedown_scenario::{Deployment, Project, StackTemplate};

use crate::collector::Findings;
use crate::probes::Probe;
use crate::request::Case;

const MAX_TEMPLATE_BYTES: usize = 1_000_000;
const MAX_VALUE_BYTES: usize = 4096;

pub(super) fn limits(template: &StackTemplate, out: &mut Findings<'_>) {
    let declares = &template.declares;
    for (what, count, limit) in [
        ("bytes", declares.size, MAX_TEMPLATE_BYTES),
        ("Parameters", declares.parameters.len(), 200),
        ("Resources", declares.resources.len(), 500),
        ("Outputs", declares.outputs.len(), 200),
    ] {
        if count > limit {
            let fault = Diagnostic::new(format!("the template has {count} {what}, and CloudFormation takes {limit}"));
            out.error(fault.at(&declares.root.location));
        }
    }
}

/// Those whose templates are known.
fn deployments<'a>(case: &'a Case<'_>) -> impl Iterator<Item = (&'a Deployment, &'a StackTemplate)> {
    case.rehearsal.deployments.iter().filter_map(|it| Some((it, &**it.template.as_ref()?)))
}

pub(super) fn files(case: &Case<'_>, out: &mut Findings<'_>) {
    for (deployment, template) in deployments(case) {
        for part in template.with_nested().iter().flat_map(|template| &template.parts) {
            match &part.content {
                PartContent::Unusable(_) if deployment.follows_a_command && !part.path.exists() => {}
                PartContent::Unusable(fault) => out.error(fault.clone()),
                _ => {}
            }
        }
    }
}

pub(super) fn lint(case: &Case<'_>, out: &mut Findings<'_>) {
    let deployments = deployments(case).filter(|(it, _)| case.request.options.lints && !it.is_meant_to_fail);
    for template in deployments.flat_map(|(_, template)| template.with_nested()).filter(|it| Project::is_own(it)) {
        if !template.declares.has_own_macro && template.path.extension().is_none_or(|ending| ending != "jinja2") {
            out.probe(Probe::Lint(template.path.clone()), || None);
        }
    }
}

pub(super) fn parameter_names(case: &Case<'_>, out: &mut Findings<'_>) {
    for (deployment, template) in deployments(case).filter(|(it, _)| !(it.is_an_update && it.is_meant_to_fail)) {
        let (given, declared, name) = (&deployment.parameters, &template.declares.parameters, &deployment.stack);
        for (key, value) in given.iter().filter(|(key, _)| !declared.contains_key(*key)) {
            let fault = Diagnostic::new(format!("{} has no parameter `{key}`", template.path.display()));
            out.error(fault.at(&value.location).suggest(key, declared.keys()));
        }
        for (key, parameter) in declared.iter().filter(|(key, it)| it.default.is_none() && !given.contains_key(*key)) {
            let fault = Diagnostic::new(format!("the stack `{name}` does not give the parameter `{key}`"));
            out.error(
                fault.at(&deployment.location).help(format!("{} declares it with no default", parameter.location)),
            );
        }
    }
}

pub(super) fn parameter_values(case: &Case<'_>, out: &mut Findings<'_>) {
    for deployment in case.rehearsal.deployments.iter().filter(|it| !it.is_meant_to_fail) {
        for (key, given) in &deployment.parameters {
            if let Some(bytes) = given.as_ref().map(String::len).filter(|bytes| *bytes > MAX_VALUE_BYTES) {
                let message = format!("`{key}` has {bytes} bytes, and CloudFormation takes {MAX_VALUE_BYTES}");
                out.error(Diagnostic::new(message).at(&given.location));
            }
        }
        for (key, declared) in deployment.template.iter().flat_map(|it| &it.declares.parameters) {
            let (value, at) = match deployment.parameters.get(key) {
                Some(given) => (&given.value, &given.location),
                None => (&declared.default, &declared.location),
            };
            let Some((value, wanted)) = value.as_ref().and_then(|it| Some((it, declared.breach(it)?))) else {
                continue;
            };
            let shown = if declared.no_echo { "this secret".into() } else { format!("`{value}`") };
            out.error(
                Diagnostic::new(format!("`{key}` cannot be {shown}")).at(at).help(format!("it must be {wanted}")),
            );
        }
    }
}
