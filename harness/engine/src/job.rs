//! A cell, with what is to be done for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use shakedown_journal::{Cause, Fault, TargetKind};
use shakedown_report::Baselines;
use shakedown_scenario::{Applies, Project, Scenario};
use shakedown_scheduler::Demand;
use shakedown_suite::{Cell, Platform};

#[derive(Clone, Debug)]
pub struct Job {
    pub cell: Cell,
    /// Or why the cell is not attempted.
    pub work: Result<Work, Fault>,
}

#[derive(Clone, Debug)]
pub struct Work {
    pub scenario: Arc<Scenario>,
    pub peak: Option<BTreeMap<String, u32>>,
    pub estimate: Duration,
    pub baselines: Baselines,
    instance_types: Arc<OnceLock<BTreeSet<String>>>,
}

impl Work {
    /// Those that its configurations and templates name. It takes a rehearsal, so it is asked only to choose a zone.
    pub(crate) fn instance_types(&self, project: &Project, cell: &Cell, target: TargetKind) -> &BTreeSet<String> {
        self.instance_types.get_or_init(|| self.scenario.rehearse(project, cell, target).instance_types(project))
    }
}

impl Job {
    /// `cell` has its variants applied. `history` is how long it took before.
    pub fn new(
        project: &Project,
        cell: Cell,
        scenario: Arc<Scenario>,
        target: TargetKind,
        history: Option<Duration>,
    ) -> Self {
        let work = || match scenario.applies(project, &cell, target)? {
            Applies::No(reason) => Err(Fault::new(Cause::NotApplicable, reason)),
            Applies::NotOnThisTarget(reason) => Err(Fault::new(Cause::Lacking, reason)),
            Applies::Yes => Ok(Work {
                peak: scenario.peak(project, &cell, target)?,
                estimate: history.unwrap_or_else(|| scenario.usual_duration()),
                baselines: Baselines::default(),
                scenario: scenario.clone(),
                instance_types: Arc::default(),
            }),
        };
        Self { work: work(), cell }
    }

    pub fn demand(&self) -> Option<Demand> {
        let work = self.work.as_ref().ok()?;
        Some(Demand {
            place: self.cell.place.clone(),
            instance: self.cell.instance.as_deref().map(str::to_owned),
            platform: self.cell.os.as_deref().map(Platform::of_os),
            peak: work.peak.clone(),
            estimate: work.estimate,
            has_cluster: work.scenario.needs.cluster,
        })
    }
}
