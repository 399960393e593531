//! One file for each command. Each has its `Args`, and a `run` that returns the exit status.

pub mod history;
pub mod list;
pub mod report;
pub mod schema;
