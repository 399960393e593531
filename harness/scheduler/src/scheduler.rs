//! The state machine: it records each event, and then does all that has become possible.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use crate::grouping::group;
use crate::pool::{LeftoverInstances, Pool};
use crate::slots::{PoolId, Slots, Waiter};
use crate::state::{CellQueue, SchedulerState, Stage};
use crate::{Action, CellId, Demand, Event, Finish, HoldId, Limits, Verdict};

/// Decides when each cell starts and what is reserved for it.
///
/// Send [`Event::Tick`] first. Each `Reserve`, `Modify` and `Cancel` must get its one answer, and each `Start` an
/// `Ended` and then a `Vacated`. A hold has only one action in flight at a time.
pub struct Scheduler {
    limits: Limits,
    state: SchedulerState,
    pools: Vec<Pool>,
    /// When each pool is to be tended next, by pool and by time.
    wakes: Vec<Option<Duration>>,
    agenda: BTreeSet<(Duration, PoolId)>,
    leftovers: Vec<LeftoverInstances>,
}

impl Scheduler {
    pub fn new(demands: Vec<Demand>, limits: Limits) -> Self {
        let mut slots = Slots::new(&limits);
        let (cells, pools) = group(&demands, &limits, &mut slots);
        let mut scheduler = Self {
            limits,
            state: SchedulerState::new(cells, slots),
            wakes: vec![None; pools.len()],
            pools: pools.into_iter().enumerate().map(|(id, spec)| Pool::new(id, spec)).collect(),
            agenda: BTreeSet::new(),
            leftovers: Vec::new(),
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
            if !self.state.stopped && self.limits.max_failures.is_some_and(|max| self.state.failures >= max.max(1)) {
                self.state.actions.push(Action::Halt);
                self.stop();
            }
            let due = || self.agenda.first().filter(|(time, _)| *time <= now).map(|(_, pool)| *pool);
            if let Some(pool) = concerned.take().or_else(due) {
                self.advance(now, pool);
                continue;
            }
            match (!self.state.stopped).then(|| self.state.slots.next_waiter()).flatten() {
                Some((Waiter::Cell(rank), region)) => self.state.start(rank.cell, region, None),
                Some((Waiter::Holding(pool) | Waiter::Seeking(pool), _)) => self.advance(now, pool),
                None => return mem::take(&mut self.state.actions),
            }
        }
    }

    /// When to send [`Event::Tick`], unless another event comes first.
    pub fn next_wake(&self) -> Option<Duration> {
        self.agenda.first().map(|(time, _)| *time)
    }

    /// Whether every cell is finished and vacated, and every hold cancelled.
    pub fn is_done(&self) -> bool {
        self.state.is_done()
    }

    fn record(&mut self, now: Duration, event: Event) -> Option<PoolId> {
        match event {
            Event::Tick => None,
            Event::Reserved { hold, region, zone } => {
                let pool = *self.state.holds.get(&hold)?;
                self.pools[pool].reserved(self.state.slots.region(&region), zone, &self.leftovers);
                Some(pool)
            }
            Event::Modified { hold, counts, confirmed } => {
                let pool = *self.state.holds.get(&hold)?;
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
        let pool = self.state.holds.remove(&hold)?;
        self.pools[pool].lost_hold();
        if self.pools[pool].has_block() {
            self.state.blocks.retain(|(user, _)| *user != hold);
            self.wake_pools(Pool::has_block);
        }
        Some(pool)
    }

    fn end(&mut self, cell: CellId, verdict: Verdict) -> Option<PoolId> {
        let state = self.state.cells.get_mut(cell)?;
        let Stage::Running(region) = state.stage else { return None };
        state.stage = Stage::TearingDown;
        self.state.slots.give_slot(region);
        let chance = match (verdict, &state.home) {
            (Verdict::Failed, _) if self.limits.retry_failures => Some(&mut state.retried_failure),
            (Verdict::NoCapacity, CellQueue::Region { any_zone: true, .. } | CellQueue::Pool { .. }) => {
                Some(&mut state.other_zone)
            }
            (Verdict::Transient, _) => Some(&mut state.retried_transient),
            _ => None,
        };
        let retry = !self.state.stopped && chance.is_some_and(|used| !mem::replace(used, true));
        if !retry {
            self.state.failures += usize::from(verdict != Verdict::Fine);
            self.state.finish(cell, Finish::Attempted);
        }
        let state = &self.state.cells[cell];
        let CellQueue::Pool { pool, seats } = &state.home else { return None };
        let moves = retry && verdict == Verdict::NoCapacity;
        self.pools[*pool].ended(seats, (retry && !moves).then_some(state.rank));
        if moves {
            self.pools[*pool].retry_elsewhere(seats, state.rank);
        }
        Some(*pool)
    }

    fn vacate(&mut self, cell: CellId, instances_gone: bool) -> Option<PoolId> {
        self.state.cells.get(cell).filter(|state| state.stage == Stage::TearingDown)?;
        self.state.vacate(cell);
        self.queue_in_region(cell);
        let CellQueue::Pool { pool, seats } = &self.state.cells[cell].home else { return None };
        for leftover in self.pools[*pool].vacated(seats, instances_gone) {
            // Which of the zone's open reservations they consume is EC2's choice, so each makes room for them.
            self.state.holds.values().for_each(|&holder| self.pools[holder].fill(&leftover));
            self.leftovers.push(leftover);
        }
        Some(*pool)
    }

    fn queue_in_region(&mut self, cell: CellId) {
        let state = &self.state.cells[cell];
        if let (CellQueue::Region { region, .. }, false) = (&state.home, state.finished) {
            self.state.slots.wait(*region, state.cluster, Waiter::Cell(state.rank));
        }
    }

    fn stop(&mut self) {
        self.state.stopped = true;
        for cell in 0..self.state.cells.len() {
            let state = &self.state.cells[cell];
            if !state.finished && !matches!(state.stage, Stage::Running(_)) {
                self.state.finish(cell, Finish::Stopped);
            }
        }
        self.wake_pools(|_| true);
    }

    fn advance(&mut self, now: Duration, pool: PoolId) {
        let wake = self.pools[pool].advance(now, &mut self.state);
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
