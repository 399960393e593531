//! Where an attempt runs, and what it holds there.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use itertools::Itertools;
use shakedown_journal::{Event, Fault, Kept, Resource, Site};
use shakedown_scheduler::Verdict;
use shakedown_suite::Cell;
use shakedown_target::{Result, StackSpec};

use super::Start;
use super::time_limit::Activity;
use crate::PRIVATE_FOLDER;
use crate::engine::Engine;
use crate::holds::Seating;
use crate::ledger::Lease;
use crate::recorder::lock;

pub(crate) struct Supply {
    pub engine: Arc<Engine>,
    pub index: usize,
    pub cell: Arc<Cell>,
    pub region: String,
    /// None if nothing in the scenario depends on it.
    pub zone: Option<String>,
    /// The types that the cell may launch.
    pub instance_types: Vec<String>,
    /// A name that no other attempt has.
    pub name: String,
    /// Absolute.
    pub folder: PathBuf,
    pub doing: Mutex<String>,
    pub(super) activity: Mutex<Activity>,
    pub holdings: Mutex<Holdings>,
}

#[derive(Default)]
pub(crate) struct Holdings {
    pub seating: Option<Seating>,
    leases: Vec<Lease>,
    /// One for each resource of its own, which resolves to whether no instance is left of it.
    vacating: Vec<BoxFuture<'static, bool>>,
    /// Its own stacks, by the scenario's names.
    pub stacks: BTreeMap<String, (StackSpec, Lease)>,
    pub kept: Kept,
    made_anything: bool,
}

/// What becomes of all that an attempt holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Disposal {
    Remove,
    /// It is left for `clean`.
    Keep,
    /// It stays until the cell has its outcome, since the retry may be called off and leave nothing to look at.
    Park,
}

/// What a failed attempt held.
#[derive(Default)]
pub(crate) struct Parked {
    leases: Vec<Lease>,
    kept: Kept,
}

impl Parked {
    pub fn keep(self, engine: &Engine, cell: usize) {
        self.leases.iter().for_each(Lease::keep);
        if !self.leases.is_empty() && self.kept != (Kept { attempt: self.kept.attempt, ..Kept::default() }) {
            engine.record(Event::CellKept { cell, kept: self.kept });
        }
    }
}

impl Supply {
    /// Journals the start of the attempt, and says whether it has a place.
    pub async fn open(engine: Arc<Engine>, start: Start) -> (Arc<Self>, Result<()>) {
        let Start { index, cell, work, region, seating, other_zone, .. } = start;
        let (folder, last_zone) = engine.journal.with_run(|run| {
            let record = &run.cells[index];
            (
                record.attempt_folder(record.attempts.len() + 1),
                record.attempts.last().and_then(|last| last.site.zone.clone()),
            )
        });
        let peak_types =
            work.peak.iter().flat_map(BTreeMap::keys).map(String::as_str).filter(|name| name.contains('.'));
        let types = cell.instance.as_deref().into_iter().chain(peak_types).unique().collect_vec();
        let place = async {
            engine.enter(&region).await?;
            let needs = &work.scenario.needs;
            match seating.as_ref().map(|seating| &*seating.zone).or(cell.place.zone()) {
                Some(zone) => Ok(Some(engine.use_zone(&region, zone))),
                None if needs.name("az_id") || needs.name("network") => {
                    engine.choose_zone(&region, &types, last_zone.as_deref().filter(|_| other_zone)).await.map(Some)
                }
                None => Ok(None),
            }
        };
        let placed = tokio::select! { biased; fault = engine.halted() => Err(fault), placed = place => placed };
        let zone = placed.clone().unwrap_or_default();
        let instances = work.peak.clone().unwrap_or_default();
        let site = Site { region: region.clone(), zone: zone.clone(), instances, reserved: seating.is_some() };
        engine.record(Event::AttemptStarted { cell: index, site });

        let folder = engine.context.folder.join(folder);
        let placed = placed.and_then(|_| std::fs::create_dir_all(&folder).map_err(cannot_write(&folder)));
        let leases =
            seating.iter().flat_map(|seating| seating.groups.values()).map(|(_, lease)| lease.clone()).collect();
        let holdings = Mutex::new(Holdings { seating, leases, ..Holdings::default() });
        let (name, instance_types) = (engine.name(""), types.into_iter().map(str::to_owned).collect());
        let (doing, activity) = (Mutex::new("set-up".into()), Mutex::default());
        (
            Arc::new(Self {
                engine,
                index,
                cell,
                region,
                zone,
                instance_types,
                name,
                folder,
                doing,
                activity,
                holdings,
            }),
            placed,
        )
    }

