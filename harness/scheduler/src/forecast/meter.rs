//! Adds up the hours of instances and seats in a simulated run.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::izip;

use crate::need::Need;
use crate::seats::{Load, Seats, covers};
use crate::{Action, CellId, Demand, Event, HoldId, HoldPart};

/// The hours of one instance type. A cell counts at its peak from the end of its set-up to the end of its teardown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Usage {
    /// Seats held, whether filled or not.
    pub reserved: f64,
    /// Instances, whether in a seat or not.
    pub used: f64,
    /// Seats whose cell was still being set up.
    pub idle_in_setup: f64,
    /// Seats without a cell.
    pub idle_without_cell: f64,
}

impl Usage {
    pub fn idle(&self) -> f64 {
        self.idle_in_setup + self.idle_without_cell
    }

    /// A seat is billed as an instance while it is empty.
    pub fn billed(&self) -> f64 {
        self.used + self.idle()
    }
}

struct HoldMeter {
    parts: Vec<HoldPart>,
    counts: Vec<u64>,
    /// The cells that have started on it, and those that have launched their instances. `None` before the first.
    loads: Option<(Load, Load)>,
    read_at: Duration,
    idle_for: Duration,
}

impl HoldMeter {
    fn seated_and_launched(&self) -> (Vec<u64>, Vec<u64>) {
        let none = || (vec![0; self.parts.len()], vec![0; self.parts.len()]);
        self.loads.as_ref().map_or_else(none, |(seated, launched)| (seated.counts(), launched.counts()))
    }
}

pub(super) struct Meter<'a> {
    demands: &'a [Demand],
    holds: BTreeMap<HoldId, HoldMeter>,
    seated: BTreeMap<CellId, (HoldId, Seats)>,
    launched_at: Vec<Duration>,
    instances: u64,
    pub peak_instances: u64,
    pub usage: BTreeMap<String, Usage>,
    pub longest_idle: Duration,
}

impl<'a> Meter<'a> {
    pub fn new(demands: &'a [Demand]) -> Self {
        Self {
            demands,
            holds: BTreeMap::new(),
            seated: BTreeMap::new(),
            launched_at: vec![Duration::ZERO; demands.len()],
            instances: 0,
            peak_instances: 0,
            usage: BTreeMap::new(),
            longest_idle: Duration::ZERO,
        }
    }

    pub fn action(&mut self, now: Duration, action: &Action) {
        match action {
            Action::Reserve { hold, parts, .. } => {
                let (parts, counts) = (parts.clone(), vec![0; parts.len()]);
                self.holds
                    .insert(*hold, HoldMeter { parts, counts, loads: None, read_at: now, idle_for: Duration::ZERO });
            }
            &Action::Start { cell, hold: Some(hold), .. } => {
                let Some(Need { parts, seats, .. }) = Need::of(&self.demands[cell]) else { return };
                let empty = || (Load::empty(&parts), Load::empty(&parts));
                self.change(now, hold, |meter| meter.loads.get_or_insert_with(empty).0.add(&seats));
                self.seated.insert(cell, (hold, seats));
            }
            _ => {}
        }
    }

    pub fn launch(&mut self, now: Duration, cell: CellId) {
        self.launched_at[cell] = now;
        self.instances += self.unseated(cell).iter().map(|(_, count)| count).sum::<u64>();
        if let Some((hold, seats)) = self.seated.get(&cell).cloned() {
            self.change(now, hold, |meter| meter.loads.iter_mut().for_each(|(_, launched)| launched.add(&seats)));
        }
        self.peak_instances = self.peak_instances.max(self.instances);
    }

    pub fn event(&mut self, now: Duration, event: &Event) {
        match *event {
            Event::Reserved { hold, .. } => {
                self.change(now, hold, |meter| {
                    meter.counts = meter.parts.iter().map(|part| part.count.into()).collect()
                });
            }
            Event::Modified { hold, ref counts, .. } => {
                self.change(now, hold, |meter| meter.counts = counts.iter().map(|&count| count.into()).collect());
            }
            Event::Cancelled { hold } => {
                self.change(now, hold, |_| ());
                self.holds.remove(&hold);
            }
            Event::Vacated { cell, .. } => self.vacate(now, cell),
            _ => {}
        }
    }

    fn vacate(&mut self, now: Duration, cell: CellId) {
        for (name, count) in self.unseated(cell) {
            self.instances -= count;
            self.usage.entry(name.clone()).or_default().used += hours(now - self.launched_at[cell]) * count as f64;
        }
        if let Some((hold, seats)) = self.seated.remove(&cell) {
            let loads = |meter: &mut HoldMeter| {
                meter.loads.iter_mut().flat_map(|(a, b)| [a, b]).for_each(|load| load.remove(&seats));
            };
            self.change(now, hold, loads);
        }
    }

    /// The cell's instances outside its hold. A cluster of unknown peak counts as one instance.
    fn unseated(&self, cell: CellId) -> Vec<(&'a String, u64)> {
        let demand = &self.demands[cell];
        let mut instances: Vec<_> = match &demand.peak {
            Some(peak) => peak.iter().map(|(name, &count)| (name, count.into())).collect(),
            None => demand.instance.iter().filter(|_| demand.has_cluster).map(|name| (name, 1)).collect(),
        };
        let parts =
            self.seated.get(&cell).and_then(|(hold, _)| self.holds.get(hold)).map_or(&[][..], |hold| &hold.parts);
        instances.retain(|(name, count)| *count > 0 && parts.iter().all(|part| part.instance_type != **name));
        instances
    }

    /// Books the time since the hold last changed, and then changes it.
    fn change(&mut self, now: Duration, hold: HoldId, change: impl FnOnce(&mut HoldMeter)) {
        let Some(meter) = self.holds.get_mut(&hold) else { return };
        let elapsed = now - std::mem::replace(&mut meter.read_at, now);
        let (seated, launched) = meter.seated_and_launched();
        for (part, &held, &seated, &launched) in izip!(&meter.parts, &meter.counts, &seated, &launched) {
            let usage = self.usage.entry(part.instance_type.clone()).or_default();
            usage.reserved += hours(elapsed) * held as f64;
            usage.used += hours(elapsed) * launched as f64;
            usage.idle_in_setup += hours(elapsed) * (seated - launched) as f64;
            usage.idle_without_cell += hours(elapsed) * (held - seated) as f64;
        }
        let blocks_only = meter.parts.iter().all(HoldPart::is_block);
        meter.idle_for =
            if blocks_only || covers(&seated, &meter.counts) { Duration::ZERO } else { meter.idle_for + elapsed };
        self.longest_idle = self.longest_idle.max(meter.idle_for);
        change(meter);
        self.instances =
            self.instances + meter.seated_and_launched().1.iter().sum::<u64>() - launched.iter().sum::<u64>();
    }
}

fn hours(time: Duration) -> f64 {
    time.as_secs_f64() / 3600.0
}
