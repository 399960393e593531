//! Asks the project's `variants_command` for a cell's variants.

use super::EXTERNAL_VARIANT;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_journal::Fault;
use shakedown_scenario::{External, PLACEHOLDER, Project, Scope};
use shakedown_suite::Cell;
use shakedown_target::{Result, Target, command_in, process};
use tokio::sync::OnceCell;

use super::command_line::{command_scope, folder_of, words};

const LISTING_TIMEOUT: Duration = Duration::from_secs(300);
/// Of what a listing that failed has printed.
const LINES_SHOWN: usize = 20;

type Listing = Arc<OnceCell<Result<String>>>;

pub struct VariantLister<'a> {
    project: &'a Project,
    target: &'a Target,
    global_build_number: u64,
    /// By command. One that does not depend on a cell's dimensions runs once for a test.
    listings: Mutex<HashMap<Vec<String>, Listing>>,
}

impl<'a> VariantLister<'a> {
    pub fn new(project: &'a Project, target: &'a Target, global_build_number: u64) -> Self {
        Self { project, target, global_build_number, listings: Mutex::default() }
    }

    /// The cell once for each line that the command prints for it, or as it is if that prints none.
    pub async fn expand(&self, external: &External, cell: &Cell) -> Result<Vec<Cell>> {
        let Some(command) = &external.variants_command else { return Ok(vec![cell.clone()]) };
        let scratch = tempfile::tempdir().map_err(|error| Fault::cannot("make a temporary folder", error))?;
        let region = cell.place.regions().first().copied().unwrap_or_default();
        let scope = Scope::of_cell(cell, region, self.target.kind, self.project);
        let mut scope = command_scope(&scope, cell, region, cell.place.zone(), scratch.path())?;
        scope.set("output_dir", scratch.path().to_string_lossy());
        scope.set("global_build_number", self.global_build_number);
        scope.set("keep_failed", false);
        for name in ["suffix", "key_name", "key_path"] {
            scope.set(name, PLACEHOLDER);
        }
        let words = words(command, &scope)?;
        let listing = self.listings.lock().entry(words.clone()).or_default().clone();
        let printed = listing.get_or_init(|| self.run(external, &words, region)).await;
        let printed = printed.as_ref().map_err(|fault| fault.clone().at(&command.location))?;
        let variants = printed.lines().map(str::trim).filter(|line| !line.is_empty()).unique();
        let cells = variants.map(|variant| cell.with_variant(EXTERNAL_VARIANT, variant.into())).collect_vec();
        Ok(if cells.is_empty() { vec![cell.clone()] } else { cells })
    }

    async fn run(&self, external: &External, words: &[String], region: &str) -> Result<String> {
        let failed = |error: &dyn std::fmt::Display| Fault::cannot("list the test's variants", error);
        let mut command = command_in(self.target.sandbox.as_deref(), &words[0]).await?;
        if let Some(sandbox) = &self.target.sandbox {
            command.envs(sandbox.variables(region).await?);
        }
        command.args(&words[1..]).current_dir(folder_of(external));
        let output = tokio::time::timeout(LISTING_TIMEOUT, process::capture(&mut command, None)).await;
        let output = output.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        match output.status.success() {
            true => Ok(stdout.into()),
            false => {
                Err(failed(&output.status).detail(stdout.lines().chain(stderr.lines()).tail(LINES_SHOWN).join("\n")))
            }
        }
    }
}
