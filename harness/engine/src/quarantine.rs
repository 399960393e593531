//! Excuses the failures that the settings know of.

use shakedown_journal::{Fault, Outcome};

use crate::attempt::AttemptContext;

/// Gives the fault a ticket if each of the attempt's faults is a failure that a quarantine of the cell matches.
pub(crate) fn excuse(attempt: &AttemptContext, mut fault: Fault) -> Fault {
    let engine = &attempt.engine;
    fault.more.ticket = engine.journal.with_run(|run| {
        let entries = run.info.policy.quarantine.iter().zip(&engine.options.quarantine_patterns);
        let in_force: Vec<_> = entries.filter(|(it, _)| !it.is_expired && it.cells.contains(&attempt.index)).collect();
        let ticket = |fault: &Fault| {
            // A command's detail quotes its script, which has the words of every way in which it can fail.
            let body =
                if fault.more.output.is_empty() { std::slice::from_ref(&fault.detail) } else { &fault.more.output };
            let matching =
                in_force.iter().find(|(_, it)| body.iter().chain([&fault.summary]).any(|text| it.is_match(text)));
            Some(matching.filter(|_| fault.outcome() == Outcome::Failed)?.0.ticket.clone())
        };
        fault.all().map(ticket).collect::<Option<Vec<_>>>()?.into_iter().next()
    });
    fault
}
