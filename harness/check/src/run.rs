//! Runs every validator over what it looks at, and gathers the findings.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::join_all;
use indexmap::IndexMap;
use shakedown_input::Diagnostic;
use shakedown_scenario::StackTemplate;

use crate::collector::{Collector, Concerned, Findings};
use crate::finding::{Finding, Level, Options, Report};
use crate::guard::{crashed, guarded};
use crate::parallel::in_parts;
use crate::probes::Lookups;
use crate::request::{Case, Request};
use crate::validators::{Check, VALIDATORS};

/// Runs the synchronous validators, and then all asynchronous ones together. It creates nothing.
pub async fn check(request: &Request<'_>) -> Report {
    let mut collector = synchronous(request);
    let probes = std::mem::take(&mut collector.probes);
    let lookups = Lookups::new(request.aws(), probes.keys().filter_map(|(_, probe)| probe.linted_file()).collect());
    let answers = probes.keys().map(|(_, probe)| AssertUnwindSafe(probe.run(&lookups, request.options)).catch_unwind());
    let answers = join_all(answers.collect::<Vec<_>>()).await;
    for (((kind, _), (location, cells)), answer) in probes.into_iter().zip(answers) {
        for (level, diagnostic) in answer.unwrap_or_else(|_| vec![(Level::Error, crashed())]) {
            let location = location.clone().or(diagnostic.location);
            collector.about(kind, cells.as_deref()).report(level, Diagnostic { location, ..diagnostic });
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
    let mut findings: Vec<_> = collector.findings.into_iter().map(finding).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    Report { findings, options: request.options.clone() }
}

fn synchronous(request: &Request<'_>) -> Collector {
    let mut alike = IndexMap::<_, Vec<usize>>::new();
    for (position, cell) in request.cells.iter().enumerate() {
        alike.entry((cell.base_id(), cell.variant.values().collect::<Vec<_>>())).or_default().push(position);
    }

    // Rendering each cell's configurations is nearly all of the work.
    let alike: Vec<_> = alike.into_values().collect();
    let (mut collector, mut stacks) = (Collector::default(), IndexMap::<_, (_, Vec<usize>)>::new());
    for (found, needed) in in_parts(&alike, |cases| check_cells(request, cases)) {
        collector.merge(found);
        for (template, positions) in needed {
            stacks.entry(Arc::as_ptr(&template)).or_insert((template, vec![])).1.extend(positions);
        }
    }
    for (template, positions) in stacks.values() {
        stage(&mut collector, request.options, Some(positions), |check, out| {
            if let Check::Template(check) = check {
                template.with_nested().into_iter().for_each(|template| check(template, out));
            }
        });
    }
    stage(&mut collector, request.options, None, |check, out| {
        if let Check::Run(check) = check {
            check(request, out);
        }
    });
    collector
}

/// A stack's template, and the positions of the cells that need it.
type NeededStack<'a> = (Arc<StackTemplate>, &'a [usize]);

/// Each case is the positions of its cells. Also gives the stacks that each needs.
fn check_cells<'a>(request: &Request<'_>, cases: &'a [Vec<usize>]) -> (Collector, Vec<NeededStack<'a>>) {
    let (mut collector, mut stacks) = (Collector::default(), vec![]);
    for positions in cases {
        let case = Case::new(request, &request.cells[positions[0]]);
        stage(&mut collector, request.options, Some(positions), |check, out| {
            if let Check::Cell(check) = check {
                check(&case, out);
            }
        });
        stacks
            .extend(case.rehearsal.deployments.into_iter().filter_map(|it| Some((it.template?, positions.as_slice()))));
    }
    (collector, stacks)
}

/// Runs the validators that are not suppressed. `run` picks those of its own stage.
fn stage(
    collector: &mut Collector,
    options: &Options,
    cells: Option<&[usize]>,
    run: impl Fn(&Check, &mut Findings<'_>),
) {
    for (kind, check) in VALIDATORS.iter().filter(|(kind, _)| !options.suppress.iter().any(|it| it.covers(kind))) {
        let mut out = collector.about(kind, cells);
        if let Err(fault) = guarded(|| run(check, &mut out)) {
            out.error(fault);
        }
    }
}
