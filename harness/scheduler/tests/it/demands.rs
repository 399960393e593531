//! Short ways to write demands and limits.

use std::sync::Arc;
use std::time::Duration;

use shakedown_scheduler::{Demand, Limits};
use shakedown_suite::{Place, Platform, ReservationKind, ReservationPart, ReservationRequest};

pub const BIG: &str = "c5n.18xlarge";
pub const SMALL: &str = "c5.xlarge";

pub fn mins(minutes: u64) -> Duration {
    Duration::from_mins(minutes)
}

pub fn limits(per_region: usize) -> Limits {
    Limits { per_region, ..Limits::default() }
}

pub fn part(kind: ReservationKind, instance_type: &str, count: u32) -> ReservationPart {
    ReservationPart { kind, instance_type: instance_type.into(), count, hours: 1, platform: Platform::Linux }
}

/// A variable that looks in the regions `a`, `b` and `c`.
pub fn variable(name: &str, parts: Vec<ReservationPart>) -> Place {
    let regions = ["a", "b", "c"].map(String::from).into();
    Place::Reserved(Arc::new(ReservationRequest { variable: name.into(), parts, regions }))
}

pub fn count_of(count: u32) -> Place {
    variable("V", vec![part(ReservationKind::OnDemand, BIG, count)])
}

pub fn plain(region: &str, minutes: u64) -> Demand {
    cell(&Place::Region(region.into()), None, minutes)
}

pub fn cell(place: &Place, seats: Option<u32>, minutes: u64) -> Demand {
    Demand {
        place: place.clone(),
        instance: Some(BIG.into()),
        platform: Some(Platform::Linux),
        peak: seats.map(|seats| [(BIG.into(), seats)].into()),
        estimate: mins(minutes),
        has_cluster: true,
    }
}

pub fn with_peak(demand: Demand, peak: &[(&str, u32)]) -> Demand {
    Demand { peak: Some(peak.iter().map(|&(name, count)| (name.into(), count)).collect()), ..demand }
}
