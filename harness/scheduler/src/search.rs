//! Where to seek a hold, and how large a one.

use itertools::{Itertools, izip};

use crate::HoldPart;
use crate::seats::{Seats, counts_for, covers};
use crate::slots::{RegionId, Slots};

pub(crate) struct Request {
    pub regions: Vec<RegionId>,
    pub counts: Vec<u64>,
    /// How many cells start when it arrives in the first region.
    pub cells: usize,
}

pub(crate) struct Search {
    pub candidates: Vec<RegionId>,
    /// What each region did not have, since a hold last served.
    refusals: Vec<(RegionId, Vec<u64>)>,
}

impl Search {
    pub fn new(candidates: Vec<RegionId>) -> Self {
        Self { candidates, refusals: Vec::new() }
    }

    pub fn refused(&mut self, regions: &[RegionId], counts: &[u64]) {
        self.refusals.extend(regions.iter().map(|&region| (region, counts.to_vec())));
    }

    pub fn succeeded(&mut self) {
        self.refusals.clear();
    }

    pub fn is_hopeless(&self, counts: &[u64]) -> bool {
        self.candidates.iter().all(|&region| !self.may_have(region, counts))
    }

    fn may_have(&self, region: RegionId, counts: &[u64]) -> bool {
        !self.refusals.iter().any(|(refuser, refused)| *refuser == region && covers(counts, refused))
    }

    /// A hold for as many of the cells as the best region has slots for.
    pub fn request(&self, parts: &[HoldPart], cells: &[&Seats], slots: &Slots, cluster: bool) -> Option<Request> {
        let open = self.candidates.iter().copied().filter(|&region| slots.free(region, cluster) > 0);
        let open = open.sorted_by_key(|&region| slots.preference(region, cells.len())).collect_vec();
        let for_all = counts_for(parts, cells.iter().copied());
        open.iter().enumerate().find_map(|(index, &first)| {
            let starting = cells.len().min(slots.free(first, cluster));
            let for_now = counts_for(parts, cells[..starting].iter().copied());
            // A block cannot grow later, and its spare seats cost nothing.
            let counts =
                izip!(parts, &for_all, for_now).map(|(part, &all, now)| if part.is_block() { all } else { now });
            let counts = counts.collect_vec();
            let regions = open[index..].iter().copied().filter(|&region| self.may_have(region, &counts)).collect();
            self.may_have(first, &counts).then_some(Request { regions, counts, cells: starting })
        })
    }
}
