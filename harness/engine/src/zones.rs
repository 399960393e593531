//! Chooses zones.

use shakedown_journal::{Cause, Fault};
use shakedown_target::Result;

use crate::engine::Engine;
use crate::recorder::lock;

impl Engine {
    /// The ids of the zones that offer all the types. Those in use come first, since their stacks can be shared.
    pub async fn zones_offering(&self, region: &str, types: &[&str]) -> Result<Vec<String>> {
        let mut zones: Vec<_> = self.target.zones(region).await?.into_iter().map(|zone| zone.id).collect();
        for name in types {
            let offered = self.target.instance_type(region, name).await?.map(|found| found.zones).unwrap_or_default();
            zones.retain(|zone| offered.contains(zone));
        }
        let in_use = lock(&self.zones_in_use);
        let in_use = in_use.get(region).map_or(&[][..], Vec::as_slice);
        zones.sort_by_key(|zone| in_use.iter().position(|used| used == zone).unwrap_or(usize::MAX));
        Ok(zones)
    }

    /// A zone that offers all the types, and is not `avoid` if another does.
    pub async fn choose_zone(&self, region: &str, types: &[&str], avoid: Option<&str>) -> Result<String> {
        let zones = self.zones_offering(region, types).await?;
        let zone = zones.iter().find(|zone| Some(zone.as_str()) != avoid).or(zones.first());
        let none = || Fault::new(Cause::Input, format!("no zone of {region} offers {}", types.join(" and ")));
        Ok(self.use_zone(region, zone.ok_or_else(none)?))
    }

    pub fn use_zone(&self, region: &str, zone: &str) -> String {
        let mut in_use = lock(&self.zones_in_use);
        let in_use = in_use.entry(region.to_owned()).or_default();
        if !in_use.iter().any(|used| used == zone) {
            in_use.push(zone.to_owned());
        }
        zone.to_owned()
    }
}
