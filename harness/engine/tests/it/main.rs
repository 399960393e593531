//! The real engine under tokio's paused time, against a model of a cloud that notes every broken promise.

mod capacity;
mod commands;
mod conformance;
mod disk;
mod field_cases;
mod simulation;
mod teardown;
mod trial;
