//! A run's state, folded from its lines.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use shakedown_suite::Cell;

use crate::{Cause, Event, Fault, Kept, Line, Outcome, Resource, ResourceId, RunInfo, Site, Step};

#[derive(Clone, Debug)]
pub struct Run {
    pub info: RunInfo,
    pub started: Timestamp,
    /// The time of the run's own last line; a later `clean` does not move it.
    pub last_seen: Timestamp,
    pub ending: Ending,
    /// The signal that interrupted it.
    pub signal: Option<i32>,
    /// By region.
    pub accounts: BTreeMap<String, String>,
    pub cells: Vec<CellRecord>,
    /// Indexed by [`ResourceId`].
    pub resources: Vec<ResourceRecord>,
    pub notes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It was killed, unless this process is the one that runs it.
    Open,
    /// Another process runs it.
    Live,
    Ended,
}

#[derive(Clone, Debug)]
pub struct CellRecord {
    pub cell: Cell,
    /// Its position in the run.
    pub index: usize,
    pub owner: Option<String>,
    pub attempts: Vec<Attempt>,
    pub ended: Option<(Outcome, Option<Fault>)>,
    pub kept: Option<Kept>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Attempt {
    pub site: Site,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub doing: String,
    pub doing_since: Timestamp,
    pub steps: Vec<Step>,
    pub fault: Option<Fault>,
    pub external_results: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct ResourceRecord {
    pub resource: Resource,
    pub cell: Option<usize>,
    pub needs: Vec<ResourceId>,
    pub intended: Timestamp,
    pub created: Option<Timestamp>,
    /// A reservation's later counts.
    pub resized: Vec<(Timestamp, u32)>,
    pub removing: Option<Timestamp>,
    pub fate: Fate,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fate {
    /// It may exist.
    Standing,
    Removed(Timestamp),
    Leaked(String),
    Kept,
}

impl Run {
    pub fn new(started: Timestamp, info: RunInfo, cells: Vec<Cell>) -> Self {
        let owned =
            info.policy.owners.iter().flat_map(|(owner, cells)| cells.iter().map(move |cell| (*cell, owner.clone())));
        let mut owners: BTreeMap<_, _> = owned.collect();
        let record = |(index, cell)| CellRecord {
            cell,
            index,
            owner: owners.remove(&index),
            attempts: vec![],
            ended: None,
            kept: None,
            notes: vec![],
        };
        Self {
            info,
            started,
            last_seen: started,
            ending: Ending::Open,
            signal: None,
            accounts: BTreeMap::new(),
            cells: cells.into_iter().enumerate().map(record).collect(),
            resources: vec![],
            notes: vec![],
        }
    }

    /// Takes in one line. `None` means that it names a cell, attempt or resource that the run does not have.
    pub fn apply(&mut self, Line { at, event }: Line) -> Option<()> {
        if !matches!(
            event,
            Event::Removing { .. } | Event::Removed { .. } | Event::Leaked { .. } | Event::Forgotten { .. }
        ) {
            self.last_seen = at;
        }
        match event {
            Event::RunStarted { .. } => return None,
            Event::Account { region, account } => drop(self.accounts.insert(region, account)),
            Event::AttemptStarted { cell, site } => self.cells.get_mut(cell)?.attempts.push(Attempt {
                site,
                started: at,
                ended: None,
                doing: String::new(),
                doing_since: at,
                steps: vec![],
                fault: None,
                external_results: None,
            }),
            Event::Doing { cell, what } => {
                let attempt = self.attempt(cell)?;
                (attempt.doing, attempt.doing_since) = (what, at);
            }
            Event::StepEnded { cell, step } => self.attempt(cell)?.steps.push(step),
            Event::ExternalResults { cell, file } => self.attempt(cell)?.external_results = Some(file),
            Event::AttemptEnded { cell, fault } => {
                let attempt = self.attempt(cell)?;
                (attempt.ended, attempt.fault) = (Some(at), fault);
            }
            Event::CellEnded { cell, outcome, fault } => self.cells.get_mut(cell)?.ended = Some((outcome, fault)),
            Event::CellKept { cell, kept } => self.cells.get_mut(cell)?.kept = Some(kept),
            Event::Note { cell: Some(cell), message } => self.cells.get_mut(cell)?.notes.push(message),
            Event::Note { cell: None, message } => self.notes.push(message),
            Event::Intent { id, resource, cell, needs } => {
                let known = needs.iter().all(|&need| need < id) && cell.is_none_or(|cell| cell < self.cells.len());
                (known && id == self.resources.len()).then_some(())?;
                self.resources.push(ResourceRecord {
                    resource,
                    cell,
                    needs,
                    intended: at,
                    created: None,
                    resized: vec![],
                    removing: None,
                    fate: Fate::Standing,
                });
            }
            Event::Created { id } => self.resources.get_mut(id)?.created = Some(at),
            Event::Resized { id, count } => self.resources.get_mut(id)?.resized.push((at, count)),
            Event::Removing { id } => self.resources.get_mut(id)?.removing = Some(at),
            Event::Removed { id } | Event::Forgotten { id } => self.resources.get_mut(id)?.fate = Fate::Removed(at),
            Event::Leaked { id, reason } => self.resources.get_mut(id)?.fate = Fate::Leaked(reason),
            Event::ResourceKept { id } => self.resources.get_mut(id)?.fate = Fate::Kept,
            Event::Stopping { reason, signal } => {
                self.signal = self.signal.or(signal);
                self.notes.push(reason);
            }
            Event::RunEnded {} => self.ending = Ending::Ended,
        }
        Some(())
    }

    fn attempt(&mut self, cell: usize) -> Option<&mut Attempt> {
        self.cells.get_mut(cell)?.attempts.last_mut()
    }

    /// What should be gone and is not known to be, with the reason.
    pub fn leaks(&self) -> impl Iterator<Item = (&Resource, &str)> {
        self.resources.iter().filter_map(|record| match &record.fate {
            Fate::Standing if self.ending == Ending::Live => None,
            Fate::Standing => Some((&record.resource, "the run ended before it was removed")),
            Fate::Leaked(reason) => Some((&record.resource, reason.as_str())),
            Fate::Removed(_) | Fate::Kept => None,
        })
    }
}

impl CellRecord {
    /// The outcome and its cause. A cell that the run never finished is failed if an attempt failed, else in error.
    pub fn verdict(&self) -> (Outcome, Option<Fault>) {
        self.ended.clone().unwrap_or_else(|| {
            let unfinished = || Fault::new(Cause::Interrupted, "the run ended before this cell did");
            let fault = self.first_failure().cloned().unwrap_or_else(unfinished);
            (fault.outcome(), Some(fault))
        })
    }

    pub fn first_failure(&self) -> Option<&Fault> {
        self.attempts.iter().filter_map(|attempt| attempt.fault.as_ref()).find(|f| f.outcome() == Outcome::Failed)
    }

    /// What was kept, with the number of its attempt, counted from 1.
    pub fn kept_attempt(&self) -> Option<(&Kept, usize, &Attempt)> {
        let kept = self.kept.as_ref()?;
        let number = kept.attempt.unwrap_or(self.attempts.len());
        Some((kept, number, self.attempts.get(number.checked_sub(1)?)?))
    }

    /// Its folder, relative to the run's. The position keeps apart ids that differ only in what a name cannot hold.
    pub fn folder(&self) -> PathBuf {
        let name = self.cell.short_id().rsplit("::").next().unwrap_or_default().trim_end_matches(']');
        let plain = |c: char| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' };
        let name: String = name.chars().map(plain).take(150).collect();
        PathBuf::from("cells").join(format!("{}-{name}", self.index + 1))
    }

    /// The folder of attempt `number`, counted from 1. Its `cell.log` holds the harness's own log.
    pub fn attempt_folder(&self, number: usize) -> PathBuf {
        self.folder().join(format!("attempt-{number}"))
    }
}
