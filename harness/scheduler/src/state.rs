//! What all pools share: the state of each cell, the slots, and the actions decided so far.

use std::collections::BTreeMap;

use crate::queue::Rank;
use crate::seats::Seats;
use crate::slots::{PoolId, RegionId, Slots};
use crate::{Action, CellId, Finish, HoldId, HoldPart};

pub(crate) enum CellQueue {
    Region { region: RegionId, any_zone: bool },
    Pool { pool: PoolId, seats: Seats },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// Nothing of it exists.
    Absent,
    Running(RegionId),
    TearingDown,
}

pub(crate) struct CellState {
    pub rank: Rank,
    pub home: CellQueue,
    pub cluster: bool,
    pub stage: Stage,
    pub attempted: bool,
    pub finished: bool,
    pub retried_failure: bool,
    pub retried_transient: bool,
    pub other_zone: bool,
}

pub(crate) struct SchedulerState {
    pub cells: Vec<CellState>,
    pub slots: Slots,
    pub actions: Vec<Action>,
    /// The holds that are sought, held or being cancelled.
    pub holds: BTreeMap<HoldId, PoolId>,
    /// The capacity blocks among them.
    pub blocks: Vec<(HoldId, HoldPart)>,
    pub stopped: bool,
    pub failures: usize,
    unfinished: usize,
    present: usize,
    next_hold: HoldId,
}

impl SchedulerState {
    pub fn new(cells: Vec<CellState>, slots: Slots) -> Self {
        Self {
            unfinished: cells.len(),
            cells,
            slots,
            actions: Vec::new(),
            holds: BTreeMap::new(),
            blocks: Vec::new(),
            stopped: false,
            failures: 0,
            present: 0,
            next_hold: 0,
        }
    }

    pub fn is_done(&self) -> bool {
        self.unfinished == 0 && self.present == 0 && self.holds.is_empty()
    }

    pub fn hold_id(&mut self) -> HoldId {
        self.next_hold += 1;
        self.next_hold - 1
    }

    pub fn start(&mut self, cell: CellId, region: RegionId, hold: Option<HoldId>) {
        let state = &mut self.cells[cell];
        state.stage = Stage::Running(region);
        state.attempted = true;
        self.present += 1;
        self.slots.take(region, state.cluster);
        let region = self.slots.name(region).to_owned();
        self.actions.push(Action::Start { cell, region, hold, other_zone: state.other_zone });
    }

    pub fn vacate(&mut self, cell: CellId) {
        self.cells[cell].stage = Stage::Absent;
        self.present -= 1;
        self.slots.give_cluster(self.cells[cell].cluster);
    }

    /// `why` is for a cell that never started: one that did is judged by its attempts, also if its retry is called off.
    pub fn finish(&mut self, cell: CellId, why: Finish) {
        let state = &mut self.cells[cell];
        state.finished = true;
        self.unfinished -= 1;
        self.actions.push(Action::Finish { cell, why: if state.attempted { Finish::Attempted } else { why } });
    }
}
