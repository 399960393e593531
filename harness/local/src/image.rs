//! The image of nodes and of twins' containers. It holds only Debian's packages; our scripts come with each cluster.

use std::fs::{self, File};
use std::path::PathBuf;

use shakedown_target::{Cause, Fault, Result, process};
use tokio::process::Command;

use crate::podman::{Podman, require, stdout_of};
use crate::{digest, folder};

/// mmdebstrap's arguments, one a line.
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
pub(crate) async fn prepare(podman: &Podman, own: Option<&str>) -> Result<String> {
    require("podman")?;
    require("runc")?;
    let ours = format!("localhost/shakedown-node:{}", digest(&[RECIPE], 16));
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

    let cache = cache().ok_or_else(|| Fault::cannot(BUILD, "there is no home folder"))?;
    let cannot = |error| Fault::cannot(format_args!("lock {}", cache.display()), error);
    let lock = fs::create_dir_all(&cache).and_then(|()| File::open(&cache)).map_err(cannot)?;
    let lock = folder::lock(lock).await.map_err(cannot)?;
    // Another process may have built it while this one waited.
    if exists().await.is_err() {
        require("mmdebstrap")?;
        tracing::warn!("building the node image, once; it takes a minute or two");
        if driver.trim() == "vfs" {
            tracing::warn!("podman's storage driver is vfs, which copies 500 MB for each node; overlay is far faster");
        }
        let mut build = Command::new("bash");
        build.args(["-c", BUILD_SCRIPT, "build", &ours]).args(RECIPE.lines()).current_dir("/");
        // It finishes even if we do not, since only then does it remove its scratch folder, and it holds the lock.
        stdout_of(BUILD, process::capture(&mut build, Some(lock.into())).await)?;
    }
    Ok(ours)
}

fn cache() -> Option<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(base.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("shakedown/image"))
}
