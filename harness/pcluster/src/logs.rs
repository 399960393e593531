//! Exports a cluster's logs.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use itertools::Itertools;
use serde_json::Value;
use shakedown_target::{ClusterRef, Fault, Result, copy_folder_without_secrets, process};
use tokio::process::Command;
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::cli::Cli;
use crate::node_groups::list;

const FOLDER: &str = "cluster-logs";
/// How CloudWatch Logs refuses an export while another runs in the account's region.
const BUSY: &str = "Resource limit exceeded";
const BUSY_PAUSE: Duration = Duration::from_secs(15);
const BUSY_RETRIES: usize = 12;
const TURN_TIMEOUT: Duration = Duration::from_mins(5);

pub struct LogExports {
    cli: Arc<Cli>,
    /// CloudWatch Logs runs one export at a time.
    turn: Mutex<()>,
}

impl LogExports {
    pub fn new(cli: Arc<Cli>) -> Self {
        Self { cli, turn: Mutex::default() }
    }

    /// The log group goes with the cluster, so where no export is to be had, its streams are read one by one.
    pub async fn save(&self, cluster: &ClusterRef) -> Result<()> {
        let exported = match timeout(TURN_TIMEOUT, self.turn.lock()).await {
            Ok(_turn) => {
                let pauses = ConstantBuilder::new().with_delay(BUSY_PAUSE).with_jitter().with_max_times(BUSY_RETRIES);
                (|| self.export(cluster)).retry(pauses).when(|fault| fault.summary.contains(BUSY)).await
            }
            Err(_) => Err(cannot_save(cluster, io::Error::other("other clusters' exports took too long"))),
        };
        let Err(fault) = exported else { return Ok(()) };
        tracing::info!("{fault}; reading its log streams instead");
        self.read_streams(cluster).await.map_err(|second| fault.detail(second.summary))
    }

    async fn read_streams(&self, cluster: &ClusterRef) -> Result<()> {
        let (mut names, mut token) = (vec![], None);
        loop {
            let page = self.cli.ask("list-cluster-log-streams", cluster, Vec::from_iter(token)).await?;
            names.extend(list(&page["logStreams"]).filter_map(|it| it["logStreamName"].as_str()).map(str::to_owned));
            token = next_token(&page);
            if token.is_none() {
                break;
            }
        }
        let folder = cluster.logs.join(FOLDER);
        std::fs::create_dir_all(&folder).map_err(|error| cannot_save(cluster, error))?;
        for name in names {
            self.read_stream(cluster, &name, &folder.join(name.replace('/', "_") + ".log")).await?;
        }
        Ok(())
    }

    async fn read_stream(&self, cluster: &ClusterRef, name: &str, into: &Path) -> Result<()> {
        let mut file = std::fs::File::create(into).map_err(|error| cannot_save(cluster, error))?;
        let mut token = None;
        loop {
            let arguments = [format!("--log-stream-name={name}"), "--start-from-head=true".into()];
            let arguments = arguments.into_iter().chain(token.clone()).collect();
            let page = self.cli.ask("get-cluster-log-events", cluster, arguments).await?;
            let lines: String =
                list(&page["events"]).filter_map(|it| it["message"].as_str()).flat_map(|it| [it, "\n"]).collect();
            file.write_all(self.cli.context.secrets.redact(&lines).as_bytes())
                .map_err(|error| cannot_save(cluster, error))?;
            // The end of a stream gives back the token that it was asked with.
            if std::mem::replace(&mut token, next_token(&page)) == token || token.is_none() {
                return Ok(());
            }
        }
    }

    /// The archive is unpacked, so that its files can be cleared of secrets and opened from a report.
    async fn export(&self, cluster: &ClusterRef) -> Result<()> {
        let cannot = |error| cannot_save(cluster, error);
        let (folder, unpacked) =
            (self.cli.context.private_folder().map_err(cannot)?, self.cli.context.private_folder().map_err(cannot)?);
        let archive = folder.path().join("logs.tar.gz");
        self.cli
            .ask("export-cluster-logs", cluster, vec!["--output-file".into(), archive.display().to_string()])
            .await?;

        let mut tar = Command::new("tar");
        let output = process::capture(tar.arg("-xzf").arg(archive).arg("-C").arg(unpacked.path()), None).await;
        let output = output.map_err(cannot)?;
        if !output.status.success() {
            return Err(cannot(io::Error::other(String::from_utf8_lossy(&output.stderr).split_whitespace().join(" "))));
        }
        copy_folder_without_secrets(unpacked.path(), &cluster.logs.join(FOLDER), &self.cli.context.secrets)
            .map_err(cannot)
    }
}

/// The argument that asks for the page after this one.
fn next_token(page: &Value) -> Option<String> {
    page["nextToken"].as_str().map(|token| format!("--next-token={token}"))
}

fn cannot_save(cluster: &ClusterRef, error: io::Error) -> Fault {
    Fault::cannot(format_args!("save the logs of cluster {}", cluster.name), error)
}
