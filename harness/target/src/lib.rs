//! What shakedown asks of a target, and how it reaches nodes.

mod blame;
mod cluster_format;
mod context;
pub mod http;
mod key;
mod log;
mod private;
pub mod process;
mod sandbox;
mod shell;
mod spec;
mod ssh;
mod target;

pub use blame::{DUMMY_KEY, EMULATOR_LACKS, NO_AWS, Phase, Problem, Subject, blame};
pub use cluster_format::{
    BlockSeats, ClusterFormat, ClusterStatus, ConfigNeeds, Download, FileUrls, Fill, InstallOptions, NodeGroup,
};
pub use context::{EXPIRES_TAG, RUN_TAG, RunContext, name_start, refuse_bad_tag, suffix_in, suffix_of};
pub use key::{generate_key, public_key};
pub use log::{copy_folder_without_secrets, copy_without_secrets};
pub use private::{WatchedFolder, cache};
pub use sandbox::{Sandbox, command_in};
pub use shakedown_journal::{Cause, Fault, Resource, Secrets, TargetKind};
pub use shell::{Command, Hop, Node, Output, Program, Role, Route, Shell, Stream};
pub use spec::*;
pub use ssh::{Ssh, interactive};
pub use target::*;

pub type Result<T, E = Fault> = std::result::Result<T, E>;
