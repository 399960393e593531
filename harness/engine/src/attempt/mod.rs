//! Where an attempt runs, what it holds, and what it is waiting for. Set-up and the steps share this.

mod activity;
mod resources;

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use shakedown_journal::{Cause, Event, Fault, Secrets, Site};
use shakedown_scenario::Scenario;
use shakedown_suite::{Cell, is_of_another_service};
use shakedown_target::{Result, Shell, Target};

use self::activity::Activity;
pub(crate) use self::resources::{AttemptResources, Disposal, OwnStack, ParkingSlot};
use crate::engine::Engine;
use crate::files::cannot_write;
use crate::holds::Seats;
use crate::job::Work;
use crate::live_output::Following;
use crate::options::Key;
use crate::recorder::PRIVATE_FOLDER;
use crate::time_limit::TimeLimit;
use crate::zones::Wanted;

/// What the scheduler decided for an attempt.
pub(crate) struct Start {
    /// The cell's position in the journal.
    pub index: usize,
    pub cell: Arc<Cell>,
    pub work: Work,
    pub region: String,
    pub seats: Option<Seats>,
    pub other_zone: bool,
    /// Whether a failure would be followed by another attempt.
    pub may_retry: bool,
    pub parking: ParkingSlot,
}

pub(crate) struct AttemptContext {
    pub engine: Arc<Engine>,
    pub index: usize,
    pub cell: Arc<Cell>,
    pub scenario: Arc<Scenario>,
    pub region: String,
    /// None if nothing in the scenario depends on it.
    pub zone: Option<String>,
    work: Work,
    /// A name that no other attempt has.
    pub name: String,
    /// Absolute.
    pub folder: PathBuf,
    pub shell: Arc<dyn Shell>,
    pub resources: AttemptResources,
    pub activity: Activity,
}

impl AttemptContext {
    /// Journals the start of the attempt, and says whether it has a place.
    pub async fn open(engine: Arc<Engine>, start: Start) -> (Self, Result<()>) {
        let Start { index, cell, work, region, seats, other_zone, parking, .. } = start;
        let (folder, last_zone) = engine.journal.with_run(|run| {
            let (record, attempts) = (&run.cells[index], &run.cells[index].attempts);
            (record.attempt_folder(attempts.len() + 1), attempts.last().and_then(|last| last.site.zone.clone()))
        });
        let place = async {
            engine.enter(&region).await?;
            match seats.as_ref().map(|seats| &*seats.zone).or(cell.place.zone()) {
                Some(zone) => Ok(Some(engine.zones.note_use(&region, zone))),
                None if work.scenario.needs.zone => engine
                    .zones
                    .choose(&region, &wanted_types(&engine, &cell, &work), last_zone.as_deref().filter(|_| other_zone))
                    .await
                    .map(Some),
                None => Ok(None),
            }
        };
        let placed = engine.unless_halted(place).await;
        let (zone, instances) = (placed.clone().unwrap_or_default(), work.peak.clone().unwrap_or_default());
        let site = Site { region: region.clone(), zone: zone.clone(), instances, reserved: seats.is_some() };
        engine.record(Event::AttemptStarted { cell: index, site });

        let folder = engine.context.folder.join(folder);
        let placed = placed.and_then(|_| std::fs::create_dir_all(&folder).map_err(cannot_write(&folder)));
        let shell = engine.target.access.shell(&folder);
        let attempt = Self {
            name: engine.name(""),
            resources: AttemptResources::new(engine.clone(), index, seats, parking),
            activity: Activity::new(shell.clone()),
            scenario: work.scenario.clone(),
            work,
            engine,
            index,
            cell,
            region,
            zone,
            folder,
            shell,
        };
        (attempt, placed)
    }

    pub fn target(&self) -> &Target {
        &self.engine.target
    }

    pub fn wanted_types(&self) -> Wanted {
        wanted_types(&self.engine, &self.cell, &self.work)
    }

    /// How many instances of a type the cell says that it runs at once.
    pub fn peak(&self, instance_type: &str) -> Option<u32> {
        self.work.peak.as_ref()?.get(instance_type).copied()
    }

    pub fn baseline(&self, metric: &str, unit: &str) -> Option<f64> {
        self.work.baselines.get(&(metric.into(), unit.into())).copied()
    }

    /// Shows the lines of a log until the result is dropped, if the user has asked for that.
    pub fn show_output(&self, log: &Path, node: Option<&str>) -> Option<Following> {
        let source = node.map_or(self.cell.id.clone(), |node| format!("{} on {node}", self.cell.id));
        Some(self.engine.options.show_output.as_ref()?.follow(source, log))
    }

    /// What a scenario sees as `unique`.
    pub fn unique(&self) -> &String {
        self.engine.options.unique.as_ref().unwrap_or(&self.name)
    }

    pub fn secrets(&self) -> &Secrets {
        &self.engine.context.secrets
    }

    pub fn key(&self) -> Result<&Key> {
        self.engine.options.key.as_ref().ok_or_else(|| Fault::new(Cause::Input, "the run has no SSH key"))
    }

    pub fn cluster_name(&self) -> String {
        self.engine.options.existing_cluster.as_ref().unwrap_or(&self.name).clone()
    }

    pub fn time_limit(&self, length: Duration) -> TimeLimit {
        TimeLimit::start(length, &self.engine.options.suspensions)
    }

    /// Tells the user what it has come to.
    pub fn doing(&self, what: impl Into<String>) {
        let what = what.into();
        tracing::info!("{what}");
        self.activity.describe(&what);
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
        std::fs::write(&path, self.secrets().redact(text)).map_err(cannot_write(&path))
    }
}

fn wanted_types(engine: &Engine, cell: &Cell, work: &Work) -> Wanted {
    let peak_types = work.peak.iter().flat_map(BTreeMap::keys).map(String::as_str);
    let peak_types = peak_types.filter(|name| name.contains('.') && !is_of_another_service(name));
    Wanted {
        required: cell.ec2_instance().into_iter().chain(peak_types).unique().map(str::to_owned).collect(),
        others: work.instance_types(&engine.project, cell, engine.target.kind).clone(),
    }
}
