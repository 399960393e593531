//! This machine, as the runner of steps and the host of clusters.

use std::collections::BTreeMap;

use shakedown_target::NO_AWS;

/// Clusters mostly wait, so a core carries several; more would stretch Slurm's time-outs while they all boot.
const CLUSTERS_PER_CORE: usize = 4;
const BYTES_PER_CLUSTER: u64 = 512 << 20;

pub(crate) fn cluster_limit() -> usize {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let system = rustix::system::sysinfo();
    let memory = (system.totalram as u128 * u128::from(system.mem_unit) / u128::from(BYTES_PER_CLUSTER)) as usize;
    (cores * CLUSTERS_PER_CORE).min(memory).max(1)
}

/// Overrides every way in which an AWS client finds the user's credentials or an endpoint.
pub(crate) fn environment(region: &str) -> BTreeMap<String, String> {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let is_aws =
        |name: &String| name.starts_with("AWS_") && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let blanked = inherited.filter(is_aws).map(|name| {
        let value = if name.starts_with("AWS_ENDPOINT_URL") { NO_AWS } else { "" };
        (name, value.into())
    });
    let set = [
        ("AWS_ACCESS_KEY_ID", "shakedown-local"),
        ("AWS_SECRET_ACCESS_KEY", "shakedown-local"),
        ("AWS_CONFIG_FILE", "/dev/null"),
        ("AWS_SHARED_CREDENTIALS_FILE", "/dev/null"),
        ("BOTO_CONFIG", "/dev/null"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
        ("AWS_ENDPOINT_URL", NO_AWS),
        ("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false"),
        ("AWS_REGION", region),
        ("AWS_DEFAULT_REGION", region),
    ];
    blanked.chain(set.map(|(name, value)| (name.into(), value.into()))).collect()
}
