//! Gathers findings, so that one which many cells share is told once.

use indexmap::IndexMap;
use shakedown_input::{Diagnostic, Location};

use crate::finding::Level;
use crate::probes::Probe;

/// The positions of some cells, or `None` for the whole run.
pub(crate) type Concerned = Option<Vec<usize>>;

fn widen(concerned: &mut Concerned, more: Option<&[usize]>) {
    match (concerned.as_mut(), more) {
        (Some(cells), Some(more)) => cells.extend(more),
        _ => *concerned = None,
    }
}

#[derive(Default)]
pub(crate) struct Collector {
    pub findings: IndexMap<(Level, &'static str, Diagnostic), Concerned>,
    /// Each with the first place that asked for it.
    pub probes: IndexMap<(&'static str, Probe), (Option<Location>, Concerned)>,
}

/// Takes what one validator has to say about some cells.
pub(crate) struct Findings<'a> {
    collector: &'a mut Collector,
    kind: &'static str,
    cells: Option<&'a [usize]>,
}

impl Findings<'_> {
    pub fn report(&mut self, level: Level, diagnostic: Diagnostic) {
        widen(self.collector.findings.entry((level, self.kind, diagnostic)).or_insert(Some(vec![])), self.cells);
    }

    pub fn error(&mut self, diagnostic: Diagnostic) {
        self.report(Level::Error, diagnostic);
    }

    pub fn warn(&mut self, diagnostic: Diagnostic) {
        self.report(Level::Warning, diagnostic);
    }

    /// Leaves a question for after the synchronous validators. Equal ones are asked and reported once.
    pub fn probe(&mut self, probe: Probe, locate: impl FnOnce() -> Option<Location>) {
        let asked = self.collector.probes.entry((self.kind, probe)).or_insert_with(|| (locate(), Some(vec![])));
        widen(&mut asked.1, self.cells);
    }
}

impl Collector {
    /// For the validator `kind`, and these cells.
    pub fn about<'a>(&'a mut self, kind: &'static str, cells: Option<&'a [usize]>) -> Findings<'a> {
        Findings { collector: self, kind, cells }
    }

    pub fn merge(&mut self, other: Self) {
        for ((level, kind, diagnostic), cells) in other.findings {
            self.about(kind, cells.as_deref()).report(level, diagnostic);
        }
        for ((kind, probe), (location, cells)) in other.probes {
            self.about(kind, cells.as_deref()).probe(probe, || location);
        }
    }
}
