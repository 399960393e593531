//! The cells that need the same parts of one reservation variable, and the one hold that serves them at a time.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use itertools::{Itertools, izip};

use crate::hold::{Hold, SPARE_SEATS_KEPT_FOR};
use crate::queue::{Queue, Rank};
use crate::search::{Request, Search};
use crate::seats::{Load, SeatCounts, Seats, counts_for, covers, narrow};
use crate::slots::{Claim, PoolId, RegionId, Waiter};
use crate::state::{SchedulerState, Stage};
use crate::{Action, CellId, Finish, HoldId, HoldPart};

enum State {
    Bare,
    Seeking { id: HoldId, request: Request, until: Duration },
    Held(Box<Hold>),
    Cancelling,
}

/// What a pool is, for the whole run.
pub(crate) struct PoolSpec {
    /// Their counts are the variable's.
    pub parts: Vec<HoldPart>,
    pub term: Duration,
    pub regions: Vec<RegionId>,
    pub cluster: bool,
    pub may_grow: bool,
    pub cells: Vec<(Rank, Seats)>,
}

/// Instances that will stay in a zone for the rest of the run, where they consume any open reservation.
pub(crate) struct LeftoverInstances {
    pub zone: String,
    pub part: HoldPart,
}

pub(crate) struct Pool {
    id: PoolId,
    spec: PoolSpec,
    state: State,
    search: Search,
    waiting: Queue,
    /// Those that wait for a hold in another zone. They have their turn after all the others.
    moving: Vec<(Rank, Seats, String)>,
    avoid: Vec<String>,
    cells: Arc<[CellId]>,
    running: Load,
    /// Running, or tearing down.
    present: Load,
    claim: Claim,
    /// Of the latest hold.
    zone: String,
    last_hold: Option<HoldId>,
}

/// What came of offering the hold's seats to the waiting cells.
struct Admission {
    /// The cells that are present, and those that lack only a larger or longer hold.
    load: Load,
    wants_slot: bool,
}

impl Pool {
    pub fn new(id: PoolId, spec: PoolSpec) -> Self {
        let mut waiting = Queue::default();
        spec.cells.iter().for_each(|(rank, seats)| waiting.push(*rank, seats));
        Self {
            id,
            state: State::Bare,
            search: Search::new(spec.regions.clone()),
            waiting,
            moving: vec![],
            avoid: vec![],
            cells: spec.cells.iter().map(|(rank, _)| rank.cell).collect(),
            running: Load::empty(&spec.parts),
            present: Load::empty(&spec.parts),
            claim: Claim::default(),
            zone: String::new(),
            last_hold: None,
            spec,
        }
    }

    pub fn has_block(&self) -> bool {
        self.spec.parts.iter().any(HoldPart::is_block)
    }

    pub fn reserved(&mut self, region: RegionId, zone: String, leftovers: &[LeftoverInstances]) {
        if let State::Seeking { id, request, until } = &self.state {
            self.state = State::Held(Hold::new(*id, region, &self.spec.parts, request.counts.clone(), *until).into());
            self.zone = zone;
            leftovers.iter().for_each(|leftover| self.fill(leftover));
        }
    }

    /// The hold was not to be had, or is cancelled.
    pub fn lost_hold(&mut self) {
        if let State::Seeking { request, .. } = mem::replace(&mut self.state, State::Bare) {
            self.search.refused(&request.regions, &request.counts);
        }
    }

    pub fn modified(&mut self, now: Duration, counts: &[u32], confirmed: bool) {
        if let State::Held(hold) = &mut self.state {
            hold.modified(now, counts, confirmed);
        }
    }

    /// A retry queues at once, so that the slot and the seats stay its own through the teardown.
    pub fn ended(&mut self, seats: &Seats, retry: Option<Rank>) {
        self.running.remove(seats);
        retry.into_iter().for_each(|rank| self.waiting.push(rank, seats));
    }

    pub fn retry_elsewhere(&mut self, seats: &Seats, rank: Rank) {
        self.moving.push((rank, seats.clone(), self.zone.clone()));
    }

