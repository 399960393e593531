//! Answers the scheduler's actions as an engine would, and panics when one breaks a promise.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use shakedown_scheduler::*;
use shakedown_suite::{Platform, ReservationKind};

use crate::demands::mins;

type Capacity = dyn FnMut(&str, &[HoldPart]) -> bool;
type Attempts = dyn FnMut(CellId, &Demand) -> Attempt;

/// How the world behaves. By default everything works, and a cell takes as long as its estimate.
pub struct Script {
    pub latency: Box<dyn FnMut() -> Duration>,
    /// Whether the region has the parts.
    pub capacity: Box<Capacity>,
    pub grows: Box<dyn FnMut(Duration) -> bool>,
    pub shrinks: Box<dyn FnMut(Duration) -> bool>,
    pub extends: Box<dyn FnMut(Duration) -> bool>,
    pub attempt: Box<Attempts>,
    pub stop_at: Option<Duration>,
}

pub struct Attempt {
    pub run: Duration,
    pub teardown: Duration,
    pub verdict: Verdict,
    pub instances_gone: bool,
}

pub fn passing(demand: &Demand) -> Attempt {
    Attempt { run: demand.estimate, teardown: mins(5), verdict: Verdict::Fine, instances_gone: true }
}

impl Default for Script {
    fn default() -> Self {
        Self {
            latency: Box::new(|| Duration::from_secs(1)),
            capacity: Box::new(|_, _| true),
            grows: Box::new(|_| true),
            shrinks: Box::new(|_| true),
            extends: Box::new(|_| true),
            attempt: Box::new(|_, demand| passing(demand)),
            stop_at: None,
        }
    }
}

#[derive(Debug)]
pub struct Started {
    pub at: Duration,
    pub cell: CellId,
    pub region: String,
    pub hold: Option<HoldId>,
    pub other_zone: bool,
}

#[derive(Default)]
pub struct Story {
    pub actions: Vec<(Duration, Action)>,
    pub starts: Vec<Started>,
    pub finishes: BTreeMap<CellId, Finish>,
    /// The counts of each hold that arrived, each time that they changed.
    pub sizes: BTreeMap<HoldId, Vec<Vec<u32>>>,
    pub most_running: usize,
    /// The longest that a hold had a seat without a cell.
    pub longest_idle: Duration,
    pub end: Duration,
}

impl Story {
    pub fn reserves(&self) -> Vec<(&[HoldPart], &[String])> {
        fn reserve((_, action): &(Duration, Action)) -> Option<(&[HoldPart], &[String])> {
            if let Action::Reserve { parts, regions, .. } = action { Some((parts, regions)) } else { None }
        }
        self.actions.iter().filter_map(reserve).collect()
    }

    /// The sizes that a hold of one part went through.
    pub fn size(&self, hold: HoldId) -> Vec<u32> {
        self.sizes[&hold].iter().map(|counts| counts[0]).collect()
    }

    pub fn order(&self) -> Vec<CellId> {
        self.starts.iter().map(|start| start.cell).collect()
    }

    pub fn start_minutes(&self) -> Vec<u64> {
        self.starts.iter().map(|start| start.at.as_secs() / 60).collect()
    }

    pub fn time_of(&self, such: impl Fn(&Action) -> bool) -> Option<Duration> {
        self.actions.iter().find(|(_, action)| such(action)).map(|(time, _)| *time)
    }
}

struct Hold {
    parts: Vec<HoldPart>,
    region: Option<String>,
    until: Duration,
    /// The end date asked for by the call in flight.
    asked_until: Option<Duration>,
    /// The least that each part may have, whichever way that call ends.
    least: Vec<u32>,
    busy: bool,
    cancelled: bool,
    idle_since: Option<Duration>,
}

struct Present {
    region: String,
    hold: Option<HoldId>,
    running: bool,
}

