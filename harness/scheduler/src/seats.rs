//! The arithmetic of seats. Every list here has one entry for each part of a pool.

use itertools::izip;

use crate::HoldPart;

/// The seats that one cell takes: `None` where its peak is unknown.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Seats(pub Vec<Option<u64>>);

/// The seats that several cells take together. Those of unknown peak share one whole count.
#[derive(Clone, Debug)]
pub(crate) struct Load {
    parts: Vec<PartLoad>,
    cells: usize,
}

#[derive(Clone, Copy, Debug)]
struct PartLoad {
    whole: u64,
    known: u64,
    unknown_cells: usize,
}

impl PartLoad {
    fn with(self, seats: Option<u64>) -> Self {
        match seats {
            Some(seats) => Self { known: self.known + seats, ..self },
            None => Self { unknown_cells: self.unknown_cells + 1, ..self },
        }
    }

    fn count(self) -> u64 {
        self.known + if self.unknown_cells > 0 { self.whole } else { 0 }
    }
}

/// How many seats of one part cells may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeatCounts {
    /// What the variable allows. A cell that is alone may take more.
    pub allowed: u64,
    /// What can be had at all.
    pub available: u64,
}

impl Load {
    pub fn empty(parts: &[HoldPart]) -> Self {
        let parts = parts.iter().map(|part| PartLoad { whole: part.count.into(), known: 0, unknown_cells: 0 });
        Self { parts: parts.collect(), cells: 0 }
    }

    pub fn len(&self) -> usize {
        self.cells
    }

    pub fn is_empty(&self) -> bool {
        self.cells == 0
    }

    pub fn counts(&self) -> Vec<u64> {
        self.parts.iter().map(|part| part.count()).collect()
    }

    pub fn add(&mut self, seats: &Seats) {
        self.cells += 1;
        for (part, seats) in izip!(&mut self.parts, &seats.0) {
            *part = part.with(*seats);
        }
    }

    pub fn remove(&mut self, seats: &Seats) {
        self.cells -= 1;
        for (part, seats) in izip!(&mut self.parts, &seats.0) {
            match seats {
                Some(seats) => part.known -= seats,
                None => part.unknown_cells -= 1,
            }
        }
    }

    pub fn admits(&self, seats: &Seats, room: &[SeatCounts]) -> bool {
        izip!(&self.parts, &seats.0, room).all(|(part, seats, room)| {
            let (before, after) = (part.count(), part.with(*seats).count());
            after <= room.available && (after <= room.allowed || before == 0 || before == after)
        })
    }
}

/// The counts of a hold for just these cells.
pub(crate) fn counts_for<'a>(parts: &[HoldPart], cells: impl IntoIterator<Item = &'a Seats>) -> Vec<u64> {
    let mut load = Load::empty(parts);
    cells.into_iter().for_each(|seats| load.add(seats));
    load.counts()
}

/// Whether `large` is at least `small` in every part.
pub(crate) fn covers(large: &[u64], small: &[u64]) -> bool {
    izip!(large, small).all(|(large, small)| large >= small)
}

pub(crate) fn narrow(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}
