//! Numbers and booleans that would not print as they were typed, such as the version `15.10` or `True`.
//!
//! In JSON, and so in the journal, such a value is `{"$typed": "15.10"}`.

use serde::de::{Deserialize, Deserializer, Error};
use serde_json::{Value, json};

use super::node::typed;

pub(super) const AS_TYPED: &str = "$shakedown::AsTyped";
const KEY: &str = "$typed";

/// Any value, read as [`Node::to_json_as_typed`](super::Node::to_json_as_typed) gives it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, schemars::JsonSchema)]
#[schemars(transparent)]
pub struct AsTyped(pub Value);

impl<'de> Deserialize<'de> for AsTyped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = super::wrappers::text_named(AS_TYPED, deserializer)?;
        serde_json::from_str(&json).map(Self).map_err(D::Error::custom)
    }
}

/// The JSON for a plain scalar's `text`, which stands for `value`.
pub(super) fn keep(text: &str, value: Value) -> Value {
    if prints_as(&value, text) { value } else { json!({ KEY: text }) }
}

fn prints_as(value: &Value, text: &str) -> bool {
    // JSON and Jinja each have their own way with very small and very large numbers.
    let in_jinja = || minijinja::Value::from(value.as_f64()).to_string();
    value.to_string().as_str() == text && (!value.is_f64() || in_jinja() == text)
}

/// The text of a value whose spelling was kept.
pub fn spelling(value: &Value) -> Option<&str> {
    let text = value.as_object().filter(|map| map.len() == 1)?.get(KEY)?.as_str()?;
    typed(text).map(|_| text)
}

/// The number that `text` stands for, if it is one whose spelling is kept.
pub fn spelled_number(text: &str) -> Option<f64> {
    typed(text).filter(|value| !prints_as(value, text))?.as_f64()
}

/// Plain JSON, in which a number whose spelling was kept is text.
pub fn without_spelling(value: Value) -> Value {
    if let Some(text) = spelling(&value) {
        return typed(text).filter(Value::is_boolean).unwrap_or_else(|| text.into());
    }
    match value {
        Value::Array(items) => items.into_iter().map(without_spelling).collect(),
        Value::Object(entries) => entries.into_iter().map(|(key, value)| (key, without_spelling(value))).collect(),
        scalar => scalar,
    }
}
