//! Tests through the real binary.

mod aws;
mod check;
mod daily;
mod external;
mod list;
mod outcomes;
mod podman;
mod project;
mod report;
mod shipped;
mod steps;
mod teardown;
