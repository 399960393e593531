//! Runs a step's command on its nodes, and judges what came of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use futures::{StreamExt, stream};
use itertools::Itertools;
use shakedown_journal::{Cause, Fault, Secrets};
use shakedown_scenario::{Scope, Script, Source, Step, Traced};
use shakedown_target::{Command, Node, Output, Phase, Problem, Result, Stream};

use super::frame::Frame;
use super::judge::{judge, tail};
use super::nodes::{Selected, describe};
use crate::attempt::AttemptContext;
use crate::coverage::Coverage;
use crate::files::append;

/// How many nodes a command runs on at once.
const AT_ONCE: usize = 32;

pub(super) struct CommandStep<'a> {
    pub attempt: &'a AttemptContext,
    pub step: &'a Step,
    pub script: &'a Script,
    pub folder: PathBuf,
    pub log: PathBuf,
    pub view: Scope,
}

impl CommandStep<'_> {
    /// Puts its output and captures in the frame, and adds the end of each node's output to `printed`.
    pub async fn run(
        self,
        Selected { nodes, several }: Selected,
        frame: &mut Frame,
        coverage: &mut Coverage,
        printed: &mut String,
    ) -> Result<()> {
        let Self { attempt, step, script, folder, log, view } = self;
        let secrets = attempt.secrets();
        let mut command = Command { script: script.strict.clone(), env: BTreeMap::new(), folder, log: log.clone() };
        if nodes.contains(&None) {
            attempt.activity.enter(Phase::Connecting);
            command.env = attempt.target().runner.runner_env(&attempt.region).await?;
            attempt.activity.enter(Phase::Running);
        }
        command.env.extend(frame.env.clone());

        let runs = nodes.into_iter().map(|node| {
            let mut command = command.clone();
            if let Some(node) = node.as_ref().filter(|_| several) {
                command.log.set_extension(format!("{}.log", node.name));
            }
            async move {
                let _shown =
                    attempt.show_output(&command.log, node.as_ref().filter(|_| several).map(|it| it.name.as_str()));
                let run = attempt.shell.run(node.as_ref(), &command);
                let output = if let Some(node) = &node { attempt.activity.on_node(node, run).await } else { run.await };
                (output, node)
            }
        });
        let mut outputs = stream::iter(runs.collect_vec()).buffered(AT_ONCE);
        let (mut captures, mut first) = (vec![], None::<Fault>);
        while let Some((output, node)) = outputs.next().await {
            let name = node.as_ref().map_or("the runner", |node| &node.name);
            let judged = output.and_then(|output| {
                let shown = [("stdout", &output.stdout), ("stderr", &output.stderr)]
                    .map(|(heading, stream)| tail(heading, stream.shown(), secrets));
                let shown = shown.iter().filter(|text| !text.is_empty()).join("\n");
                printed.push_str(&shown);
                if several {
                    append(&log, &format!("== {name} exited {}\n{shown}\n", output.exit_code))?;
                }
                let names = output_names(&output, node.as_ref());
                if !several {
                    frame.scope.add(&names);
                }
                let judged = judge_output(step, script, &output, names.over(&view), secrets, coverage);
                let judged = if node.is_none() { unless_the_runner_fell_short(judged, step, &output) } else { judged };
                judged.map_err(|mut fault| {
                    fault.more.output = vec![output.stdout.shown().into(), output.stderr.shown().into()];
                    fault.detail(format!("on {name}, which exited {}", output.exit_code)).detail(shown)
                })
            });
            match judged {
                Ok(captured) => captures.push(captured),
                // A node that answered wrongly says more than one that did not answer.
                Err(fault) if first.as_ref().is_none_or(|first| first.cause == Cause::Connection) => {
                    first = Some(fault)
                }
                Err(_) => {}
            }
        }
        if let Some(fault) = first {
            return Err(fault);
        }
        frame.scope.add(&if several { Scope::in_lists(&captures) } else { captures.pop().unwrap_or_default() });
        Ok(())
    }
}

fn output_names(output: &Output, node: Option<&Node>) -> Scope {
    let mut names = Scope::default();
    for (name, stream) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        match stream {
            Stream::Whole(text) => names.bind(name, Traced::new(text, Source::Output)),
            Stream::TooLong { bytes, .. } => {
                names.forbid(
                    name,
                    format!("`{name}` has {bytes} bytes, over the 16 MiB that can be judged: filter it in `run`"),
                );
            }
        }
    }
    names.bind("exit_code", Traced::new(output.exit_code, Source::Output));
    names.set("node", describe(node));
    names
}

fn judge_output(
    step: &Step,
    script: &Script,
    output: &Output,
    view: Scope,
    secrets: &Secrets,
    coverage: &mut Coverage,
) -> Result<Scope> {
    if output.exit_code != 0 && !step.expect.iter().any(|expect| expect.reads(&["exit_code"])) {
        let name =
            step.name.as_ref().and_then(|name| name.as_literal()).map_or_else(|| step.declare().label, str::to_owned);
        let fault = Phase::Running.fault(Problem::WrongAnswer, format!("{name}: exited {}", output.exit_code));
        return Err(fault.detail(tail("run", &script.source, secrets)));
    }
    judge(step, view, secrets, coverage)
}

/// A command that lacked a program, or could not use AWS, has tested nothing, even if it was meant to fail.
fn unless_the_runner_fell_short(judged: Result<Scope>, step: &Step, output: &Output) -> Result<Scope> {
    let (stdout, stderr) = (output.stdout.shown(), output.stderr.shown());
    let went_well = judged.is_ok() && output.exit_code == 0;
    // Bash's own words for a file that it cannot run, or those of `env` or `timeout`.
    let cannot_start = stderr.lines().next_back().filter(|line| {
        matches!(output.exit_code, 126 | 127)
            && ["step: ", "env: ", "/usr/bin/env: ", "timeout: "].iter().any(|it| line.starts_with(it))
    });
    // A refusal by AWS may be just what the step is about.
    let is_meant =
        went_well || judged.is_ok() && step.expect.iter().any(|it| it.reads(&["stderr"]) || it.reads(&["stdout"]));
    let lines = stderr.lines().chain(stdout.lines().filter(|_| !went_well));
    let found = lines.filter_map(|line| Some((Problem::in_runner_output(line)?, line)));
    let mut found = found.filter(|(problem, _)| {
        matches!(problem, Problem::NoAws | Problem::Emulator | Problem::BadScenario) || !is_meant
    });
    match found.next().or(cannot_start.map(|line| (Problem::BadScenario, line))) {
        Some((problem, line)) => {
            let fault = Phase::Running.fault(problem, line.trim());
            Err(judged
                .err()
                .into_iter()
                .fold(fault, |fault, judged| fault.detail(judged.summary).detail(judged.detail)))
        }
        None => judged,
    }
}
