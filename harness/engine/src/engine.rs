//! What all the attempts of a run share.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use shakedown_journal::{Event, Journal, Resource};
use shakedown_scenario::Project;
use shakedown_target::{Result, RunContext, Target, name_start};
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::content::Digests;
use crate::leases::Lease;
use crate::options::Options;
use crate::recorder::Recorder;
use crate::shared::Registry;
use crate::zones::Zones;

/// How many stacks of a region may be between their intent and the answer to their creation.
const SUBMITTING: usize = 8;

pub struct Setup {
    /// Started with the cells of the jobs, in their order.
    pub journal: Arc<Journal>,
    pub target: Target,
    /// Its expiry, less [`TEARDOWN`](crate::TEARDOWN), is the run's time limit.
    pub context: RunContext,
    pub project: Arc<Project>,
    pub options: Options,
}

pub(crate) struct Engine {
    pub recorder: Arc<Recorder>,
    pub project: Arc<Project>,
    pub options: Options,
    pub shared: Mutex<Registry>,
    pub zones: Zones,
    pub digests: Arc<Digests>,
    /// Every other resource needs it. The run lets go of it when its last cell has ended.
    emulator: Mutex<Option<Lease>>,
    emulator_started: OnceCell<Result<()>>,
    accounts: Mutex<HashMap<String, Arc<OnceCell<()>>>>,
    turns: Mutex<HashMap<String, Arc<Semaphore>>>,
    names: AtomicUsize,
}

impl Deref for Engine {
    type Target = Arc<Recorder>;

    fn deref(&self) -> &Arc<Recorder> {
        &self.recorder
    }
}

impl Engine {
    pub fn new(Setup { journal, target, context, project, options }: Setup) -> Arc<Self> {
        let started = journal.with_run(|run| run.started);
        let limit = context.expires.duration_since(started).try_into().unwrap_or_default();
        let recorder = Recorder::new(journal, target, context, started, limit);
        let shared = Mutex::new(Registry::new(recorder.tasks.clone()));
        let zones = Zones::new(recorder.target.catalogue.clone(), options.excluded_zones.clone());
        let (digests, emulator, emulator_started, accounts, turns, names) = Default::default();
        Arc::new(Self {
            recorder,
            project,
            options,
            shared,
            zones,
            digests,
            emulator,
            emulator_started,
            accounts,
            turns,
            names,
        })
    }

    /// Puts on disk the intent to create a resource, which goes before those that it `needs`.
    pub fn intend(&self, resource: Resource, cell: Option<usize>, mut needs: Vec<Lease>) -> Result<Lease> {
        needs.extend(self.emulator.lock().clone());
        Lease::intend(&self.recorder, resource, cell, needs)
    }

    /// Lets go of what the run itself holds.
    pub fn release(&self) {
        self.shared.lock().clear();
        self.emulator.lock().take();
    }

    async fn start_emulator(&self) -> Result<()> {
        let Some(emulation) = self.target.emulation.clone() else { return Ok(()) };
        let Some(resource) = emulation.own_emulator() else { return emulation.start_emulator().await };
        let lease = self.emulator.lock().insert(Lease::intend(&self.recorder, resource, None, vec![])?).clone();
        lease.creating(async move { emulation.start_emulator().await }).await.map(|()| lease.created())
    }

    /// Starts the target's emulator, and journals the region's account. Both must precede anything created there.
    pub async fn enter(&self, region: &str) -> Result<()> {
        self.emulator_started.get_or_init(|| self.start_emulator()).await.clone()?;
        let known = self.accounts.lock().entry(region.to_owned()).or_default().clone();
        let ask = || async {
            let account = self.target.account.account(region).await?;
            account.map_or(Ok(()), |account| self.try_record(Event::Account { region: region.to_owned(), account }))
        };
        known.get_or_try_init(ask).await.copied()
    }

    /// A turn to submit a stack. Stacks wait here, where an interruption stops them, and not in the target's rate limit.
    pub async fn turn(&self, region: &str) -> Option<OwnedSemaphorePermit> {
        let turns =
            self.turns.lock().entry(region.to_owned()).or_insert_with(|| Semaphore::new(SUBMITTING).into()).clone();
        turns.acquire_owned().await.ok()
    }

    /// A name that nothing else has, such as `sd-k3x9q2-17-storage`. It is short, since resources derive theirs from it.
    pub fn name(&self, kind: &str) -> String {
        let run = name_start(&self.context.id);
        let number = (self.names.fetch_add(1, Ordering::Relaxed) + 1).to_string();
        let kind: String = kind.chars().filter(char::is_ascii_alphanumeric).take(10).collect();
        let parts = [&*run, &number, &kind, self.options.suffix.as_deref().unwrap_or_default()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
    }
}
