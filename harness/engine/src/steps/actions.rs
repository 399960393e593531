//! One try of a step.

use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_input::{Located, yaml};
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Action, Data, Failing, Http, Scope, Source, StackUpdate, Step, Traced, plain, to_value};
use shakedown_target::{FailedStep, HttpRequest, Phase, Problem, Removal, Result, Signing, StackSpec, Subject};

use super::command::append;
use super::judge::{judge, tail};
use super::nodes::describe;
use super::{Frame, duration, evaluation_fault, render};
use crate::attempt::{Attempt, Expected, settle};
use crate::job::unsound;
use crate::ledger::Lease;
use crate::recorder::lock;

const REBOOT_WITHIN: Duration = Duration::from_secs(600);
/// A request of a step with no `timeout` of its own may take this long.
const REQUEST_WITHIN: Duration = Duration::from_secs(60);

impl Attempt {
    pub(super) async fn act(&mut self, step: &Located<Step>, frame: &mut Frame) -> Result<()> {
        let view = self.view(frame);
        let secrets = self.supply.engine.context.secrets.clone();
        self.trail.coverage.ran_a_step |= !step.expect.is_empty()
            || !matches!(step.action, Action::Judge | Action::Steps(_) | Action::Use { .. } | Action::Reconnect);
        if !matches!(step.action, Action::Judge | Action::Steps(_)) {
            frame.scope.forget_output();
        }
        if !matches!(step.action, Action::Judge)
            || !step.expect.iter().any(|it| it.reads(&["result"]) || it.reads(&["stdout"]))
        {
            self.trail.last_step = FailedStep::default();
        }
        self.supply.enter(Phase::Connecting);
        let output = |value: shakedown_scenario::Value| Some(Traced::new(value, Source::Output));
        let (shell, mut result) = (self.shell.clone(), None);
        match &step.action {
            Action::Judge => {}
            Action::Run(script) => return self.run(step, script, frame).await,
            Action::Steps(steps) => self.steps(steps, frame).await?,
            Action::Use { file, with } => result = Some(self.use_file(file, with, frame, &view).await?),
            Action::Upload(files) => {
                let folder = self.workspace()?;
                for (node, (from, to)) in self.remote(frame).await?.iter().cartesian_product(files).collect_vec() {
                    let (from, to) = (folder.join(&from.value), render(to, &view)?);
                    self.supply.on_node(&*shell, node, shell.upload(node, &from, &to)).await?;
                }
            }
            Action::Collect(globs) => {
                let globs: Vec<_> = globs.iter().map(|glob| render(glob, &view)).try_collect()?;
                for node in self.remote(frame).await? {
                    let into = self.supply.folder.join("collected").join(&node.name);
                    let missing = self.supply.on_node(&*shell, &node, shell.collect(&node, &globs, &into)).await?;
                    if !missing.is_empty() {
                        append(&self.step_log()?, &format!("{} has no {}\n", node.name, missing.join(", ")))?;
                    }
                }
            }
            Action::Reboot { within } => {
                self.reboot(frame, within.as_ref().map_or(Ok(REBOOT_WITHIN), |within| duration(within, &view))?)
                    .await?;
            }
            Action::Reconnect => {
                for node in self.remote(frame).await? {
                    shell.disconnect(&node).await;
                }
            }
            Action::ListNodes(role) => {
                let role = render(role, &view)?;
                let selected = self.resolve(&role).await?;
                self.trail.last_step.wanted = Some(role);
                result = output(selected.nodes.iter().map(|node| describe(node.as_ref())).collect_vec().into());
            }
            Action::CreateCluster(cluster) => self.create_cluster(cluster, &view).await?,
            Action::UpdateCluster(update) => self.update_cluster(update, &view).await?,
            Action::DescribeCluster => self.describe_cluster().await?,
            Action::RenderCluster { config, vars } => {
                result = output(
                    yaml::to_string(&self.configuration(config, &Scope::default(), vars, &view).await?.0)
                        .map_err(unsound)?
                        .into(),
                );
            }
            Action::Render(render) => {
                let rendered = view
                    .clone()
                    .define(&render.vars)
                    .and_then(|vars| self.scenario.render(&render.template, &view, &vars));
                result = output(rendered.map_err(unsound)?.text.into());
            }
            Action::UpdateStack(update) => self.update_stack(update, &view).await?,
            Action::DeleteStack(name) => self.delete_stack(name).await?,
            Action::Http(http) => result = output(self.request(step, http, &view).await?),
        }
        if let Some(result) = result {
            frame.scope.bind("result", result);
        }
        frame.scope.add(&judge(step, self.view(frame), &secrets, &mut self.trail.coverage)?);
        Ok(())
    }

