//! What is to be checked.

use std::sync::Arc;

use shakedown_input::{Diagnostic, Location};
use shakedown_scenario::{Applies, Project, Rehearsal, Scenario};
use shakedown_suite::{Axis, Cell, Suite};
use shakedown_target::{InstallOptions, Target, TargetKind};

use crate::finding::Options;
use crate::guard::guarded;
use crate::scenarios::Scenarios;

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub project: &'a Project,
    /// Where the cells were written. Cells from a journal have none.
    pub suite: Option<&'a Suite>,
    /// With their variants applied.
    pub cells: &'a [Cell],
    pub scenarios: &'a Scenarios,
    /// `None` stands for the local target, which is asked nothing.
    pub target: Option<&'a Target>,
    pub install: &'a InstallOptions,
    pub options: &'a Options,
}

impl<'a> Request<'a> {
    pub(crate) fn aws(&self) -> Option<&'a Target> {
        self.target.filter(|target| target.kind == TargetKind::Aws)
    }
}

/// Cells that no validator can tell apart, such as the repeats of one.
pub(crate) struct Case<'a> {
    pub request: &'a Request<'a>,
    pub cell: &'a Cell,
    /// `None` if it did not load.
    pub scenario: Option<&'a Scenario>,
    /// Whether the scenario's `requires` leaves the cell out.
    pub skipped: bool,
    pub rehearsal: Rehearsal,
}

impl<'a> Case<'a> {
    pub fn new(request: &'a Request<'a>, cell: &'a Cell) -> Self {
        let scenario = request.scenarios.get(&cell.test).map(Arc::as_ref);
        let mut target = request.target.map_or(TargetKind::Local, |target| target.kind);
        let skipped = match scenario.map(|scenario| scenario.applies(request.project, cell, target)) {
            Some(Ok(Applies::NotOnThisTarget(_))) if request.options.every_cell => {
                target = TargetKind::Aws;
                false
            }
            Some(Ok(applies)) => applies != Applies::Yes,
            _ => false,
        };
        let rehearse = |scenario: &Scenario| {
            let rehearsal = guarded(|| scenario.rehearse(request.project, cell, target));
            rehearsal.unwrap_or_else(|fault| Rehearsal { problems: vec![fault], ..Rehearsal::default() })
        };
        Self { request, cell, scenario, skipped, rehearsal: scenario.map(rehearse).unwrap_or_default() }
    }

    pub fn runs_on_aws(&self) -> bool {
        self.request.aws().is_some() && !self.skipped
    }

    /// Those that it may run in, without the names that another validator reports.
    pub fn regions(&self) -> Vec<String> {
        let regions = self.cell.place.regions().into_iter();
        regions.filter(|region| self.request.project.facts.is_region(region)).map(str::to_owned).collect()
    }

    /// Where the suite has the cell's value on an axis; for none, its test.
    pub fn locate(&self, axis: Option<Axis>) -> Option<Location> {
        self.request.suite?.locate(self.cell, axis)
    }

    pub fn fault(&self, axis: Option<Axis>, message: String) -> Diagnostic {
        Diagnostic { location: self.locate(axis), ..Diagnostic::new(message) }
    }
}
