//! The AWS target of shakedown. No other crate names the SDK's types.

mod api;
mod clusters;
mod creations;
mod ec2;
mod file_systems;
mod identity;
mod memo;
mod metrics;
mod objects;
mod permissions;
mod region;
mod runner;
mod settings;
mod sign;
mod stack_resources;
mod stacks;
mod tags;
mod target;

pub use metrics::{Metric, Unit};
pub use permissions::iam_policy;
pub use settings::{AwsSettings, Credential};
pub use target::Aws;
