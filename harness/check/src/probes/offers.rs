//! Asks whether a zone exists, and where instance types are offered.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use itertools::Itertools;
use shakedown_input::Diagnostic;

use super::cache::Failure;
use super::lookups::Lookups;
use crate::finding::{Level, Verdict};

fn unchecked(what: String, failure: &Failure) -> Verdict {
    Some((Level::Warning, Diagnostic::new(format!("cannot check {what}: {failure}"))))
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct ZoneExists {
    pub region: String,
    pub zone: String,
}

impl ZoneExists {
    pub(super) async fn run(&self, lookups: &Lookups<'_>) -> Verdict {
        let Self { region, zone } = self;
        // That has a finding of its own.
        lookups.credentials(region).await.ok()?;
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

/// Some zone of the regions offers all the types.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Offered {
    pub types: BTreeSet<String>,
    pub regions: Vec<String>,
    pub zone: Option<String>,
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
            lookups.credentials(region).await.ok()?;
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
