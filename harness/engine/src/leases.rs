//! Ownership of resources. One is removed when its last lease is dropped, and then lets go of those that it needs.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use shakedown_journal::{Cause, Event, Fault, Resource, ResourceId};
use shakedown_target::{Command, Removal, Result};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};
use tracing::{Instrument, Span};

use crate::recorder::Recorder;

/// The limit for removing one resource, which an image's `undo` can come near.
const REMOVAL_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

/// Keeps a resource, and all that it needs, from being removed.
#[derive(Clone)]
pub(crate) struct Lease(Arc<Held>);

struct Held {
    entry: Arc<Entry>,
    needs: Vec<Lease>,
    runtime: Handle,
}

struct Entry {
    id: ResourceId,
    resource: Resource,
    /// Whether several cells may use it.
    shared: bool,
    keep: AtomicBool,
    /// Whether it is gone, once its fate is in the journal.
    settled: watch::Sender<Option<bool>>,
    recorder: Arc<Recorder>,
    span: Span,
}

impl Lease {
    /// Puts on disk the intent to create a resource. Nothing may be created without the lease that this returns.
    pub fn intend(
        recorder: &Arc<Recorder>,
        resource: Resource,
        cell: Option<usize>,
        needs: Vec<Lease>,
    ) -> Result<Self> {
        static NUMBERING: Mutex<()> = Mutex::new(());
        // A `finally` step may still declare how to remove what it makes.
        if recorder.is_halted() && !matches!(resource, Resource::Undo { .. }) {
            return Err(recorder.interruption());
        }
        let _numbering = NUMBERING.lock();
        let id = recorder.journal.with_run(|run| run.resources.len());
        let ids = needs.iter().map(Lease::id).collect();
        let recorded = recorder.try_record(Event::Intent { id, resource: resource.clone(), cell, needs: ids });
        recorded.inspect_err(|_| recorder.record(Event::Removed { id }))?;
        Ok(Self::adopt(recorder, id, resource, cell, needs))
    }

    /// The lease on a resource that the journal already has.
    pub fn adopt(
        recorder: &Arc<Recorder>,
        id: ResourceId,
        resource: Resource,
        cell: Option<usize>,
        needs: Vec<Lease>,
    ) -> Self {
        let (keep, settled, span) = (AtomicBool::new(false), watch::Sender::new(None), Span::current());
        let entry = Entry { id, resource, shared: cell.is_none(), keep, settled, recorder: recorder.clone(), span };
        Self(Arc::new(Held { entry: entry.into(), needs, runtime: Handle::current() }))
    }

    pub fn id(&self) -> ResourceId {
        self.0.entry.id
    }

    pub fn resource(&self) -> &Resource {
        &self.0.entry.resource
    }

    pub fn is_shared(&self) -> bool {
        self.0.entry.shared
    }

