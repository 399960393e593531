//! The scenario language: its files, its expressions, and all that can be known of a scenario before it runs.

mod cluster_config;
mod expected_failure;
mod expression;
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
mod value;
mod watch;

pub use cluster_config::{Fill, InstallOptions};
pub use expected_failure::{ExpectedFailure, Failing};
pub use expression::{EvalError, Evaluation, Expr, is_list};
pub use load::Scenario;
pub use minijinja::Value;
pub use model::{Cluster, External, Peak, ScenarioFile, Share, Stack, StepFile};
pub use needs::Needs;
pub use project::{Project, StackTemplate};
pub use rehearsal::{Applies, Rehearsal, holds, may_hold_on_aws};
pub use scope::{Scope, SiteFacts};
pub use script::Script;
pub use step::{Action, ClusterUpdate, Http, Render, Repeat, StackUpdate, Step};
pub use text::{Data, Text, Wait};
pub use value::{PLACEHOLDER, Source, Traced, as_typed, plain, to_value};
pub use watch::{Watch, without_dots};
