//! The kinds of step: the keys from which each is read, and what it declares of itself.

use indexmap::IndexMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::jinja::syntax::is_name;
use shakedown_input::{Located, OneOrMany, yaml};

use crate::{
    Cluster, Data, Declaration, ExpectedFailure, Expr, Gives, Metric, ParameterValue, Script, Text, Use, Wait,
};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "StepKeys")]
#[schemars(with = "StepKeys")]
pub struct Step {
    pub name: Option<Located<Text>>,
    pub condition: Option<Located<Expr>>,
    /// The item's name, and the list.
    pub each: Option<(String, Located<Expr>)>,
    pub node: Option<Located<Text>>,
    pub env: IndexMap<String, Located<Text>>,
    pub action: Action,
    pub capture: IndexMap<String, Located<Expr>>,
    pub expect: Vec<Located<Expr>>,
    pub metrics: IndexMap<String, Metric>,
    pub continue_on_failure: bool,
    pub repeat: Repeat,
    pub timeout: Option<Wait>,
    pub undo: Option<Script>,
}

#[derive(Clone, Debug)]
pub enum Action {
    /// The step only captures and expects.
    Judge,
    Run(Script),
    Steps(Vec<Located<Step>>),
    Use {
        file: Located<String>,
        with: IndexMap<String, Located<Data>>,
    },
    Upload(IndexMap<Located<String>, Located<Text>>),
    Collect(Vec<Located<Text>>),
    Reboot {
        within: Option<Wait>,
    },
    Reconnect,
    ListNodes(Located<Text>),
    CreateCluster(Located<Cluster>),
    UpdateCluster(ClusterUpdate),
    DescribeCluster,
    RenderCluster {
        config: Located<String>,
        vars: IndexMap<String, Located<Data>>,
    },
    Render(Render),
    CreateStack(Located<String>),
    UpdateStack(StackUpdate),
    DeleteStack(Located<String>),
    Http(Box<Http>),
    Capacity(Capacity),
    BootDelay(Wait),
}

#[derive(Clone, Debug)]
pub enum Repeat {
    Once,
    Eventually { within: Wait, every: Option<Wait> },
    Consistently { lasting: Wait, every: Option<Wait> },
}

impl Step {
    pub(crate) fn waits(&self) -> impl Iterator<Item = &Wait> {
        let tries = match &self.repeat {
            Repeat::Once => [None, None],
            Repeat::Eventually { within: all, every } | Repeat::Consistently { lasting: all, every } => {
                [Some(all), every.as_ref()]
            }
        };
        tries.into_iter().flatten().chain(&self.timeout)
    }

    /// What it is called before any value is known.
    pub fn title(&self) -> String {
        self.name.as_ref().map_or_else(|| self.declare().label, ToString::to_string)
    }

