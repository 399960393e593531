//! The scheduler, driven by a model of the engine and of EC2 that checks its promises after every event.

mod demands;
mod forecast;
#[path = "../../examples/nightly/model.rs"]
mod nightly;
mod ordering;
mod properties;
mod reservations;
mod retries;
mod world;
