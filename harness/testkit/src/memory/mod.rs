//! A target in memory, on tokio's clock. Its calls can go wrong in any way, and it notes every promise that is broken.

mod cloud;
mod replies;
mod target;

pub use cloud::*;
pub use replies::{ClusterCall, Replies};
pub use target::MemoryTarget;
