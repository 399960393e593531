//! What a resource's tags say about whose it is.

use std::collections::BTreeMap;

use aws_smithy_types::DateTime;
use jiff::Timestamp;
use shakedown_target::{EXPIRES_TAG, RUN_TAG, Resource, Tagged};

#[derive(Clone, Debug, Default)]
pub struct Tags(BTreeMap<String, String>);

impl Tags {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Self {
        let pair = |(key, value): (Option<&str>, Option<&str>)| Some((key?.into(), value.unwrap_or_default().into()));
        Self(pairs.into_iter().filter_map(pair).collect())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn run(&self) -> Option<&str> {
        self.get(RUN_TAG)
    }

    pub fn protect(&self) -> bool {
        self.get("DO-NOT-DELETE").is_some()
    }

    /// `None` unless a run made the resource itself. What a stack made has the stack's tags, and goes with it.
    pub fn tagged(&self, resource: Resource, created: Option<DateTime>) -> Option<Tagged> {
        self.get("aws:cloudformation:stack-id").is_none().then_some(())?;
        let (run, expires) = (self.run()?.into(), self.get(EXPIRES_TAG)?.parse().ok()?);
        let created = created.and_then(timestamp).unwrap_or_default();
        Some(Tagged { resource, run, expires, created, protected: self.protect() })
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

pub fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.as_nanos()).ok()
}
