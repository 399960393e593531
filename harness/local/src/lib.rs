//! The local target: the cluster that a ParallelCluster configuration describes, made of podman containers.

mod settings;

pub use settings::LocalSettings;
