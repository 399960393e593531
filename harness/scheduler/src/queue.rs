//! The cells that wait for seats, longest first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::CellId;
use crate::seats::{Load, SeatCounts, Seats};

/// Sorts the longest cell first, and equal ones as the suite lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub estimate: Reverse<Duration>,
    pub cell: CellId,
}

/// Cells are grouped by their seats, so that finding one that fits never scans those that do not.
#[derive(Default)]
pub(crate) struct Queue(BTreeMap<Seats, BTreeSet<Rank>>);

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn push(&mut self, rank: Rank, seats: &Seats) {
        self.0.entry(seats.clone()).or_default().insert(rank);
    }

    pub fn remove(&mut self, rank: Rank, seats: &Seats) {
        if self.0.get_mut(seats).is_some_and(|cells| cells.remove(&rank) && cells.is_empty()) {
            self.0.remove(seats);
        }
    }

    /// The different needs among the cells.
    pub fn needs(&self) -> impl Iterator<Item = &Seats> {
        self.0.keys()
    }

    /// Takes out the cells with such a need.
    pub fn extract(&mut self, mut such: impl FnMut(&Seats) -> bool) -> Vec<CellId> {
        self.0.extract_if(.., |seats, _| such(seats)).flat_map(|(_, cells)| cells).map(|rank| rank.cell).collect()
    }

    /// The cells that fit together beside `load`: each time the longest that still fits and is over `within` a time.
    pub fn packing(
        &self,
        mut load: Load,
        room: &[SeatCounts],
        within: Duration,
    ) -> impl Iterator<Item = (Rank, &Seats)> {
        let first = Rank { estimate: Reverse(within), cell: 0 };
        let mut groups: Vec<_> = self.0.iter().map(|(seats, cells)| (seats, cells.range(first..).peekable())).collect();
        std::iter::from_fn(move || {
            let fitting = groups.iter_mut().filter(|(seats, _)| load.admits(seats, room));
            let heads = fitting.filter_map(|(seats, cells)| Some((**cells.peek()?, *seats, cells)));
            let (rank, seats, cells) = heads.min_by_key(|(rank, ..)| *rank)?;
            cells.next();
            load.add(seats);
            Some((rank, seats))
        })
    }
}
