//! Runs every validator over what it looks at, and gathers the findings.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::join_all;
use indexmap::IndexMap;
use shakedown_input::{Diagnostic, Location};
use shakedown_scenario::{Applies, InstallOptions, Project, Rehearsal, Scenario};
use shakedown_suite::{Axis, Cell, Suite};
use shakedown_target::{Target, TargetKind};

use crate::lookups::Lookups;
use crate::parallel::in_parts;
use crate::validators::{Check, Probe, VALIDATORS};
use crate::{Finding, Level, Options, Report, Scenarios};

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub project: &'a Project,
    /// Where the cells were written. Cells from a journal have none.
    pub suite: Option<&'a Suite>,
    /// With their variants applied.
    pub cells: &'a [Cell],
    pub scenarios: &'a Scenarios,
    /// `None` stands for the local target, which is asked nothing.
    pub target: Option<&'a dyn Target>,
    pub install: &'a InstallOptions,
    pub options: &'a Options,
}

impl<'a> Request<'a> {
    pub(crate) fn aws(&self) -> Option<&'a dyn Target> {
        self.target.filter(|target| target.kind() == TargetKind::Aws)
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
    fn new(request: &'a Request<'a>, cell: &'a Cell) -> Self {
        let scenario = request.scenarios.get(&cell.test).map(Arc::as_ref);
        let mut target = request.target.map_or(TargetKind::Local, Target::kind);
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

    /// Where the suite has the cell's value on an axis; for none, its test.
    pub fn locate(&self, axis: Option<Axis>) -> Option<Location> {
        self.request.suite?.locate(self.cell, axis)
    }

    pub fn fault(&self, axis: Option<Axis>, message: String) -> Diagnostic {
        Diagnostic { location: self.locate(axis), ..Diagnostic::new(message) }
    }
}

/// The positions of some cells, or `None` for the whole run.
type Concerned = Option<Vec<usize>>;

fn widen(concerned: &mut Concerned, more: Option<&[usize]>) {
    match (concerned.as_mut(), more) {
        (Some(cells), Some(more)) => cells.extend(more),
        _ => *concerned = None,
    }
}

#[derive(Default)]
struct Gathered {
    findings: IndexMap<(Level, &'static str, Diagnostic), Concerned>,
    /// Each with the first place that asked for it.
    probes: IndexMap<(&'static str, Probe), (Option<Location>, Concerned)>,
}

/// Takes what one validator has to say about some cells.
pub(crate) struct Out<'a> {
    gathered: &'a mut Gathered,
    kind: &'static str,
    cells: Option<&'a [usize]>,
}

impl Out<'_> {
    pub fn report(&mut self, level: Level, diagnostic: Diagnostic) {
        widen(self.gathered.findings.entry((level, self.kind, diagnostic)).or_insert(Some(vec![])), self.cells);
    }

    pub fn error(&mut self, diagnostic: Diagnostic) {
        self.report(Level::Error, diagnostic);
    }

    pub fn warn(&mut self, diagnostic: Diagnostic) {
        self.report(Level::Warning, diagnostic);
    }

    /// Leaves a question for after the synchronous validators. Equal ones are asked and reported once.
    pub fn probe(&mut self, probe: Probe, locate: impl FnOnce() -> Option<Location>) {
        let asked = self.gathered.probes.entry((self.kind, probe)).or_insert_with(|| (locate(), Some(vec![])));
        widen(&mut asked.1, self.cells);
    }
}

impl Gathered {
    fn merge(&mut self, other: Self) {
        for ((level, kind, diagnostic), cells) in other.findings {
            Out { gathered: self, kind, cells: cells.as_deref() }.report(level, diagnostic);
        }
        for ((kind, probe), (location, cells)) in other.probes {
            Out { gathered: self, kind, cells: cells.as_deref() }.probe(probe, || location);
        }
    }

