//! Why a run cannot be shorter.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use itertools::izip;

use super::Timing;
use crate::need::Need;
use crate::{CellId, Demand, Limits};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bottleneck {
    /// The longest cell.
    Cell(CellId),
    /// A region's work, divided among its slots.
    Region(String),
    /// A reservation's seat-hours, divided by its count.
    Reservation(String),
    /// All work, one cell at a time.
    Sequential,
    /// The clusters' lifetimes, divided among those that the target carries at once.
    Clusters,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LowerBound {
    pub bottleneck: Bottleneck,
    /// No order of the cells would take less.
    pub least: Duration,
}

/// `regions` says where each cell ran.
pub(super) fn largest(
    demands: &[Demand],
    limits: &Limits,
    timings: &[Timing],
    regions: &[Option<String>],
) -> Option<LowerBound> {
    let mut bounds: BTreeMap<Bottleneck, Duration> = BTreeMap::new();
    // Cells of one variable that need different parts have separate holds, which do not wait for each other.
    let mut pools = HashMap::<_, Duration>::new();
    let share = |time: Duration, among: usize| time.div_f64(among.max(1) as f64);
    for (cell, (demand, timing, region)) in izip!(demands, timings, regions).enumerate() {
        let Some(region) = region else { continue };
        let life = timing.run + timing.teardown;
        let mut add = |bottleneck, time| *bounds.entry(bottleneck).or_default() += time;
        add(Bottleneck::Cell(cell), life);
        add(Bottleneck::Region(region.clone()), share(timing.run, limits.per_region));
        if limits.sequential {
            add(Bottleneck::Sequential, timing.run);
        }
        if let (Some(clusters), true) = (limits.clusters, demand.has_cluster) {
            add(Bottleneck::Clusters, share(life, clusters));
        }
        let (Some(request), Some(need), true) = (demand.place.reservation(), Need::of(demand), limits.reserves) else {
            continue;
        };
        for (index, (part, seats)) in izip!(&need.parts, &need.seats.0).enumerate() {
            if let (Some(seats), true) = (seats, part.is_block() || !limits.grow_reservations) {
                let turn = life.mul_f64((*seats as f64 / f64::from(part.count)).min(1.0));
                *pools.entry((&request.variable, need.parts.clone(), index)).or_default() += turn;
            }
        }
    }
    for ((variable, ..), time) in pools {
        let bound = bounds.entry(Bottleneck::Reservation(variable.clone())).or_default();
        *bound = (*bound).max(time);
    }
    // Of equal bounds the first is the plainest.
    let (bottleneck, least) = bounds.into_iter().rev().max_by_key(|(_, least)| *least)?;
    Some(LowerBound { bottleneck, least })
}
