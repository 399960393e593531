//! An entry of a scenario's `files`: a path, or a map that says more.

use std::borrow::Cow;
use std::fmt;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::Text;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FileKeys")]
struct Keys {
    /// A file or a folder, from the scenario's folder.
    path: Text,
    /// Where it goes in the bucket, for templates that look for it in a fixed place.
    key: Option<String>,
    /// Puts it in a zip file first.
    #[serde(default)]
    zip: bool,
    /// Globs for what is left out of a folder. One without `/` is for a name at any depth.
    #[serde(default)]
    exclude: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct FileEntry {
    pub path: Text,
    pub key: Option<String>,
    pub zip: bool,
    /// It matches paths from the folder.
    pub exclude: GlobSet,
}

impl TryFrom<Keys> for FileEntry {
    type Error = String;

    fn try_from(Keys { path, key, zip, exclude }: Keys) -> Result<Self, String> {
        if let Some(key) = key.as_ref().filter(|key| key.starts_with('/') || key.contains("{{")) {
            return Err(format!("the key `{key}` must be written out, with no `/` at its start"));
        }
        let mut globs = GlobSetBuilder::new();
        for glob in exclude.iter().map(|glob| glob.trim_end_matches('/')) {
            let rooted = if glob.contains('/') { glob.trim_start_matches('/').into() } else { format!("**/{glob}") };
            globs.add(GlobBuilder::new(&rooted).literal_separator(true).build().map_err(|error| error.to_string())?);
        }
        Ok(Self { path, key, zip, exclude: globs.build().map_err(|error| error.to_string())? })
    }
}

impl<'de> Deserialize<'de> for FileEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrKeys;

        impl<'de> Visitor<'de> for PathOrKeys {
            type Value = Keys;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path, or a map with `path`")
            }

            fn visit_str<E: Error>(self, path: &str) -> Result<Keys, E> {
                Ok(Keys {
                    path: path.to_owned().try_into().map_err(E::custom)?,
                    key: None,
                    zip: false,
                    exclude: vec![],
                })
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Keys, A::Error> {
                Keys::deserialize(MapAccessDeserializer::new(map))
            }
        }

        deserializer.deserialize_any(PathOrKeys)?.try_into().map_err(D::Error::custom)
    }
}

impl JsonSchema for FileEntry {
    fn schema_name() -> Cow<'static, str> {
        "File".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [{ "type": "string" }, generator.subschema_for::<Keys>()] })
    }
}
