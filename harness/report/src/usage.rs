//! The instance-hours of a run.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use shakedown_journal::{Fate, Resource, ResourceRecord, Run};

use crate::report::{Report, between};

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

pub(crate) fn by_type<'a>(report: &Report<'a>) -> BTreeMap<&'a str, Hours> {
    let mut usage = BTreeMap::<_, Hours>::new();
    for entry in &report.entries {
        for attempt in &entry.record.attempts {
            for (instance_type, &count) in &attempt.site.instances {
                let hours = usage.entry(instance_type.as_str()).or_default();
                let kind = if attempt.site.reserved { &mut hours.seated } else { &mut hours.unreserved };
                *kind += f64::from(count) * entry.duration_of(attempt).as_secs_f64() / 3600.0;
            }
        }
    }
    for (_, run) in &report.runs {
        for record in &run.resources {
            let (Resource::Reservation { instance_type, count, .. }, Some(created)) =
                (&record.resource, record.created)
            else {
                continue;
            };
            let counts = [(created, *count)].into_iter().chain(record.resized.iter().copied());
            let held = |((from, count), (to, _))| f64::from(count) * between(from, to).as_secs_f64() / 3600.0;
            usage.entry(instance_type).or_default().held +=
                counts.chain([(end_of(record, run), 0)]).tuple_windows().map(held).sum::<f64>();
        }
    }
    usage
}

pub(crate) fn total(report: &Report) -> f64 {
    by_type(report).values().fold(0.0, |sum, hours| sum + hours.total())
}

/// When it was removed, or else the last time that it is known to have stood.
pub(crate) fn end_of(record: &ResourceRecord, run: &Run) -> Timestamp {
    if let Fate::Removed(at) = record.fate { at } else { run.last_seen }
}
