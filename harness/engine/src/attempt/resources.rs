//! What an attempt holds until its teardown.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use shakedown_journal::{Event, Kept, Resource};
use shakedown_scenario::ChosenTemplate;
use shakedown_target::{Result, StackSpec};

use crate::engine::Engine;
use crate::holds::Seats;
use crate::leases::Lease;
use crate::recorder::Recorder;

pub(crate) struct AttemptResources {
    engine: Arc<Engine>,
    /// The cell's position in the journal.
    cell: usize,
    parking: ParkingSlot,
    /// Several stacks are made at once, and an interruption lets go while `finally` runs.
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    seats: Option<Seats>,
    leases: Vec<Lease>,
    /// One for each resource of its own, which resolves to whether no instance is left of it.
    vacating: Vec<BoxFuture<'static, bool>>,
    /// Its own stacks, by the scenario's names.
    stacks: BTreeMap<String, OwnStack>,
    kept: Kept,
    made_anything: bool,
}

#[derive(Clone)]
pub(crate) struct OwnStack {
    /// What it was last given with success.
    pub spec: StackSpec,
    pub template: ChosenTemplate,
    pub lease: Lease,
    /// Whether its creation or an update is under way.
    pub is_busy: bool,
}

/// What becomes of all that an attempt holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposal {
    Remove,
    /// It is left for `clean`.
    Keep,
    /// It stays until the cell has its outcome, since the retry may be called off and leave nothing to look at.
    Park,
}

/// Where a cell's failed attempt leaves what it held. What nobody keeps is removed when the slot is dropped.
#[derive(Clone, Default)]
pub(crate) struct ParkingSlot(Arc<Mutex<Option<Parked>>>);

struct Parked {
    leases: Vec<Lease>,
    kept: Kept,
}

impl ParkingSlot {
    pub fn keep(&self, recorder: &Recorder, cell: usize) {
        self.0.lock().take().into_iter().for_each(|parked| parked.keep(recorder, cell));
    }

    pub fn clear(&self) {
        self.0.lock().take();
    }
}

impl Parked {
    fn keep(self, recorder: &Recorder, cell: usize) {
        self.leases.iter().for_each(Lease::keep);
        if (!self.leases.is_empty() || self.kept.progress.is_some())
            && self.kept != (Kept { attempt: self.kept.attempt, ..Kept::default() })
        {
            recorder.record(Event::CellKept { cell, kept: self.kept });
        }
    }
}

impl AttemptResources {
    pub fn new(engine: Arc<Engine>, cell: usize, seats: Option<Seats>, parking: ParkingSlot) -> Self {
        let leases = seats.iter().flat_map(|seats| seats.groups.values()).map(|(_, lease)| lease.clone()).collect();
        Self { engine, cell, parking, held: Mutex::new(Held { seats, leases, ..Held::default() }) }
    }

    /// Journals a resource of the attempt's own, which goes before those that it `needs`.
    pub fn own(&self, resource: Resource, needs: Vec<Lease>) -> Result<Lease> {
        let has_instances = !matches!(resource, Resource::Objects { .. });
        let lease = self.engine.intend(resource, Some(self.cell), needs)?;
        self.held.lock().vacating.push(lease.settled().map(move |gone| gone || !has_instances).boxed());
        self.hold(Some(&lease));
        Ok(lease)
    }

    /// Keeps a resource until teardown. `None` is one that existed before the run.
    pub fn hold(&self, lease: Option<&Lease>) {
        let mut held = self.held.lock();
        held.leases.extend(lease.cloned());
        held.made_anything |= lease.is_some();
    }

    pub fn leases(&self) -> Vec<Lease> {
        self.held.lock().leases.clone()
    }

    pub fn has_made_anything(&self) -> bool {
        self.held.lock().made_anything
    }

    pub fn seats(&self) -> Option<Seats> {
        self.held.lock().seats.clone()
    }

    /// `None` if the stack is not the attempt's own to change.
    pub fn own_stack(&self, name: &str) -> Option<OwnStack> {
        self.held.lock().stacks.get(name).cloned()
    }

    /// Of all the stacks that it uses, as the target knows them.
    pub fn stack_names(&self) -> Vec<String> {
        self.held.lock().kept.stacks.values().cloned().collect()
    }

    pub fn set_own_stack(&self, name: &str, stack: OwnStack) {
        self.held.lock().stacks.insert(name.to_owned(), stack);
    }

    pub fn forget_own_stack(&self, name: &str) {
        let mut held = self.held.lock();
        held.stacks.remove(name);
        held.kept.stacks.remove(name);
    }

    /// Adds to what `shell` and a rerun would need to know, should the attempt be kept.
    pub fn note_if_kept(&self, note: impl FnOnce(&mut Kept)) {
        note(&mut self.held.lock().kept);
    }

    /// Lets go of what an earlier attempt at the cell has parked.
    pub fn clear_parking(&self) {
        self.parking.clear();
    }

    /// Lets go of all that it holds by now.
    pub fn let_go(&self, disposal: Disposal) {
        let mut held = self.held.lock();
        let all = Parked { leases: std::mem::take(&mut held.leases), kept: std::mem::take(&mut held.kept) };
        held.stacks.clear();
        held.seats = None;
        match disposal {
            Disposal::Remove => {}
            Disposal::Keep => all.keep(&self.engine, self.cell),
            Disposal::Park => {
                held.vacating.clear();
                let attempt = Some(self.engine.journal.with_run(|run| run.cells[self.cell].attempts.len()));
                let first = || Parked { leases: vec![], kept: Kept { attempt, ..all.kept } };
                self.parking.0.lock().get_or_insert_with(first).leases.extend(all.leases);
            }
        }
    }

    /// Waits for the end of its teardown, and says whether its instances are gone.
    pub async fn vacated(&self) -> bool {
        let vacating = std::mem::take(&mut self.held.lock().vacating);
        join_all(vacating).await.into_iter().all(|gone| gone)
    }
}
