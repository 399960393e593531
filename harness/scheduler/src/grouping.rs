//! Sorts cells into pools.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use crate::board::{CellState, Home, Stage};
use crate::need::Need;
use crate::pool::Terms;
use crate::queue::Rank;
use crate::seats::Seats;
use crate::slots::Slots;
use crate::{Demand, Limits};

/// The state of each cell at the start, and the pools, the one that will take longest first.
pub(crate) fn group(demands: &[Demand], limits: &Limits, slots: &mut Slots) -> (Vec<CellState>, Vec<Terms>) {
    let mut cells = Vec::with_capacity(demands.len());
    let mut pools = HashMap::new();
    for (cell, demand) in demands.iter().enumerate() {
        let rank = Rank { estimate: Reverse(demand.estimate), cell };
        let regions = demand.place.regions();
        let need = match (Need::of(demand).filter(|_| limits.reserves), regions.first()) {
            (Some(need), _) => need,
            (None, Some(region)) => {
                let home = Home::Region { region: slots.region(region), any_zone: demand.place.zone().is_none() };
                cells.push(waiting(rank, home, demand.has_cluster));
                continue;
            }
            // With nowhere to run, it ends as any cell does whose pool has run out of regions.
            (None, None) => Need { parts: Vec::new(), seats: Seats(Vec::new()), term: Duration::ZERO },
        };
        let terms = pools.entry((demand.place.reservation(), need.parts.clone())).or_insert_with(|| Terms {
            parts: need.parts,
            term: need.term,
            regions: regions.iter().map(|region| slots.region(region)).unique().collect(),
            cluster: false,
            may_grow: limits.grow_reservations,
            cells: Vec::new(),
        });
        terms.cluster |= demand.has_cluster;
        terms.cells.push((rank, need.seats));
    }

    let pools = pools.into_values().sorted_by_cached_key(|terms| (Reverse(length(terms)), terms.cells[0].0));
    let pools = pools.collect_vec();
    for (pool, terms) in pools.iter().enumerate() {
        let home = |seats: &Seats| Home::Pool { pool, seats: seats.clone() };
        cells.extend(terms.cells.iter().map(|(rank, seats)| waiting(*rank, home(seats), terms.cluster)));
    }
    cells.sort_unstable_by_key(|cell| cell.rank.cell);
    (cells, pools)
}

fn waiting(rank: Rank, home: Home, cluster: bool) -> CellState {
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
fn length(terms: &Terms) -> u128 {
    let seconds = |rank: &Rank| u128::from(rank.estimate.0.as_secs());
    let turns = terms.parts.iter().enumerate().map(|(index, part)| {
        let seat_time = terms.cells.iter().map(|(rank, seats)| seconds(rank) * u128::from(seats.0[index].unwrap_or(0)));
        seat_time.sum::<u128>() / u128::from(part.count.max(1))
    });
    terms.cells.iter().map(|(rank, _)| seconds(rank)).chain(turns).max().unwrap_or(0)
}
