//! The state machine: it records each event, and then does all that has become possible.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use crate::board::{Board, Home, Stage};
use crate::grouping::group;
use crate::pool::{Pool, Remnant};
use crate::slots::{PoolId, Slots, Waiter};
use crate::{Action, CellId, Demand, Event, Finish, HoldId, Limits, Verdict};

/// Decides when each cell starts and what is reserved for it.
///
/// Send [`Event::Tick`] first. Each `Reserve`, `Modify` and `Cancel` must get its one answer, and each `Start` an
/// `Ended` and then a `Vacated`. A hold has only one action in flight at a time.
pub struct Scheduler {
    limits: Limits,
    board: Board,
    pools: Vec<Pool>,
    /// When each pool is to be tended next, by pool and by time.
    wakes: Vec<Option<Duration>>,
    agenda: BTreeSet<(Duration, PoolId)>,
    remnants: Vec<Remnant>,
}

impl Scheduler {
    pub fn new(demands: Vec<Demand>, limits: Limits) -> Self {
        let mut slots = Slots::new(&limits);
        let (cells, pools) = group(&demands, &limits, &mut slots);
        let mut scheduler = Self {
            limits,
            board: Board::new(cells, slots),
            wakes: vec![None; pools.len()],
            pools: pools.into_iter().enumerate().map(|(id, terms)| Pool::new(id, terms)).collect(),
            agenda: BTreeSet::new(),
            remnants: Vec::new(),
        };
        (0..demands.len()).for_each(|cell| scheduler.queue_in_region(cell));
        scheduler.wake_pools(|_| true);
        scheduler
    }

    /// `now` counts from the start of the run, and never goes back.
    pub fn handle(&mut self, now: Duration, event: Event) -> Vec<Action> {
        // The pool that the event concerns goes first, so that it keeps the slot that one of its cells gave up.
        let mut concerned = self.record(now, event);
        loop {
            if !self.board.stopped && self.limits.max_failures.is_some_and(|max| self.board.failures >= max.max(1)) {
                self.board.actions.push(Action::Halt);
                self.stop();
            }
            let due = || self.agenda.first().filter(|(time, _)| *time <= now).map(|(_, pool)| *pool);
            if let Some(pool) = concerned.take().or_else(due) {
                self.tend(now, pool);
                continue;
            }
            match (!self.board.stopped).then(|| self.board.slots.next_waiter()).flatten() {
                Some((Waiter::Cell(rank), region)) => self.board.start(rank.cell, region, None),
                Some((Waiter::Holding(pool) | Waiter::Seeking(pool), _)) => self.tend(now, pool),
                None => return mem::take(&mut self.board.actions),
            }
        }
    }

    /// When to send [`Event::Tick`], unless another event comes first.
    pub fn next_wake(&self) -> Option<Duration> {
        self.agenda.first().map(|(time, _)| *time)
    }

    /// Whether every cell is finished and vacated, and every hold cancelled.
    pub fn is_done(&self) -> bool {
        self.board.is_done()
    }

    fn record(&mut self, now: Duration, event: Event) -> Option<PoolId> {
        match event {
            Event::Tick => None,
            Event::Reserved { hold, region, zone } => {
                let pool = *self.board.holds.get(&hold)?;
                self.pools[pool].reserved(self.board.slots.region(&region), zone, &self.remnants);
                Some(pool)
            }
            Event::Modified { hold, counts, confirmed } => {
                let pool = *self.board.holds.get(&hold)?;
                self.pools[pool].modified(now, &counts, confirmed);
                Some(pool)
            }
            Event::NotReserved { hold } | Event::Cancelled { hold } => self.forget(hold),
            Event::Ended { cell, verdict } => self.end(cell, verdict),
            Event::Vacated { cell, instances_gone } => self.vacate(cell, instances_gone),
            Event::Stop => {
                self.stop();
                None
            }
        }
    }

    fn forget(&mut self, hold: HoldId) -> Option<PoolId> {
        let pool = self.board.holds.remove(&hold)?;
        self.pools[pool].lost_hold();
        if self.pools[pool].has_block() {
            self.board.blocks.retain(|(user, _)| *user != hold);
            self.wake_pools(Pool::has_block);
        }
        Some(pool)
    }

    fn end(&mut self, cell: CellId, verdict: Verdict) -> Option<PoolId> {
        let state = self.board.cells.get_mut(cell)?;
        let Stage::Running(region) = state.stage else { return None };
        state.stage = Stage::TearingDown;
        self.board.slots.give_slot(region);
        let chance = match (verdict, &state.home) {
            (Verdict::Failed, _) if self.limits.retry_failures => Some(&mut state.retried_failure),
            (Verdict::NoCapacity, Home::Region { any_zone: true, .. }) => Some(&mut state.other_zone),
            (Verdict::Transient, _) => Some(&mut state.retried_transient),
            _ => None,
        };
        let retry = !self.board.stopped && chance.is_some_and(|used| !mem::replace(used, true));
        if !retry {
            self.board.failures += usize::from(verdict != Verdict::Fine);
            self.board.finish(cell, Finish::Attempted);
        }
        let state = &self.board.cells[cell];
        let Home::Pool { pool, seats } = &state.home else { return None };
        self.pools[*pool].ended(seats, retry.then_some(state.rank));
        Some(*pool)
    }

    fn vacate(&mut self, cell: CellId, instances_gone: bool) -> Option<PoolId> {
        self.board.cells.get(cell).filter(|state| state.stage == Stage::TearingDown)?;
        self.board.vacate(cell);
        self.queue_in_region(cell);
        let Home::Pool { pool, seats } = &self.board.cells[cell].home else { return None };
        for remnant in self.pools[*pool].vacated(seats, instances_gone) {
            // Which of the zone's open reservations they consume is EC2's choice, so each makes room for them.
            self.board.holds.values().for_each(|&holder| self.pools[holder].fill(&remnant));
            self.remnants.push(remnant);
        }
        Some(*pool)
    }

    fn queue_in_region(&mut self, cell: CellId) {
        let state = &self.board.cells[cell];
        if let (Home::Region { region, .. }, false) = (&state.home, state.finished) {
            self.board.slots.wait(*region, state.cluster, Waiter::Cell(state.rank));
        }
    }

    fn stop(&mut self) {
        self.board.stopped = true;
        for cell in 0..self.board.cells.len() {
            let state = &self.board.cells[cell];
            if !state.finished && !matches!(state.stage, Stage::Running(_)) {
                self.board.finish(cell, Finish::Stopped);
            }
        }
        self.wake_pools(|_| true);
    }

    fn tend(&mut self, now: Duration, pool: PoolId) {
        let wake = self.pools[pool].tend(now, &mut self.board);
        self.set_wake(pool, wake);
    }

    fn wake_pools(&mut self, such: impl Fn(&Pool) -> bool) {
        for pool in 0..self.pools.len() {
            if such(&self.pools[pool]) {
                self.set_wake(pool, Some(Duration::ZERO));
            }
        }
    }

    fn set_wake(&mut self, pool: PoolId, wake: Option<Duration>) {
        if let Some(old) = mem::replace(&mut self.wakes[pool], wake) {
            self.agenda.remove(&(old, pool));
        }
        self.agenda.extend(wake.map(|time| (time, pool)));
    }
}
