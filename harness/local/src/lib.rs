//! The local target: the cluster that a ParallelCluster configuration describes, made of podman containers.

mod bucket;
mod cluster;
mod folder;
mod image;
mod labels;
mod local;
mod owner;
mod podman;
mod runner;
mod settings;
mod twin;

pub use local::Local;
pub use settings::LocalSettings;
pub use twin::Twin;

use shakedown_target::{Cause, Fault};

fn lacking(what: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::Lacking, format!("the local target lacks {what}"))
}

/// The first `digits` hexadecimal digits of a hash.
fn digest(parts: &[&str], digits: usize) -> String {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(parts.join("\0"));
    hash.iter().map(|byte| format!("{byte:02x}")).collect::<String>()[..digits].into()
}
