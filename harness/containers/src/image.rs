//! The image of every container. It holds only Debian's packages; our scripts come with each cluster.

use shakedown_target::{Cause, Fault, Result, process};
use tokio::process::Command;

use crate::digest;
use crate::host::lock_cache;
use crate::podman::{Podman, require, stdout_of};

/// mmdebstrap's arguments, one a line. Each target adds its own, and its release of Debian.
const RECIPE: &str = include_str!("image.recipe");
const BUILD: &str = "build the node image";
/// Not a pipe, through which podman would import, and name, what a failed build had written so far. An unprivileged
/// build runs as another user, who may not enter our TMPDIR or working folder.
const BUILD_SCRIPT: &str = r#"
set -e
archive=$(mktemp --tmpdir=/var/tmp)
trap 'rm "$archive"' EXIT
TMPDIR=/var/tmp mmdebstrap "${@:2}" - </dev/null >"$archive"
podman --runtime=runc import "$archive" "$1""#;

/// The name of an image that is on this machine: `own`, or ours, built now if need be.
pub async fn prepare(podman: &Podman, more: &[&str], own: Option<&str>) -> Result<String> {
    require("podman")?;
    require("runc")?;
    let recipe = format!("{RECIPE}{}\n", more.join("\n"));
    let ours = format!("localhost/shakedown-node:{}", digest(&[&recipe], 16));
    let name = own.unwrap_or(&ours);
    let exists = async || podman.create("find the image", &["image", "exists", "--", name]).await;
    if exists().await.is_ok() {
        return Ok(name.into());
    }
    let driver = podman.ask("use podman", &["info", "--format={{.Store.GraphDriverName}}"]).await?;
    if own.is_some() {
        let advice = "pull or build it, or remove `image` from [local] in shakedown.toml";
        return Err(Fault::new(Cause::Input, format!("podman has no image `{name}`: {advice}")));
    }

    let (_, lock) = lock_cache("image").await?;
    // Another process may have built it while this one waited.
    if exists().await.is_err() {
        require("mmdebstrap")?;
        tracing::warn!("building the node image, once; it takes a minute or two");
        if driver.trim() == "vfs" {
            tracing::warn!("podman's storage driver is vfs, which copies 500 MB for each node; overlay is far faster");
        }
        let mut build = Command::new("bash");
        build.args(["-c", BUILD_SCRIPT, "build", &ours]).args(recipe.lines()).current_dir("/");
        // It finishes even if we do not, since only then does it remove its scratch folder, and it holds the lock.
        stdout_of(BUILD, process::capture(&mut build, Some(lock.into())).await)?;
    }
    Ok(ours)
}
