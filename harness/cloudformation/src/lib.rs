//! CloudFormation's templates: what one declares, which local files it names, and how a test deploys it.

mod deletion;
mod exports;
mod local_paths;
mod parameter;
mod stack_template;
mod template;

pub use deletion::{DeletionPolicies, made_deletable};
pub use exports::Links;
pub use local_paths::{Uploaded, Wrapping};
pub use parameter::Parameter;
pub use stack_template::{Overlay, Part, PartContent, StackTemplate};
pub use template::{Output, Resource, Template};
