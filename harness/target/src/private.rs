//! Places for what must not be in a run's folder, which CI jobs publish.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::process::Group;
use crate::{Fault, Result, RunContext};

/// A private folder that also goes when the harness is killed.
pub struct WatchedFolder {
    folder: TempDir,
    _watcher: Group,
}

impl WatchedFolder {
    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

impl RunContext {
    /// A temporary folder that only this user can enter.
    pub fn private_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix(&self.private_prefix()).permissions(Permissions::from_mode(0o700)).tempdir()
    }

    pub fn watched_folder(&self) -> io::Result<WatchedFolder> {
        let folder = self.private_folder()?;
        Ok(WatchedFolder { _watcher: Group::new(Some(folder.path()))?, folder })
    }

    /// Removes the private folders that a killed process of this run left.
    pub fn remove_private_folders(&self) -> io::Result<()> {
        let folders = std::fs::read_dir(std::env::temp_dir())?.flatten();
        let is_ours =
            |entry: &std::fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&self.private_prefix());
        folders.filter(is_ours).try_for_each(|entry| std::fs::remove_dir_all(entry.path()))
    }

    fn private_prefix(&self) -> String {
        format!("shakedown-{}-", self.id)
    }
}

/// A place in the user's cache.
pub fn cache(name: &str) -> Result<PathBuf> {
    let base = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let base = base.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(base.ok_or_else(|| Fault::cannot("find the cache", "there is no home folder"))?.join("shakedown").join(name))
}
