//! Reads a tree into a type, so that every error has the place of the value at fault.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde_json::Value;

use super::folding::SCRIPT;
use super::spelling::AS_TYPED;
use super::wrappers::{LOCATED, ONE_OR_MANY};
use super::{Content, Node};
use crate::Diagnostic;

impl Node {
    /// This node as a `T`, read as [`from_str`](super::from_str) does once tags and keys are checked.
    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        Reader(self).placed(T::deserialize(Reader(self)))
    }
}

impl de::Error for Diagnostic {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        match found {
            de::Unexpected::Unit => Self::new(format!("expected {expected}, found nothing")),
            de::Unexpected::Seq => Self::new(format!("expected {expected}, found a list")),
            _ => Self::new(format!("expected {expected}, found {found}")),
        }
    }

    fn unknown_field(name: &str, known: &'static [&'static str]) -> Self {
        unknown("key", name, known)
    }

    fn unknown_variant(name: &str, known: &'static [&'static str]) -> Self {
        unknown("value", name, known)
    }

    fn missing_field(name: &'static str) -> Self {
        Self::new(format!("the key `{name}` is missing"))
    }
}

fn unknown(what: &str, name: &str, known: &[&str]) -> Diagnostic {
    Diagnostic::new(format!("unknown {what} `{name}`"))
        .help(format!("the {what}s here are `{}`", known.join("`, `")))
        .suggest(name, known)
}

#[derive(Clone, Copy)]
struct Reader<'a>(&'a Node);

impl Reader<'_> {
    fn placed<T>(self, result: Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        result.map_err(|fault| if fault.location.is_some() { fault } else { fault.at(&self.0.location) })
    }

    fn whole_number<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match self.0.to_json() {
            Value::Number(number) if !number.is_f64() => self.deserialize_any(visitor),
            _ => Err(self.0.expected("a whole number")),
        }
    }
}

impl<'de> IntoDeserializer<'de, Diagnostic> for Reader<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Hands out nodes, and places the errors that a type raises after it has read its value.
struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = &'a Node>> de::SeqAccess<'de> for Items<I> {
    type Error = Diagnostic;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Diagnostic> {
        self.0.next().map(|node| Reader(node).placed(seed.deserialize(Reader(node)))).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint().1
    }
}

impl<'de, 'a, I: Iterator<Item = &'a Node>> de::MapAccess<'de> for Items<I> {
    type Error = Diagnostic;

    fn next_key_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Diagnostic> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Diagnostic> {
        de::SeqAccess::next_element_seed(self, seed)?.ok_or_else(|| Diagnostic::new("a key has no value"))
    }
}

fn keys_and_values(node: &Node) -> Items<impl Iterator<Item = &Node>> {
    Items(node.entries().flat_map(|(_, key, value)| [key, value]))
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
            self.$target(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'_> {
    type Error = Diagnostic;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match &self.0.content {
            Content::List(items) => visitor.visit_seq(Items(items.iter())),
            Content::Map(_) => visitor.visit_map(keys_and_values(self.0)),
            Content::Scalar { text, .. } => match self.0.to_json() {
                Value::Null => visitor.visit_unit(),
                Value::Bool(value) => visitor.visit_bool(value),
                Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                    (Some(value), _) => visitor.visit_u64(value),
                    (_, Some(value)) => visitor.visit_i64(value),
                    _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                },
                _ => visitor.visit_str(text),
            },
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        match &self.0.content {
            Content::Scalar { text, plain: true, .. } if text.is_empty() => {
                Err(self.0.expected("text").help("write \"\" for empty text; a `#` starts a comment"))
            }
            Content::Scalar { text, .. } => visitor.visit_str(text),
            _ => Err(self.0.expected("text").help(
                "if the value holds `: ` or starts with a bracket, write `>-` after the key and the value on the next line",
            )),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_bool(self.0.to_json().as_bool().ok_or_else(|| self.0.expected("`true` or `false`"))?)
    }

    // A key that is there has a value: an `expect:` left empty must not read as no `expect`.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        visitor.visit_seq(Items(self.0.as_list().ok_or_else(|| self.0.expected("a list"))?.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Diagnostic> {
        self.0.as_map().ok_or_else(|| self.0.expected("a map"))?;
        visitor.visit_map(keys_and_values(self.0))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        self.deserialize_map(visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        match (self.0.as_str(), self.0.as_map()) {
            (Some(name), _) => visitor.visit_enum(name.into_deserializer()),
            (_, Some([_])) => visitor.visit_enum(MapAccessDeserializer::new(keys_and_values(self.0))),
            _ => Err(self.0.expected(format_args!("one of `{}`", variants.join("`, `")))),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Diagnostic> {
        match name {
            // One entry, whose key is the location.
            LOCATED => {
                let at = &self.0.location;
                let parts = [at.file.to_string_lossy().into_owned(), at.line.to_string(), at.column.to_string()];
                let key = SeqDeserializer::new(parts.into_iter());
                visitor.visit_map(MapDeserializer::new(std::iter::once((key, self))))
            }
            ONE_OR_MANY => visitor.visit_seq(Items(self.0.as_list().unwrap_or(std::slice::from_ref(self.0)).iter())),
            AS_TYPED => visitor.visit_string(self.0.to_json_as_typed().to_string()),
            SCRIPT if matches!(self.0.content, Content::Scalar { folded: true, .. }) => {
                Err(Diagnostic::new("YAML joins the lines of this script into one command")
                    .help("write `|` after the key, and the script on the lines below it"))
            }
            SCRIPT => self.deserialize_str(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(whole_number: deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(whole_number: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    serde::forward_to_deserialize_any!(f32 f64 bytes byte_buf unit unit_struct tuple tuple_struct ignored_any);
}
