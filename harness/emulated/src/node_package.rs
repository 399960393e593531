//! `--custom-node-url`: the node package under test, from a folder, a wheel or an archive.

use std::path::{Path, PathBuf};

use shakedown_target::{Cause, Fault, Result};
use tempfile::TempDir;
use tokio::process::Command;

use crate::install::{Tools, run};

/// What a checkout may hold from earlier builds, of which setuptools would pack stale files.
const BUILT: [&str; 5] = ["./build", "./.git", "./.tox", "*.egg-info", "__pycache__"];

/// A node package that is ready to be copied onto nodes.
pub(crate) struct NodePackage {
    pub folder: PathBuf,
    _scratch: Option<TempDir>,
}

impl NodePackage {
    pub async fn install(tools: &Tools, source: Option<&str>) -> Result<Self> {
        let Some(source) = source else { return Ok(Self { folder: tools.released_node_package(), _scratch: None }) };
        let bad = |why: &dyn std::fmt::Display| Fault::new(Cause::Input, format!("--custom-node-url {source}: {why}"));
        let path = url::Url::parse(source).ok().and_then(|url| url.to_file_path().ok()).unwrap_or(source.into());
        let mut path = path.canonicalize().map_err(|error| match source.contains("://") {
            true => {
                bad(&"the emulated target downloads no package: give a folder, a wheel or an archive on this machine")
            }
            false => bad(&error),
        })?;
        let scratch = tempfile::tempdir().map_err(|error| Fault::cannot("make a temporary folder", error))?;
        // pip builds in the folder that it is given.
        if path.is_dir() {
            copy(&path, &scratch.path().join("source"), &BUILT).await?;
            path = scratch.path().join("source");
        }
        let folder = scratch.path().join("installed");
        let arguments = ["--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", &path.to_string_lossy()];
        let installed = tools.pip("the node package", Some(&folder), &arguments).await;
        installed.map_err(|fault| bad(&fault.summary).detail(fault.detail))?;
        if !folder.join("bin/clustermgtd").is_file() {
            return Err(bad(&"it has no clustermgtd, so it is not aws-parallelcluster-node"));
        }
        Ok(Self { folder, _scratch: Some(scratch) })
    }
}

/// Every user may read the copy.
pub(crate) async fn copy(from: &Path, to: &Path, left_out: &[&str]) -> Result<()> {
    let script = r#"mkdir -p "$2" && tar -C "$1" -c --mode=a+rX,u+w "${@:3}" . | tar -C "$2" -xp --no-same-owner"#;
    let mut bash = Command::new("bash");
    bash.args(["-o", "pipefail", "-c", script, "copy"]).args([from, to]);
    run(&format!("copy {}", from.display()), bash.args(left_out.iter().map(|name| format!("--exclude={name}")))).await
}
