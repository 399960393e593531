//! On AWS, a cell's zone exists and its instance types are offered where it runs.

use std::collections::BTreeSet;

use shakedown_suite::{Axis, Place};

use super::dimensions::has_the_form_of_an_instance_type;
use crate::collector::Findings;
use crate::probes::{Offered, Probe, ZoneExists};
use crate::request::Case;

pub(super) fn zone(case: &Case<'_>, out: &mut Findings<'_>) {
    if let Place::Zone { region, zone } = &case.cell.place
        && case.runs_on_aws()
    {
        let probe = ZoneExists { region: region.to_string(), zone: zone.to_string() };
        out.probe(Probe::Zone(probe), || case.locate(Some(Axis::Regions)));
    }
}

pub(super) fn instance_types(case: &Case<'_>, out: &mut Findings<'_>) {
    if !case.runs_on_aws() {
        return;
    }
    let place = &case.cell.place;
    let reserved = place.reservation().into_iter().flat_map(|request| &request.parts).map(|part| &*part.instance_type);
    let types = case.cell.ec2_instance().into_iter().chain(reserved);
    // Other validators report the names that are left out here.
    let types: BTreeSet<_> = types.filter(|name| has_the_form_of_an_instance_type(name)).map(str::to_owned).collect();
    let probe = Offered { types, regions: case.regions(), zone: place.zone().map(str::to_owned) };
    if !probe.types.is_empty() && !probe.regions.is_empty() {
        let axis = if case.cell.instance.is_some() { Axis::Instances } else { Axis::Regions };
        out.probe(Probe::Offer(probe), || case.locate(Some(axis)));
    }
}
