//! The record of a run: append-only JSON lines, and the fold over them from which every report is made.

mod event;
mod fault;
mod file;
mod fold;
mod measurement;
mod policy;
mod resource;
mod secrets;
mod writer;

pub use event::{Event, FORMAT, Kept, Line, RunInfo, Shard, Site, Step, StepStatus, TargetKind};
pub use fault::{Cause, Fault, MoreOfFault, Outcome};
pub use file::{FILE_NAME, JournalError, JournalFile, is_live, read};
pub use fold::{Attempt, CellRecord, Ending, Fate, ResourceRecord, Run};
pub use measurement::{Better, Measurement};
pub use policy::{Quarantine, RunPolicy};
pub use resource::{Piece, Resource, ResourceId};
pub use secrets::{Redactor, Secrets};
pub use writer::{Journal, Listener, Sink};
