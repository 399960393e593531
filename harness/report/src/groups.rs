//! Cells that went wrong in the same way.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};
use shakedown_journal::{Cause, Fault, Outcome};
use shakedown_suite::Test;

use crate::report::{DIMENSIONS, Entry};
use crate::text::{clip, plain};

pub(crate) struct Group<'a> {
    pub outcome: Outcome,
    /// Its first cell's.
    pub fault: &'a Fault,
    pub entries: Vec<&'a Entry<'a>>,
    /// `rhel9`, if its cells have something in common that sets them apart.
    pub shared: Option<String>,
}

impl<'a> Group<'a> {
    /// Its cells' summary, with `…` for each word in which they differ.
    pub fn title(&self) -> String {
        let others =
            self.entries.iter().filter_map(|entry| entry.fault.as_ref()).map(|it| &it.summary).unique().collect_vec();
        let is_common = |word: &&str| others.iter().all(|other| other.split(' ').contains(word));
        let words = self.fault.summary.split(' ').map(|word| Some(word).filter(is_common).unwrap_or("…"));
        words.dedup_by(|one, next| *one == "…" && *next == "…").join(" ")
    }

    /// The part of it that has this owner.
    pub fn owned_by(&self, owner: Option<&String>) -> Option<Self> {
        let entries = self.entries.iter().copied().filter(|entry| entry.record.owner.as_ref() == owner).collect_vec();
        Some(Self {
            outcome: self.outcome,
            fault: entries.first()?.fault.as_ref()?,
            shared: self.shared.clone(),
            entries,
        })
    }
}

/// Failures, then errors, flaky cells and skipped ones; among those the largest group first.
pub(crate) fn groups<'a>(entries: &'a [Entry<'a>]) -> Vec<Group<'a>> {
    let mut groups = IndexMap::new();
    for entry in entries {
        let Some(fault) = entry.fault.as_ref().filter(|_| entry.outcome != Outcome::Passed) else { continue };
        let also = match fault.cause {
            // Two steps can fail in the same words for different reasons. Two clusters seldom do.
            Cause::Step | Cause::Timeout => fault.location.as_ref(),
            // What the signature leaves out, such as an OS, is the very reason for a skip.
            Cause::NotApplicable | Cause::Lacking => Some(&fault.summary),
            _ => None,
        };
        let group = || Group { outcome: entry.outcome, fault, entries: vec![], shared: None };
        groups.entry((entry.outcome, signature(fault), also, entry.ticket())).or_insert_with(group).entries.push(entry);
    }
    let mut groups = groups.into_values().collect_vec();
    if groups.iter().any(|group| group.entries.len() > 1) {
        let census = CellCounts::of(entries);
        groups.iter_mut().for_each(|group| group.shared = census.shared(&group.entries));
    }
    let order = [Outcome::Failed, Outcome::Error, Outcome::Flaky, Outcome::Quarantined, Outcome::Skipped];
    groups.sort_by_key(|group| (order.iter().position(|&o| o == group.outcome), Reverse(group.entries.len())));
    groups
}

/// What stays the same when a fault happens again. Words with a digit are ids, places, types and measurements.
pub(crate) fn signature(fault: &Fault) -> String {
    format!("{}: {}", cause_name(fault.cause), clip(&steady(&fault.summary), 300))
}

/// The same for history, to which the exit status and the end of the output matter too. It follows a line break.
pub(crate) fn signature_with_output(fault: &Fault) -> String {
    let mut digest = Sha256::new();
    for fault in fault.all() {
        let status = fault.summary.rsplit_once(": exited ").and_then(|(_, rest)| rest.split(' ').next());
        digest.update(format!(
            "{}{status:?}{:?}",
            signature(fault),
            fault.more.output.iter().map(|it| steady(it)).collect_vec()
        ));
    }
    format!("{}\n{:02x}", signature(fault), digest.finalize().iter().take(6).format(""))
}

fn steady(text: &str) -> String {
    let text = plain(text);
    let words = text.split(|c: char| !c.is_alphanumeric() && !"._-".contains(c)).filter(|word| !word.is_empty());
    // `tmp.` is how mktemp begins a name.
    let varies = |word: &str| word.contains(|c: char| c.is_ascii_digit()) || word.starts_with("tmp.");
    words.map(|word| if varies(word) { "#" } else { word }).dedup().join(" ")
}

pub(crate) fn cause_name(cause: Cause) -> &'static str {
    match cause {
        Cause::Step => "step",
        Cause::Stack => "stack",
        Cause::Cluster => "cluster",
        Cause::Timeout => "timeout",
        Cause::Capacity => "capacity",
        Cause::Quota => "quota",
        Cause::SharedStack => "shared stack",
        Cause::Connection => "connection",
        Cause::Infrastructure => "infrastructure",
        Cause::Input => "input",
        Cause::Interrupted => "interrupted",
        Cause::NotApplicable => "not applicable",
        Cause::Lacking => "lacking",
    }
}

/// Where to look first.
pub(crate) fn blame(cause: Cause) -> &'static str {
    match cause {
        Cause::Step | Cause::Stack | Cause::Cluster | Cause::Timeout => "product",
        Cause::Capacity | Cause::Quota | Cause::SharedStack | Cause::Connection | Cause::Infrastructure => {
            "infrastructure"
        }
        Cause::Input | Cause::NotApplicable => "scenario",
        Cause::Interrupted => "interruption",
        Cause::Lacking => "target",
    }
}

/// How many cells there are in a test or in the run, and how many of them have each value of each dimension.
struct CellCounts<'a>(HashMap<Option<&'a Test>, (usize, ValueCounts<'a>)>);
type ValueCounts<'a> = HashMap<(&'a str, Cow<'a, str>), usize>;

impl<'a> CellCounts<'a> {
    fn of(entries: &[Entry<'a>]) -> Self {
        let mut census = HashMap::<_, (usize, ValueCounts)>::new();
        for entry in entries {
            for among in [None, Some(&*entry.record.cell.test)] {
                let (cells, values) = census.entry(among).or_default();
                *cells += 1;
                entry.dimensions().for_each(|value| *values.entry(value).or_default() += 1);
            }
        }
        Self(census)
    }

    fn shared(&self, entries: &[&Entry<'a>]) -> Option<String> {
        let [first, _, ..] = entries else { return None };
        let one_test = entries.iter().map(|entry| &entry.record.cell.test).all_equal();
        let (cells, values) = &self.0[&one_test.then_some(&*first.record.cell.test)];
        // That all failures use Slurm says nothing when nearly all cells do.
        let telling = |value: &(_, _)| {
            let share = values[value] as f64 / *cells as f64;
            let unlikely = share < 0.9 && share.powf(entries.len() as f64) <= 0.1;
            share < 1.0 && (unlikely || values[value] == entries.len())
        };
        let common = first.dimensions().filter(|value| entries.iter().all(|e| e.dimensions().contains(value)));
        let word = |(name, value): (_, Cow<str>)| match name {
            "region" => format!("in {value}"),
            "feature" => format!("tests of {value}"),
            _ if DIMENSIONS.contains(&name) => value.into_owned(),
            _ => format!("{name} {value}"),
        };
        let words =
            common.filter(telling).sorted_by_key(|value| (value.0 == "feature", values[value])).map(word).join(", ");
        (!words.is_empty()).then_some(words)
    }
}
