//! Tests through the real binary.

mod account;
mod aws;
mod axes;
mod blame;
mod changes;
mod check;
mod daily;
mod deploying;
mod edit_loop;
mod external;
mod false_passes;
mod leaks;
mod list;
mod morning_after;
mod outcomes;
mod podman;
mod project;
mod report;
mod runner;
mod secrets;
mod shipped;
mod starting;
mod steps;
mod teardown;
