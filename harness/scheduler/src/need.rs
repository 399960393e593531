//! What a cell needs of its reservation variable, which may differ from what the variable names.

use std::time::Duration;

use shakedown_suite::{ReservationKind, ReservationPart, ReservationRequest};

use crate::seats::Seats;
use crate::{Demand, HoldPart};

pub(crate) struct Need {
    /// The variable's parts with the cell's own instance type and platform. Their counts are still the variable's.
    pub parts: Vec<HoldPart>,
    pub seats: Seats,
    /// How far ahead the end date lies.
    pub term: Duration,
}

impl Need {
    /// `None` for a cell that takes no seat.
    pub fn of(demand: &Demand) -> Option<Self> {
        let wanted = adapt(demand.place.reservation()?, demand);
        let mut unseated = demand.peak.clone().unwrap_or_default();
        let (mut parts, mut seats) = (Vec::new(), Vec::new());
        for (index, part) in wanted.iter().enumerate() {
            let spills = wanted[index + 1..].iter().any(|later| later.instance_type == part.instance_type);
            let taken = unseated.get_mut(&part.instance_type).map(|left| {
                let taken = if spills { part.count.min(*left) } else { *left };
                *left -= taken;
                taken
            });
            if taken.unwrap_or(part.count) > 0 {
                let ReservationPart { kind, count, platform, .. } = *part;
                parts.push(HoldPart { kind, instance_type: part.instance_type.clone(), platform, count });
                seats.push(taken.map(u64::from));
            }
        }
        let hours = wanted.iter().map(|part| part.hours).max()?.max(1);
        (!parts.is_empty()).then(|| Self { parts, seats: Seats(seats), term: Duration::from_hours(hours.into()) })
    }
}

/// An instance consumes only a reservation of its own type and platform, so the cell overrules the variable.
fn adapt(request: &ReservationRequest, demand: &Demand) -> Vec<ReservationPart> {
    let mut parts = request.parts.clone();
    if let Some(platform) = demand.platform {
        parts.retain(|part| {
            let twin =
                |other: &ReservationPart| other.instance_type == part.instance_type && other.platform == platform;
            part.platform == platform || !request.parts.iter().any(twin)
        });
        parts.iter_mut().for_each(|part| part.platform = platform);
    }
    if let (Some(own), Some(first)) = (&demand.instance, parts.first().cloned())
        && parts.iter().all(|part| part.instance_type != *own)
    {
        if !demand.peak.as_ref().is_some_and(|peak| peak.contains_key(&first.instance_type)) {
            parts.remove(0);
        }
        parts.insert(0, ReservationPart { instance_type: own.clone(), ..first });
    }
    parts
}

impl HoldPart {
    pub(crate) fn is_block(&self) -> bool {
        self.kind == ReservationKind::Block
    }
}
