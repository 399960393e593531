//! The real scheduler on a simulated clock, in a world where every cell passes and the first region has the capacity.

mod bound;
mod meter;

use std::collections::BTreeMap;
use std::time::Duration;

pub use bound::{Bottleneck, LowerBound};
use meter::Meter;
pub use meter::Usage;

use crate::{Action, CellId, Demand, Event, Limits, Scheduler, Verdict};

/// How long a call about a reservation takes.
const CALL: Duration = Duration::from_secs(5);

/// How long a cell really takes, which the scheduler is not told.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// The first part of `run`, in which it holds its seats but has no instances in them yet.
    pub setup: Duration,
    /// From its start to its verdict.
    pub run: Duration,
    pub teardown: Duration,
}

impl Timing {
    /// A cluster takes about nine minutes to come up and five to go. A cell too short for that is scaled down.
    pub fn typical(run: Duration) -> Self {
        Self { setup: Duration::from_mins(9).min(run * 3 / 5), run, teardown: Duration::from_mins(5).min(run / 3) }
    }
}

#[derive(Clone, Debug)]
pub struct Forecast {
    /// Until the last teardown is over.
    pub duration: Duration,
    pub peak_instances: u64,
    /// By instance type.
    pub usage: BTreeMap<String, Usage>,
    /// The longest time for which a hold had a seat without a cell.
    pub longest_idle: Duration,
    /// What sets the run's length. `None` without cells.
    pub bound: Option<LowerBound>,
}

enum SimulatedEvent {
    Launch(CellId),
    Tell(Event),
}

/// `timings` has one entry for each demand.
pub fn forecast(demands: &[Demand], limits: &Limits, timings: &[Timing]) -> Forecast {
    let mut scheduler = Scheduler::new(demands.to_vec(), limits.clone());
    let mut meter = Meter::new(demands);
    let mut regions = vec![None; demands.len()];
    let mut agenda = BTreeMap::from([((Duration::ZERO, 0), SimulatedEvent::Tell(Event::Tick))]);
    let mut planned = 0u64;
    let mut now = Duration::ZERO;
    loop {
        let wake = scheduler.next_wake().filter(|&wake| agenda.keys().next().is_none_or(|&(time, _)| wake < time));
        let next = wake.map(|wake| ((wake, 0), SimulatedEvent::Tell(Event::Tick))).or_else(|| agenda.pop_first());
        let Some(((time, _), moment)) = next else { break };
        now = time;
        let event = match moment {
            SimulatedEvent::Launch(cell) => {
                meter.launch(now, cell);
                continue;
            }
            SimulatedEvent::Tell(event) => event,
        };
        meter.event(now, &event);
        let mut plan = |after: Duration, moment| {
            planned += 1;
            agenda.insert((now + after, planned), moment);
        };
        for action in scheduler.handle(now, event) {
            meter.action(now, &action);
            match action {
                Action::Reserve { hold, mut regions, .. } => {
                    let region = regions.swap_remove(0);
                    plan(CALL, SimulatedEvent::Tell(Event::Reserved { hold, zone: region.clone(), region }));
                }
                Action::Modify { hold, counts, .. } => {
                    plan(CALL, SimulatedEvent::Tell(Event::Modified { hold, counts, confirmed: true }));
                }
                Action::Cancel { hold } => plan(CALL, SimulatedEvent::Tell(Event::Cancelled { hold })),
                Action::Start { cell, region, .. } => {
                    let Timing { setup, run, teardown } = timings[cell];
                    regions[cell] = Some(region);
                    plan(setup.min(run), SimulatedEvent::Launch(cell));
                    plan(run, SimulatedEvent::Tell(Event::Ended { cell, verdict: Verdict::Fine }));
                    plan(run + teardown, SimulatedEvent::Tell(Event::Vacated { cell, instances_gone: true }));
                }
                Action::Finish { .. } | Action::Halt => {}
            }
        }
    }
    let Meter { peak_instances, usage, longest_idle, .. } = meter;
    Forecast {
        duration: now,
        peak_instances,
        usage,
        longest_idle,
        bound: bound::largest(demands, limits, timings, &regions),
    }
}
