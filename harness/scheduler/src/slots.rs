//! The limits on cells at once, and who waits for them.

use std::collections::BTreeSet;

use crate::Limits;
use crate::queue::Rank;

pub(crate) type RegionId = usize;
/// A position among the pools, which are sorted by how long they will take.
pub(crate) type PoolId = usize;

/// In order of priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Waiter {
    Holding(PoolId),
    Seeking(PoolId),
    Cell(Rank),
}

#[derive(Default)]
struct Region {
    name: String,
    /// Whether the run has cells here, and so pays for a network here anyway.
    in_use: bool,
    taken: usize,
    /// Of those taken, the slots that are only a fallback for a hold that is sought elsewhere first.
    fallback: usize,
    waiting_cells: usize,
    /// Those without a cluster, and those with one.
    waiters: [BTreeSet<Waiter>; 2],
}

/// Slots kept for cells that have not started. The cells will all run in one of the regions, most likely the first.
#[derive(Default)]
pub(crate) struct Claim {
    regions: Vec<(RegionId, usize)>,
    cells: usize,
    clusters: usize,
}

pub(crate) struct Slots {
    regions: Vec<Region>,
    per_region: usize,
    free_in_all: usize,
    free_clusters: usize,
}

impl Slots {
    pub fn new(limits: &Limits) -> Self {
        Self {
            regions: Vec::new(),
            per_region: limits.per_region.max(1),
            free_in_all: if limits.sequential { 1 } else { usize::MAX },
            free_clusters: limits.clusters.unwrap_or(usize::MAX).max(1),
        }
    }

    pub fn region(&mut self, name: &str) -> RegionId {
        self.regions.iter().position(|region| region.name == name).unwrap_or_else(|| {
            self.regions.push(Region { name: name.to_owned(), ..Region::default() });
            self.regions.len() - 1
        })
    }

    pub fn name(&self, region: RegionId) -> &str {
        &self.regions[region].name
    }

    pub fn per_region(&self) -> usize {
        self.per_region
    }

    /// How many more cells could start there now.
    pub fn free(&self, region: RegionId, cluster: bool) -> usize {
        let clusters = if cluster { self.free_clusters } else { usize::MAX };
        (self.per_region - self.regions[region].taken).min(self.free_in_all).min(clusters)
    }

    /// Sorts the better region for so many more cells first: one in use, and then one where fewer would have to wait.
    pub fn preference(&self, region: RegionId, cells: usize) -> impl Ord + use<> {
        let Region { in_use, taken, fallback, waiting_cells, .. } = self.regions[region];
        (!in_use, (taken - fallback + waiting_cells + cells).saturating_sub(self.per_region))
    }

    pub fn take(&mut self, region: RegionId, cluster: bool) {
        self.regions[region].in_use = true;
        self.regions[region].taken += 1;
        self.free_in_all -= 1;
        self.free_clusters -= usize::from(cluster);
    }

    pub fn give_slot(&mut self, region: RegionId) {
        self.regions[region].taken -= 1;
        self.free_in_all += 1;
    }

    pub fn give_cluster(&mut self, cluster: bool) {
        self.free_clusters += usize::from(cluster);
    }

    /// Keeps up to `cells` slots in each of the regions.
    pub fn claim(&mut self, regions: &[RegionId], cells: usize, cluster: bool) -> Claim {
        let regions: Vec<_> = regions.iter().map(|&region| (region, cells.min(self.free(region, cluster)))).collect();
        let claim = Claim { regions, cells, clusters: if cluster { cells } else { 0 } };
        for (index, &(region, slots)) in claim.regions.iter().enumerate() {
            self.regions[region].taken += slots;
            self.regions[region].fallback += if index > 0 { slots } else { 0 };
        }
        self.free_in_all -= claim.cells;
        self.free_clusters -= claim.clusters;
        claim
    }

    pub fn release(&mut self, claim: Claim) {
        for (index, &(region, slots)) in claim.regions.iter().enumerate() {
            self.regions[region].taken -= slots;
            self.regions[region].fallback -= if index > 0 { slots } else { 0 };
        }
        self.free_in_all += claim.cells;
        self.free_clusters += claim.clusters;
    }

    pub fn wait(&mut self, region: RegionId, cluster: bool, waiter: Waiter) {
        let region = &mut self.regions[region];
        region.waiters[usize::from(cluster)].insert(waiter);
        if let Waiter::Cell(_) = waiter {
            region.in_use = true;
            region.waiting_cells += 1;
        }
    }

    /// Takes out the first of the waiters for whom a slot is free.
    pub fn next_waiter(&mut self) -> Option<(Waiter, RegionId)> {
        let (waiter, id, cluster) = itertools::iproduct!(0..self.regions.len(), [false, true])
            .filter(|&(id, cluster)| self.free(id, cluster) > 0)
            .filter_map(|(id, cluster)| Some((*self.regions[id].waiters[usize::from(cluster)].first()?, id, cluster)))
            .min()?;
        let region = &mut self.regions[id];
        region.waiters[usize::from(cluster)].pop_first();
        region.waiting_cells -= usize::from(matches!(waiter, Waiter::Cell(_)));
        Some((waiter, id))
    }
}
