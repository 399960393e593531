//! AWS ParallelCluster: its configuration's keys, its CLI, its replies and its words for trouble. No other crate has them.

mod blocks;
pub mod bootstrap;
pub mod changes;
mod cli;
mod custom_actions;
mod fill;
mod format;
mod logs;
pub mod model;
mod node_groups;
mod nodes;
pub mod replies;
mod shortage;
pub mod slurm;

pub use cli::{Cli, CliEnvironment, check_cli};
pub use format::ParallelCluster;
pub use logs::LogExports;
pub use nodes::Nodes;
pub use shortage::{await_shortage, capacity_shortage, explain_failure};

/// On a cluster's stack, with the cluster's name.
pub const CLUSTER_NAME_TAG: &str = "parallelcluster:cluster-name";