    pub fn declare(&self) -> Declaration<'_> {
        use Gives::{CommandOutput, LastOutput, Nothing, Result};
        match &self.action {
            Action::Judge => {
                let label = match self.expect.first() {
                    Some(expect) => format!("expect {expect}"),
                    None if !self.metrics.is_empty() => format!("measure {}", self.metrics.keys().join(", ")),
                    None if self.capture.is_empty() => "undo".into(),
                    None => format!("capture {}", self.capture.keys().join(", ")),
                };
                Declaration::new(label, LastOutput, []).not_a_check()
            }
            Action::Run(script) => {
                let first_line = script.source.trim().lines().next().unwrap_or_default();
                Declaration::new(first_line.chars().take(80).collect::<String>(), CommandOutput, [Use::Script(script)])
            }
            Action::Steps(steps) => {
                Declaration::new(format!("{} steps", steps.len()), LastOutput, [Use::Steps(steps)]).not_a_check()
            }
            Action::Use { file, with } => {
                Declaration::new(format!("use {file}"), Result, [Use::StepFile(file, with)]).not_a_check()
            }
            Action::Upload(files) => {
                let uses = files.iter().flat_map(|(from, to)| [Use::File(from), Use::Text(to)]);
                Declaration::new(format!("upload {}", files.keys().join(", ")), Nothing, uses)
            }
            Action::Collect(globs) => {
                Declaration::new(format!("collect {}", globs.iter().join(", ")), Nothing, globs.iter().map(Use::Text))
            }
            Action::Reboot { within } => Declaration::new("reboot", Nothing, within.iter().map(Use::Wait)),
            Action::Reconnect => Declaration::new("log in again", Nothing, []).not_a_check(),
            Action::ListNodes(role) => Declaration::new(format!("list {role} nodes"), Result, [Use::Text(role)]),
            Action::Render(Render { template, vars }) => {
                Declaration::new(format!("render {template}"), Result, [Use::Template(template, vars)])
            }
            Action::CreateCluster(new) => Declaration::new("create the cluster", Nothing, [Use::NewCluster(new)]),
            Action::UpdateCluster(update) => {
                Declaration::new("update the cluster", Nothing, [Use::ClusterUpdate(update), Use::Cluster])
            }
            Action::DescribeCluster => Declaration::new("describe the cluster", Nothing, [Use::Cluster]),
            Action::RenderCluster { config, vars } => {
                Declaration::new(format!("render {config}"), Result, [Use::ClusterConfig(config, vars)])
            }
            Action::CreateStack(name) => {
                Declaration::new(format!("create stack {name}"), Nothing, [Use::NewStack(name)])
            }
            Action::UpdateStack(update) => {
                let uses = [Use::OwnStack(&update.name), Use::StackUpdate(update)];
                Declaration::new(format!("update stack {}", update.name), Result, uses)
            }
            Action::DeleteStack(name) => {
                Declaration::new(format!("delete stack {name}"), Nothing, [Use::OwnStack(name)])
            }
            Action::Capacity(Capacity { instance_type, available }) => {
                let label =
                    format!("{} capacity for {instance_type}", if *available { "give back" } else { "take away" });
                Declaration::new(label, Nothing, [Use::Text(instance_type)]).not_a_check()
            }
            Action::BootDelay(delay) => {
                Declaration::new("set the boot delay", Nothing, [Use::Wait(delay)]).not_a_check()
            }
            Action::Http(http) => {
                let signing = http.sign.iter().flat_map(|sign| [&sign.service].into_iter().chain(&sign.role));
                let texts = [&http.url].into_iter().chain(&http.method).chain(http.headers.values()).chain(signing);
                let uses = texts.map(Use::Text).chain(http.body.iter().map(Use::Data));
                Declaration::new(format!("request {}", http.url), Result, uses)
            }
        }
    }
}