    async fn use_file(
        &mut self,
        name: &Located<String>,
        with: &IndexMap<String, Located<Data>>,
        caller: &Frame,
        view: &Scope,
    ) -> Result<Traced> {
        let scenario = self.scenario.clone();
        let file = scenario.step_file(name);
        let mut frame = Frame { scope: Scope::default(), node: caller.node.clone(), env: caller.env.clone() };
        for (key, default) in &file.parameters {
            let (data, value) = match with.get(key) {
                Some(given) => (given, given.evaluate(view)),
                None => (default, default.evaluate(&self.view(&frame))),
            };
            let wrong = |error| evaluation_fault(format_args!("cannot evaluate `{key}`"), &error).at(&data.location);
            frame.scope.bind(key, value.map_err(wrong)?);
        }
        self.steps(&file.steps, &mut frame)
            .await
            .map_err(|fault| fault.detail(format!("in `{name}`, used at {}", name.location)))?;
        let (view, mut results) = (self.view(&frame), Scope::default());
        for (key, expr) in &file.results {
            let wrong = |error| evaluation_fault(format_args!("cannot evaluate `{expr}`"), &error).at(&expr.location);
            results.bind(key, expr.evaluate(&view).result.map_err(wrong)?);
        }
        Ok(results.to_map())
    }

    async fn update_stack(&mut self, update: &StackUpdate, view: &Scope) -> Result<()> {
        let (name, supply) = (update.name.as_str(), self.supply.clone());
        let (mut spec, _) = self.own_stack(name)?;
        let template = self.scenario.templates.get(name).map(|template| &**template);
        spec.parameters.extend(supply.parameters(&update.parameters, template, view)?);
        let expected = Expected::new(&update.expect_failure, view)?;
        supply.enter(Phase::Provisioning(Subject::Stack));
        let updated = supply.engine.target.update_stack(&spec).await;
        if let Some(own) = lock(&supply.holdings).stacks.get_mut(name).filter(|_| updated.is_ok()) {
            own.0 = spec;
        }
        settle(&mut self.scope, name, updated.map(Into::into), &expected)?;
        self.expect_to_read(&update.expect_failure, Failing::Stack(name.into()));
        Ok(())
    }

    async fn delete_stack(&mut self, name: &str) -> Result<()> {
        let (_, lease) = self.own_stack(name)?;
        self.supply.enter(Phase::Provisioning(Subject::Stack));
        match lease.remove_now().await? {
            Removal::Gone => Ok(()),
            Removal::Protected => Err(Fault::new(Cause::Input, format!("the stack `{name}` is tagged DO-NOT-DELETE"))),
        }
    }

    fn own_stack(&self, name: &str) -> Result<(StackSpec, Lease)> {
        let foreign = || Fault::new(Cause::Input, format!("the stack `{name}` is not the cell's own to change"));
        self.supply.own_stack(name).ok_or_else(foreign)
    }

    async fn request(&mut self, step: &Step, http: &Http, view: &Scope) -> Result<shakedown_scenario::Value> {
        let body = http.body.as_ref().map(|body| body.evaluate(view)).transpose();
        let body =
            body.map_err(|error| evaluation_fault("cannot evaluate the body", &error))?.map(|body| plain(&body.value));
        let mut request = HttpRequest {
            method: http.method.as_ref().map_or(Ok("GET".into()), |method| render(method, view))?,
            url: render(&http.url, view)?,
            headers: http
                .headers
                .iter()
                .map(|(name, text)| render(text, view).map(|text| (name.to_lowercase(), text)))
                .try_collect()?,
            body: vec![],
            signing: None,
        };
        match body.filter(|body| !body.is_none()) {
            Some(body) if body.as_str().is_some() => request.body = body.to_string().into(),
            Some(body) => {
                request.body = serde_json::to_vec(&body)
                    .map_err(|error| Fault::new(Cause::Input, format!("bad body: {error}")))?;
                request.headers.entry("content-type".into()).or_insert_with(|| "application/json".into());
            }
            None => {}
        }
        if let Some(sign) = &http.sign {
            let role = sign.role.as_ref().map(|role| render(role, view)).transpose()?.filter(|role| !role.is_empty());
            request.signing =
                Some(Signing { region: self.supply.region.clone(), service: render(&sign.service, view)?, role });
        }
        let engine = self.supply.engine.clone();
        let (line, secrets) = (format!("{} {}", request.method, request.url), &engine.context.secrets);
        let limit = step.timeout.as_ref().map_or(Ok(REQUEST_WITHIN), |limit| duration(limit, view))?;
        let limit = self.supply.time_limit(limit);
        let silent = |_| {
            limit
                .spoiled()
                .unwrap_or_else(|| Phase::Connecting.fault(Problem::TimeLimit, format!("{line} had no answer in time")))
        };
        let response = tokio::time::timeout(limit.length, engine.target.http(&request)).await.map_err(silent)??;
        append(&self.step_log()?, &secrets.redact(&format!("{line}\n{}\n{}\n", response.status, response.body)))?;
        if !(200..300).contains(&response.status)
            && !step.expect.iter().any(|expect| expect.reads(&["result", "status"]))
        {
            let fault = Phase::Running.fault(Problem::WrongAnswer, format!("{line} answered {}", response.status));
            return Err(fault.detail(tail("the body", &response.body, secrets)));
        }
        Ok(to_value(response))
    }
}
