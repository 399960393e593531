//! Exports a cluster's logs.

use std::io;
use std::sync::Arc;

use itertools::Itertools;
use shakedown_target::{ClusterRef, Fault, Result, copy_folder_without_secrets, process};
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::cli::Cli;

pub struct LogExports {
    cli: Arc<Cli>,
    /// CloudWatch Logs runs one export at a time.
    turn: Mutex<()>,
}

impl LogExports {
    pub fn new(cli: Arc<Cli>) -> Self {
        Self { cli, turn: Mutex::default() }
    }

    /// The archive is unpacked, so that its files can be cleared of secrets and opened from a report.
    pub async fn export(&self, cluster: &ClusterRef) -> Result<()> {
        let cannot = |error: io::Error| Fault::cannot(format_args!("save the logs of cluster {}", cluster.name), error);
        let (folder, unpacked) =
            (self.cli.context.private_folder().map_err(cannot)?, self.cli.context.private_folder().map_err(cannot)?);
        let archive = folder.path().join("logs.tar.gz");
        let arguments = vec!["--output-file".into(), archive.display().to_string()];
        let turn = self.turn.lock().await;
        self.cli.ask("export-cluster-logs", cluster, arguments).await?;
        drop(turn);

        let mut tar = Command::new("tar");
        let output = process::capture(tar.arg("-xzf").arg(archive).arg("-C").arg(unpacked.path()), None).await;
        let output = output.map_err(cannot)?;
        if !output.status.success() {
            return Err(cannot(io::Error::other(String::from_utf8_lossy(&output.stderr).split_whitespace().join(" "))));
        }
        copy_folder_without_secrets(unpacked.path(), &cluster.logs.join("cluster-logs"), &self.cli.context.secrets)
            .map_err(cannot)
    }
}
