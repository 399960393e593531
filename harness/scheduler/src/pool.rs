//! The cells that need the same parts of one reservation variable, and the one hold that serves them at a time.

use std::mem;
use std::time::Duration;

use itertools::{Itertools, izip};

use crate::board::{Board, Stage};
use crate::hold::{Hold, LINGER};
use crate::queue::{Queue, Rank};
use crate::search::{Request, Search};
use crate::seats::{Load, Room, Seats, counts_for, covers, narrow};
use crate::slots::{Claim, PoolId, RegionId, Waiter};
use crate::{Action, Finish, HoldId, Part};

enum State {
    Bare,
    Seeking { id: HoldId, request: Request, until: Duration },
    Held(Box<Hold>),
    Cancelling,
}

/// What a pool is, for the whole run.
pub(crate) struct Terms {
    /// Their counts are the variable's.
    pub parts: Vec<Part>,
    pub term: Duration,
    pub regions: Vec<RegionId>,
    pub cluster: bool,
    pub may_grow: bool,
    pub cells: Vec<(Rank, Seats)>,
}

/// Instances that will stay in a zone for the rest of the run, where they consume any open reservation.
pub(crate) struct Remnant {
    pub zone: String,
    pub part: Part,
}

pub(crate) struct Pool {
    id: PoolId,
    terms: Terms,
    state: State,
    search: Search,
    waiting: Queue,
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
    pub fn new(id: PoolId, terms: Terms) -> Self {
        let mut waiting = Queue::default();
        terms.cells.iter().for_each(|(rank, seats)| waiting.push(*rank, seats));
        Self {
            id,
            state: State::Bare,
            search: Search::new(terms.regions.clone()),
            waiting,
            running: Load::empty(&terms.parts),
            present: Load::empty(&terms.parts),
            claim: Claim::default(),
            zone: String::new(),
            last_hold: None,
            terms,
        }
    }

    pub fn has_block(&self) -> bool {
        self.terms.parts.iter().any(Part::is_block)
    }

