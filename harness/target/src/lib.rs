//! What shakedown asks of a target, and how it reaches nodes.

mod context;
mod key;
mod log;
pub mod process;
mod shell;
mod spec;
mod ssh;
mod target;

pub use context::{EXPIRES_TAG, RUN_TAG, RunContext};
pub use key::{generate_key, public_key};
pub use shakedown_journal::{Cause, Fault, Resource, Secrets, TargetKind};
pub use shell::{Command, Hop, Node, Output, Role, Route, Shell, Stream};
pub use spec::*;
pub use ssh::{Ssh, interactive};
pub use target::{Removal, Target};

pub type Result<T, E = Fault> = std::result::Result<T, E>;
