//! SSH keys.

use std::path::Path;

use tokio::process::Command;

use crate::{Fault, Result, process};

/// Writes a new private key, which only its owner can read, and returns the public key.
///
/// It is ed25519, which EC2 imports and every supported OS accepts; ParallelCluster refuses RSA on Ubuntu 22.04.
pub async fn generate_key(path: &Path) -> Result<String> {
    keygen("generate", &["-q", "-t", "ed25519", "-N", "", "-C", "shakedown"], path).await?;
    public_key(path).await
}

/// The public half of a private key that has no passphrase.
pub async fn public_key(path: &Path) -> Result<String> {
    keygen("read", &["-y", "-P", ""], path).await
}

async fn keygen(verb: &str, arguments: &[&str], path: &Path) -> Result<String> {
    let action = format!("{verb} the key {}", path.display());
    let output = process::capture(Command::new("ssh-keygen").args(arguments).arg("-f").arg(path), None)
        .await
        .map_err(|error| crate::ssh::cannot_start("ssh-keygen", &error))?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        return Ok(stdout.trim().into());
    }
    let reason = stderr.lines().last().or(stdout.lines().next()).unwrap_or("ssh-keygen failed");
    Err(Fault::cannot(action, reason).detail(&stderr))
}
