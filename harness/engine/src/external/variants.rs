//! Asks the project's `variants_command` for a cell's variants.

use std::path::Path;
use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::Fault;
use shakedown_scenario::{External, PLACEHOLDER, Project, Scope};
use shakedown_suite::Cell;
use shakedown_target::{Result, Target, command_in, process};

use super::command_line::{command_scope, folder_of, words};

const LISTING_TIMEOUT: Duration = Duration::from_secs(300);

/// The cell once for each line that the project's `variants_command` prints for it, or as it is if that prints none.
pub async fn external_variants(
    project: &Project,
    external: &External,
    cell: &Cell,
    target: &Target,
    scratch: &Path,
) -> Result<Vec<Cell>> {
    let Some(listing) = &external.variants_command else { return Ok(vec![cell.clone()]) };
    let region = cell.place.regions().first().copied().unwrap_or_default();
    let scope = Scope::of_cell(cell, region, target.kind, project);
    let mut scope = command_scope(&scope, cell, region, cell.place.zone(), scratch)?;
    scope.set("output_dir", scratch.to_string_lossy());
    for name in ["suffix", "key_name", "key_path"] {
        scope.set(name, PLACEHOLDER);
    }
    let failed = |error: &dyn std::fmt::Display| Fault::cannot("list the cell's variants", error).at(&listing.location);
    let words = words(listing, &scope)?;
    let mut command = command_in(target.sandbox.as_deref(), &words[0]).await?;
    if let Some(sandbox) = &target.sandbox {
        command.envs(sandbox.variables(region).await?);
    }
    command.args(&words[1..]).current_dir(folder_of(external));
    let output = tokio::time::timeout(LISTING_TIMEOUT, process::capture(&mut command, None)).await;
    let output = output.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
    if !output.status.success() {
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        return Err(failed(&output.status).detail(stdout.trim()).detail(stderr.trim()));
    }
    let printed = String::from_utf8_lossy(&output.stdout);
    let variants = printed.lines().map(str::trim).filter(|line| !line.is_empty()).unique();
    let cells = variants.map(|variant| cell.with_variant("variant", variant.into())).collect_vec();
    Ok(if cells.is_empty() { vec![cell.clone()] } else { cells })
}
