//! Zones and instance types, which are only labels here.

use shakedown_suite::Facts;
use shakedown_target::{InstanceType, Zone};

pub(crate) fn zones(region: &str) -> Vec<Zone> {
    let facts = Facts::default();
    let prefix = facts.zone_prefix(region).unwrap_or(region);
    let zone = |(number, letter)| Zone { id: format!("{prefix}-az{number}"), name: format!("{region}{letter}") };
    (1..).zip('a'..='c').map(zone).collect()
}

/// What its name says of it. No type has a GPU or EFA.
pub(crate) fn instance_type(region: &str, name: &str) -> InstanceType {
    let family = name.split('.').next().unwrap_or_default();
    let suffix = family.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric);
    let arm = family == "a1" || suffix.starts_with('g') || suffix.contains("-gb");
    InstanceType {
        name: name.into(),
        architecture: if arm { "arm64" } else { "x86_64" }.into(),
        vcpus: vcpus(name),
        network_cards: 1,
        current_generation: true,
        zones: zones(region).into_iter().map(|zone| zone.id).collect(),
        ..InstanceType::default()
    }
}

pub(crate) fn vcpus(instance_type: &str) -> u32 {
    match instance_type.rsplit('.').next().and_then(|size| size.strip_suffix("xlarge")) {
        Some(factor) => 4 * factor.parse::<u8>().map_or(1, |factor| u32::from(factor.max(1))),
        None => 2,
    }
}
