//! The scenario language: its files, its expressions, and all that can be known of a scenario before it runs.

mod conditions;
mod declaration;
mod expected_failure;
mod expression;
mod features;
mod load;
mod model;
mod needs;
mod pass;
mod project;
mod render;
mod scope;
mod script;
mod stack_template;
mod step;
mod text;
mod value;
mod watch;

pub use conditions::{Applies, holds, may_hold_elsewhere};
pub use declaration::{Declaration, Gives, Use};
pub use expected_failure::{ExpectedFailure, Failing};
pub use expression::{EvalError, Evaluation, Expr, is_list};
pub use load::Scenario;
pub use minijinja::Value;
pub use model::{Cluster, External, Peak, ScenarioFile, Share, Stack, StepFile};
pub use needs::{Needs, StackNeeds};
pub use pass::Rehearsal;
pub use project::{Project, StackTemplate};
pub use scope::{RegionFacts, Scope, SiteFacts};
pub use script::Script;
pub use stack_template::ChosenTemplate;
pub use step::{Action, ClusterUpdate, Http, Render, Repeat, StackUpdate, Step};
pub use text::{Data, Text, Wait};
pub use value::{PLACEHOLDER, Source, Traced, as_typed, plain, to_value};
pub use watch::{Watch, without_dots};
