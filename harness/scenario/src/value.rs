//! The values of expressions, each with where it came from.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use minijinja::Value;
use minijinja::value::{Object, ObjectRepr, Serde, ValueKind};
use serde::Serialize;
use shakedown_input::jinja::syntax::Path;
use shakedown_input::yaml;

use crate::EvalError;
use crate::expression::is_list;

/// Stands for what only a run can know. A URL that holds it cannot be checked.
pub const PLACEHOLDER: &str = "shakedown-placeholder";

/// Who decided a value. One that is computed from several has the last of their sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// The scenario, the suite or the harness.
    #[default]
    Written,
    /// The thing under test decided its content, but not its kind: `stdout` is always text.
    Output,
    /// The thing under test decided its kind too, as in JSON that it printed.
    Parsed,
    /// Only a run can know it. The value is a stand-in, which is never judged.
    Unknown,
}

impl Source {
    pub(crate) fn wrong_kind(self, reason: String) -> EvalError {
        if self >= Self::Parsed { EvalError::BadValue(reason) } else { EvalError::BadScenario(reason) }
    }

    pub(crate) fn wrong_content(self, reason: String) -> EvalError {
        if self >= Self::Output { EvalError::BadValue(reason) } else { EvalError::BadScenario(reason) }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Traced {
    pub value: Value,
    pub source: Source,
    /// The built-in values that it was computed from, such as `target` or `failures.web`, of those that are followed.
    pub basis: BTreeSet<Path>,
}

impl From<Value> for Traced {
    fn from(value: Value) -> Self {
        Self { value, ..Self::default() }
    }
}

impl Traced {
    pub fn new(value: impl Into<Value>, source: Source) -> Self {
        Self { value: value.into(), source, basis: BTreeSet::new() }
    }

    pub(crate) fn unknown() -> Self {
        Self::new(Value::from_object(StandIn), Source::Unknown)
    }

    /// What is known of a value that is computed from all of these.
    pub(crate) fn of_all<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        parts.into_iter().fold(Self::default(), |mut all, part| {
            all.source = all.source.max(part.source);
            all.basis.extend(part.basis.iter().cloned());
            all
        })
    }

    /// For the result of an operation that always gives one kind of value.
    pub(crate) fn of_one_kind(self) -> Self {
        if self.source == Source::Parsed { Self { source: Source::Output, ..self } } else { self }
    }

    /// For the value at `path`, which is not computed from the whole of its owner.
    pub(crate) fn at(mut self, path: &[String]) -> Self {
        if self.basis.remove(&path[..path.len() - 1]) {
            self.basis.insert(path.to_vec());
        }
        self
    }

    /// Takes what was computed from stand-ins as one, unless a run may give it other keys or items.
    pub(crate) fn standing_for(self, computed: Option<Value>) -> Self {
        let usable = computed.filter(|value| !value.is_undefined() && value.as_object().is_none());
        let usable = usable.filter(|value| value.as_str() != Some(PLACEHOLDER));
        Self { value: usable.unwrap_or_else(|| Self::unknown().value), ..self }
    }

    /// Whether a template may fail on this stand-in and not on the real value. Names and ids are all alike to it.
    pub(crate) fn may_mislead(&self) -> bool {
        self.source == Source::Unknown && leaves(&self.value).iter().any(|leaf| leaf.as_str().is_none())
    }

    pub(crate) fn is_surely(&self, truth: bool) -> bool {
        self.source != Source::Unknown && self.value.kind() == ValueKind::Bool && self.value.is_true() == truth
    }
}

/// The value of anything that serializes. One of the user's own is [`as_typed`].
pub fn to_value(value: impl Serialize) -> Value {
    Serde(value).into()
}

/// The value of what a user typed. A number that would print otherwise, such as `15.10`, is text.
pub fn as_typed(json: &serde_json::Value) -> Value {
    match (yaml::spelling(json), json) {
        (Some(text), _) if yaml::spelled_number(text).is_some() => text.into(),
        (Some(text), _) => Value::from_object(SpelledBoolean(text.into())),
        (None, serde_json::Value::Array(items)) => items.iter().map(as_typed).collect(),
        (None, serde_json::Value::Object(map)) => Value::from_pairs(map.iter().map(|(key, it)| (key, as_typed(it)))),
        (None, scalar) => to_value(scalar),
    }
}

/// With real booleans in place of those that print as they were typed.
pub fn plain(value: &Value) -> Value {
    replace(value, &|leaf| leaf.downcast_object_ref::<SpelledBoolean>().map(|_| leaf.is_true().into()))
        .unwrap_or_else(|| value.clone())
}

/// With numbers in place of the texts that [`as_typed`] makes of them.
pub(crate) fn with_numbers(value: &Value) -> Value {
    replace(value, &|leaf| yaml::spelled_number(leaf.as_str()?).map(Value::from)).unwrap_or_else(|| value.clone())
}

/// `None` if nothing is replaced.
fn replace(value: &Value, leaf: &dyn Fn(&Value) -> Option<Value>) -> Option<Value> {
    let Some(old) = children(value) else { return leaf(value) };
    let new: Vec<_> = old.iter().map(|child| replace(child, leaf)).collect();
    let new = new.iter().any(Option::is_some).then(|| new.into_iter().zip(old).map(|(new, old)| new.unwrap_or(old)))?;
    Some(if is_list(value) { new.collect() } else { Value::from_pairs(value.try_iter().ok()?.zip(new)) })
}

/// All that a value holds, other than lists and maps.
pub(crate) fn leaves(value: &Value) -> Vec<Value> {
    children(value).map_or_else(|| vec![value.clone()], |children| children.iter().flat_map(leaves).collect())
}

fn children(value: &Value) -> Option<Vec<Value>> {
    let object = value.as_object().filter(|_| !value.is_kwargs())?;
    match value.kind() {
        ValueKind::Map => Some(object.try_iter_pairs()?.map(|(_, value)| value).collect()),
        _ => Some(object.try_iter()?.collect()),
    }
}

/// `True` or `FALSE`, which a template's `AllowedValues` may ask for.
#[derive(Debug)]
struct SpelledBoolean(String);

impl Object for SpelledBoolean {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.0.eq_ignore_ascii_case("true")
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A value of which nothing is known. It has every key.
#[derive(Debug)]
struct StandIn;

impl Object for StandIn {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn get_value(self: &Arc<Self>, _: &Value) -> Option<Value> {
        Some(Value::from_dyn_object(self.clone()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(PLACEHOLDER)
    }
}