    pub fn vacated(&mut self, seats: &Seats, instances_gone: bool) -> Vec<LeftoverInstances> {
        self.present.remove(seats);
        let mut leftovers = Vec::new();
        for (index, part) in self.spec.parts.iter().enumerate().filter(|_| !instances_gone) {
            let sharing = || self.spec.cells.iter().filter(|(_, seats)| seats.0[index].is_none()).count() as u64;
            let count = seats.0[index].unwrap_or_else(|| u64::from(part.count).div_ceil(sharing()));
            if !part.is_block() {
                leftovers.push(LeftoverInstances {
                    zone: self.zone.clone(),
                    part: HoldPart { count: narrow(count), ..part.clone() },
                });
            } else if let State::Held(hold) = &mut self.state {
                // A later hold on a block starts from what the block has free, so only this one needs to know.
                hold.filled[index] += count;
            }
        }
        leftovers
    }

    pub fn fill(&mut self, leftover: &LeftoverInstances) {
        let consumes = |part: &HoldPart| !part.is_block() && same_instances(part, &leftover.part);
        if let State::Held(hold) = &mut self.state
            && self.zone == leftover.zone
            && let Some(index) = self.spec.parts.iter().position(consumes)
        {
            hold.filled[index] += u64::from(leftover.part.count);
        }
    }

    /// Does all that can be done now, and says when to look again.
    pub fn advance(&mut self, now: Duration, state: &mut SchedulerState) -> Option<Duration> {
        if state.stopped {
            (self.waiting, self.moving) = Default::default();
        }
        if let State::Seeking { .. } = self.state {
            return None;
        }
        state.slots.release(mem::take(&mut self.claim));
        self.state = match mem::replace(&mut self.state, State::Bare) {
            State::Bare => self.seek(now, state),
            State::Held(hold) => self.serve(now, hold, state),
            state => state,
        };
        if let State::Held(hold) = &self.state { hold.next_wake(now) } else { None }
    }

    fn room(&self) -> Vec<SeatCounts> {
        let allowed =
            |part: &HoldPart| if self.spec.may_grow && !part.is_block() { u64::MAX } else { part.count.into() };
        self.spec.parts.iter().map(|part| SeatCounts { allowed: allowed(part), available: u64::MAX }).collect()
    }

    fn seek(&mut self, now: Duration, state: &mut SchedulerState) -> State {
        let PoolSpec { parts, cluster, term, .. } = &self.spec;
        for cell in self.waiting.extract(|seats| self.search.is_hopeless(&counts_for(parts, [seats]))) {
            let hold = *self.last_hold.get_or_insert_with(|| state.hold_id());
            state.failures += 1;
            state.finish(cell, Finish::NotReserved(hold));
        }
        if self.waiting.is_empty() && !self.moving.is_empty() {
            for (rank, seats, zone) in self.moving.drain(..) {
                self.waiting.push(rank, &seats);
                self.avoid.extend((!self.avoid.contains(&zone)).then_some(zone));
            }
            return self.seek(now, state);
        }
        let Some(smallest) = self.waiting.needs().min_by_key(|&seats| counts_for(parts, [seats])) else {
            return State::Bare;
        };
        // A block does not show the seats that another hold is about to fill, so holds on such blocks take turns.
        let blocks = parts.iter().filter(|part| part.is_block());
        if blocks.clone().any(|part| state.blocks.iter().any(|(_, used)| same_instances(part, used))) {
            return State::Bare;
        }

        let room = self.room();
        let cells = self.waiting.packing(Load::empty(parts), &room, Duration::MAX).take(state.slots.per_region());
        let cells = cells.map(|(_, seats)| seats).collect_vec();
        let request = |cells: &[&Seats]| self.search.request(parts, cells, &state.slots, *cluster);
        // Where the seats for several cells are not to be had, those for one may be.
        let Some(request) = request(&cells).or_else(|| request(&[smallest])) else {
            for &region in &self.search.candidates {
                if state.slots.free(region, *cluster) == 0 {
                    state.slots.wait(region, *cluster, Waiter::Seeking(self.id));
                }
            }
            return State::Bare;
        };

        let (id, until) = (state.hold_id(), now + *term);
        self.last_hold = Some(id);
        self.claim = state.slots.claim(&request.regions, request.cells, *cluster);
        state.holds.insert(id, self.id);
        state.blocks.extend(blocks.map(|part| (id, part.clone())));
        state.actions.push(Action::Reserve {
            hold: id,
            parts: izip!(parts, &request.counts)
                .map(|(part, &n)| HoldPart { count: narrow(n), ..part.clone() })
                .collect(),
            regions: request.regions.iter().map(|&region| state.slots.name(region).to_owned()).collect(),
            until,
            cells: self.cells.clone(),
            avoid: self.avoid.clone(),
        });
        State::Seeking { id, request, until }
    }

