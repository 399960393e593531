//! Gives each cell of several runs once.

use std::path::Path;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_journal::{Outcome, Run};

use crate::report::Entry;

pub(crate) fn entries<'a>(runs: &[(&'a Path, &'a Run)]) -> Vec<Entry<'a>> {
    let all = runs.iter().sorted_by_key(|(_, run)| run.started).flat_map(|&(folder, run)| Entry::all(folder, run));
    if runs.len() == 1 {
        return all.collect();
    }
    let mut by_id = IndexMap::<_, Vec<_>>::new();
    all.for_each(|entry| by_id.entry(entry.id()).or_default().push(entry));
    by_id.into_values().filter_map(|entries| entries.into_iter().reduce(latest)).collect()
}

/// The later result counts, but only a whole verdict takes the place of a failure.
fn latest<'a>(earlier: Entry<'a>, mut later: Entry<'a>) -> Entry<'a> {
    let has_failed = matches!(earlier.outcome, Outcome::Failed | Outcome::Quarantined);
    let counts = match later.outcome {
        Outcome::Failed | Outcome::Quarantined => true,
        Outcome::Passed | Outcome::Flaky => !later.is_partial(),
        Outcome::Error | Outcome::Running => !has_failed,
        Outcome::Skipped => earlier.outcome == Outcome::Skipped,
    };
    if counts && later.outcome == Outcome::Passed && (has_failed || earlier.outcome == Outcome::Flaky) {
        (later.outcome, later.fault) = (Outcome::Flaky, earlier.fault.clone());
    }
    let (mut chosen, mut other) = if counts { (later, earlier) } else { (earlier, later) };
    chosen.others.append(&mut other.others);
    chosen.others.push(other);
    chosen
}
