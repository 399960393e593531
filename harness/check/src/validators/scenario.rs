//! A test stands once in its suite, and has a scenario that is sound for its cells.

use shakedown_input::Diagnostic;

use crate::framework::{Case, Out};

pub(super) fn soundness(case: &Case<'_>, out: &mut Out<'_>) {
    for fault in case.request.scenarios.faults(&case.cell.test).iter().chain(&case.rehearsal.problems) {
        out.error(Diagnostic { location: fault.location.clone().or_else(|| case.locate(None)), ..fault.clone() });
    }
}

pub(super) fn repeated_test(case: &Case<'_>, out: &mut Out<'_>) {
    let replaced = case.request.suite.iter().flat_map(|suite| &suite.replaced);
    for test in replaced.filter(|test| test.value == *case.cell.test) {
        let fault = Diagnostic::new(format!("{test} stands again further down, so this entry's cells do not run"));
        out.warn(fault.at(&test.location).help("move its `dimensions` into the later entry"));
    }
}