/// One action, and what must be true after it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a step")]
#[schemars(rename = "Step")]
struct StepKeys {
    /// Shown in reports.
    name: Option<Located<Text>>,
    /// If false, the step is shown as skipped.
    #[serde(rename = "if")]
    condition: Option<Located<Expr>>,
    /// Runs the step for each item of this list.
    for_each: Option<Located<Expr>>,
    /// The item's name. The default is `item`.
    #[serde(rename = "as")]
    item: Option<String>,
    /// `head`, `compute`, `login`, `runner`, a queue or a node's name.
    node: Option<Located<Text>>,
    /// Variables for `run` and `undo`.
    env: IndexMap<String, Located<Text>>,
    /// Strict bash. It is never templated: pass values in `env`.
    run: Option<yaml::Script>,
    /// Steps that inherit this one's `node` and `env`.
    steps: Option<Vec<Located<Step>>>,
    /// A step file, beside this file or in `suites/steps/`.
    #[serde(rename = "use")]
    file: Option<Located<String>>,
    /// The step file's parameters.
    with: Option<IndexMap<String, Located<Data>>>,
    /// Files of the scenario's folder, and where they go on the node.
    #[schemars(with = "Option<IndexMap<String, Text>>")]
    upload: Option<IndexMap<Located<String>, Located<Text>>>,
    /// Globs of files to copy from the node.
    collect: Option<OneOrMany<Located<Text>>>,
    reboot: Option<Reboot>,
    reconnect: Option<Reconnect>,
    create_cluster: Option<Located<Cluster>>,
    update_cluster: Option<ClusterUpdate>,
    describe_cluster: Option<Describe>,
    render_cluster: Option<RenderCluster>,
    render: Option<Render>,
    /// Puts the running nodes of a role or a queue in `result`.
    list_nodes: Option<Located<Text>>,
    /// Makes a declared stack now, in place of during set-up.
    create_stack: Option<Located<String>>,
    update_stack: Option<StackUpdate>,
    /// Deletes a stack of the cell's own now.
    delete_stack: Option<Located<String>>,
    http: Option<Box<Http>>,
    capacity: Option<Capacity>,
    /// The cell's new instances take this much longer to boot. Only on the emulated target.
    boot_delay: Option<Wait>,
    /// Names for later steps, each with its expression.
    capture: IndexMap<String, Located<Expr>>,
    /// Expressions that must be true.
    expect: Option<OneOrMany<Located<Expr>>>,
    /// Numbers by name, taken once the step has passed.
    metrics: IndexMap<String, Metric>,
    /// If the step fails, so does the cell, but the next steps still run.
    continue_on_failure: bool,
    eventually: Option<Eventually>,
    consistently: Option<Consistently>,
    /// The limit for the step with all its tries.
    timeout: Option<Wait>,
    /// Bash for the runner that removes what this step creates outside a stack.
    undo: Option<yaml::Script>,
}

/// Tries until the step passes.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Eventually {
    within: Wait,
    every: Option<Wait>,
}

/// The step must pass on every try.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Consistently {
    #[serde(rename = "for")]
    lasting: Wait,
    every: Option<Wait>,
}

/// Reboots the node, and waits until it is back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reboot {
    within: Option<Wait>,
}

/// Ends the connection to the node, so that the next step logs in again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Reconnect {}

/// Reads `cluster` again.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Describe {}

/// Puts a finished cluster configuration's text in `result`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct RenderCluster {
    config: Located<String>,
    #[serde(default)]
    vars: IndexMap<String, Located<Data>>,
}

/// Puts a Jinja template's text in `result`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Render {
    pub template: Located<String>,
    #[serde(default)]
    pub vars: IndexMap<String, Located<Data>>,
}

/// Renders the cluster's configuration again, updates the cluster and waits.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterUpdate {
    /// Another template than the last.
    pub config: Option<Located<String>>,
    /// Over the earlier ones.
    pub vars: IndexMap<String, Located<Data>>,
    pub force: bool,
    pub suppress_validators: Vec<String>,
    /// The update must fail or be refused. Its `vars` are then forgotten.
    pub expect_failure: ExpectedFailure,
}

/// Updates a stack of the cell's own. `result` lists the resources that were `added`, `replaced` and `removed`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StackUpdate {
    pub name: Located<String>,
    /// Another than the last.
    pub template: Option<Located<Text>>,
    /// Over those of the earlier ones that the template declares.
    #[serde(default)]
    pub parameters: IndexMap<String, Located<ParameterValue>>,
    #[serde(default)]
    pub expect_failure: ExpectedFailure,
}

/// A request from the runner. `result` has `status` and `body`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub url: Located<Text>,
    /// The default is `GET`.
    pub method: Option<Located<Text>>,
    #[serde(default)]
    pub headers: IndexMap<String, Located<Text>>,
    /// Text is sent as it is, and anything else as JSON.
    pub body: Option<Located<Data>>,
    pub sign: Option<Sign>,
}

/// Takes away, or gives back, the capacity for the cell's new instances of one type. Only on the emulated target.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Capacity {
    pub instance_type: Located<Text>,
    pub available: bool,
}

/// Signature version 4.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sign {
    /// Such as `execute-api`.
    pub service: Located<Text>,
    /// A role's ARN. Without one, the request is the caller's.
    pub role: Option<Located<Text>>,
}

