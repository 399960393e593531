//! The validators: all that can be known of a run before it costs anything.

mod collector;
mod finding;
mod guard;
mod parallel;
mod probes;
mod request;
mod run;
mod scenarios;
mod validators;

pub use finding::{Finding, Given, Level, Options, Report, Suppression};
pub use request::Request;
pub use run::check;
pub use scenarios::Scenarios;
