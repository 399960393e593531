//! Tests with real containers. nextest runs only a few of them at once.

mod actions;
mod clusters;
mod conformance;
mod image;
mod removal;
mod stacks;
mod updates;
