//! Nothing that a suite says is lost, and each test has a scenario that is sound for its cells.

use shakedown_input::Diagnostic;

use crate::collector::Findings;
use crate::request::{Case, Request};

pub(super) fn soundness(case: &Case<'_>, out: &mut Findings<'_>) {
    for fault in case.request.scenarios.faults(&case.cell.test).iter().chain(&case.rehearsal.problems) {
        out.error(Diagnostic { location: fault.location.clone().or_else(|| case.locate(None)), ..fault.clone() });
    }
}

pub(super) fn repeated_keys(request: &Request<'_>, out: &mut Findings<'_>) {
    for key in request.suite.iter().flat_map(|suite| &suite.overridden) {
        let fault = Diagnostic::new(format!("`{key}` stands again further down, so this value is not used"));
        out.warn(fault.at(&key.location).help("remove one of the two, or start a new entry with `- `"));
    }
}

pub(super) fn watches(case: &Case<'_>, out: &mut Findings<'_>) {
    for watch in case
        .scenario
        .iter()
        .flat_map(|scenario| &scenario.watches)
        .filter(|watch| !watch.matches_a_file(&case.request.project.root))
    {
        let fault =
            Diagnostic::new(format!("`{watch}` in `watches` matches no file, so no change can select the test"));
        out.warn(fault.at(&watch.location).help("write it from the working directory or the repository's root"));
    }
}
