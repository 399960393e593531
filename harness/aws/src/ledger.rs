//! What this process knows of its own requests to create. AWS may deny for a moment that something new exists, so
//! how soon "there is none" is believed depends on it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use shakedown_target::Result;
use tokio::time::sleep;

use crate::api::{CallError, Trouble};
use crate::lock;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Stack,
    Reservation,
    PlacementGroup,
    KeyPair,
}

/// A name with no entry was created by another process, or by a request whose reply was lost, or not at all.
#[derive(Default)]
pub struct Ledger(Mutex<HashMap<(Kind, String), Entry>>);

#[derive(Clone)]
enum Entry {
    Made { id: String },
    Absent,
}

impl Ledger {
    pub fn made(&self, kind: Kind, name: &str, id: &str) {
        lock(&self.0).insert((kind, name.into()), Entry::Made { id: id.into() });
    }

    pub fn absent(&self, kind: Kind, name: &str) {
        lock(&self.0).insert((kind, name.into()), Entry::Absent);
    }

    pub fn has_made(&self, kind: Kind, name: &str) -> bool {
        matches!(lock(&self.0).get(&(kind, name.into())), Some(Entry::Made { .. }))
    }

    pub fn knows(&self, kind: Kind, name: &str) -> bool {
        lock(&self.0).contains_key(&(kind, name.into()))
    }

    pub fn failed(&self, kind: Kind, name: &str, error: &CallError) {
        match error.trouble {
            Trouble::Lost | Trouble::Internal => drop(lock(&self.0).remove(&(kind, name.into()))),
            Trouble::Refused | Trouble::Expired | Trouble::Throttled => self.absent(kind, name),
        }
    }

    /// Calls `look`, with the id if that is known, until it finds something or its absence can be believed.
    pub async fn find<T, F>(&self, kind: Kind, name: &str, look: impl Fn(Option<String>) -> F) -> Result<Option<T>>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let entry = lock(&self.0).get(&(kind, name.into())).cloned();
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
