//! What exists in the cloud, and the promises that are checked whenever that changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use shakedown_journal::{Cause, Event, Fault, Line, Resource};
use shakedown_suite::Platform;
use shakedown_target::{Block, Outputs, Removal, Result};
use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Look,
    Create,
    /// The wait for a stack or cluster to come up.
    Await,
    Modify,
    Remove,
    Command,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub op: Op,
    /// Such as `stack sd-one-3-base`, `reservation NAME in ZONE` or `first check of cell 2`.
    pub what: String,
    pub at: Duration,
}

impl Call {
    pub fn is(&self, op: Op, what: &str) -> bool {
        self.op == op && self.what.contains(what)
    }
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug)]
pub enum Luck {
    Usual,
    /// It takes this much longer, as when it is throttled.
    Slow(Duration),
    Refused(Cause),
    /// It takes effect, and fails.
    ReplyLost,
    /// It takes effect, and never returns.
    Silence,
    /// The target has a bug.
    Panic,
}

pub type Weather = Box<dyn FnMut(&Call) -> Luck + Send>;

/// Instances or seats. Those of one zone and `class`, a type and a platform, are interchangeable.
#[derive(Clone, Debug)]
pub struct Seats {
    pub zone: String,
    pub class: String,
    pub count: u32,
}

impl Seats {
    pub fn class(instance_type: &str, platform: Platform) -> String {
        format!("{instance_type} {}", platform.name())
    }
}

#[derive(Clone, Debug)]
pub enum ThingKind {
    /// Two shared stacks with the same `identity` should have been one.
    Stack {
        identity: Option<String>,
        zone: Option<String>,
    },
    /// With its cell and its instances, where those are checked against the seats.
    Cluster(Option<(usize, Seats)>),
    Reservation {
        seats: Seats,
        until: Timestamp,
    },
    Group,
    Key,
    Objects,
    /// Made by a step.
    Image,
}

#[derive(Clone, Debug)]
pub struct Thing {
    pub name: String,
    pub region: String,
    pub kind: ThingKind,
    /// The id of its run.
    pub owner: String,
    pub uses: Vec<String>,
    pub created: Duration,
    pub expires: Timestamp,
    pub ready: bool,
    /// A stack's outputs, or the keys below a prefix.
    pub contents: Outputs,
    /// Its run was told of trouble that may pass, so it may make another.
    pub doubted: bool,
    pub protected: bool,
    pub gone: Option<Duration>,
}

/// A run's journal.
#[derive(Default)]
pub struct Record {
    /// As the run itself knows it, also what could not be written.
    pub known: Vec<Line>,
    pub written: Vec<Line>,
    /// How many of those would survive a power cut.
    pub synced: usize,
}

impl Record {
    fn intent(lines: &[Line], name: &str) -> Option<usize> {
        lines.iter().find_map(|line| match &line.event {
            Event::Intent { id, resource, .. } if name_of(resource) == name => Some(*id),
            _ => None,
        })
    }

    /// The position of the line which says that the run has left it, on purpose or not.
    fn left(&self, name: &str, or_kept: bool) -> Option<usize> {
        let intent = Self::intent(&self.known, name)?;
        self.known.iter().position(|line| match line.event {
            Event::Leaked { id, .. } => id == intent,
            Event::ResourceKept { id } => id == intent && or_kept,
            _ => false,
        })
    }

    fn last(&self, such: impl Fn(&Event) -> bool) -> Option<usize> {
        self.known.iter().rposition(|line| such(&line.event))
    }
}

pub fn name_of(resource: &Resource) -> &str {
    match resource {
        Resource::Stack { name, .. }
        | Resource::Cluster { name, .. }
        | Resource::Reservation { name, .. }
        | Resource::PlacementGroup { name, .. }
        | Resource::KeyPair { name, .. }
        | Resource::Objects { prefix: name, .. }
        | Resource::Emulator { run: name }
        | Resource::Suffixed { suffix: name, .. } => name,
        Resource::Undo { env, .. } => &env["IMAGE"],
    }
}

pub struct State {
    origin: Instant,
    pub weather: Weather,
    /// When neither the cloud nor a node answers. Each call then waits for its end.
    pub outage: std::ops::Range<Duration>,
    /// Whether calls take the minutes that they take on AWS.
    pub takes_time: bool,
    pub account: String,
    pub things: Vec<Thing>,
    pub blocks: Vec<Block>,
    /// Each is an instance type and a zone that lacks it.
    pub not_offered: Vec<(String, String)>,
    /// For how long a presigned URL works, if not for the whole run.
    pub url_lifetime: Option<Duration>,
    pub calls: Vec<Call>,
    /// By run, for the runs whose journals the promises are checked against.
    pub records: BTreeMap<String, Record>,
    /// The cell, the attempt and whether it passed, for each check that ended.
    pub checks: Vec<(usize, String, bool)>,
    /// Whether a change of a reservation has failed, after which one may lapse.
    pub change_failed: bool,
    pub broken: BTreeSet<String>,
}

