//! What a cell may come to share with others.

use shakedown_scenario::{Scenario, Share};
use shakedown_suite::Cell;
use shakedown_target::Target;

use super::bucket::BUCKET_TEMPLATE;
use super::network::{SUBNETS_TEMPLATE, VPC_TEMPLATE};
use super::stacks::{MARKER_TEMPLATE, shared_thing};
use crate::shared::{SharedKind, SharedThing};

pub(crate) fn interests(cell: &Cell, scenario: &Scenario, target: &Target) -> Vec<SharedKind> {
    let (needs, zone) = (&scenario.needs, cell.place.zone());
    let uploads = scenario.may_upload(target.stacks.largest_inline_template());
    let built_in = [
        (needs.network, SharedThing::BuiltIn(VPC_TEMPLATE), None),
        (needs.network, SharedThing::BuiltIn(SUBNETS_TEMPLATE), zone.filter(|_| !scenario.second_zone)),
        (needs.bucket || uploads, SharedThing::BuiltIn(BUCKET_TEMPLATE), None),
        (uploads, SharedThing::Uploads, None),
        (needs.key_pair, SharedThing::KeyPair, None),
        (scenario.external.is_some(), SharedThing::BuiltIn(MARKER_TEMPLATE), None),
    ];
    let built_in = built_in.into_iter().filter(|(is_wanted, ..)| *is_wanted).map(|(_, thing, zone)| (thing, zone));
    let shared = scenario.stacks.iter().filter(|(_, stack)| stack.share != Share::Cell);
    let shared =
        shared.map(|(name, stack)| (shared_thing(scenario, name), zone.filter(|_| stack.share == Share::Zone)));
    let in_each_region = |(thing, zone): (SharedThing, Option<&str>)| {
        let kind =
            |region: &str| SharedKind { thing: thing.clone(), region: region.into(), zone: zone.map(Into::into) };
        cell.place.regions().into_iter().map(kind).collect::<Vec<_>>()
    };
    built_in.chain(shared).flat_map(in_each_region).collect()
}
