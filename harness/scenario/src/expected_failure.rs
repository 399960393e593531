//! `expect_failure`, which must say why: a stack also fails when AWS has a bad day.

use std::borrow::Cow;
use std::fmt;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use shakedown_input::jinja;
use shakedown_target::ClusterFormat;

use crate::expression::regex;
use crate::{EvalError, Scope, Text};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Text")]
pub enum ExpectedFailure {
    #[default]
    No,
    /// A bare `true`, which leaves the reason to a later `expect`.
    JudgedLater,
    Matching(Text),
}

impl ExpectedFailure {
    pub fn is_expected(&self) -> bool {
        !matches!(self, Self::No)
    }

    /// What the reason must match, if it is named.
    pub fn pattern(&self, scope: &Scope) -> Result<Option<Regex>, EvalError> {
        let Self::Matching(text) = self else { return Ok(None) };
        compile(&text.render(scope)?).map(Some).map_err(EvalError::BadScenario)
    }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    let compiled = regex(pattern).map_err(|error| jinja::reason(&error))?;
    let arbitrary = ["a", "Lorem ipsum dolor sit amet, consectetur: 1234567890."];
    match compiled.is_match("") || arbitrary.iter().all(|text| compiled.is_match(text)) {
        true => Err(format!("the pattern `{pattern}` matches any reason: use words of the one that is expected")),
        false => Ok(compiled),
    }
}

impl TryFrom<Text> for ExpectedFailure {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        match text.as_literal() {
            Some("true" | "True" | "TRUE") => Ok(Self::JudgedLater),
            Some("false" | "False" | "FALSE") => Ok(Self::No),
            Some(word) if ["yes", "no", "on", "off"].contains(&word.to_lowercase().as_str()) => {
                Err(format!("`{word}` would be a pattern: write the reason, `true` or `false`"))
            }
            literal => literal.map(compile).transpose().map(|_| Self::Matching(text.clone())),
        }
    }
}

impl JsonSchema for ExpectedFailure {
    fn schema_name() -> Cow<'static, str> {
        "ExpectedFailure".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A pattern that the reason must match. `true` needs a later `expect` that reads the failure.",
            "type": ["string", "boolean"],
        })
    }
}

/// What was expected to fail.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failing {
    Stack(String),
    Cluster,
}

impl Failing {
    /// Whether the value at this path says something of the failure.
    pub fn is_told_by(&self, path: &[String], format: &dyn ClusterFormat) -> bool {
        let key = path.get(1).map(String::as_str);
        match (self, path[0].as_str()) {
            (Self::Stack(name), "failures") => key.is_none_or(|key| key == name),
            (Self::Cluster, "reply") => true,
            (Self::Cluster, "cluster") => key.is_none_or(|key| format.tells_of_failure(key)),
            _ => false,
        }
    }
}

/// Where an `expect` finds the failure.
impl fmt::Display for Failing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stack(name) => write!(f, "`failures.{name}`"),
            Self::Cluster => f.write_str("`reply` or `cluster.failures`"),
        }
    }
}
