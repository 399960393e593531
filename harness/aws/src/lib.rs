//! The AWS target of shakedown. No other crate names the SDK's types.

mod api;
mod clusters;
mod creations;
mod ec2;
mod file_systems;
mod memo;
mod metrics;
mod objects;
mod region;
mod runner;
mod settings;
mod sign;
mod stacks;
mod tags;
mod target;

pub use metrics::{Metric, Unit};
pub use settings::{AwsSettings, Credential};
pub use target::Aws;
