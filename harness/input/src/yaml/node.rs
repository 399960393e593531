//! A document as a tree.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Number, Value, json};

use crate::diagnostic::without_queries;
use crate::{Diagnostic, Location};

/// A value and its place. Aliases and `<<` are already resolved.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub location: Location,
    /// As written, such as `!Ref`.
    pub tag: Option<Box<str>>,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    /// Only a plain scalar, one without quotes, can stand for null, a boolean or a number.
    Scalar {
        text: Arc<str>,
        plain: bool,
        /// Whether YAML joined lines that, in a script, would be commands of their own.
        folded: bool,
    },
    List(Box<[Node]>),
    /// Keys are scalars. Equal keys are all kept, in order.
    Map(Box<[(Node, Node)]>),
}

impl Node {
    /// A scalar's text as typed, unless the scalar is null.
    pub fn as_str(&self) -> Option<&str> {
        self.text().filter(|_| !self.is_null())
    }

    /// A scalar's text as typed.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.content, Content::Scalar { text, plain: true, .. } if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.content {
            Content::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[(Node, Node)]> {
        match &self.content {
            Content::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// A list's items; none for anything else.
    pub fn items(&self) -> &[Node] {
        self.as_list().unwrap_or_default()
    }

    /// A map's entries, each as the key's text, the key and the value; none for anything else.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = (&str, &Node, &Node)> {
        self.as_map().unwrap_or_default().iter().map(|(key, value)| (key.text().unwrap_or_default(), key, value))
    }

    /// The value of a key; of the last, if it is repeated.
    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().rfind(|(name, ..)| *name == key).map(|(.., value)| value)
    }

    /// The value at the end of a chain of keys.
    pub fn path(&self, keys: &[&str]) -> Option<&Node> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// This node and all below it, keys too, in the document's order.
    pub fn descendants(&self) -> impl Iterator<Item = &Node> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.items().iter().rev());
            pending.extend(node.entries().rev().flat_map(|(_, key, value)| [value, key]));
            Some(node)
        })
    }

    /// What this is, to follow "found" in a message.
    pub fn describe(&self) -> String {
        match &self.content {
            Content::Scalar { text, plain: true, .. } if text.is_empty() => "nothing".into(),
            Content::Scalar { text, .. } if text.is_empty() => "empty text".into(),
            Content::Scalar { text, .. } => {
                format!("`{}`", without_queries(text).chars().take(60).collect::<String>().trim_end())
            }
            Content::List(_) => "a list".into(),
            Content::Map(_) => "a map".into(),
        }
    }

    /// The error for a node that should have been `what`.
    pub fn expected(&self, what: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::new(format!("expected {what}, found {}", self.describe())).at(&self.location)
    }

    /// Fails on the first key, at any depth, that its map already has.
    pub fn refuse_repeated_keys(&self) -> Result<(), Diagnostic> {
        for map in self.descendants() {
            let mut lines = HashMap::new();
            for (name, key, _) in map.entries() {
                if let Some(line) = lines.insert(name, key.location.line) {
                    return Err(Diagnostic::new(format!("the key `{name}` is repeated"))
                        .at(&key.location)
                        .help(format!("it is on line {line} too, and one of the two would be lost")));
                }
            }
        }
        Ok(())
    }

    /// The same data, with CloudFormation's tags in their long forms: `!Ref X` is `{"Ref": "X"}`.
    ///
    /// Only `true` and `false` are booleans, and a number with a leading zero is text.
    pub fn to_json(&self) -> Value {
        self.json(|_, value| value)
    }

    /// As [`Self::to_json`], but a number or a boolean keeps its [`spelling`](super::spelling).
    pub fn to_json_as_typed(&self) -> Value {
        self.json(super::spelling::keep)
    }

    fn json(&self, finish: fn(&str, Value) -> Value) -> Value {
        let function = self.tag.as_deref().and_then(|tag| tag.strip_prefix('!'));
        let function = function.filter(|name| name.starts_with(char::is_alphabetic));
        let value = match &self.content {
            Content::Scalar { text, .. } if function.is_some() || self.tag.as_deref() == Some("!!str") => json!(**text),
            Content::Scalar { .. } if self.is_null() => Value::Null,
            Content::Scalar { text, plain, .. } => {
                plain.then(|| typed(text)).flatten().map_or_else(|| json!(**text), |value| finish(text, value))
            }
            Content::List(items) => items.iter().map(|item| item.json(finish)).collect(),
            Content::Map(_) => self.entries().map(|(name, _, value)| (name, value.json(finish))).collect(),
        };
        match (function, value.as_str().and_then(|text| text.split_once('.'))) {
            (None, _) => value,
            (Some(name @ ("Ref" | "Condition")), _) => json!({ name: value }),
            (Some("GetAtt"), Some((resource, attribute))) => json!({ "Fn::GetAtt": [resource, attribute] }),
            (Some(name), _) => json!({ format!("Fn::{name}"): value }),
        }
    }
}

/// The boolean or number that a plain scalar stands for.
pub(super) fn typed(text: &str) -> Option<Value> {
    match text {
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || c == '-') => None,
        // Without a point, `1e3` is more often a piece of an id, and a huge integer would lose digits.
        _ => text.parse::<Number>().ok().filter(|number| !number.is_f64() || text.contains('.')).map(Value::Number),
    }
}