struct World<'a> {
    demands: &'a [Demand],
    limits: &'a Limits,
    script: Script,
    now: Duration,
    agenda: BTreeMap<(Duration, usize), Event>,
    planned: usize,
    holds: BTreeMap<HoldId, Hold>,
    hold_ids: BTreeSet<HoldId>,
    present: BTreeMap<CellId, Present>,
    attempts: Vec<usize>,
    /// Kept instances: each region has one zone.
    kept: BTreeMap<(String, String, Platform), u32>,
    stopped: bool,
    story: Story,
}

pub fn run(demands: &[Demand], limits: &Limits, script: Script) -> Story {
    let mut scheduler = Scheduler::new(demands.to_vec(), limits.clone());
    let mut world = World {
        demands,
        limits,
        now: Duration::ZERO,
        agenda: BTreeMap::new(),
        planned: 0,
        holds: BTreeMap::new(),
        hold_ids: BTreeSet::new(),
        present: BTreeMap::new(),
        attempts: vec![0; demands.len()],
        kept: BTreeMap::new(),
        stopped: false,
        story: Story::default(),
        script,
    };
    if let Some(time) = world.script.stop_at {
        world.plan(time, Event::Stop);
    }
    world.plan(Duration::ZERO, Event::Tick);
    while !scheduler.is_done() {
        let wake =
            scheduler.next_wake().filter(|&wake| world.agenda.keys().next().is_none_or(|&(time, _)| wake < time));
        let next = wake.map(|wake| ((wake, 0), Event::Tick)).or_else(|| world.agenda.pop_first());
        let ((now, _), event) = next.expect("the run hangs");
        assert!(now >= world.now && now < Duration::from_hours(10_000), "the run never ends");
        world.now = now;
        world.apply(&event);
        scheduler.handle(now, event).into_iter().for_each(|action| world.perform(action));
        assert!(scheduler.next_wake().is_none_or(|wake| wake > now), "the scheduler spins");
        world.watch_holds();
    }
    assert_eq!(world.story.finishes.len(), demands.len(), "a cell was never finished");
    assert!(world.holds.is_empty() && world.present.is_empty(), "done, but something is left");
    Story { end: world.now, ..world.story }
}