    /// Runs the validators that are not suppressed. `run` picks those of its own stage.
    fn stage(&mut self, options: &Options, cells: Option<&[usize]>, run: impl Fn(&Check, &mut Out<'_>)) {
        for (kind, check) in VALIDATORS.iter().filter(|(kind, _)| !options.suppress.iter().any(|it| it.covers(kind))) {
            let mut out = Out { gathered: self, kind, cells };
            if let Err(fault) = guarded(|| run(check, &mut out)) {
                out.error(fault);
            }
        }
    }
}

fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|_| crashed())
}

fn crashed() -> Diagnostic {
    Diagnostic::new("the validator crashed, which is a bug in shakedown")
}

/// Runs the synchronous validators, and then all asynchronous ones together. It creates nothing.
pub async fn check(request: &Request<'_>) -> Report {
    let mut gathered = synchronous(request);
    let lookups = Lookups::new(request.aws());
    let probes = std::mem::take(&mut gathered.probes);
    let answers = probes.keys().map(|(_, probe)| AssertUnwindSafe(probe.run(&lookups, request.options)).catch_unwind());
    let answers = join_all(answers.collect::<Vec<_>>()).await;
    for (((kind, _), (location, cells)), answer) in probes.into_iter().zip(answers) {
        if let Some((level, diagnostic)) = answer.unwrap_or_else(|_| Some((Level::Error, crashed()))) {
            let mut out = Out { gathered: &mut gathered, kind, cells: cells.as_deref() };
            out.report(level, Diagnostic { location, ..diagnostic });
        }
    }

    let redact = |text: String| request.project.secrets.redact(&text);
    let finding = |((level, kind, diagnostic), cells): ((_, _, Diagnostic), Concerned)| {
        let mut cells = cells.unwrap_or_default();
        cells.sort_unstable();
        cells.dedup();
        Finding {
            level,
            kind,
            diagnostic: Diagnostic {
                message: redact(diagnostic.message),
                excerpt: diagnostic.excerpt.map(redact),
                help: diagnostic.help.map(redact),
                ..diagnostic
            },
            cells,
        }
    };
    let mut findings: Vec<_> = gathered.findings.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    Report { findings, options: request.options.clone() }
}

fn synchronous(request: &Request<'_>) -> Gathered {
    let mut alike = IndexMap::<_, Vec<usize>>::new();
    for (position, cell) in request.cells.iter().enumerate() {
        alike.entry((cell.base_id(), cell.variant.values().collect::<Vec<_>>())).or_default().push(position);
    }

    // Rendering each cell's configurations is nearly all of the work.
    let alike: Vec<_> = alike.into_values().collect();
    let (mut gathered, mut stacks) = (Gathered::default(), IndexMap::<_, Vec<usize>>::new());
    for (found, needed) in in_parts(&alike, |cases| check_cells(request, cases)) {
        gathered.merge(found);
        for (name, positions) in needed {
            stacks.entry((&request.cells[positions[0]].test, name)).or_default().extend(positions);
        }
    }
    for ((test, name), positions) in &stacks {
        let Some(scenario) = request.scenarios.get(test) else { continue };
        let Some(template) = scenario.templates.get(name) else { continue };
        gathered.stage(request.options, Some(positions), |check, out| {
            if let Check::Stack(check) = check {
                check(scenario, name, template, out);
            }
        });
    }
    gathered.stage(request.options, None, |check, out| {
        if let Check::Run(check) = check {
            check(request, out);
        }
    });
    gathered
}

/// Each case is the positions of its cells. Also gives the stacks that each needs.
fn check_cells<'a>(request: &Request<'_>, cases: &'a [Vec<usize>]) -> (Gathered, Vec<(String, &'a [usize])>) {
    let (mut gathered, mut stacks) = (Gathered::default(), vec![]);
    for positions in cases {
        let case = Case::new(request, &request.cells[positions[0]]);
        gathered.stage(request.options, Some(positions), |check, out| {
            if let Check::Cell(check) = check {
                check(&case, out);
            }
        });
        stacks.extend(case.rehearsal.stacks.into_keys().map(|name| (name, positions.as_slice())));
    }
    (gathered, stacks)
}
