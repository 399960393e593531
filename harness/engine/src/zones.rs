//! Chooses zones.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use futures::future::try_join_all;
use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_journal::{Cause, Fault};
use shakedown_target::{Catalogue, Result, Zone};

pub(crate) struct Zones {
    catalogue: Arc<dyn Catalogue>,
    excluded: Vec<String>,
    /// By region, in the order in which the run came to use them.
    in_use: Mutex<HashMap<String, Vec<String>>>,
    /// By region, in the order in which they are tried.
    for_nat: Mutex<HashMap<String, Vec<String>>>,
}

/// The instance types that a zone is chosen by.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    pub required: Vec<String>,
    /// Those of a cell's configurations and templates. They count where some zone offers them too, since a scenario
    /// may put them in a second zone, or try one that does not exist.
    pub others: BTreeSet<String>,
}

impl Zones {
    pub fn new(catalogue: Arc<dyn Catalogue>, excluded: Vec<String>) -> Self {
        Self { catalogue, excluded, in_use: Mutex::default(), for_nat: Mutex::default() }
    }

    /// Those that may be chosen, and those that the settings exclude.
    pub async fn of_region(&self, region: &str) -> Result<(Vec<Zone>, Vec<Zone>)> {
        Ok(self.catalogue.zones(region).await?.into_iter().partition(|zone| !self.excluded.contains(&zone.id)))
    }

    /// The ids of the zones that offer the types. Those in use come first, since their stacks can be shared.
    pub async fn offering(&self, region: &str, wanted: &Wanted) -> Result<Vec<String>> {
        let mut zones: Vec<_> = self.of_region(region).await?.0.into_iter().map(|zone| zone.id).collect();
        let types = wanted.required.iter().chain(&wanted.others);
        let offers = try_join_all(types.map(|name| self.catalogue.instance_type(region, name))).await?;
        for (position, offer) in offers.into_iter().enumerate() {
            let offered = offer.map(|offer| offer.zones).unwrap_or_default();
            if position < wanted.required.len() || zones.iter().any(|zone| offered.contains(zone)) {
                zones.retain(|zone| offered.contains(zone));
            }
        }
        let in_use = self.in_use.lock();
        let in_use = in_use.get(region).map_or(&[][..], Vec::as_slice);
        zones.sort_by_key(|zone| in_use.iter().position(|used| used == zone).unwrap_or(usize::MAX));
        Ok(zones)
    }

    /// A zone that offers the types, and is not `avoid` if another does.
    pub async fn choose(&self, region: &str, wanted: &Wanted, avoid: Option<&str>) -> Result<String> {
        let zones = self.offering(region, wanted).await?;
        let zone = zones.iter().find(|zone| Some(zone.as_str()) != avoid).or(zones.first());
        let none = || {
            let but = if self.excluded.is_empty() { "" } else { ", outside `exclude_zones`" };
            let types = if wanted.required.is_empty() { "anything".into() } else { wanted.required.join(" and ") };
            Fault::new(Cause::Input, format!("no zone of {region} offers {types}{but}"))
        };
        Ok(self.note_use(region, zone.ok_or_else(none)?))
    }

    pub fn note_use(&self, region: &str, zone: &str) -> String {
        let mut in_use = self.in_use.lock();
        let in_use = in_use.entry(region.to_owned()).or_default();
        if !in_use.iter().any(|used| used == zone) {
            in_use.push(zone.to_owned());
        }
        zone.to_owned()
    }

    /// Where the region's NAT gateway may go. All cells get the same list, which begins with the first one's zone.
    pub async fn for_nat(&self, region: &str, own: &str) -> Result<Vec<String>> {
        let all = self.of_region(region).await?.0.into_iter().map(|zone| zone.id);
        let order = || [own.to_owned()].into_iter().chain(all).unique().collect();
        Ok(self.for_nat.lock().entry(region.to_owned()).or_insert_with(order).clone())
    }

    pub fn refused_nat(&self, region: &str, zone: &str) {
        if let Some(zones) = self.for_nat.lock().get_mut(region).filter(|zones| zones.len() > 1) {
            zones.retain(|other| other != zone);
        }
    }

    /// A zone's position in its region, and its name.
    pub async fn locate(&self, region: &str, id: &str) -> Result<(usize, Zone)> {
        let absent = || Fault::new(Cause::Input, format!("this account has no zone {id} in {region}"));
        self.catalogue.zone(region, id).await?.ok_or_else(absent)
    }
}
