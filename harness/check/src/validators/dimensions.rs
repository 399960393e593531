//! A cell's region, instance type, OS and scheduler are ones that exist.

use shakedown_input::Diagnostic;
use shakedown_suite::{Axis, Facts, Place, is_of_another_service};

use crate::collector::Findings;
use crate::request::Case;

pub(super) fn region(case: &Case<'_>, out: &mut Findings<'_>) {
    let facts = &case.request.project.facts;
    for name in case.cell.place.regions().into_iter().filter(|name| !facts.is_region(name)) {
        out.error(match case.cell.place {
            Place::Reserved(_) => {
                Diagnostic::new(format!("`{name}`, where capacity would be reserved, is not a region"))
                    .suggest(name, facts.regions())
            }
            _ => advise(case.fault(Some(Axis::Regions), format!("`{name}` is not a region or a zone id")), name, facts),
        });
    }
    if case.cell.place.regions().is_empty() {
        out.error(Diagnostic::new("there is no region in which to reserve capacity").help("add `--reserve-in REGION`"));
    }
}

fn advise(fault: Diagnostic, name: &str, facts: &Facts) -> Diagnostic {
    if let Some((_, number)) = name.rsplit_once("-az") {
        let prefixes = facts.regions().into_iter().filter_map(|region| facts.zone_prefix(region));
        return fault.suggest(name, &prefixes.map(|prefix| format!("{prefix}-az{number}")).collect::<Vec<_>>());
    }
    match name.strip_suffix(char::is_alphabetic).and_then(|region| facts.zone_prefix(region)) {
        Some(prefix) => fault.help(format!("a zone's name differs by account: use its id, such as `{prefix}-az1`")),
        None if facts.ssh_user(name).is_some() => fault.help("it is an OS, which belongs under `oss`"),
        None => fault.suggest(name, facts.regions()),
    }
}

/// Such as `c7i-flex.large` or `db.t3.micro`.
pub(super) fn has_the_form_of_an_instance_type(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.bytes().all(|it| matches!(it, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let words = name.split('.').count();
    name.split('.').all(is_word) && (words == 2 || words > 2 && is_of_another_service(name))
}

pub(super) fn instance_type(case: &Case<'_>, out: &mut Findings<'_>) {
    if let Some(name) = case.cell.instance.as_ref().filter(|name| !has_the_form_of_an_instance_type(name)) {
        let fault = case.fault(Some(Axis::Instances), format!("`{name}` is not an instance type"));
        out.error(fault.help("write one such as `c5.xlarge`; a logical name needs `--instance-types-data`"));
    }
}

pub(super) fn os(case: &Case<'_>, out: &mut Findings<'_>) {
    known(case, Axis::Oss, ("OS", "ssh_users"), case.request.project.facts.oses(), out);
}

pub(super) fn scheduler(case: &Case<'_>, out: &mut Findings<'_>) {
    known(case, Axis::Schedulers, ("scheduler", "schedulers"), case.request.project.facts.schedulers(), out);
}

fn known(case: &Case<'_>, axis: Axis, (what, setting): (&str, &str), names: Vec<&str>, out: &mut Findings<'_>) {
    if let Some(name) = case.cell.value(axis).filter(|name| !names.contains(name)) {
        let help = format!("use one of {}, or add it to `facts.{setting}` in shakedown.toml", names.join(", "));
        out.error(case.fault(Some(axis), format!("`{name}` is not a known {what}")).help(help).suggest(name, names));
    }
}
