//! Runs the `pcluster` CLI.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use serde_json::Value;
use shakedown_target::{
    Cause, ClusterRef, ClusterSpec, Fault, Problem, Result, RunContext, Sandbox, command_in, copy_without_secrets,
    process,
};
use tokio::process::Command;

use crate::replies::Reply;

/// How boto3 words trouble that is sure to pass. The CLI hands these on with no code, even inside a validator's finding.
const TRANSIENT_ERRORS: &[&str] = &[
    "Rate exceeded",
    "Request limit exceeded",
    "Throttling",
    "Please reduce your request rate",
    "Could not connect to the endpoint",
    "timeout on endpoint",
    "Connection was closed",
    "security token included in the request is expired",
    // S3's `OperationAborted`: the first clusters of a region all make and configure the CLI's own bucket.
    "conflicting conditional operation is currently in progress",
];
/// The package does not name `six`, which it imports. Older releases need setuptools' `pkg_resources`, and a profile
/// from `aws login` needs botocore's extra.
const INSTALLATION: &str = "install it with `pip install aws-parallelcluster six 'setuptools<81' 'botocore[crt]'`";
/// How often a command is repeated after an error on AWS's side, which may also last.
const OTHER_RETRIES: usize = 3;

/// Gives the CLI its credentials and its endpoint.
#[async_trait]
pub trait CliEnvironment: Send + Sync {
    async fn variables(&self) -> Result<BTreeMap<String, String>>;
}

/// The CLI, for one region.
pub struct Cli {
    pub program: String,
    pub region: String,
    pub context: RunContext,
    pub environment: Arc<dyn CliEnvironment>,
    pub sandbox: Option<Arc<dyn Sandbox>>,
}

struct Invocation<'a> {
    command: &'static str,
    cluster: &'a str,
    arguments: Vec<String>,
    /// It creates something, so it runs to its end whatever becomes of the harness.
    creates: bool,
    /// The folder that gets the CLI's own log.
    logs: Option<&'a Path>,
}

/// Makes sure that the CLI starts, and Node.js, which it looks for only when it is to create a cluster.
pub async fn check_cli(program: &str, context: &RunContext, sandbox: Option<&dyn Sandbox>) -> Result<()> {
    let folder = context.private_folder().map_err(|error| Fault::cannot("make a temporary folder", error))?;
    let (mut cli, mut node) = (command_in(sandbox, program).await?, command_in(sandbox, "node").await?);
    cli.arg("version").env("PCLUSTER_LOG_FILE", folder.path().join("log"));
    let (cli, node) = tokio::join!(capture(&mut cli, None), process::capture(node.arg("--version"), None));
    let cli = cli?;
    if !cli.succeeded {
        let fault = cli.fault(format_args!("run `{program} version`"));
        return Err(Fault { summary: format!("{fault}; {INSTALLATION}"), ..fault });
    }
    let without_node = || Fault::new(Cause::Infrastructure, format!("`{program}` needs Node.js: put `node` on PATH"));
    node.is_ok_and(|node| node.status.success()).then_some(()).ok_or_else(without_node)
}

impl Cli {
    pub async fn create(&self, spec: &ClusterSpec) -> Result<Reply> {
        self.submit("create-cluster", spec, ["--rollback-on-failure", &spec.rollback.to_string()]).await
    }

    pub async fn update(&self, spec: &ClusterSpec) -> Result<Reply> {
        self.submit("update-cluster", spec, ["--force-update", &spec.force.to_string()]).await
    }

    /// Does not wait until it is gone.
    pub async fn delete(&self, cluster: &str) -> Result<()> {
        let invocation =
            Invocation { command: "delete-cluster", cluster, arguments: vec![], creates: false, logs: None };
        self.require(&invocation).await.map(drop)
    }

    /// The JSON of a command that only looks, and must succeed.
    pub(crate) async fn ask(
        &self,
        command: &'static str,
        cluster: &ClusterRef,
        arguments: Vec<String>,
    ) -> Result<Value> {
        self.require(&Invocation {
            command,
            cluster: &cluster.name,
            arguments,
            creates: false,
            logs: Some(&cluster.logs),
        })
        .await
    }