impl TryFrom<StepKeys> for Step {
    type Error = String;

    fn try_from(keys: StepKeys) -> Result<Self, String> {
        let refuse = |wrong: bool, message: &str| if wrong { Err(message.to_owned()) } else { Ok(()) };
        refuse(keys.with.is_some() && keys.file.is_none(), "`with` goes with `use`")?;
        refuse(keys.item.is_some() && keys.for_each.is_none(), "`as` goes with `for_each`")?;
        refuse(keys.expect.as_ref().is_some_and(|list| list.is_empty()), "an empty `expect` checks nothing")?;
        refuse(keys.steps.as_ref().is_some_and(Vec::is_empty), "an empty `steps` checks nothing")?;
        let lacks_better = keys.metrics.values().any(|metric| metric.is_judged() && metric.better.is_none());
        refuse(lacks_better, "a metric's `limit` or `tolerance` needs `better: lower` or `better: higher`")?;
        let [run, undo] = [keys.run, keys.undo].map(|text| text.map(|text| Script::new(text.0)).transpose());
        let undo = undo?;
        if let Some(bad) = keys
            .env
            .keys()
            .chain(keys.capture.keys())
            .chain(keys.metrics.keys())
            .chain(&keys.item)
            .find(|name| !is_name(name))
        {
            return Err(format!("`{bad}` is not a name: use letters, digits and `_`"));
        }

        let actions = [
            run?.map(Action::Run),
            keys.steps.map(Action::Steps),
            keys.file.map(|file| Action::Use { file, with: keys.with.unwrap_or_default() }),
            keys.upload.map(Action::Upload),
            keys.collect.map(|globs| Action::Collect(globs.0)),
            keys.reboot.map(|Reboot { within }| Action::Reboot { within }),
            keys.reconnect.map(|Reconnect {}| Action::Reconnect),
            keys.list_nodes.map(Action::ListNodes),
            keys.render.map(Action::Render),
            keys.create_cluster.map(Action::CreateCluster),
            keys.update_cluster.map(Action::UpdateCluster),
            keys.describe_cluster.map(|Describe {}| Action::DescribeCluster),
            keys.render_cluster.map(|RenderCluster { config, vars }| Action::RenderCluster { config, vars }),
            keys.create_stack.map(Action::CreateStack),
            keys.update_stack.map(Action::UpdateStack),
            keys.delete_stack.map(Action::DeleteStack),
            keys.http.map(Action::Http),
            keys.capacity.map(Action::Capacity),
            keys.boot_delay.map(Action::BootDelay),
        ];
        let action =
            actions.into_iter().flatten().at_most_one().map_err(|_| "a step has one action: split it in two")?;
        let expect = keys.expect.unwrap_or_default().0;
        let idle = action.is_none()
            && expect.is_empty()
            && keys.capture.is_empty()
            && keys.metrics.is_empty()
            && undo.is_none();
        refuse(idle, "the step neither acts nor expects")?;

        let repeat = match (keys.eventually, keys.consistently) {
            (None, None) => Repeat::Once,
            (Some(Eventually { within, every }), None) => Repeat::Eventually { within, every },
            (None, Some(Consistently { lasting, every })) => Repeat::Consistently { lasting, every },
            (Some(_), Some(_)) => return Err("a step is `eventually` or `consistently`: nest one in the other".into()),
        };
        refuse(
            action.is_none() && !matches!(repeat, Repeat::Once),
            "with no action, every try would see the same values",
        )?;

        Ok(Self {
            name: keys.name,
            condition: keys.condition,
            each: keys.for_each.map(|list| (keys.item.unwrap_or_else(|| "item".into()), list)),
            node: keys.node,
            env: keys.env,
            action: action.unwrap_or(Action::Judge),
            capture: keys.capture,
            expect,
            metrics: keys.metrics,
            continue_on_failure: keys.continue_on_failure,
            repeat,
            timeout: keys.timeout,
            undo,
        })
    }
}
