//! What tests share: real servers on loopback, a target in memory, and the checks that every target must pass.
//!
//! A server is stopped when it is dropped, and panics if it cannot start.

mod conformance;
pub mod memory;
mod moto;
mod server;
mod sshd;

pub use conformance::Conformance;
pub use moto::Moto;
pub use sshd::Sshd;

/// A stand-in for the `pcluster` CLI, whose clusters are a stack in moto and an [`Sshd`].
pub const PCLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/pcluster.py");
