//! Applies the settings' owners and quarantines to the cells of a run.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use shakedown_journal::{Quarantine, RunPolicy};
use shakedown_suite::{Cell, Selection, Variants};

use super::{Launch, Selected};
use crate::refusal::Result;

impl Launch {
    pub(super) fn policy(
        &self,
        Selected { cells, scenarios, .. }: &Selected,
        partial: Option<String>,
    ) -> Result<RunPolicy> {
        let mut owner_of: Vec<_> =
            cells.iter().map(|cell| scenarios.get(&cell.test).and_then(|it| it.owner.as_ref())).collect();
        for (glob, owner) in self.settings.owners.iter().rev() {
            positions(glob, cells)?.into_iter().for_each(|position| owner_of[position] = Some(owner));
        }
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (position, owner) in owner_of.into_iter().enumerate() {
            owner.into_iter().for_each(|owner| owners.entry(owner.clone()).or_default().push(position));
        }
        let (today, mut quarantine) = (TimeZone::UTC.to_datetime(Timestamp::now()).date(), vec![]);
        for entry in &self.settings.quarantine {
            let (ticket, until) = (entry.ticket.clone(), entry.until);
            quarantine.push(Quarantine {
                ticket,
                until,
                is_expired: until < today,
                cells: positions(&entry.cells, cells)?,
            });
        }
        let (prices, accepts_metrics) = (self.settings.prices.clone(), self.options.accept_metrics);
        Ok(RunPolicy { prices, owners, quarantine, accepts_metrics, partial })
    }
}

/// Of the cells that an id, a name or a glob selects.
fn positions(pattern: &str, cells: &[Cell]) -> Result<Vec<usize>> {
    let chosen =
        Selection { patterns: vec![pattern.into()], ..Selection::default() }.apply(cells, Variants::Applied)?;
    let ids: HashSet<_> = chosen.iter().map(|cell| &cell.id).collect();
    Ok((0..cells.len()).filter(|position| ids.contains(&cells[*position].id)).collect())
}