    fn serve(&mut self, now: Duration, mut hold: Box<Hold>, state: &mut SchedulerState) -> State {
        let Admission { load, wants_slot } = self.admit(now, &mut hold, state);
        let with_filled = |load: &Load| izip!(load.counts(), &hold.filled).map(|(a, b)| a + b).collect_vec();
        let (taken, wanted) = (with_filled(&self.present), with_filled(&load));
        let spare =
            izip!(&self.spec.parts, &hold.counts, &taken).any(|(part, has, taken)| !part.is_block() && has > taken);
        hold.idle_since = spare.then(|| hold.idle_since.unwrap_or(now));
        if hold.is_busy() {
            return State::Held(hold);
        }

        let hopeful = !self.waiting.is_empty() && (wants_slot || !self.present.is_empty());
        let lingers = hopeful && hold.idle_since.is_some_and(|since| now < since + SPARE_SEATS_KEPT_FOR);
        if state.stopped || (load.is_empty() && !lingers) {
            if let Some(asked) = &hold.unused {
                self.search.refused(&[hold.region], asked);
            }
            state.actions.push(Action::Cancel { hold: hold.id });
            return State::Cancelling;
        }
        // Only a cell that is ready to start is a reason to grow: kept instances alone are none.
        let grows = load.len() > self.present.len();
        let size = |(part, &has, wanted): (&HoldPart, &u64, u64)| match part.is_block() {
            true => has,
            false if grows => wanted,
            false => wanted.min(has),
        };
        let wanted = izip!(&self.spec.parts, &hold.counts, wanted).map(size).collect_vec();
        state.actions.extend(hold.change(now, self.spec.term, &wanted, !lingers));
        State::Held(hold)
    }

    /// Starts the cells that fit. It keeps a slot for each that will fit once the teardowns under way are over, since
    /// a cell without a reservation would take it, and leave the seats idle.
    fn admit(&mut self, now: Duration, hold: &mut Hold, state: &mut SchedulerState) -> Admission {
        let Some(within) = hold.outlasts(now) else {
            return Admission { load: self.present.clone(), wants_slot: false };
        };
        let mut room = self.room();
        hold.narrow_room(now, &self.spec.parts, &mut room);
        let free = state.slots.free(hold.region, self.spec.cluster);
        let next = self.waiting.packing(self.running.clone(), &room, within).take(free.saturating_add(1));
        let mut next = next.map(|(rank, seats)| (rank, seats.clone())).collect_vec();
        let wants_slot = next.len() > free;
        next.truncate(free);

        let (mut load, mut kept) = (self.present.clone(), next.len());
        for (rank, seats) in next {
            if state.cells[rank.cell].stage != Stage::Absent || !load.admits(&seats, &room) {
                continue;
            }
            load.add(&seats);
            let mut started = self.present.clone();
            started.add(&seats);
            if covers(&hold.certain(), &started.counts()) && !hold.needs_extension(now) {
                self.waiting.remove(rank, &seats);
                self.running.add(&seats);
                self.present = started;
                self.search.succeeded();
                hold.unused = None;
                state.start(rank.cell, hold.region, Some(hold.id));
                kept -= 1;
            }
        }
        self.claim = state.slots.claim(&[hold.region], kept, self.spec.cluster);
        if wants_slot {
            state.slots.wait(hold.region, self.spec.cluster, Waiter::Holding(self.id));
        }
        Admission { load, wants_slot }
    }
}

fn same_instances(a: &HoldPart, b: &HoldPart) -> bool {
    a.instance_type == b.instance_type && a.platform == b.platform
}
