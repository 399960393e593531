//! A place from which nothing can reach real AWS. An emulator answers there in its place.

use std::collections::BTreeMap;

use async_trait::async_trait;
use tokio::process::Command;

use crate::{Hop, Result};

#[async_trait]
pub trait Sandbox: Send + Sync {
    /// The words before a program's own that run it inside.
    async fn launcher(&self) -> Result<Vec<String>>;

    /// The environment in which AWS's clients find the emulator.
    async fn variables(&self, region: &str) -> Result<BTreeMap<String, String>>;

    /// A program and its arguments that stand in for TCP to a host inside.
    fn proxy(&self, hop: &Hop) -> Vec<String>;

    /// The URL of the emulator, as it is inside.
    fn endpoint(&self) -> &str;

    /// Its every request goes to the emulator, whatever the URL.
    async fn client(&self) -> Result<reqwest::Client>;
}

/// A command for the program, inside the sandbox if there is one.
pub async fn command_in(sandbox: Option<&dyn Sandbox>, program: &str) -> Result<Command> {
    let mut words = if let Some(sandbox) = sandbox { sandbox.launcher().await? } else { vec![] };
    words.push(program.into());
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}
