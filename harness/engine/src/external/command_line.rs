//! Fills in an external command's arguments.

use super::EXTERNAL_VARIANT;
use std::path::Path;

use itertools::Itertools;
use shakedown_input::Located;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Data, External, Scope, Value};
use shakedown_suite::{Cell, Place};
use shakedown_target::Result;

use crate::files::cannot_write;

/// Writes the one-cell suite file into `folder`. It names the place that the cell got, so nothing is reserved again.
pub(super) fn command_scope(
    scope: &Scope,
    cell: &Cell,
    region: &str,
    zone: Option<&str>,
    folder: &Path,
) -> Result<Scope> {
    let place = zone
        .map_or_else(|| Place::Region(region.into()), |zone| Place::Zone { region: region.into(), zone: zone.into() });
    let path = folder.join("suite.yaml");
    std::fs::write(&path, shakedown_suite::suite_file_for_pytest(&Cell { place, ..cell.clone() }))
        .map_err(cannot_write(&path))?;
    let mut scope = scope.with("suite_file", path.to_string_lossy()).with("test", cell.test.to_string());
    if scope.get(EXTERNAL_VARIANT).is_none() {
        scope.set(EXTERNAL_VARIANT, ());
    }
    Ok(scope)
}

pub(super) fn folder_of(external: &External) -> &Path {
    external.folder.as_deref().unwrap_or(Path::new("."))
}

/// A program and its arguments.
pub(super) fn words(command: &Located<Data>, scope: &Scope) -> Result<Vec<String>> {
    let wrong = |reason: &dyn std::fmt::Display| {
        Fault::new(Cause::Input, format!("bad command: {reason}")).at(&command.location)
    };
    let items = |list: &Value| Some(list.try_iter().ok().filter(|_| shakedown_scenario::is_list(list))?.collect_vec());
    let words = items(&command.evaluate(scope).map_err(|error| wrong(&error))?.value);
    let words = words.ok_or_else(|| wrong(&"it must be a list"))?;
    let words = words.iter().flat_map(|word| items(word).unwrap_or_else(|| vec![word.clone()]));
    let words = words.map(|word| match serde_json::to_value(&word).map_err(|error| wrong(&error))? {
        serde_json::Value::String(text) => Ok(text),
        scalar @ (serde_json::Value::Number(_) | serde_json::Value::Bool(_)) => Ok(scalar.to_string()),
        other => Err(wrong(&format_args!("`{other}` is not an argument"))),
    });
    words
        .collect::<Result<Vec<_>>>()
        .and_then(|words| if words.is_empty() { Err(wrong(&"it is empty")) } else { Ok(words) })
}
