//! The local target: the cluster that a ParallelCluster configuration describes, made of podman containers.

mod bucket;
mod cluster;
mod labels;
mod local;
mod settings;
mod twin;

pub use local::Local;
pub use settings::LocalSettings;
pub use twin::Twin;

use shakedown_target::{Cause, Fault};

fn lacking(what: impl std::fmt::Display) -> Fault {
    Fault::new(Cause::Lacking, format!("the local target lacks {what}"))
}

const SCRIPTS: [(&str, &str); 5] = [
    ("boot", include_str!("../node/boot")),
    ("fleet", include_str!("../node/fleet")),
    ("resume", include_str!("../node/resume")),
    ("suspend", include_str!("../node/suspend")),
    ("twin", include_str!("../node/twin")),
];

/// Stands in for TCP to a container's sshd.
fn way_into(container: &str) -> Vec<String> {
    shakedown_containers::ssh_proxy(
        container,
        &["socat", "-t0", "STDIO", "TCP:127.0.0.1:22,nodelay,retry=300,interval=0.05"],
    )
}