#[derive(Clone)]
pub struct Cloud(Arc<Mutex<State>>);

pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const FOREIGN: &str = "somebody else";

impl Cloud {
    /// It holds another's stack, bucket and key pair from the start.
    pub fn new(weather: impl FnMut(&Call) -> Luck + Send + 'static) -> Self {
        let mut state = State {
            origin: Instant::now(),
            weather: Box::new(weather),
            outage: Duration::ZERO..Duration::ZERO,
            takes_time: true,
            account: "111111111111".into(),
            things: vec![],
            blocks: vec![],
            not_offered: vec![],
            url_lifetime: None,
            calls: vec![],
            records: BTreeMap::new(),
            checks: vec![],
            change_failed: false,
            broken: BTreeSet::new(),
        };
        for name in ["their-stack", "their-bucket", "their-key"] {
            let thing = state.thing(FOREIGN, "us-east-1", name, ThingKind::Stack { identity: None, zone: None }, "");
            let contents = [("Id".into(), format!("{name}/Id"))].into();
            state.things.push(Thing { ready: true, contents, ..thing });
        }
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn calm() -> Self {
        Self::new(|_| Luck::Usual)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl State {
    pub fn elapsed(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn now(&self) -> Timestamp {
        START + self.elapsed()
    }

    pub fn promise(&mut self, kept: bool, broken: impl FnOnce() -> String) {
        self.broken.extend((!kept).then(broken));
    }

    pub fn find(&mut self, name: &str) -> Option<&mut Thing> {
        self.things.iter_mut().find(|thing| thing.name == name && thing.gone.is_none())
    }

    pub fn left_of(&self, run: &str) -> Vec<&str> {
        let left = self.things.iter().filter(|thing| thing.owner == run && thing.gone.is_none());
        left.map(|thing| &*thing.name).collect()
    }

    /// All that was ever made with this in its name.
    pub fn made(&self, name: &str) -> Vec<&Thing> {
        self.things.iter().filter(|thing| thing.name.contains(name)).collect()
    }

    /// Whatever the text names. Outputs and URLs begin with the name of what they belong to.
    pub fn named_in(&self, text: &str) -> Vec<&Thing> {
        let words: BTreeSet<_> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').collect();
        let named = |thing: &&Thing| match thing.kind {
            ThingKind::Objects => text.contains(&thing.name),
            ThingKind::Cluster(_) => false,
            _ => words.contains(&*thing.name),
        };
        self.things.iter().filter(named).collect()
    }

    pub fn thing(&self, run: &str, region: &str, name: &str, kind: ThingKind, uses: &str) -> Thing {
        Thing {
            name: name.to_owned(),
            region: region.to_owned(),
            ready: !matches!(kind, ThingKind::Stack { .. } | ThingKind::Cluster(_)),
            kind,
            owner: run.to_owned(),
            uses: self.named_in(uses).iter().map(|thing| thing.name.clone()).collect(),
            created: self.elapsed(),
            expires: Timestamp::MAX,
            contents: Outputs::new(),
            doubted: false,
            protected: false,
            gone: None,
        }
    }

    pub fn check_intent(&mut self, run: &str, name: &str) {
        let Some(record) = self.records.get(run) else { return };
        let durable = Record::intent(&record.written[..record.synced], name).is_some();
        self.promise(durable, || format!("{name} is created without a durable intent"));
    }

    pub fn create(&mut self, thing: Thing) {
        let name = &thing.name;
        let taken = self.things.iter().any(|other| other.name == *name);
        self.promise(!taken, || format!("the name {name} is used twice"));
        for used in &thing.uses {
            let usable = self.find(used).is_some_and(|used| used.ready) || self.has_left(&thing.owner, name);
            self.promise(usable, || format!("{name} uses {used}, which is not there"));
        }
        if let ThingKind::Stack { identity: Some(identity), .. } = &thing.kind {
            let twin =
                |other: &Thing| matches!(&other.kind, ThingKind::Stack { identity: Some(it), .. } if it == identity);
            let again = self.things.iter().any(|other| other.owner == thing.owner && !other.doubted && twin(other));
            self.promise(!again, || format!("the shared stack {name} is made a second time"));
        }
        self.things.push(thing.clone());
        if let ThingKind::Cluster(Some((cell, instances))) = &thing.kind {
            let record = &self.records[&thing.owner];
            let started = record.last(|event| matches!(event, Event::AttemptStarted { cell: it, .. } if it == cell));
            if let Some(block) = self.blocks.iter().find(|block| block.id == instances.class) {
                self.promise(self.inside(block) <= block.available, || format!("{name} overruns its block"));
            } else if matches!(&record.known[started.unwrap()].event, Event::AttemptStarted { site, .. } if site.reserved)
            {
                self.check_seats(&thing.owner, instances, started);
            }
        }
    }

    fn has_left(&self, run: &str, name: &str) -> bool {
        self.records.get(run).is_some_and(|record| record.left(name, false).is_some())
    }

    /// The seats must suffice for the run's instances, counting those that it left before the line `left_before`.
    fn check_seats(&mut self, run: &str, like: &Seats, left_before: Option<usize>) {
        let (Some(record), now) = (self.records.get(run), self.now()) else { return };
        let (mut seats, mut instances, mut lapsed) = (0, 0, false);
        let alike = |seats: &Seats| seats.zone == like.zone && seats.class == like.class;
        for thing in self.things.iter().filter(|thing| thing.owner == run) {
            match &thing.kind {
                ThingKind::Reservation { seats: held, until } if alike(held) => {
                    lapsed |= thing.gone.map_or(now, |gone| START + gone) >= *until;
                    seats += if thing.gone.is_none() && now < *until { held.count } else { 0 };
                }
                ThingKind::Cluster(Some((_, running))) if alike(running) && thing.gone.is_none() => {
                    let counts = record.left(&thing.name, true).is_none_or(|line| Some(line) < left_before);
                    instances += if counts { running.count } else { 0 };
                }
                _ => {}
            }
        }
        let stopping = record.last(|event| matches!(event, Event::Stopping { .. } | Event::RunEnded {})).is_some();
        let excused = stopping || lapsed && self.change_failed;
        self.promise(instances <= seats || excused, || {
            format!("{instances} instances overrun {seats} seats of {like:?}")
        });
    }

    pub fn modify(&mut self, run: &str, name: &str, count: u32, end: Timestamp) -> Result<()> {
        let now = self.now();
        let foreign = self.blocks.iter().any(|block| block.id == name);
        self.promise(!foreign, || format!("the block {name} is modified"));
        let Some(Thing { kind: ThingKind::Reservation { seats, until }, .. }) = self.find(name) else {
            return Err(Fault::cannot("modify", "it does not exist"));
        };
        if now >= *until {
            return Err(Fault::cannot("modify", "it has expired"));
        }
        let shrinks = count < seats.count;
        (seats.count, *until) = (count, end);
        let seats = seats.clone();
        if shrinks {
            self.check_seats(run, &seats, None);
        }
        Ok(())
    }

    /// When the removal is asked for.
    pub fn check_removal(&mut self, run: &str, name: &str) {
        let foreign =
            self.find(name).is_some_and(|thing| thing.owner != run) || self.blocks.iter().any(|it| it.id == name);
        self.promise(!foreign, || format!("{name} is not the run's to remove"));
        // A scenario may itself ask for the wrong order.
        if let Some(user) = self.users(name).find(|user| !self.has_left(run, user) && !name.ends_with("early")) {
            self.broken.insert(format!("{name} is removed before {user}, which uses it"));
        }
    }

    fn users(&self, name: &str) -> impl Iterator<Item = String> + use<> {
        let users =
            self.things.iter().filter(|thing| thing.gone.is_none() && thing.uses.iter().any(|used| used == name));
        users.map(|thing| thing.name.clone()).collect::<Vec<_>>().into_iter()
    }

    pub fn remove(&mut self, run: &str, name: &str, live: bool) -> Result<Removal> {
        let (now, user) = (self.elapsed(), self.users(name).next());
        let Some(thing) = self.find(name).filter(|thing| thing.owner == run) else { return Ok(Removal::Gone) };
        match user {
            _ if thing.protected => return Ok(Removal::Protected),
            Some(user) => return Err(Fault::new(Cause::Stack, format!("cannot remove {name}: {user} uses it"))),
            None => thing.gone = Some(now),
        }
        if let (ThingKind::Reservation { seats, .. }, true) = (thing.kind.clone(), live) {
            self.check_seats(run, &seats, None);
        }
        Ok(Removal::Gone)
    }

    /// The instances in a block.
    pub fn inside(&self, block: &Block) -> u32 {
        let inside = |thing: &Thing| match &thing.kind {
            ThingKind::Cluster(Some((_, instances))) if instances.class == block.id && thing.gone.is_none() => {
                instances.count
            }
            _ => 0,
        };
        self.things.iter().map(inside).sum()
    }
}
