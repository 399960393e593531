//! On AWS, a cell's zone exists and its instance types are offered where it runs.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use itertools::Itertools;
use shakedown_input::Diagnostic;
use shakedown_suite::{Axis, Place};

use super::dimensions::has_the_form_of_an_instance_type;
use super::{Probe, Verdict};
use crate::Level;
use crate::cache::Failure;
use crate::framework::{Case, Out};
use crate::lookups::Lookups;

fn runs_on_aws(case: &Case<'_>) -> bool {
    case.request.aws().is_some() && !case.skipped
}

fn unchecked(what: String, failure: &Failure) -> Verdict {
    Some((Level::Warning, Diagnostic::new(format!("cannot check {what}: {failure}"))))
}

pub(super) fn zone(case: &Case<'_>, out: &mut Out<'_>) {
    if let Place::Zone { region, zone } = &case.cell.place
        && runs_on_aws(case)
    {
        let probe = ZoneExists { region: region.to_string(), zone: zone.to_string() };
        out.probe(Probe::Zone(probe), || case.locate(Some(Axis::Regions)));
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ZoneExists {
    region: String,
    zone: String,
}

impl ZoneExists {
    pub(super) async fn run(&self, lookups: &Lookups<'_>) -> Verdict {
        let Self { region, zone } = self;
        match lookups.zones(region).await {
            Err(failure) => unchecked(format!("the zones of {region}"), &failure),
            Ok(zones) if zones.iter().any(|known| known.id == *zone) => None,
            Ok(zones) => {
                let fault = Diagnostic::new(format!("this account has no zone `{zone}` in {region}"));
                Some((Level::Error, fault.help(format!("it has {}", zones.iter().map(|zone| &zone.id).join(", ")))))
            }
        }
    }
}

pub(super) fn instance_types(case: &Case<'_>, out: &mut Out<'_>) {
    if !runs_on_aws(case) {
        return;
    }
    let place = &case.cell.place;
    let reserved = place.reservation().into_iter().flat_map(|request| &request.parts).map(|part| &*part.instance_type);
    let types = case.cell.instance.as_deref().into_iter().chain(reserved);
    // Other validators report the names that are left out here.
    let types: BTreeSet<_> = types.filter(|name| has_the_form_of_an_instance_type(name)).map(str::to_owned).collect();
    let regions = place.regions().into_iter().filter(|region| case.request.project.facts.is_region(region));
    let probe = Offered { types, regions: regions.map(str::to_owned).collect(), zone: place.zone().map(str::to_owned) };
    if !probe.types.is_empty() && !probe.regions.is_empty() {
        let axis = if case.cell.instance.is_some() { Axis::Instances } else { Axis::Regions };
        out.probe(Probe::Offer(probe), || case.locate(Some(axis)));
    }
}

/// Some zone of the regions offers all the types.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Offered {
    types: BTreeSet<String>,
    regions: Vec<String>,
    zone: Option<String>,
}

impl Offered {
    pub(super) async fn run(&self, lookups: &Lookups<'_>) -> Verdict {
        let types = self.types.iter().join(" with ");
        let (mut failure, mut elsewhere) = (None, vec![]);
        // One by one: the first candidate nearly always has the type.
        for region in &self.regions {
            match self.zones_in(region, lookups).await {
                Ok(zones) if zones.iter().any(|zone| self.zone.as_ref().is_none_or(|own| own == zone)) => return None,
                Ok(zones) => elsewhere.extend(zones),
                Err(cause) => failure = Some((region, cause)),
            }
        }
        if let Some((region, failure)) = failure {
            return unchecked(format!("whether {region} offers {types}"), &failure);
        }
        let place = self.zone.clone().unwrap_or_else(|| self.regions.join(", "));
        let fault = Diagnostic::new(format!("{types} is not offered in {place}"));
        Some((
            Level::Error,
            if elsewhere.is_empty() { fault } else { fault.help(format!("it is in {}", elsewhere.join(", "))) },
        ))
    }

    async fn zones_in(&self, region: &str, lookups: &Lookups<'_>) -> Result<BTreeSet<String>, Failure> {
        let found = try_join_all(self.types.iter().map(|name| lookups.instance_type(region, name))).await?;
        let zones =
            found.into_iter().map(|found| found.into_iter().flat_map(|found| found.zones).collect::<BTreeSet<_>>());
        Ok(zones.reduce(|all, more| &all & &more).unwrap_or_default())
    }
}
