//! One file for each command. Each has its `Args`, and a `run` that returns the exit status.

pub mod check;
pub mod clean;
pub mod history;
pub mod init;
pub mod list;
pub mod plan;
pub mod report;
pub mod rerun;
pub mod run;
pub mod schema;
pub mod shell;
pub mod status;
