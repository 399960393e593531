//! Runs cells: it does what the scheduler asks, plays each scenario on a target, and removes what it created.

mod attempt;
mod clean;
mod content;
mod coverage;
mod driver;
mod emulation;
mod engine;
mod evaluation;
mod external;
mod files;
mod holds;
mod job;
mod leases;
mod lifecycle;
mod options;
mod provision;
mod recorder;
mod shared;
mod steps;
mod suspensions;
mod time_limit;
mod zones;

pub use clean::{Expired, clean, expired, remove_expired};
pub use driver::run;
pub use engine::Setup;
pub use external::{EXTERNAL_VARIANT, VariantLister};
pub use job::{Job, Work};
pub use lifecycle::ATTEMPT_SPAN;
pub use options::{Key, Options, StackKey};
pub use recorder::{PRIVATE_FOLDER, TEARDOWN};
pub use suspensions::Suspensions;
