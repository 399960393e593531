//! Values of the right shape for what only a run can know, so that templates can be rendered beforehand.

use heck::ToSnakeCase;
use serde_json::json;
use shakedown_journal::TargetKind;
use shakedown_suite::{Cell, ReservationKind};

use crate::{PLACEHOLDER, Project, RegionFacts, Scope, SiteFacts, to_value};

impl Project {
    /// The keys of `network`.
    pub(crate) fn network_stand_in(&self) -> Scope {
        let mut network = Scope::default();
        for template in ["vpc.yaml", "subnets.yaml"].into_iter().flat_map(|name| self.template(name, None)) {
            template.declares.outputs.keys().for_each(|output| network.set(&output.to_snake_case(), PLACEHOLDER));
        }
        for name in ["public_subnet_ids", "private_subnet_ids"] {
            network.set(name, vec![PLACEHOLDER; 2]);
        }
        network
    }
}

/// Graviton's families have a `g` after their generation, as `c7gn` does.
fn likely_architecture(instance: &str) -> &'static str {
    let after_generation = instance.trim_start_matches(char::is_alphabetic).trim_start_matches(char::is_numeric);
    if after_generation.starts_with('g') || instance.starts_with("a1.") { "arm64" } else { "x86_64" }
}

pub(super) fn region_facts(project: &Project, cell: &Cell) -> RegionFacts {
    let region = cell.place.regions().first().copied().unwrap_or_default();
    let prefix = project.facts.zone_prefix(region).unwrap_or("use1");
    RegionFacts {
        account_id: Some("123456789012".into()),
        ami: Some(PLACEHOLDER.into()),
        project_dir: PLACEHOLDER.into(),
        zones: ('a'..='c').map(|letter| format!("{region}{letter}")).collect(),
        zone_ids: (1..=3).map(|number| format!("{prefix}-az{number}")).collect(),
        excluded_zone_ids: vec![],
    }
}

pub(super) fn site_facts(project: &Project, cell: &Cell, target: TargetKind) -> SiteFacts {
    let some = || Some(PLACEHOLDER.to_owned());
    let parts =
        cell.place.reservation().filter(|_| target == TargetKind::Aws).map_or(&[][..], |request| &request.parts);
    let reserved = |kind| some().filter(|_| parts.iter().any(|part| part.kind == kind));
    let facts = json!({
        "name": cell.instance, "architecture": cell.instance.as_deref().map(likely_architecture), "vcpus": 4, "gpus": 1,
        "gpu_manufacturer": "NVIDIA", "efa_devices": 1, "network_cards": 1, "current_generation": true,
        "zones": [PLACEHOLDER],
    });
    SiteFacts {
        az_id: Some(cell.place.zone().unwrap_or("use1-az1").into()),
        availability_zone: Some(format!("{}a", cell.place.regions().first().unwrap_or(&""))),
        instance_facts: cell.instance.as_ref().map(|_| to_value(facts)),
        unique: PLACEHOLDER.into(),
        tags: ["shakedown:run", "shakedown:expires"].map(|key| (key.into(), PLACEHOLDER.into())).into(),
        ssh_user: cell.os.as_deref().and_then(|os| project.facts.ssh_user(os)).map(str::to_owned).or_else(some),
        key_name: some(),
        ssh_allowed_cidr: some(),
        capacity_reservation_framework_placement_group: reserved(ReservationKind::Grouped),
        capacity_block_id: reserved(ReservationKind::Block),
    }
}
