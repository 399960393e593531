//! The scenario language: its files, its expressions, and all that can be known of a scenario before it runs.

mod cluster_config;
mod expression;
mod filters;
mod guard;
mod load;
mod model;
mod needs;
mod project;
mod rehearsal;
mod scope;
mod script;
mod soundness;
mod step;
mod text;

pub use cluster_config::{Fill, InstallOptions};
pub use expression::{Evaluation, Expr, Trouble};
pub use load::Scenario;
pub use minijinja::Value;
pub use model::{Cluster, External, Peak, ScenarioFile, Share, Stack, StepFile};
pub use needs::Needs;
pub use project::{Project, StackTemplate};
pub use rehearsal::{Applies, PLACEHOLDER, Rehearsal, holds};
pub use scope::{Scope, SiteFacts, to_value};
pub use step::{Action, ClusterUpdate, Http, Render, Repeat, StackUpdate, Step};
pub use text::{Data, Text, Wait};
