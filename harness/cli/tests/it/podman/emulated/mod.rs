//! The emulated target, through the binary.

mod agreement;
mod clusters;
mod projects;
mod sandbox;
mod stacks;

use shakedown_journal::Cause;

use super::leftovers;
use crate::project::{Project, Ran};

const RUN: &str = "run -c suite.yaml --target emulated";

/// Runs the project's suite, which must leave nothing.
fn run(project: &Project) -> Ran {
    let ran = project.run(RUN);
    assert_ne!(ran.status, 2, "{ran:?}");
    assert_eq!(leftovers(project), "", "{ran:?}");
    ran
}

/// Of each cell that did not pass, by the name of its test.
fn faults(project: &Project) -> Vec<(String, Cause, String)> {
    let cells = project.journal().cells.into_iter();
    let faults = cells.filter_map(|record| Some((record.verdict().1?, record.cell.test.to_string())));
    faults.map(|(fault, test)| (test.rsplit("::").next().unwrap().into(), fault.cause, fault.summary)).collect()
}
