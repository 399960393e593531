//! Tests through the real binary.

mod account;
mod aws;
mod blame;
mod changes;
mod check;
mod daily;
mod external;
mod false_passes;
mod leaks;
mod list;
mod outcomes;
mod podman;
mod project;
mod report;
mod runner;
mod secrets;
mod shipped;
mod steps;
mod teardown;
