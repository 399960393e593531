//! Real servers on loopback, for tests. Each is stopped when it is dropped, and panics if it cannot start.

mod moto;
mod server;
mod sshd;

pub use moto::Moto;
pub use sshd::Sshd;

/// A stand-in for the `pcluster` CLI, whose clusters are a stack in moto and an [`Sshd`].
pub const PCLUSTER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/pcluster.py");