    pub fn doing(&self, what: impl Into<String>) {
        let what = what.into();
        tracing::info!("{what}");
        lock(&self.doing).clone_from(&what);
        self.engine.record(Event::Doing { cell: self.index, what });
    }

    pub fn note(&self, message: String) {
        tracing::warn!("{message}");
        self.engine.record(Event::Note { cell: Some(self.index), message });
    }

    /// A path below the run's folder, as the journal has it.
    pub fn relative(&self, path: &Path) -> PathBuf {
        path.strip_prefix(&self.engine.context.folder).unwrap_or(path).to_owned()
    }

    /// A new folder that may hold secrets.
    pub fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.engine.context.folder.join(PRIVATE_FOLDER).join(&self.name).join(name);
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(cannot_write(&folder))?;
        Ok(folder)
    }

    /// Saves a text for people to read, without its secrets.
    pub fn save(&self, name: &str, text: &str) -> Result<()> {
        let path = self.folder.join(name);
        std::fs::write(&path, self.engine.context.secrets.redact(text)).map_err(cannot_write(&path))
    }

    /// Journals a resource of the attempt's own, which goes before those that it `needs`.
    pub fn own(&self, resource: Resource, needs: Vec<Lease>) -> Result<Lease> {
        let has_instances = !matches!(resource, Resource::Objects { .. });
        let lease = self.engine.intend(resource, Some(self.index), needs)?;
        lock(&self.holdings).vacating.push(lease.settled().map(move |gone| gone || !has_instances).boxed());
        self.hold(Some(&lease));
        Ok(lease)
    }

    /// Keeps a resource until teardown. `None` is one that existed before the run.
    pub fn hold(&self, lease: Option<&Lease>) {
        let mut holdings = lock(&self.holdings);
        holdings.leases.extend(lease.cloned());
        holdings.made_anything |= lease.is_some();
    }

    pub fn leases(&self) -> Vec<Lease> {
        lock(&self.holdings).leases.clone()
    }

    pub fn has_made_anything(&self) -> bool {
        lock(&self.holdings).made_anything
    }

    pub fn disposal(&self, verdict: Verdict, may_retry: bool) -> Disposal {
        let options = &self.engine.options;
        match options.keep_failed && verdict == Verdict::Failed {
            _ if options.keep_all => Disposal::Keep,
            true if !may_retry || self.engine.is_halted() => {
                // This failure takes the place of an earlier one.
                lock(&self.engine.parked).remove(&self.index);
                Disposal::Keep
            }
            // The retry needs the seats.
            true if lock(&self.holdings).seating.is_some() => Disposal::Remove,
            true => Disposal::Park,
            false => Disposal::Remove,
        }
    }

    /// Lets go of all that it holds by now.
    pub fn let_go(&self, disposal: Disposal) {
        let mut holdings = lock(&self.holdings);
        let held = Parked { leases: std::mem::take(&mut holdings.leases), kept: std::mem::take(&mut holdings.kept) };
        holdings.stacks.clear();
        holdings.seating = None;
        match disposal {
            Disposal::Remove => {}
            Disposal::Keep => held.keep(&self.engine, self.index),
            Disposal::Park => {
                holdings.vacating.clear();
                let attempt = Some(self.engine.journal.with_run(|run| run.cells[self.index].attempts.len()));
                let first = || Parked { leases: vec![], kept: Kept { attempt, ..held.kept } };
                lock(&self.engine.parked).entry(self.index).or_insert_with(first).leases.extend(held.leases);
            }
        }
    }

    /// Waits for the end of its teardown, and says whether its instances are gone.
    pub async fn vacated(&self) -> bool {
        let vacating = std::mem::take(&mut lock(&self.holdings).vacating);
        join_all(vacating).await.into_iter().all(|gone| gone)
    }
}

pub(crate) fn cannot_write(path: &Path) -> impl Fn(std::io::Error) -> Fault {
    move |error| Fault::cannot(format_args!("write {}", path.display()), error)
}
