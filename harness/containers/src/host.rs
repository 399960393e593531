//! This machine, as the runner of steps and the host of clusters.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use shakedown_target::{DUMMY_KEY, Fault, Result, cache};

const BYTES_PER_CLUSTER: u64 = 512 << 20;

/// Clusters mostly wait, so a core carries several; more would stretch Slurm's time-outs while they all boot.
pub fn cluster_limit(per_core: usize) -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let system = rustix::system::sysinfo();
    let memory = (system.totalram as u128 * u128::from(system.mem_unit) / u128::from(BYTES_PER_CLUSTER)) as usize;
    (cores * per_core).min(memory).max(1)
}

pub fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

pub fn program(name: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Debian keeps runc where only root's PATH looks, and podman finds it there.
    std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|folder| folder.join(name)).find(|it| it.is_file())
}

/// A folder of the user's cache. No other process has its lock.
pub async fn lock_cache(name: &str) -> Result<(PathBuf, File)> {
    let folder = cache(name)?;
    let cannot = |error| Fault::cannot(format_args!("lock {}", folder.display()), error);
    let lock = fs::create_dir_all(&folder).and_then(|()| File::open(&folder)).map_err(cannot)?;
    let lock = crate::folder::lock(lock).await.map_err(cannot)?;
    Ok((folder, lock))
}

/// The names of the user's own settings for AWS in the environment.
pub fn aws_variables() -> impl Iterator<Item = String> {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    inherited.filter(|name| name.starts_with("AWS_") && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}

/// Gives AWS's clients this endpoint, dummy keys, and none of the user's files.
pub fn dummy_aws(region: &str, endpoint: &str) -> BTreeMap<String, String> {
    let set = [
        ("AWS_ACCESS_KEY_ID", DUMMY_KEY),
        ("AWS_SECRET_ACCESS_KEY", DUMMY_KEY),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("BOTO_CONFIG", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", endpoint),
        ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false"),
        ("AWS_REGION", region),
        ("AWS_DEFAULT_REGION", region),
    ];
    set.map(|(name, value)| (name.into(), value.into())).into()
}
