//! What several cells use: it is made once, and stays until the last cell that could want it has finished.

use std::collections::HashMap;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use indexmap::IndexMap;
use shakedown_journal::{Cause, Fault};
use shakedown_target::{Outputs, Result, StoredObject};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use crate::leases::Lease;

/// A kind of shared thing in one place. Whether two cells share is known only once their parameters are, so until it
/// has finished a cell is taken to want everything of the kinds that its scenario names.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct SharedKind {
    pub thing: SharedThing,
    pub region: String,
    /// For a cell's interest, `None` is any zone.
    pub zone: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SharedThing {
    KeyPair,
    /// The place in the bucket for what cells share, and each thing there.
    Uploads,
    /// A stack from one of the project's templates, by its file's name.
    BuiltIn(&'static str),
    /// A scenario's stack, by a digest of its template.
    Template(String),
    /// A scenario's stack whose template is in S3 or differs by cell, by its `template` as it is written.
    Named(String),
}

/// What makes two things of a kind equal, such as a stack's template and parameters.
pub(crate) type Identity = String;

/// A stack, a key pair or an upload that is ready.
#[derive(Clone, Default)]
pub(crate) struct Made {
    pub name: String,
    pub outputs: Arc<Outputs>,
    /// None for what existed before the run.
    pub lease: Option<Lease>,
    /// For an upload, its first object.
    pub stored: Option<StoredObject>,
}

pub(crate) type Making = Shared<BoxFuture<'static, Result<Made>>>;

pub(crate) struct Registry {
    interest: HashMap<SharedKind, usize>,
    made: IndexMap<SharedKind, IndexMap<Identity, Making>>,
    /// The run waits for these. A task that is aborted lets go of its leases only a little later.
    tasks: TaskTracker,
}

impl Registry {
    pub fn new(tasks: TaskTracker) -> Self {
        Self { interest: HashMap::new(), made: IndexMap::new(), tasks }
    }

    pub fn want(&mut self, kinds: Vec<SharedKind>) {
        kinds.into_iter().for_each(|kind| *self.interest.entry(kind).or_default() += 1);
    }

    pub fn forget(&mut self, kinds: Vec<SharedKind>) {
        let before = self.interest.len();
        for kind in kinds {
            match self.interest.get_mut(&kind) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(self.interest.remove(&kind)),
            }
        }
        if self.interest.len() < before {
            let wanted = |kind: &SharedKind| self.interest.contains_key(kind);
            self.made.retain(|kind, _| wanted(kind) || wanted(&SharedKind { zone: None, ..kind.clone() }));
        }
    }

    pub fn clear(&mut self) {
        self.made.clear();
    }

    /// The thing of this kind and identity, which `make` makes unless another cell has begun to.
    pub fn share(
        &mut self,
        kind: SharedKind,
        identity: Identity,
        make: impl Future<Output = Result<Made>> + Send + 'static,
    ) -> Making {
        let made = self.made.entry(kind).or_default();
        // A broken template would break again; a lack of quota or a lost connection may have passed.
        let stands = |making: &&Making| match making.peek() {
            Some(Err(fault)) => fault.cause == Cause::SharedStack,
            _ => true,
        };
        if let Some(making) = made.get(&identity).filter(stands) {
            return making.clone();
        }
        // A task of its own, so that it goes on when the cell that asked first times out.
        let task = AbortOnDropHandle::new(self.tasks.spawn(make.in_current_span()));
        let making = task.map(|ended| ended.unwrap_or_else(|panic| Err(Fault::cannot("make a shared stack", panic))));
        made.entry(identity).insert_entry(making.boxed().shared()).get().clone()
    }
}