impl World<'_> {
    fn plan(&mut self, after: Duration, event: Event) {
        self.planned += 1;
        self.agenda.insert((self.now + after, self.planned), event);
    }

    fn answer(&mut self, event: Event) {
        let latency = (self.script.latency)();
        self.plan(latency, event);
    }

    fn apply(&mut self, event: &Event) {
        match event {
            Event::Tick => {}
            Event::Stop => self.stopped = true,
            Event::NotReserved { hold } | Event::Cancelled { hold } => drop(self.holds.remove(hold)),
            Event::Reserved { hold: id, region, .. } => {
                let hold = self.holds.get_mut(id).unwrap();
                (hold.region, hold.busy) = (Some(region.clone()), false);
                self.story.sizes.insert(*id, vec![hold.least.clone()]);
            }
            Event::Modified { hold: id, counts, confirmed } => {
                let hold = self.holds.get_mut(id).unwrap();
                hold.parts.iter_mut().zip(counts).for_each(|(part, &count)| part.count = count);
                hold.until = hold.asked_until.take().filter(|_| *confirmed).unwrap_or(hold.until);
                (hold.least, hold.busy) = (counts.clone(), false);
                let sizes = self.story.sizes.get_mut(id).unwrap();
                sizes.push(counts.clone());
                sizes.dedup();
            }
            Event::Ended { cell, .. } => self.present.get_mut(cell).unwrap().running = false,
            Event::Vacated { cell, instances_gone } => {
                let Present { region, hold, .. } = self.present.remove(cell).unwrap();
                let demand = &self.demands[*cell];
                let parts = hold.and_then(|hold| self.holds.get(&hold)).filter(|_| !instances_gone);
                for part in parts.iter().flat_map(|hold| &hold.parts).filter(|part| !is_block(part)) {
                    let kept = self.kept.entry((region.clone(), part.instance_type.clone(), part.platform));
                    *kept.or_default() += seats(demand, part).unwrap_or(1);
                }
            }
        }
    }

    fn perform(&mut self, action: Action) {
        self.story.actions.push((self.now, action.clone()));
        match action {
            Action::Reserve { hold, parts, regions, until, .. } => self.reserve(hold, parts, &regions, until),
            Action::Modify { hold, counts, until } => self.modify(hold, &counts, until),
            Action::Cancel { hold: id } => {
                let hold = self.holds.get_mut(&id).expect("cancels a hold that does not exist");
                assert!(!hold.busy, "two actions in flight");
                let abandons = self.present.values().any(|cell| cell.hold == Some(id));
                assert!(!abandons || self.stopped, "cancels a hold that is in use");
                (hold.busy, hold.cancelled) = (true, true);
                self.answer(Event::Cancelled { hold: id });
            }
            Action::Start { cell, region, hold, other_zone } => {
                self.start(Started { at: self.now, cell, region, hold, other_zone });
            }
            Action::Finish { cell, why } => {
                assert!(self.story.finishes.insert(cell, why).is_none(), "finishes a cell twice");
                assert!(!self.present.get(&cell).is_some_and(|cell| cell.running), "finishes a running cell");
                assert_eq!(why == Finish::Attempted, self.attempts[cell] > 0);
                assert!(why != Finish::Stopped || self.stopped);
            }
            Action::Halt => assert!(!std::mem::replace(&mut self.stopped, true), "halts a run that has stopped"),
        }
    }

    fn running_in(&self, region: &str) -> usize {
        self.present.values().filter(|cell| cell.running && cell.region == region).count()
    }

    fn reserve(&mut self, id: HoldId, parts: Vec<HoldPart>, regions: &[String], until: Duration) {
        assert!(self.limits.reserves && !self.stopped && self.hold_ids.insert(id) && !regions.is_empty());
        assert!(parts.iter().all(|part| part.count > 0));
        assert!(regions.iter().all(|region| self.running_in(region) < self.limits.per_region), "seeks without a slot");
        for block in parts.iter().filter(|part| is_block(part)) {
            let same = |part: &HoldPart| *part == HoldPart { count: part.count, ..block.clone() };
            assert!(!self.holds.values().flat_map(|hold| &hold.parts).any(same), "two holds may overrun one block");
        }
        let event = match regions.iter().find(|region| (self.script.capacity)(region, &parts)) {
            Some(region) => Event::Reserved { hold: id, region: region.clone(), zone: format!("{region}-1") },
            None => Event::NotReserved { hold: id },
        };
        self.answer(event);
        let least = parts.iter().map(|part| part.count).collect();
        let (region, asked_until, idle_since) = (None, None, None);
        let hold = Hold { parts, region, until, asked_until, least, busy: true, cancelled: false, idle_since };
        self.holds.insert(id, hold);
    }

    fn modify(&mut self, id: HoldId, asked: &[u32], until: Duration) {
        let (now, hold) = (self.now, self.holds.get_mut(&id).expect("modifies a hold that does not exist"));
        assert!(!hold.busy, "two actions in flight");
        assert!(!self.stopped && now < until && !hold.parts.iter().all(is_block));
        let (mut counts, mut confirmed) = (Vec::new(), until == hold.until || (self.script.extends)(now));
        for (part, &asked) in hold.parts.iter().zip(asked) {
            assert!(asked > 0 && (asked == part.count || !is_block(part)));
            let works = if asked > part.count { &mut self.script.grows } else { &mut self.script.shrinks };
            let worked = asked == part.count || works(now);
            counts.push(if worked { asked } else { asked.min(part.count) });
            confirmed &= worked;
        }
        hold.least = hold.least.iter().zip(asked).map(|(has, asked)| *has.min(asked)).collect();
        (hold.busy, hold.asked_until) = (true, Some(until));
        self.answer(Event::Modified { hold: id, counts, confirmed });
    }

    fn start(&mut self, start: Started) {
        let (cell, demand) = (start.cell, &self.demands[start.cell]);
        assert!(!self.stopped && !self.story.finishes.contains_key(&cell));
        assert!(demand.place.regions().contains(&start.region.as_str()));
        let present = Present { region: start.region.clone(), hold: start.hold, running: true };
        assert!(self.present.insert(cell, present).is_none(), "starts a cell that was not vacated");

        let running = self.present.values().filter(|cell| cell.running).count();
        let clusters = self.present.keys().filter(|&&cell| self.demands[cell].has_cluster).count();
        assert!(self.running_in(&start.region) <= self.limits.per_region, "exceeds -n");
        assert!(!self.limits.sequential || running == 1, "is not sequential");
        assert!(self.limits.clusters.is_none_or(|most| clusters <= most), "has too many clusters");
        self.story.most_running = self.story.most_running.max(running);

        let takes_seats = demand.peak.as_ref().is_none_or(|peak| peak.values().any(|&count| count > 0));
        let reserved = self.limits.reserves && demand.place.reservation().is_some() && takes_seats;
        assert_eq!(start.hold.is_some(), reserved, "runs unreserved");
        if let Some(id) = start.hold {
            let hold = &self.holds[&id];
            assert_eq!(hold.region.as_ref(), Some(&start.region));
            assert!(!hold.cancelled && self.now < hold.until, "starts on a lapsed hold");
            assert!(hold.parts.iter().any(|part| Some(&part.instance_type) == demand.instance.as_ref()));
            for (part, &least) in hold.parts.iter().zip(&hold.least) {
                assert_eq!(Some(part.platform), demand.platform);
                assert!(self.filled(id, part).0 <= least, "starts on a short hold");
            }
        }

        let Attempt { run, teardown, verdict, instances_gone } = (self.script.attempt)(cell, demand);
        self.attempts[cell] += 1;
        self.plan(run, Event::Ended { cell, verdict });
        self.plan(run + teardown, Event::Vacated { cell, instances_gone });
        self.story.starts.push(start);
    }

    /// The seats that are known to be filled, and whether a cell of unknown peak may fill the rest.
    fn filled(&self, id: HoldId, part: &HoldPart) -> (u32, bool) {
        let cells = self.present.iter().filter(|(_, cell)| cell.hold == Some(id));
        let peaks: Vec<_> = cells.map(|(&cell, _)| seats(&self.demands[cell], part)).collect();
        let key = (self.holds[&id].region.clone().unwrap(), part.instance_type.clone(), part.platform);
        let kept = self.kept.get(&key).filter(|_| !is_block(part)).unwrap_or(&0);
        (kept + peaks.iter().flatten().sum::<u32>(), peaks.contains(&None))
    }

    fn watch_holds(&mut self) {
        let arrived = self.holds.iter().filter(|(_, hold)| hold.region.is_some());
        let spare = |id, part: &HoldPart| matches!(self.filled(id, part), (seats, false) if seats < part.count && !is_block(part));
        let idle: Vec<_> = arrived.map(|(&id, hold)| (id, hold.parts.iter().any(|part| spare(id, part)))).collect();
        for (id, idle) in idle {
            let hold = self.holds.get_mut(&id).unwrap();
            assert!(!self.stopped || hold.busy, "keeps a hold after the stop");
            if let Some(since) = hold.idle_since {
                self.story.longest_idle = self.story.longest_idle.max(self.now - since);
            }
            hold.idle_since = idle.then(|| hold.idle_since.unwrap_or(self.now));
        }
    }
}

fn is_block(part: &HoldPart) -> bool {
    part.kind == ReservationKind::Block
}

fn seats(demand: &Demand, part: &HoldPart) -> Option<u32> {
    demand.peak.as_ref()?.get(&part.instance_type).copied()
}
