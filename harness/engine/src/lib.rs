//! Runs cells: it does what the scheduler asks, plays each scenario on a target, and removes what it created.

mod attempt;
mod clean;
mod driver;
mod engine;
mod holds;
mod job;
mod ledger;
mod options;
mod recorder;
mod shared;
mod steps;
mod suspensions;
mod zones;

pub use attempt::{ATTEMPT_SPAN, external_variants};
pub use clean::{Expired, clean, expired, remove_expired};
pub use driver::run;
pub use engine::Setup;
pub use job::{Job, Work};
pub use options::{BUCKET_STACK, Key, Options, VPC_STACK};
pub use recorder::{PRIVATE_FOLDER, TEARDOWN};
pub use suspensions::Suspensions;