    async fn submit(&self, command: &'static str, spec: &ClusterSpec, option: [&str; 2]) -> Result<Reply> {
        let write = || {
            // The configuration may hold presigned URLs. JSON is YAML, with every text quoted.
            let folder = self.context.private_folder()?;
            let file = folder.path().join("config.yaml");
            std::fs::write(&file, format!("{:#}\n", spec.config))?;
            io::Result::Ok((folder, file))
        };
        let (_folder, file) = write().map_err(|error| Fault::cannot("write the cluster's configuration", error))?;
        let mut arguments = vec!["--cluster-configuration".into(), file.display().to_string()];
        arguments.extend(option.map(String::from));
        if !spec.suppress_validators.is_empty() {
            arguments.push("--suppress-validators".into());
            arguments.extend(spec.suppress_validators.iter().cloned());
        }
        let (cluster, logs) = (&spec.cluster.name, Some(&*spec.cluster.logs));
        self.run_with_retries(&Invocation { command, cluster, arguments, creates: true, logs }).await
    }

    async fn require(&self, invocation: &Invocation<'_>) -> Result<Value> {
        let reply = self.run_with_retries(invocation).await?;
        match reply.succeeded {
            true => Ok(reply.json),
            false => Err(reply.fault(format_args!("run `pcluster {}` on {}", invocation.command, invocation.cluster))),
        }
    }

    async fn run_with_retries(&self, invocation: &Invocation<'_>) -> Result<Reply> {
        let pauses = ExponentialBuilder::new().with_max_delay(Duration::from_secs(30)).with_max_times(12);
        let mut pauses = pauses.with_jitter().build().enumerate();
        let mut reply = self.run(invocation).await?;
        while let Some((_, pause)) = pauses.next().filter(|(repeats, _)| is_worth_repeating(&reply, *repeats)) {
            tracing::info!("`pcluster {}` will be tried again: {}", invocation.command, reply.complaint());
            tokio::time::sleep(pause).await;
            reply = Reply { repeated: true, ..self.run(invocation).await? };
        }
        Ok(reply)
    }

    async fn run(&self, invocation: &Invocation<'_>) -> Result<Reply> {
        let Invocation { command: verb, cluster, arguments, creates, logs } = invocation;
        let local = |error| Fault::cannot(format_args!("prepare `pcluster {verb}`"), error);
        // Its log repeats presigned URLs, so it is written aside and copied without them.
        let folder = self.context.private_folder().map_err(local)?;
        let log = folder.path().join("log");
        let mut command = command_in(self.sandbox.as_deref(), &self.program).await?;
        command.args([verb, "--cluster-name", cluster, "--region", &self.region]).args(arguments);
        command.envs(self.environment.variables().await?);
        command.env("PCLUSTER_LOG_FILE", &log).env_remove("PCLUSTER_LOG_TO_STDOUT");
        tracing::info!("running `pcluster {verb}` on {cluster}");
        let reply = capture(&mut command, creates.then(|| self.context.creating()).transpose().map_err(local)?).await?;
        if let (Some(logs), Ok(log)) = (logs, File::open(log))
            && let Err(error) = copy_without_secrets(log, &logs.join("pcluster.log"), &self.context.secrets)
        {
            tracing::warn!("cannot keep the log of `pcluster {verb}`: {error}");
        }
        Ok(reply)
    }
}

fn is_worth_repeating(reply: &Reply, repeats: usize) -> bool {
    let words = reply.complaint() + &reply.stderr;
    let may_pass = repeats < OTHER_RETRIES && Problem::in_reason(&reply.complaint()) == Problem::Transient;
    !reply.succeeded && (may_pass || TRANSIENT_ERRORS.iter().any(|phrase| words.contains(phrase)))
}

async fn capture(command: &mut Command, stdin: Option<std::process::Stdio>) -> Result<Reply> {
    let program = command.as_std().get_program().display().to_string();
    let output = process::capture(command, stdin).await.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            Fault::new(Cause::Infrastructure, format!("`{program}` is missing: {INSTALLATION}, and Node.js beside it"))
        }
        _ => Fault::cannot(format_args!("start `{program}`"), error),
    })?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    // Progress, and warnings of the libraries that it loads, can come before the JSON.
    let mut starts = stdout.match_indices('{').map(|(at, _)| at).filter(|&at| at == 0 || stdout[..at].ends_with('\n'));
    let json: Value = starts.find_map(|at| serde_json::from_str(&stdout[at..]).ok()).unwrap_or_default();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    Ok(Reply { succeeded: output.status.success(), json, repeated: false, stderr })
}
