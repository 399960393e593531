//! Real servers on loopback, for tests. Each is stopped when it is dropped, and panics if it cannot start.

mod moto;
mod server;
mod sshd;

pub use moto::Moto;
pub use sshd::Sshd;
