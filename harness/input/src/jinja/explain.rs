//! Turns minijinja's errors into diagnostics.

use std::error::Error as _;

use minijinja::{Error, ErrorKind, Value};

use super::Sources;
use crate::{Diagnostic, Location};

/// What went wrong, without its place.
pub fn reason(error: &Error) -> String {
    if let Some(name) = undefined_name(error) {
        return format!("`{name}` is not defined");
    }
    match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => "the template does too much work: a loop may have no end".into(),
        (ErrorKind::InvalidOperation | ErrorKind::TemplateNotFound, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

/// The expression that had no value, such as `common.OSS`. minijinja gives it only in its message.
fn undefined_name(error: &Error) -> Option<&str> {
    let (before, _) = error.detail()?.split_once("` is undefined")?;
    Some(before.rsplit_once('`')?.1)
}

pub(super) fn explain(error: &Error, sources: &Sources, context: &Value) -> Diagnostic {
    // An error in an included file arrives wrapped in one for each include.
    let chain: Vec<_> = std::iter::successors(Some(error), |&outer| outer.source()?.downcast_ref()).collect();
    let cause = chain[chain.len() - 1];
    if let Some(unreadable) = cause.source().and_then(|source| source.downcast_ref::<Diagnostic>()) {
        return unreadable.clone();
    }
    let name = undefined_name(cause);
    let mut diagnostic = Diagnostic { is_about_undefined: name.is_some(), ..Diagnostic::new(reason(cause)) };
    if let Some((error, source)) = chain.iter().rev().find_map(|error| Some((error, sources.get(error.name()?)?))) {
        let mut location = match error.range() {
            Some(range) => source.locate(range.start),
            None => Location { file: source.path.clone(), line: error.line().unwrap_or(1) as u32, column: 1 },
        };
        let line = source.text.lines().nth(location.line.saturating_sub(1) as usize).unwrap_or_default();
        if let Some(offset) = name.and_then(|name| line.find(name)) {
            location.column = line[..offset].chars().count() as u32 + 1;
        }
        diagnostic = diagnostic.at(&location).quoting(&source.text);
    }
    match name {
        Some(name) => suggest(diagnostic, name, sources, context),
        None => diagnostic,
    }
}

fn suggest(diagnostic: Diagnostic, name: &str, sources: &Sources, context: &Value) -> Diagnostic {
    let mut path: Vec<_> = name.split('.').collect();
    let last = path.pop().unwrap_or(name);
    let owner = path.iter().try_fold(context.clone(), |value, key| value.get_attr(key).ok());
    let keys = owner.and_then(|owner| owner.try_iter().ok()).into_iter().flatten();
    let mut known: Vec<_> = keys.filter_map(|key| key.as_str().map(str::to_owned)).collect();
    known.extend(sources.values().flat_map(|source| source.names.iter().cloned()));
    known.sort();
    let setters = sources.values().filter(|source| source.names.iter().any(|known| known == name));
    if let Some(setter) =
        setters.filter(|it| diagnostic.location.as_ref().is_some_and(|at| at.file != it.path)).min_by_key(|it| &it.path)
    {
        let module = setter.path.file_stem().unwrap_or_default().display();
        return diagnostic.help(format!("{} sets it: did you mean `{module}.{name}`?", setter.path.display()));
    }
    diagnostic.suggest(last, &known)
}
