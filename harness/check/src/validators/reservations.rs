//! A reservation fits its cells in type, platform and size.

use itertools::Itertools;
use shakedown_input::Diagnostic;
use shakedown_suite::{Axis, Platform, ReservationKind};
use shakedown_target::TargetKind;

use crate::collector::Findings;
use crate::request::Case;

pub(super) fn fit(case: &Case<'_>, out: &mut Findings<'_>) {
    let Some(request) = case.cell.place.reservation().filter(|_| !case.skipped) else { return };
    let mut warn = |what: String, help: &str| {
        out.warn(case.fault(Some(Axis::Regions), format!("`{}` {what}", request.variable)).help(help));
    };
    let types: Vec<_> = request.parts.iter().map(|part| part.instance_type.as_str()).unique().collect();
    if let Some(instance) = case.cell.instance.as_deref().filter(|instance| !types.contains(instance)) {
        let what = format!("reserves {}, but the cell's instance type is {instance}", types.join(" and "));
        warn(what, "an instance takes a seat only of its own type");
    }

    let peak = case.scenario.and_then(|scenario| scenario.peak(case.request.project, case.cell, TargetKind::Aws).ok());
    if peak == Some(None) {
        let what = format!("is reserved whole, since {} does not say how many instances it needs", case.cell.test);
        warn(what, "set `peak_instances` in the scenario or in shakedown.toml");
    }
    let peak = peak.flatten().unwrap_or_default();
    let platform = case.cell.os.as_deref().map(Platform::of_os);
    for name in types {
        let parts: Vec<_> = request.parts.iter().filter(|part| part.instance_type == name).collect();
        let fitting = parts.iter().filter(|part| platform.is_none_or(|platform| part.platform == platform));
        let (seats, needed) = (fitting.map(|part| part.count).sum::<u32>(), peak.get(name).copied().unwrap_or(0));
        let is_used = needed > 0 || case.cell.instance.as_deref().is_none_or(|instance| instance == name);
        match (platform, case.cell.os.as_deref()) {
            (Some(platform), Some(os)) if seats == 0 && is_used => {
                let (reserved, needed) = (parts[0].platform.name(), platform.name());
                let what = format!("reserves {name} for the platform {reserved}, but {os} needs {needed}");
                warn(what, "end the variable's name with the cell's OS");
            }
            _ if needed > seats => {
                warn(format!("reserves {seats} of {name}, but {} needs {needed}", case.cell.test), "raise the count");
            }
            _ => {}
        }
        let is_burstable = name.strip_prefix('t').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        if is_burstable && parts.iter().any(|part| part.kind == ReservationKind::Grouped) {
            warn(
                format!("puts {name} in a placement group, which takes no burstable type"),
                "add `_NOPG` after `_HOURS`",
            );
        }
    }
}

pub(super) fn blocks(case: &Case<'_>, out: &mut Findings<'_>) {
    let parts = case.cell.place.reservation().into_iter().flat_map(|request| &request.parts);
    let types = parts.filter(|part| part.kind == ReservationKind::Block).map(|part| &*part.instance_type).collect_vec();
    for (rendered, config) in case.rehearsal.configs.iter().filter(|_| !types.is_empty()) {
        if let Some(mistake) = case.request.project.cluster_format.block_mistake(&config.to_json(), &types) {
            out.error(Diagnostic::new(mistake).at(&rendered.origin(&config.location)));
        }
    }
}
