//! The volume of a stack, a cluster or an emulator: `/shakedown` in its containers.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use shakedown_target::{Fault, Result};

/// How often a folder is looked at by whoever waits for a container.
pub const POLL: Duration = Duration::from_millis(50);
/// What every node has in `bin`, besides its target's own scripts.
const SCRIPTS: [(&str, &str); 4] = [
    ("common.sh", include_str!("../node/common.sh")),
    ("init", include_str!("../node/init")),
    ("login", include_str!("../node/login")),
    ("reboot", include_str!("../node/reboot")),
];

#[derive(Clone, Debug)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn below(&self, name: &str) -> Self {
        Self(self.path(name))
    }

    pub fn has(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// A file's text without its last line break, if the file is there.
    pub fn read(&self, name: &str) -> Option<String> {
        fs::read(self.path(name)).ok().map(|bytes| String::from_utf8_lossy(&bytes).trim_end().into())
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        names
    }

    /// Makes a folder and those above it, with a mode that the user's umask has no say in.
    pub fn make(&self, name: &str, mode: u32) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(&path)
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(mode)))
            .map_err(cannot("create", &path))
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<()> {
        self.write_as(name, content.as_ref(), 0o644)
    }

    pub fn write_program(&self, name: &str, content: &[u8]) -> Result<()> {
        self.write_as(name, content, 0o755)
    }

    /// No reader ever sees half of it.
    fn write_as(&self, name: &str, content: &[u8], mode: u32) -> Result<()> {
        let path = self.path(name);
        let write = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(content)?;
            file.as_file().set_permissions(Permissions::from_mode(mode))?;
            file.into_temp_path().persist(&path).map_err(io::Error::from)
        };
        write().map_err(cannot("write", &path))
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let path = self.path(name);
        match if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) } {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(cannot("remove", &path)(error)),
            _ => Ok(()),
        }
    }

    pub fn install_scripts(&self, more: &[(&str, &str)]) -> Result<()> {
        self.make("", 0o755)?;
        self.make("bin", 0o755)?;
        SCRIPTS
            .iter()
            .chain(more)
            .try_for_each(|(name, text)| self.write_program(&format!("bin/{name}"), text.as_bytes()))
    }

    pub fn save(&self, record: &impl Serialize) -> Result<()> {
        self.write_as("record.json", &serde_json::to_vec(record).expect("its keys are text"), 0o600)
    }

    /// A record is written last, so a stack or a cluster that is half made has none.
    pub fn load<T: DeserializeOwned>(&self) -> Result<T> {
        let path = self.path("record.json");
        fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)).map_err(cannot("read", &path))
    }

    /// Held while containers are launched or removed, by whichever process does it.
    pub async fn lock(&self) -> Result<File> {
        let folder = File::open(&self.0).map_err(cannot("lock", &self.0))?;
        lock(folder).await.map_err(cannot("lock", &self.0))
    }
}

/// Polls, since a thread that blocks could not be cancelled.
pub(crate) async fn lock(file: File) -> io::Result<File> {
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(POLL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Fault {
    move |error| Fault::cannot(format_args!("{verb} {}", path.display()), error)
}
