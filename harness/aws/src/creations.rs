//! What this process knows of its own requests to create. AWS may deny for a moment that something new exists, so
//! how soon "there is none" is believed depends on it.

use std::collections::HashMap;
use std::time::Duration;

use parking_lot::Mutex;
use shakedown_target::{Removal, Result, RunContext};
use tokio::time::sleep;

use crate::api::{CallError, ErrorKind};
use crate::tags::Tags;

/// For one kind of resource, by name. A name with no entry was created by another process, or by a request whose reply
/// was lost, or not at all.
pub struct Creations {
    run: String,
    entries: Mutex<HashMap<String, Entry>>,
}

#[derive(Clone)]
enum Entry {
    Made { id: String },
    Absent,
}

impl Creations {
    pub fn new(context: &RunContext) -> Self {
        Self { run: context.id.clone(), entries: Mutex::default() }
    }

    /// Takes the outcome of a request whose only token is the name. `existing` gives the tags of what has that name.
    pub async fn settle_named(
        &self,
        what: &str,
        name: &str,
        error: Option<CallError>,
        duplicate: &str,
        existing: impl AsyncFnOnce() -> Result<Option<Tags>>,
    ) -> Result<()> {
        if let Some(error) = error {
            // The reply to an earlier try may have been lost.
            let existing = if error.is(duplicate) { existing().await? } else { None };
            if existing.is_none_or(|tags| tags.run() != Some(&self.run)) {
                self.failed(name, &error);
                return Err(error.cannot(format_args!("create {what} {name}")));
            }
        }
        self.made(name, name);
        Ok(())
    }

    /// What to report instead of removing a resource for `run`, if it must be left alone.
    pub fn spared(&self, name: &str, tags: &Tags, run: &str) -> Option<Removal> {
        // What this process made stays its own, even if an update has stripped the tags.
        match self.has_made(name).then_some(self.run.as_str()).or(tags.run()) == Some(run) {
            true => tags.protect().then_some(Removal::Protected),
            false => Some(Removal::Gone),
        }
    }

    pub fn made(&self, name: &str, id: &str) {
        self.entries.lock().insert(name.into(), Entry::Made { id: id.into() });
    }

    pub fn absent(&self, name: &str) {
        self.entries.lock().insert(name.into(), Entry::Absent);
    }

    fn has_made(&self, name: &str) -> bool {
        matches!(self.entries.lock().get(name), Some(Entry::Made { .. }))
    }

    pub fn knows(&self, name: &str) -> bool {
        self.entries.lock().contains_key(name)
    }

    pub fn failed(&self, name: &str, error: &CallError) {
        match error.kind {
            ErrorKind::Lost | ErrorKind::Internal => drop(self.entries.lock().remove(name)),
            ErrorKind::Refused | ErrorKind::Expired | ErrorKind::Throttled => self.absent(name),
        }
    }

    /// Calls `look`, with the id if that is known, until it finds something or its absence can be believed.
    pub async fn find<T, F>(&self, name: &str, look: impl Fn(Option<String>) -> F) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let entry = self.entries.lock().get(name).cloned();
        let (id, pauses): (_, &[u64]) = match entry {
            Some(Entry::Made { id }) => (Some(id), &[1, 2, 4, 8, 15]),
            None => (None, &[1, 3]),
            Some(Entry::Absent) => (None, &[]),
        };
        for &seconds in pauses {
            if let Some(found) = look(id.clone()).await? {
                return Ok(Some(found));
            }
            sleep(Duration::from_secs(seconds)).await;
        }
        look(id).await
    }
}