    pub fn reserved(&mut self, region: RegionId, zone: String, remnants: &[Remnant]) {
        if let State::Seeking { id, request, until } = &self.state {
            self.state = State::Held(Hold::new(*id, region, &self.terms.parts, request.counts.clone(), *until).into());
            self.zone = zone;
            remnants.iter().for_each(|remnant| self.fill(remnant));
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

    pub fn vacated(&mut self, seats: &Seats, instances_gone: bool) -> Vec<Remnant> {
        self.present.remove(seats);
        let mut remnants = Vec::new();
        for (index, part) in self.terms.parts.iter().enumerate().filter(|_| !instances_gone) {
            let sharing = || self.terms.cells.iter().filter(|(_, seats)| seats.0[index].is_none()).count() as u64;
            let count = seats.0[index].unwrap_or_else(|| u64::from(part.count).div_ceil(sharing()));
            if !part.is_block() {
                remnants.push(Remnant { zone: self.zone.clone(), part: Part { count: narrow(count), ..part.clone() } });
            } else if let State::Held(hold) = &mut self.state {
                // A later hold on a block starts from what the block has free, so only this one needs to know.
                hold.filled[index] += count;
            }
        }
        remnants
    }

    pub fn fill(&mut self, remnant: &Remnant) {
        let consumes = |part: &Part| !part.is_block() && same_instances(part, &remnant.part);
        if let State::Held(hold) = &mut self.state
            && self.zone == remnant.zone
            && let Some(index) = self.terms.parts.iter().position(consumes)
        {
            hold.filled[index] += u64::from(remnant.part.count);
        }
    }

    /// Does all that can be done now, and says when to look again.
    pub fn tend(&mut self, now: Duration, board: &mut Board) -> Option<Duration> {
        if board.stopped {
            self.waiting = Queue::default();
        }
        if let State::Seeking { .. } = self.state {
            return None;
        }
        board.slots.release(mem::take(&mut self.claim));
        self.state = match mem::replace(&mut self.state, State::Bare) {
            State::Bare => self.seek(now, board),
            State::Held(hold) => self.serve(now, hold, board),
            state => state,
        };
        if let State::Held(hold) = &self.state { hold.next_wake(now) } else { None }
    }

    fn room(&self) -> Vec<Room> {
        let allowed = |part: &Part| if self.terms.may_grow && !part.is_block() { u64::MAX } else { part.count.into() };
        self.terms.parts.iter().map(|part| Room { allowed: allowed(part), available: u64::MAX }).collect()
    }

    fn seek(&mut self, now: Duration, board: &mut Board) -> State {
        let Terms { parts, cluster, term, .. } = &self.terms;
        for cell in self.waiting.extract(|seats| self.search.is_hopeless(&counts_for(parts, [seats]))) {
            let hold = *self.last_hold.get_or_insert_with(|| board.hold_id());
            board.failures += 1;
            board.finish(cell, Finish::NotReserved(hold));
        }
        let Some(smallest) = self.waiting.needs().min_by_key(|&seats| counts_for(parts, [seats])) else {
            return State::Bare;
        };
        // A block does not show the seats that another hold is about to fill, so holds on such blocks take turns.
        let blocks = parts.iter().filter(|part| part.is_block());
        if blocks.clone().any(|part| board.blocks.iter().any(|(_, used)| same_instances(part, used))) {
            return State::Bare;
        }

        let room = self.room();
        let cells = self.waiting.packing(Load::empty(parts), &room, Duration::MAX).take(board.slots.per_region());
        let cells = cells.map(|(_, seats)| seats).collect_vec();
        let request = |cells: &[&Seats]| self.search.request(parts, cells, &board.slots, *cluster);
        // Where the seats for several cells are not to be had, those for one may be.
        let Some(request) = request(&cells).or_else(|| request(&[smallest])) else {
            for &region in &self.search.candidates {
                if board.slots.free(region, *cluster) == 0 {
                    board.slots.wait(region, *cluster, Waiter::Seeking(self.id));
                }
            }
            return State::Bare;
        };

        let (id, until) = (board.hold_id(), now + *term);
        self.last_hold = Some(id);
        self.claim = board.slots.claim(&request.regions, request.cells, *cluster);
        board.holds.insert(id, self.id);
        board.blocks.extend(blocks.map(|part| (id, part.clone())));
        board.actions.push(Action::Reserve {
            hold: id,
            parts: izip!(parts, &request.counts).map(|(part, &n)| Part { count: narrow(n), ..part.clone() }).collect(),
            regions: request.regions.iter().map(|&region| board.slots.name(region).to_owned()).collect(),
            until,
        });
        State::Seeking { id, request, until }
    }

    fn serve(&mut self, now: Duration, mut hold: Box<Hold>, board: &mut Board) -> State {
        let Admission { load, wants_slot } = self.admit(now, &mut hold, board);
        let with_filled = |load: &Load| izip!(load.counts(), &hold.filled).map(|(a, b)| a + b).collect_vec();
        let (taken, wanted) = (with_filled(&self.present), with_filled(&load));
        let spare =
            izip!(&self.terms.parts, &hold.counts, &taken).any(|(part, has, taken)| !part.is_block() && has > taken);
        hold.idle_since = spare.then(|| hold.idle_since.unwrap_or(now));
        if hold.is_busy() {
            return State::Held(hold);
        }

        let hopeful = !self.waiting.is_empty() && (wants_slot || !self.present.is_empty());
        let lingers = hopeful && hold.idle_since.is_some_and(|since| now < since + LINGER);
        if board.stopped || (load.is_empty() && !lingers) {
            if let Some(asked) = &hold.unused {
                self.search.refused(&[hold.region], asked);
            }
            board.actions.push(Action::Cancel { hold: hold.id });
            return State::Cancelling;
        }
        // Only a cell that is ready to start is a reason to grow: kept instances alone are none.
        let grows = load.len() > self.present.len();
        let size = |(part, &has, wanted): (&Part, &u64, u64)| match part.is_block() {
            true => has,
            false if grows => wanted,
            false => wanted.min(has),
        };
        let wanted = izip!(&self.terms.parts, &hold.counts, wanted).map(size).collect_vec();
        board.actions.extend(hold.change(now, self.terms.term, &wanted, !lingers));
        State::Held(hold)
    }

    /// Starts the cells that fit. It keeps a slot for each that will fit once the teardowns under way are over, since
    /// a cell without a reservation would take it, and leave the seats idle.
    fn admit(&mut self, now: Duration, hold: &mut Hold, board: &mut Board) -> Admission {
        let Some(within) = hold.outlasts(now) else {
            return Admission { load: self.present.clone(), wants_slot: false };
        };
        let mut room = self.room();
        hold.narrow_room(now, &self.terms.parts, &mut room);
        let free = board.slots.free(hold.region, self.terms.cluster);
        let next = self.waiting.packing(self.running.clone(), &room, within).take(free.saturating_add(1));
        let mut next = next.map(|(rank, seats)| (rank, seats.clone())).collect_vec();
        let wants_slot = next.len() > free;
        next.truncate(free);

        let (mut load, mut kept) = (self.present.clone(), next.len());
        for (rank, seats) in next {
            if board.cells[rank.cell].stage != Stage::Absent || !load.admits(&seats, &room) {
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
                board.start(rank.cell, hold.region, Some(hold.id));
                kept -= 1;
            }
        }
        self.claim = board.slots.claim(&[hold.region], kept, self.terms.cluster);
        if wants_slot {
            board.slots.wait(hold.region, self.terms.cluster, Waiter::Holding(self.id));
        }
        Admission { load, wants_slot }
    }
}

fn same_instances(a: &Part, b: &Part) -> bool {
    a.instance_type == b.instance_type && a.platform == b.platform
}
