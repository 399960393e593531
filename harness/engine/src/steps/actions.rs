//! What each kind of step does in one try.

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_input::{Located, yaml};
use shakedown_scenario::{Action, Data, Gives, Scope, Source, Step, Traced, Value};
use shakedown_target::{FailedStep, Node, Phase, Result};

use super::command::CommandStep;
use super::judge::judge;
use super::nodes::{self, Selected, describe};
use super::{Frame, StepRunner, http, reboot};
use crate::emulation;
use crate::evaluation::{cannot_evaluate, duration, render};
use crate::files::append;

const REBOOT_WITHIN: Duration = Duration::from_secs(600);

impl StepRunner<'_> {
    pub(super) async fn try_once(&mut self, step: &Located<Step>, frame: &mut Frame) -> Result<()> {
        let (view, declared) = (self.view(frame), step.declare());
        self.coverage.ran_a_step |=
            declared.is_a_check || !step.expect.is_empty() || step.metrics.values().any(|it| it.is_judged());
        if declared.gives != Gives::LastOutput {
            frame.scope.forget_output();
        }
        let judges_the_last_step = matches!(step.action, Action::Judge)
            && step.expect.iter().any(|expect| expect.reads(&["result"]) || expect.reads(&["stdout"]));
        if !judges_the_last_step {
            self.last_step = FailedStep::default();
        }
        self.attempt.activity.enter(Phase::Connecting);
        if let Some(result) = self.act(step, frame, &view).await? {
            frame.scope.bind("result", result);
        }
        // A command has been judged once for each of its nodes.
        if declared.gives != Gives::CommandOutput {
            let view = self.view(frame);
            let judged = judge(step, view.clone(), self.attempt.secrets(), &mut self.coverage).map_err(|mut fault| {
                let read =
                    ["stdout", "stderr"].into_iter().filter(|name| step.expect.iter().any(|it| it.reads(&[name])));
                fault.more.output = read.filter_map(|name| Some(view.get(name)?.as_str()?.into())).collect();
                fault
            });
            frame.scope.add(&judged?);
        }
        Ok(())
    }

    /// Gives the step's `result`, if its kind declares one.
    async fn act(&mut self, step: &Step, frame: &mut Frame, view: &Scope) -> Result<Option<Traced>> {
        let (attempt, shell) = (self.attempt, &self.attempt.shell);
        let output = |value: Value| Ok(Some(Traced::new(value, Source::Output)));
        match &step.action {
            Action::Judge => {}
            Action::Run(script) => {
                self.last_step.command = [&script.source].into_iter().chain(frame.env.values()).join("\n");
                let (selected, log) = (self.select(frame).await?, self.recorder.step_log()?);
                let (folder, view) = (self.workspace.folder()?, self.view(frame));
                let command = CommandStep { attempt, step, script, folder, log, view };
                command.run(selected, frame, &mut self.coverage, &mut self.last_step.output).await?;
            }
            Action::Steps(steps) => self.run(steps, frame).await?,
            Action::Use { file, with } => return self.use_file(file, with, frame, view).await.map(Some),
            Action::Upload(files) => {
                let folder = self.workspace.folder()?;
                for (node, (from, to)) in self.remote(frame).await?.iter().cartesian_product(files).collect_vec() {
                    let (from, to) = (folder.join(&from.value), render(to, view)?);
                    attempt.activity.on_node(node, shell.upload(node, &from, &to)).await?;
                }
            }
            Action::Collect(globs) => {
                let globs: Vec<_> = globs.iter().map(|glob| render(glob, view)).try_collect()?;
                for node in self.remote(frame).await? {
                    let into = attempt.folder.join("collected").join(&node.name);
                    let missing = attempt.activity.on_node(&node, shell.collect(&node, &globs, &into)).await?;
                    if !missing.is_empty() {
                        append(&self.recorder.step_log()?, &format!("{} has no {}\n", node.name, missing.join(", ")))?;
                    }
                }
            }
            Action::Reboot { within } => {
                let within = within.as_ref().map_or(Ok(REBOOT_WITHIN), |within| duration(within, view))?;
                let nodes = self.remote(frame).await?;
                reboot::all(attempt, &nodes, within, &self.workspace.folder()?, &self.recorder.step_log()?).await?;
            }
            Action::Reconnect => {
                for node in self.remote(frame).await? {
                    shell.disconnect(&node).await;
                }
            }
            Action::ListNodes(role) => {
                let role = render(role, view)?;
                let selected = nodes::resolve(attempt, &mut self.provisioner, &role).await?;
                self.last_step.wanted = Some(role);
                return output(selected.nodes.iter().map(|node| describe(node.as_ref())).collect());
            }
            Action::CreateCluster(cluster) => {
                self.provisioner.create_cluster(cluster, view, &mut self.coverage).await?
            }
            Action::UpdateCluster(update) => self.provisioner.update_cluster(update, view, &mut self.coverage).await?,
            Action::DescribeCluster => self.provisioner.cluster.describe().await?,
            Action::RenderCluster { config, vars } => {
                return output(yaml::to_string(&self.provisioner.render_cluster(config, vars, view).await?)?.into());
            }
            Action::Render(render) => {
                let vars = view.clone().define(&render.vars)?;
                return output(attempt.scenario.render(&render.template, view, &vars)?.text.into());
            }
            Action::CreateStack(name) => {
                self.provisioner.create_stack(name, view, &self.workspace.overlay(), &mut self.coverage).await?;
            }
            Action::UpdateStack(update) => {
                let overlay = self.workspace.overlay();
                return output(self.provisioner.update_stack(update, view, &overlay, &mut self.coverage).await?);
            }
            Action::DeleteStack(name) => self.provisioner.delete_stack(name).await?,
            Action::Capacity(capacity) => {
                let instance_type = render(&capacity.instance_type, view)?;
                emulation::set_capacity(attempt, &instance_type, capacity.available).await?;
            }
            Action::BootDelay(delay) => emulation::set_boot_delay(attempt, duration(delay, view)?).await?,
            Action::Http(http) => return output(http::request(attempt, step, http, view, &mut self.recorder).await?),
        }
        Ok(None)
    }

    async fn use_file(
        &mut self,
        name: &Located<String>,
        with: &IndexMap<String, Located<Data>>,
        caller: &Frame,
        view: &Scope,
    ) -> Result<Traced> {
        let file = self.attempt.scenario.step_file(name);
        let mut frame = Frame { scope: Scope::default(), ..caller.clone() };
        for (key, default) in &file.parameters {
            let (data, value) = match with.get(key) {
                Some(given) => (given, given.evaluate(view)),
                None => (default, default.evaluate(&self.view(&frame))),
            };
            frame.scope.bind(key, value.map_err(cannot_evaluate(key, data))?);
        }
        let ran = self.run(&file.steps, &mut frame).await;
        ran.map_err(|fault| fault.detail(format!("in `{name}`, used at {}", name.location)))?;
        let (view, mut results) = (self.view(&frame), Scope::default());
        for (key, expr) in &file.results {
            results.bind(key, expr.evaluate(&view).result.map_err(cannot_evaluate(expr, expr))?);
        }
        Ok(results.to_map())
    }

    /// The step's nodes, of which there is at least one.
    async fn select(&mut self, frame: &Frame) -> Result<Selected> {
        nodes::select(self.attempt, &mut self.provisioner, frame.node.as_deref(), &mut self.last_step).await
    }

    /// The step's nodes, for an action that the runner cannot take.
    async fn remote(&mut self, frame: &Frame) -> Result<Vec<Node>> {
        self.select(frame).await?.remote()
    }
}
