//! Sorts cells into pools.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use crate::need::Need;
use crate::pool::PoolSpec;
use crate::queue::Rank;
use crate::seats::Seats;
use crate::slots::Slots;
use crate::state::{CellQueue, CellState, Stage};
use crate::{Demand, Limits};

/// The state of each cell at the start, and the pools, the one that will take longest first.
pub(crate) fn group(demands: &[Demand], limits: &Limits, slots: &mut Slots) -> (Vec<CellState>, Vec<PoolSpec>) {
    let mut cells = Vec::with_capacity(demands.len());
    let mut pools = HashMap::new();
    for (cell, demand) in demands.iter().enumerate() {
        let rank = Rank { estimate: Reverse(demand.estimate), cell };
        let regions = demand.place.regions();
        let need = match (Need::of(demand).filter(|_| limits.reserves), regions.first()) {
            (Some(need), _) => need,
            (None, Some(region)) => {
                let home = CellQueue::Region { region: slots.region(region), any_zone: demand.place.zone().is_none() };
                // One at a time, no order is quicker than the suite's.
                let rank = if limits.sequential { Rank { estimate: Reverse(Duration::ZERO), cell } } else { rank };
                cells.push(waiting(rank, home, demand.has_cluster));
                continue;
            }
            // With nowhere to run, it ends as any cell does whose pool has run out of regions.
            (None, None) => Need { parts: Vec::new(), seats: Seats(Vec::new()), term: Duration::ZERO },
        };
        let spec = pools.entry((demand.place.reservation(), need.parts.clone())).or_insert_with(|| PoolSpec {
            parts: need.parts,
            term: need.term,
            regions: regions.iter().map(|region| slots.region(region)).unique().collect(),
            cluster: false,
            may_grow: limits.grow_reservations,
            cells: Vec::new(),
        });
        spec.cluster |= demand.has_cluster;
        spec.cells.push((rank, need.seats));
    }

    let pools = pools.into_values().sorted_by_cached_key(|spec| (Reverse(length(spec)), spec.cells[0].0));
    let pools = pools.collect_vec();
    for (pool, spec) in pools.iter().enumerate() {
        let home = |seats: &Seats| CellQueue::Pool { pool, seats: seats.clone() };
        cells.extend(spec.cells.iter().map(|(rank, seats)| waiting(*rank, home(seats), spec.cluster)));
    }
    cells.sort_unstable_by_key(|cell| cell.rank.cell);
    (cells, pools)
}

fn waiting(rank: Rank, home: CellQueue, cluster: bool) -> CellState {
    let stage = Stage::Absent;
    CellState {
        rank,
        home,
        cluster,
        stage,
        attempted: false,
        finished: false,
        retried_failure: false,
        retried_transient: false,
        other_zone: false,
    }
}

/// The least time, in seconds, that the pool's cells take.
fn length(spec: &PoolSpec) -> u128 {
    let seconds = |rank: &Rank| u128::from(rank.estimate.0.as_secs());
    let turns = spec.parts.iter().enumerate().map(|(index, part)| {
        let seat_time = spec.cells.iter().map(|(rank, seats)| seconds(rank) * u128::from(seats.0[index].unwrap_or(0)));
        seat_time.sum::<u128>() / u128::from(part.count.max(1))
    });
    spec.cells.iter().map(|(rank, _)| seconds(rank)).chain(turns).max().unwrap_or(0)
}
