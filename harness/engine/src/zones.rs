//! Chooses zones.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use shakedown_journal::{Cause, Fault};
use shakedown_target::{Catalogue, Result, Zone};

pub(crate) struct Zones {
    catalogue: Arc<dyn Catalogue>,
    /// By region, in the order in which the run came to use them.
    in_use: Mutex<HashMap<String, Vec<String>>>,
}

impl Zones {
    pub fn new(catalogue: Arc<dyn Catalogue>) -> Self {
        Self { catalogue, in_use: Mutex::default() }
    }

    /// The ids of the zones that offer all the types. Those in use come first, since their stacks can be shared.
    pub async fn offering(&self, region: &str, types: &[&str]) -> Result<Vec<String>> {
        let mut zones: Vec<_> = self.catalogue.zones(region).await?.into_iter().map(|zone| zone.id).collect();
        for name in types {
            let offered = self.catalogue.instance_type(region, name).await?;
            zones.retain(|zone| offered.as_ref().is_some_and(|offered| offered.zones.contains(zone)));
        }
        let in_use = self.in_use.lock();
        let in_use = in_use.get(region).map_or(&[][..], Vec::as_slice);
        zones.sort_by_key(|zone| in_use.iter().position(|used| used == zone).unwrap_or(usize::MAX));
        Ok(zones)
    }

    /// A zone that offers all the types, and is not `avoid` if another does.
    pub async fn choose(&self, region: &str, types: &[&str], avoid: Option<&str>) -> Result<String> {
        let zones = self.offering(region, types).await?;
        let zone = zones.iter().find(|zone| Some(zone.as_str()) != avoid).or(zones.first());
        let none = || Fault::new(Cause::Input, format!("no zone of {region} offers {}", types.join(" and ")));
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

    /// A zone's position in its region, and its name.
    pub async fn locate(&self, region: &str, id: &str) -> Result<(usize, Zone)> {
        let absent = || Fault::new(Cause::Input, format!("this account has no zone {id} in {region}"));
        self.catalogue.zone(region, id).await?.ok_or_else(absent)
    }
}
