//! Exports a cluster's logs.

use std::path::Path;
use std::{fs, io};

use shakedown_target::{ClusterRef, Fault, Result, process};
use tokio::process::Command;

use super::asking;
use crate::region::Region;

impl Region {
    /// The archive is unpacked, so that its files can be cleared of secrets and opened from a report.
    pub async fn export_cluster_logs(&self, cluster: &ClusterRef) -> Result<()> {
        let cannot = |error: io::Error| Fault::cannot(format_args!("save the logs of cluster {}", cluster.name), error);
        let (folder, unpacked) =
            (self.context.private_folder().map_err(cannot)?, self.context.private_folder().map_err(cannot)?);
        let archive = folder.path().join("logs.tar.gz");
        let arguments = vec!["--output-file".into(), archive.display().to_string()];
        let turn = self.clusters.exporting.lock().await;
        self.ask_pcluster(&asking("export-cluster-logs", cluster, arguments)).await?;
        drop(turn);

        let mut tar = Command::new("tar");
        let output = process::capture(tar.arg("-xzf").arg(archive).arg("-C").arg(unpacked.path()), None).await;
        let output = output.map_err(cannot)?;
        if !output.status.success() {
            return Err(cannot(io::Error::other(crate::api::one_line(&String::from_utf8_lossy(&output.stderr)))));
        }
        self.copy_logs(unpacked.path(), &cluster.logs.join("cluster-logs")).map_err(cannot)
    }

    fn copy_logs(&self, from: &Path, to: &Path) -> io::Result<()> {
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            match entry.file_type()? {
                kind if kind.is_dir() => self.copy_logs(&entry.path(), &to.join(entry.file_name()))?,
                kind if kind.is_file() => self.append_without_secrets(&entry.path(), &to.join(entry.file_name()))?,
                _ => {}
            }
        }
        Ok(())
    }
}
