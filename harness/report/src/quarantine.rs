//! What reports say of the entries of the quarantine.

use itertools::Itertools;
use shakedown_journal::{Quarantine, Run};

use crate::report::{Entry, Report};
use crate::text::count;

fn of_cells_that_ran<'a>(run: &&'a Run) -> impl Iterator<Item = &'a Quarantine> + use<'a> {
    run.info.policy.quarantine.iter().filter(|entry| !entry.cells.is_empty())
}

/// Each turns the run red.
pub(crate) fn expired(runs: &[&Run]) -> Vec<String> {
    let entries = runs.iter().flat_map(of_cells_that_ran).filter(|entry| entry.is_expired);
    let line = |it: &Quarantine| {
        format!("the quarantine {} expired on {}: remove it, or give it a later day", it.ticket, it.until)
    };
    entries.map(line).unique().collect()
}

/// The count, and the entries whose cells all pass. Nothing if the settings have no quarantine.
pub(crate) fn remarks(report: &Report) -> Vec<String> {
    if report.runs.iter().all(|(_, run)| run.info.policy.quarantine.is_empty()) {
        return vec![];
    }
    let covered = |entry: &Entry<'_>| {
        let covering =
            entry.run.info.policy.quarantine.iter().filter(|it| it.cells.binary_search(&entry.record.index).is_ok());
        let passes = entry.outcome == shakedown_journal::Outcome::Passed && !entry.is_partial();
        covering.map(|it| (it.ticket.clone(), passes)).collect_vec()
    };
    let by_ticket = report.entries.iter().flat_map(covered).into_group_map().into_iter().sorted();
    let idle = by_ticket.filter(|(_, passes)| !passes.contains(&false));
    let idle = idle.map(|(ticket, cells)| {
        format!("The quarantine {ticket} may be over: its {} passed.", count(cells.len(), "cell"))
    });
    [format!("Quarantined: {}.", count(report.counts.quarantined, "cell"))].into_iter().chain(idle).collect()
}
