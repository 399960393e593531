//! The scenarios of a run's tests, each read once.

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use shakedown_input::Diagnostic;
use shakedown_scenario::{Project, Scenario};
use shakedown_suite::{Cell, Selection, Test, Variants};

use crate::parallel::in_parts;

const MAX_CELLS: usize = 1_000_000;

#[derive(Debug, Default)]
pub struct Scenarios(HashMap<Arc<Test>, Result<Arc<Scenario>, Vec<Diagnostic>>>);

impl Scenarios {
    /// A scenario that does not load is kept as its faults, which become findings.
    pub fn load(project: &Project, cells: &[Cell]) -> Self {
        Self::load_those(project, cells, |_| true)
    }

    fn load_those(project: &Project, cells: &[Cell], is_wanted: impl Fn(&Test) -> bool) -> Self {
        let tests = cells.iter().unique_by(|cell| &cell.test).filter(|cell| is_wanted(&cell.test)).collect_vec();
        let load = |cell: &&Cell| (cell.test.clone(), Scenario::load(project, cell).map(Arc::new));
        Self(in_parts(&tests, |part| part.iter().map(load).collect_vec()).into_iter().flatten().collect())
    }

    /// The selected cells of a suite, with their variants applied, and their scenarios.
    ///
    /// If an external command is still to list variants, the caller must select once more after it has.
    pub fn select(project: &Project, cells: &[Cell], selection: &Selection) -> Result<(Vec<Cell>, Self), Diagnostic> {
        let shortlist = selection.apply(cells, Variants::Pending)?;
        let scenarios = Self::load(project, &shortlist);
        let expanded = scenarios.expand(shortlist)?;
        let lists_variants =
            |scenario: &Arc<Scenario>| scenario.external.iter().any(|it| it.variants_command.is_some());
        let variants = if scenarios.0.values().flatten().any(lists_variants) {
            Variants::Pending
        } else if scenarios.0.values().any(Result::is_err) {
            // A scenario that does not load has no variants to choose among, and its fault must still be told.
            Variants::Unknown
        } else {
            Variants::Applied
        };
        Ok((selection.apply(&expanded, variants)?, scenarios))
    }

    /// The cells with the variants of those of their scenarios that are there.
    pub fn with_known_variants(project: &Project, cells: Vec<Cell>) -> Result<Vec<Cell>, Diagnostic> {
        let scenarios = Self::load_those(project, &cells, |test| Scenario::exists(project, test));
        if scenarios.0.values().flatten().all(|it| it.variants.is_empty()) {
            Ok(cells)
        } else {
            scenarios.expand(cells)
        }
    }

    fn expand(&self, cells: Vec<Cell>) -> Result<Vec<Cell>, Diagnostic> {
        let expand = |cell: Cell| self.get(&cell.test).map(|scenario| scenario.expand(&cell)).unwrap_or(vec![cell]);
        let expanded: Vec<_> = cells.into_iter().flat_map(expand).take(MAX_CELLS + 1).collect();
        let too_many = || Diagnostic::new("the variants take the run over the limit of 1,000,000 cells");
        Some(expanded).filter(|cells| cells.len() <= MAX_CELLS).ok_or_else(too_many)
    }

    pub fn get(&self, test: &Test) -> Option<&Arc<Scenario>> {
        self.0.get(test)?.as_ref().ok()
    }

    pub(crate) fn faults(&self, test: &Test) -> &[Diagnostic] {
        self.0.get(test).and_then(|loaded| loaded.as_ref().err()).map_or(&[], Vec::as_slice)
    }
}
