//! Decides when each of shakedown's cells starts and what is reserved for it.

mod protocol;

pub use protocol::*;
