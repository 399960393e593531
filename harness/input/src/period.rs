//! A length of time, as users write it.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use jiff::{SignedDuration, Span, SpanRelativeTo};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::Diagnostic;

/// Keeps every deadline far from the point at which adding it to a clock overflows.
const LONGEST_PERIOD: Duration = Duration::from_secs(366 * 24 * 3600);

/// A length of time such as `500ms`, `10s`, `13m`, `1h 30m` or `2d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        // jiff also reads `1:30:00`, which people write for different things.
        let span = text.trim().to_lowercase().parse::<Span>().ok().filter(|_| !text.contains(':'));
        let signed = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
        match signed.and_then(|signed| Duration::try_from(signed).ok()) {
            Some(duration) if duration <= LONGEST_PERIOD => Ok(Self(duration)),
            Some(_) => Err(Diagnostic::new(format!("`{text}` is longer than a year"))),
            None => Err(Diagnostic::new(format!("`{text}` is not a length of time such as `10s`, `13m` or `1h 30m`"))),
        }
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:#}", SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX)))
    }
}

impl From<Duration> for Period {
    fn from(duration: Duration) -> Self {
        Self(duration)
    }
}

impl From<Period> for Duration {
    fn from(period: Period) -> Self {
        period.0
    }
}

impl Serialize for Period {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for Period {
    fn schema_name() -> Cow<'static, str> {
        "Period".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A length of time, with its unit.",
            "type": "string",
            "examples": ["500ms", "10s", "13m", "1h 30m"],
        })
    }
}
