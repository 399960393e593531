//! Runs the `pcluster` CLI, and reads its replies.

use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::Value;
use shakedown_target::{Cause, Fault, Phase, Problem, Result, RunContext, copy_without_secrets, process};
use tokio::process::Command;

use crate::api::one_line;
use crate::region::Region;

/// How boto3 words trouble that is sure to pass. The CLI hands these on with no code, even inside a validator's finding.
const TRIED_PATIENTLY: &[&str] = &[
    "Rate exceeded",
    "Request limit exceeded",
    "Throttling",
    "Please reduce your request rate",
    "Could not connect to the endpoint",
    "timeout on endpoint",
    "Connection was closed",
    "security token included in the request is expired",
];
/// How often a command is repeated after an error on AWS's side, which may also last.
const OTHER_RETRIES: usize = 3;

pub struct Invocation<'a> {
    pub command: &'static str,
    pub cluster: &'a str,
    pub arguments: Vec<String>,
    /// It creates something, so it runs to its end whatever becomes of the harness.
    pub creates: bool,
    /// The folder that gets the CLI's own log.
    pub logs: Option<&'a Path>,
}

pub struct Reply {
    /// Null if it printed none.
    pub json: Value,
    pub succeeded: bool,
    /// An earlier try ended in passing trouble, and may have been carried out all the same.
    pub repeated: bool,
    stderr: String,
}

impl Reply {
    /// The CLI's message and its errors, on one line.
    pub fn complaint(&self) -> String {
        let list = |key| self.json[key].as_array().into_iter().flatten();
        let errors = list("configurationValidationErrors").filter(|finding| finding["level"] == "ERROR");
        let all = [&self.json].into_iter().chain(errors).chain(list("updateValidationErrors"));
        let messages: Vec<_> = all.filter_map(|it| it["message"].as_str()).collect();
        match messages[..] {
            [] => self.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it printed no reason").into(),
            _ => one_line(&messages.join(" ")),
        }
    }

    /// Whether the CLI judged the request and refused it, so that it has created nothing.
    pub fn is_refusal(&self) -> bool {
        let message = self.json["message"].as_str().unwrap_or_default();
        ["configurationValidationErrors", "updateValidationErrors"].iter().any(|it| self.json[it].is_array())
            || ["Bad Request", "Invalid cluster configuration"].iter().any(|start| message.starts_with(start))
    }

    /// Its complaint, and the validators that made it.
    pub fn reason(&self) -> String {
        let findings = self.json["configurationValidationErrors"].as_array().into_iter().flatten();
        let validators = findings.filter(|finding| finding["level"] == "ERROR").filter_map(|it| it["type"].as_str());
        validators.fold(self.complaint(), |reason, validator| format!("{reason}\n({validator})"))
    }

    pub fn detail(&self) -> String {
        let json = if self.json.is_null() { String::new() } else { format!("{:#}\n", self.json) };
        (json + &self.stderr).trim_end().into()
    }

    pub fn fault(&self, action: impl std::fmt::Display) -> Fault {
        Phase::Connecting.refusal(format_args!("cannot {action}"), &self.complaint()).detail(self.detail())
    }

    fn is_worth_repeating(&self, repeats: usize) -> bool {
        let words = self.complaint() + &self.stderr;
        let may_pass = repeats < OTHER_RETRIES && Problem::in_reason(&self.complaint()) == Problem::Transient;
        !self.succeeded && (may_pass || TRIED_PATIENTLY.iter().any(|phrase| words.contains(phrase)))
    }
}

/// Makes sure that the CLI starts.
pub async fn check(program: &str, context: &RunContext) -> Result<()> {
    let folder = context.private_folder().map_err(|error| Fault::cannot("make a temporary folder", error))?;
    let mut command = Command::new(program);
    command.arg("version").env("PCLUSTER_LOG_FILE", folder.path().join("log"));
    let reply = capture(&mut command, None).await?;
    reply.succeeded.then_some(()).ok_or_else(|| reply.fault(format_args!("run `{program} version`")))
}

impl Region {
    /// The JSON of a command that must succeed.
    pub(super) async fn ask_pcluster(&self, invocation: &Invocation<'_>) -> Result<Value> {
        let reply = self.pcluster(invocation).await?;
        match reply.succeeded {
            true => Ok(reply.json),
            false => Err(reply.fault(format_args!("run `pcluster {}` on {}", invocation.command, invocation.cluster))),
        }
    }

    pub(super) async fn pcluster(&self, invocation: &Invocation<'_>) -> Result<Reply> {
        let pauses = ExponentialBuilder::new().with_max_delay(Duration::from_secs(30)).with_max_times(12);
        let mut pauses = pauses.with_jitter().build().enumerate();
        let mut reply = self.run_pcluster(invocation).await?;
        while let Some((_, pause)) = pauses.next().filter(|(repeats, _)| reply.is_worth_repeating(*repeats)) {
            tracing::info!("`pcluster {}` will be tried again: {}", invocation.command, reply.complaint());
            tokio::time::sleep(pause).await;
            reply = Reply { repeated: true, ..self.run_pcluster(invocation).await? };
        }
        Ok(reply)
    }

    async fn run_pcluster(&self, invocation: &Invocation<'_>) -> Result<Reply> {
        let Invocation { command: verb, cluster, arguments, creates, logs } = invocation;
        let local = |error| Fault::cannot(format_args!("prepare `pcluster {verb}`"), error);
        // Its log repeats presigned URLs, so it is written aside and copied without them.
        let folder = self.context.private_folder().map_err(local)?;
        let log = folder.path().join("log");
        let mut command = Command::new(&self.clusters.program);
        command.args([verb, "--cluster-name", cluster, "--region", &self.name]).args(arguments);
        command.envs(self.runner_env().await?).env("PCLUSTER_LOG_FILE", &log).env_remove("PCLUSTER_LOG_TO_STDOUT");
        tracing::info!("running `pcluster {verb}` on {cluster}");
        let reply = capture(&mut command, creates.then(|| self.context.creating()).transpose().map_err(local)?).await?;
        if let Some(logs) = logs.filter(|_| log.exists())
            && let Err(error) = self.append_without_secrets(&log, &logs.join("pcluster.log"))
        {
            tracing::warn!("cannot keep the log of `pcluster {verb}`: {error}");
        }
        Ok(reply)
    }

    pub(super) fn append_without_secrets(&self, from: &Path, to: &Path) -> io::Result<()> {
        copy_without_secrets(File::open(from)?, to, &self.context.secrets)
    }
}

async fn capture(command: &mut Command, stdin: Option<std::process::Stdio>) -> Result<Reply> {
    let program = command.as_std().get_program().display().to_string();
    let output = process::capture(command, stdin).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Fault::new(
            Cause::Infrastructure,
            format!("`{program}` is missing: install it with `pip install aws-parallelcluster`, and Node.js beside it"),
        ),
        _ => Fault::cannot(format_args!("start `{program}`"), error),
    })?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    // Progress, and warnings of the libraries that it loads, can come before the JSON.
    let mut starts = stdout.match_indices('{').map(|(at, _)| at).filter(|&at| at == 0 || stdout[..at].ends_with('\n'));
    let json: Value = starts.find_map(|at| serde_json::from_str(&stdout[at..]).ok()).unwrap_or_default();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Reply { succeeded: output.status.success(), json, repeated: false, stderr })
}
