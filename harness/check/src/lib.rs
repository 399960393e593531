//! The validators: all that can be known of a run before it costs anything.

mod cache;
mod finding;
mod framework;
mod lookups;
mod parallel;
mod scenarios;
mod validators;

pub use finding::{Finding, Level, Options, Report, Suppression};
pub use framework::{Request, check};
pub use scenarios::Scenarios;
