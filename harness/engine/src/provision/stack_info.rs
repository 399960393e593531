//! What is told of a stack besides its outputs: `stack_info`, and the events of one that failed.

use std::path::{Path, PathBuf};

use serde_json::json;
use shakedown_scenario::{Scope, to_value};
use shakedown_target::{Result, StackFailure, StackSpec};

use crate::attempt::AttemptContext;
use crate::engine::Engine;
use crate::files::cannot_write;

/// Sets `stack_info.NAME` as far as the scenario reads it. `stack` is the target's name for it.
pub(super) async fn describe(attempt: &AttemptContext, names: &mut Scope, name: &str, stack: &str) -> Result<()> {
    let (needs, stacks, region) = (&attempt.scenario.needs, &attempt.target().stacks, &attempt.region);
    if needs.stack_info {
        let mut info = json!({ "name": stack, "id": stacks.stack_id(region, stack).await?, "resources": {} });
        if needs.stack_resources && !info["id"].is_null() {
            info["resources"] = json!(stacks.stack_resources(region, stack).await?);
        }
        names.set_key("stack_info", name, to_value(info));
    }
    Ok(())
}

/// Gives the file, if there are any events.
pub(super) async fn save_events(engine: &Engine, spec: &StackSpec, folder: &Path) -> Result<Option<PathBuf>> {
    let events = engine.target.stacks.stack_events(&spec.region, &spec.name).await?;
    let path = folder.join(format!("{}.events.log", spec.name));
    if events.is_empty() {
        return Ok(None);
    }
    std::fs::write(&path, engine.context.secrets.redact(&events)).map_err(cannot_write(&path))?;
    Ok(Some(path))
}

pub(super) async fn with_events_saved(
    engine: &Engine,
    spec: &StackSpec,
    folder: &Path,
    mut failure: StackFailure,
) -> StackFailure {
    let saved = if failure.root.is_some() { save_events(engine, spec, folder).await } else { Ok(None) };
    let shown = |path: PathBuf| {
        format!("all its events: {}", path.strip_prefix(&engine.context.folder).unwrap_or(&path).display())
    };
    failure.fault =
        failure.fault.detail(saved.map_or_else(|fault| fault.summary, |path| path.map(shown).unwrap_or_default()));
    failure
}
