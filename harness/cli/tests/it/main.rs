//! Tests through the real binary.

mod aws;
mod check;
mod list;
mod project;
mod report;
mod shipped;