    /// Runs a creating call to its end even if this future is dropped, so that removal cannot overtake it.
    pub async fn creating<T, E>(&self, call: impl Future<Output = Result<T, E>> + Send + 'static) -> Result<T, E>
    where
        T: Send + 'static,
        E: From<Fault> + Send + 'static,
    {
        let (lease, recorder) = (self.clone(), &self.0.entry.recorder);
        let task = recorder.tasks.spawn(
            async move {
                let Entry { recorder, resource, .. } = &*lease.0.entry;
                let late = || Fault::cannot(format_args!("create {resource}"), "there was no answer in time").into();
                timeout_at(recorder.give_up, call).await.unwrap_or_else(|_| Err(late()))
            }
            .in_current_span(),
        );
        task.await.unwrap_or_else(|panic| Err(Fault::cannot(format_args!("create {}", self.resource()), panic).into()))
    }

    pub fn created(&self) {
        self.0.entry.recorder.record(Event::Created { id: self.id() });
    }

    /// The target said that nothing came of it.
    pub fn refused(&self) {
        self.0.entry.settle(Ok(Removal::Gone));
    }

    /// Leaves it, and all that it needs, for `clean`.
    pub fn keep(&self) {
        if !self.0.entry.keep.swap(true, Ordering::Relaxed) {
            self.0.needs.iter().for_each(Self::keep);
        }
    }

    /// Removes it whoever still holds it. If it stays, teardown tries again.
    pub async fn remove_now(&self) -> Result<Removal> {
        let entry = self.0.entry.clone();
        let remove = async move {
            let removal = entry.remove().await;
            if removal == Ok(Removal::Gone) {
                entry.settle(Ok(Removal::Gone));
            }
            removal
        };
        self.creating(remove).await
    }

    /// Resolves, without holding the resource, to whether it is gone.
    pub fn settled(&self) -> impl Future<Output = bool> + Send + use<> {
        let mut settled = self.0.entry.settled.subscribe();
        async move { settled.wait_for(Option::is_some).await.is_ok_and(|gone| *gone == Some(true)) }
    }
}

pub(crate) fn missing_secret(variable: &str) -> String {
    format!("its `undo` needs the secret in the environment variable `{variable}`: set that, and run `clean` again")
}

impl Drop for Held {
    fn drop(&mut self) {
        let (entry, needs) = (self.entry.clone(), std::mem::take(&mut self.needs));
        let span = entry.span.clone();
        let teardown = async move {
            let removal = match entry.keep.load(Ordering::Relaxed) && entry.settled.borrow().is_none() {
                true => Ok(Removal::Protected),
                false => entry.remove().await,
            };
            if removal == Ok(Removal::Protected) {
                needs.iter().for_each(Lease::keep);
            }
            entry.settle(removal);
        };
        self.entry.recorder.tasks.spawn_on(teardown.instrument(span), &self.runtime);
    }
}

impl Entry {
    async fn remove(&self) -> Result<Removal> {
        let Self { recorder, resource, id, .. } = self;
        if *self.settled.borrow() == Some(true) {
            return Ok(Removal::Gone);
        }
        recorder.record(Event::Removing { id: *id });
        tracing::info!("removing {resource}");
        let deadline = recorder.give_up.min(Instant::now() + REMOVAL_TIMEOUT);
        match timeout_at(deadline, AssertUnwindSafe(self.request_removal()).catch_unwind()).await {
            Ok(Ok(removal)) => removal,
            Ok(Err(_)) => Err(Fault::new(Cause::Infrastructure, "shakedown panicked while removing it")),
            Err(_) => Err(Fault::new(Cause::Infrastructure, "it was not gone when the time for teardown ran out")),
        }
    }

    async fn request_removal(&self) -> Result<Removal> {
        let Recorder { target, context, .. } = &*self.recorder;
        let Resource::Undo { region, command, env, secret_env, folder, .. } = &self.resource else {
            return target.cleanup.remove(&self.resource, &context.id).await;
        };
        let mut folder = context.folder.join(folder);
        // A run's folder may come back from a CI job's artifacts without its private part, or not be writable.
        if std::fs::create_dir_all(&folder).is_err() {
            folder = std::env::temp_dir();
        }
        let log = context.folder.join(format!("undo-{}.log", self.id));
        let mut all = target.runner.runner_env(region).await?;
        all.extend(env.clone());
        for (key, pieces) in secret_env {
            all.insert(
                key.clone(),
                context.secrets.join(pieces).map_err(|name| Fault::new(Cause::Input, missing_secret(name)))?,
            );
        }
        let shell = target.access.shell(&folder);
        let output = shell.run(None, &Command { script: command.clone(), env: all, folder, log: log.clone() }).await;
        shell.close().await;
        match output? {
            output if output.exit_code == 0 => Ok(Removal::Gone),
            output => {
                let last = output.stderr.shown().trim_end().lines().next_back().unwrap_or_default();
                let summary = format!("its `undo` exited {}: {last} (see {})", output.exit_code, log.display());
                Err(Fault::new(Cause::Step, summary))
            }
        }
    }

    fn settle(&self, removal: Result<Removal>) {
        if self.settled.borrow().is_some() {
            return;
        }
        let (id, gone) = (self.id, removal == Ok(Removal::Gone));
        self.recorder.record(match removal {
            Ok(Removal::Gone) => Event::Removed { id },
            Ok(Removal::Protected) => Event::ResourceKept { id },
            Err(fault) => {
                Event::Leaked { id, reason: format!("{}\n{}", fault.summary, fault.detail).trim_end().into() }
            }
        });
        self.settled.send_replace(Some(gone));
    }
}
