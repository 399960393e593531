//! What the scheduler is told, and what it asks for. Times count from the start of the run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use shakedown_suite::{Platform, ReservationKind};

/// A position in the list of demands.
pub type CellId = usize;
/// A hold is the reservations, all in one zone, that serve one group of cells. An id is never used twice.
pub type HoldId = usize;

/// What one cell needs.
#[derive(Clone, Debug)]
pub struct Demand {
    pub place: shakedown_suite::Place,
    /// Its instance type, and the platform of its OS.
    pub instance: Option<String>,
    pub platform: Option<Platform>,
    /// Its peak instances by type, where they are known.
    pub peak: Option<BTreeMap<String, u32>>,
    /// From its start to its verdict.
    pub estimate: Duration,
    /// Whether it counts against [`Limits::clusters`].
    pub has_cluster: bool,
}

#[derive(Clone, Debug)]
pub struct Limits {
    /// Cells at once in each region.
    pub per_region: usize,
    /// One cell at a time in all.
    pub sequential: bool,
    /// Clusters at once in all, counted until they are gone.
    pub clusters: Option<usize>,
    /// If not, a reserved cell runs as a plain one in the first of its regions.
    pub reserves: bool,
    pub grow_reservations: bool,
    /// One more attempt for a cell that failed.
    pub retry_failures: bool,
    /// Stop once this many cells have failed or erred.
    pub max_failures: Option<usize>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            per_region: 8,
            sequential: false,
            clusters: None,
            reserves: true,
            grow_reservations: false,
            retry_failures: false,
            max_failures: None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HoldPart {
    pub kind: ReservationKind,
    pub instance_type: String,
    pub platform: Platform,
    pub count: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Passed or skipped.
    Fine,
    Failed,
    Error,
    /// An error for lack of capacity, which another zone may cure.
    NoCapacity,
    /// An error that may pass by itself, so that the cell gets one more attempt.
    Transient,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    /// The start of the run, or the time named by [`Scheduler::next_wake`](crate::Scheduler::next_wake).
    Tick,
    Reserved {
        hold: HoldId,
        region: String,
        zone: String,
    },
    /// None of the regions had the capacity, and nothing is held.
    NotReserved {
        hold: HoldId,
    },
    /// The counts, one for each part, that the hold has for certain after an [`Action::Modify`]. A call that failed may
    /// have had its effect, so there it is the smaller of the old and the new one.
    Modified {
        hold: HoldId,
        counts: Vec<u32>,
        /// Whether every part is now as asked.
        confirmed: bool,
    },
    Cancelled {
        hold: HoldId,
    },
    /// The attempt has its verdict, and its teardown has begun.
    Ended {
        cell: CellId,
        verdict: Verdict,
    },
    /// The teardown of the cell's attempt is over. Instances that were kept or leaked still fill their seats.
    Vacated {
        cell: CellId,
        instances_gone: bool,
    },
    /// Start nothing more, and cancel every hold now.
    Stop,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Find one zone for all parts, trying the regions in order. A block must have its count free and last `until`.
    Reserve {
        hold: HoldId,
        parts: Vec<HoldPart>,
        regions: Vec<String>,
        until: Duration,
        /// Those that it may come to serve.
        cells: Arc<[CellId]>,
        /// The zones in which they have already failed for lack of capacity.
        avoid: Vec<String>,
    },
    /// Either the counts or the end date are new, never both. Parts that are blocks stay as they are.
    Modify {
        hold: HoldId,
        counts: Vec<u32>,
        until: Duration,
    },
    Cancel {
        hold: HoldId,
    },
    /// A cell's next attempt never starts before its last one was vacated.
    Start {
        cell: CellId,
        region: String,
        hold: Option<HoldId>,
        other_zone: bool,
    },
    /// The cell gets no further attempt. It comes exactly once for each cell.
    Finish {
        cell: CellId,
        why: Finish,
    },
    /// `max_failures` was reached: interrupt the attempts that are running.
    Halt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// Its attempts decide.
    Attempted,
    /// It never started, for lack of the capacity that this hold, the last of perhaps several, sought.
    NotReserved(HoldId),
    /// It never started, because the run stopped.
    Stopped,
}
