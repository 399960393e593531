//! What a scenario file, a step file and the `[external]` table hold. The comments on fields are the schema's text.

use std::borrow::Cow;
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use shakedown_input::yaml::AsTyped;
use shakedown_input::{Located, OneOrMany, Period};

use crate::{Data, DeletionPolicies, ExpectedFailure, Expr, FileEntry, ParameterValue, Step, Text, Watch};

/// What one test creates and checks.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "shakedown scenario")]
pub struct ScenarioFile {
    /// What it proves.
    pub description: String,
    /// Who looks after it. summary.md groups failures by this.
    pub owner: Option<String>,
    /// If false, the cell is skipped before anything is created.
    pub requires: Option<Located<Expr>>,
    /// Lists of values by name. Each combination is a cell of its own.
    pub variants: IndexMap<String, Located<Vec<AsTyped>>>,
    /// Values by name, evaluated in order before anything is created.
    pub vars: IndexMap<String, Located<Data>>,
    /// Files, folders and globs whose change selects this test under `--changed-since`.
    pub watches: Vec<Located<Watch>>,
    /// The limit for set-up and steps together.
    pub timeout: Option<Period>,
    /// Its usual duration, for a run with no history.
    pub estimate: Option<Period>,
    pub peak_instances: Option<Located<Peak>>,
    /// Adds a second zone's subnets to `network`.
    pub second_zone: bool,
    /// Files and folders by name, put in the bucket before the stacks that use them and the cluster.
    pub files: IndexMap<String, Located<FileEntry>>,
    pub stacks: IndexMap<String, Located<Stack>>,
    /// For the stacks that do not say.
    pub deletion_policies: DeletionPolicies,
    /// SSH nodes by name: `USER@HOST[:PORT]`, or a list of such hops with the node last.
    pub nodes: IndexMap<String, Located<OneOrMany<Located<Text>>>>,
    /// The cluster, made before the first step.
    pub cluster: Option<Located<Cluster>>,
    /// Run in order, until one fails.
    pub steps: Vec<Located<Step>>,
    /// Run after a failure or an error.
    pub on_failure: Vec<Located<Step>>,
    /// Always run.
    pub finally: Vec<Located<Step>>,
}

/// A number of the cell's own instance type, or numbers by type.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "serde_json::Value")]
pub struct Peak(pub(crate) Vec<(Option<Text>, Data)>);

impl TryFrom<serde_json::Value> for Peak {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        let entry = |(key, count): (String, serde_json::Value)| Ok((Some(key.try_into()?), AsTyped(count).try_into()?));
        match json {
            serde_json::Value::Object(map) => map.into_iter().map(entry).collect::<Result<_, _>>().map(Self),
            count => Ok(Self(vec![(None, AsTyped(count).try_into()?)])),
        }
    }
}

impl JsonSchema for Peak {
    fn schema_name() -> Cow<'static, str> {
        "Peak".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "The most instances at once: a number, or numbers by instance type.",
            "type": ["integer", "string", "object"],
            "additionalProperties": { "type": ["integer", "string"] },
        })
    }
}

/// A CloudFormation stack.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Stack {
    /// A file beside the scenario, else in `templates/`, else built in. Or an `https://` URL in S3. A file whose name
    /// ends in `.jinja2` is rendered first.
    pub template: Located<Text>,
    #[serde(default)]
    pub parameters: IndexMap<String, Located<ParameterValue>>,
    #[serde(default)]
    pub share: Share,
    /// The stacks that are made before it and removed after it, besides those whose outputs or exports it uses.
    #[serde(default)]
    pub depends_on: OneOrMany<Located<String>>,
    /// Over those of `--tag` and the settings.
    #[serde(default)]
    pub tags: IndexMap<String, Located<Text>>,
    /// The name or the ARN of the role under which CloudFormation acts.
    pub role: Option<Located<Text>>,
    /// `as_written` lets the template keep data after the test.
    pub deletion_policies: Option<DeletionPolicies>,
    /// Whether the cell needs it.
    #[serde(rename = "if")]
    pub condition: Option<Located<Expr>>,
    /// The stack must fail, for this reason.
    #[serde(default)]
    pub expect_failure: ExpectedFailure,
    /// Resource types and programs that the emulated target may leave out, as globs.
    #[serde(default)]
    pub placeholders: Vec<String>,
}

/// Who else uses a stack. Only stacks with equal templates and parameters are shared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Share {
    #[default]
    Cell,
    Zone,
    Region,
}

/// A ParallelCluster cluster.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// A Jinja template of its configuration.
    pub config: Located<String>,
    /// More variables for the template.
    #[serde(default)]
    pub vars: IndexMap<String, Located<Data>>,
    /// `USER@HOST[:PORT]`, through which the head node is reached.
    pub bastion: Option<Located<Text>>,
    /// Creation must fail or be refused, for this reason.
    #[serde(default)]
    pub expect_failure: ExpectedFailure,
    #[serde(default)]
    pub rollback: bool,
    /// `false` goes on before the cluster is up.
    pub wait: Option<bool>,
    #[serde(default)]
    pub suppress_validators: Vec<String>,
}

/// Steps that several scenarios use.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "shakedown step file")]
pub struct StepFile {
    #[serde(default)]
    pub description: String,
    /// Each with its default. One with no default is required.
    #[serde(default)]
    pub parameters: IndexMap<String, Located<Data>>,
    pub steps: Vec<Located<Step>>,
    /// What the caller finds in `result`.
    #[serde(default)]
    pub results: IndexMap<String, Located<Expr>>,
}

/// The command that runs a test with no scenario.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct External {
    /// A program and its arguments, with `{{ }}` filled in. A list gives several arguments.
    pub command: Located<Data>,
    /// Prints the cell's variants, one a line. Each becomes a cell, whose command sees it as `variant`.
    pub variants_command: Option<Located<Data>>,
    /// Where both run. The default is the working directory.
    pub folder: Option<PathBuf>,
    /// A glob for the JUnit file that holds the verdict, below `output_dir`. The default is `**/results.xml`.
    pub results: Option<Located<String>>,
    /// The limit for a cell.
    pub timeout: Option<Period>,
    /// How long the command may take to tear down after SIGINT. The default is 20 minutes.
    pub grace: Option<Period>,
    /// A cell's usual duration, for a run with no history.
    pub estimate: Option<Period>,
    /// More files whose change selects its tests under `--changed-since`.
    #[serde(default)]
    pub watches: Vec<Located<Watch>>,
    /// Stacks as a scenario declares them. The command sees their names in `stack_names`.
    #[serde(default)]
    pub stacks: IndexMap<String, Located<Stack>>,
}
