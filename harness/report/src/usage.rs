//! The instance-hours of a run.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{Fate, Resource, ResourceRecord, Run};

use crate::report::{Entry, Report, between};

/// Of one instance type. Cells count with their peak for as long as they ran, so these are upper bounds.
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub(crate) struct Hours {
    pub unreserved: f64,
    /// Seats that reservations held, which are paid for whether they are taken or not.
    pub held: f64,
    pub seated: f64,
}

impl Hours {
    /// Seats in a capacity block are taken without being held by the run.
    pub fn total(&self) -> f64 {
        self.unreserved + self.held.max(self.seated)
    }
}

/// Of all its attempts, by instance type.
pub(crate) fn of_cell<'a>(entry: &Entry<'a>) -> BTreeMap<&'a str, Hours> {
    let mut usage = BTreeMap::<_, Hours>::new();
    for entry in entry.others.iter().chain([entry]) {
        for attempt in &entry.record.attempts {
            for (instance_type, &count) in &attempt.site.instances {
                let hours = usage.entry(instance_type.as_str()).or_default();
                let kind = if attempt.site.reserved { &mut hours.seated } else { &mut hours.unreserved };
                *kind += f64::from(count) * entry.duration_of(attempt).as_secs_f64() / 3600.0;
            }
        }
    }
    usage
}

/// A reservation's instance type, and the seat-hours that it held.
pub(crate) fn of_reservation<'a>(record: &'a ResourceRecord, run: &Run) -> Option<(&'a str, Hours)> {
    let Resource::Reservation { instance_type, count, .. } = &record.resource else { return None };
    let counts = [(record.created?, *count)].into_iter().chain(record.resized.iter().copied());
    let held = |((from, count), (to, _))| f64::from(count) * between(from, to).as_secs_f64() / 3600.0;
    let held = counts.chain([(end_of(record, run), 0)]).tuple_windows().map(held).sum();
    Some((instance_type, Hours { held, ..Hours::default() }))
}

fn by_type<'a>(report: &Report<'a>) -> BTreeMap<&'a str, Hours> {
    let reserved =
        report.runs.iter().flat_map(|&(_, run)| run.resources.iter().filter_map(|it| of_reservation(it, run)));
    let mut usage = BTreeMap::<_, Hours>::new();
    for (instance_type, Hours { unreserved, held, seated }) in report.entries.iter().flat_map(of_cell).chain(reserved) {
        let sum = usage.entry(instance_type).or_default();
        *sum = Hours { unreserved: sum.unreserved + unreserved, held: sum.held + held, seated: sum.seated + seated };
    }
    usage
}

pub(crate) fn total(report: &Report) -> f64 {
    by_type(report).values().fold(0.0, |sum, hours| sum + hours.total())
}

pub(crate) fn prices<'a>(report: &Report<'a>) -> BTreeMap<&'a str, f64> {
    report
        .runs
        .iter()
        .flat_map(|&(_, run)| &run.info.policy.prices)
        .map(|(name, price)| (name.as_str(), *price))
        .collect()
}

/// `, or $12.30`, if any of its types has a price.
pub(crate) fn cost(report: &Report) -> Option<String> {
    let (prices, usage) = (prices(report), by_type(report));
    let dollars =
        usage.iter().filter_map(|(name, hours)| Some(prices.get(name)? * hours.total())).reduce(|a, b| a + b)?;
    let unpriced = usage.keys().filter(|name| !prices.contains_key(*name)).join(", ");
    Some(format!(
        ", or ${dollars:.2}{}{unpriced}",
        if unpriced.is_empty() { "" } else { " without the types that have no price: " }
    ))
}

/// When it was removed, or else the last time that it is known to have stood.
pub(crate) fn end_of(record: &ResourceRecord, run: &Run) -> Timestamp {
    if let Fate::Removed(at) = record.fate { at } else { run.last_seen }
}
