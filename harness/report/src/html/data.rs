//! What the page is told. `page/data.d.ts` describes the same shapes to its scripts.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use shakedown_journal::{Attempt, Fate, Outcome, Resource, StepStatus, TargetKind};

use crate::groups::{Group, blame, cause_name, groups};
use crate::report::{DIMENSIONS, Entry, Report, between};
use crate::summary::caveats;
use crate::text::{clip, explain, one_line, plain};
use crate::usage::{self, Hours};
use crate::{History, Trend, commands, logs};

/// The page holds the ends of the logs of a few cells in each group, so that it stays small enough to send.
const TAILED_IN_GROUP: usize = 10;
const TAILED_IN_ALL: usize = 300;
const TAIL_BYTES: u64 = 4 << 10;
const FAULT_BYTES: usize = 16 << 10;

/// A position in `Page::texts`. The cells of a test repeat their steps' names.
type Text = usize;
/// Since the start of the first run.
type Seconds = f64;

#[derive(Serialize)]
pub(super) struct Page<'a> {
    verdict: &'static str,
    exit: u8,
    name: String,
    target: TargetKind,
    suites: Vec<&'a str>,
    started: Timestamp,
    seconds: Seconds,
    earlier_runs: usize,
    caveats: Vec<String>,
    gaps: Vec<String>,
    leaks: Vec<String>,
    clean: Vec<String>,
    notes: Vec<Cow<'a, str>>,
    dimensions: IndexSet<&'a str>,
    groups: Vec<PageGroup>,
    cells: Vec<PageCell<'a>>,
    resources: Vec<PageResource>,
    usage: BTreeMap<&'a str, (Hours, f64)>,
    texts: IndexSet<String>,
}

#[derive(Serialize)]
struct PageGroup {
    outcome: Outcome,
    cause: &'static str,
    blame: &'static str,
    summary: String,
    shared: Option<String>,
    cells: Vec<usize>,
}

#[derive(Serialize)]
struct PageCell<'a> {
    id: &'a str,
    test: Text,
    /// By the positions in `Page::dimensions`.
    values: Vec<Option<Cow<'a, str>>>,
    outcome: Outcome,
    trend: Option<&'static str>,
    since: Option<Timestamp>,
    fault: Option<Text>,
    commands: Vec<String>,
    notes: Vec<Cow<'a, str>>,
    attempts: Vec<PageAttempt<'a>>,
}

#[derive(Serialize)]
struct PageAttempt<'a> {
    from: Seconds,
    to: Seconds,
    place: &'a str,
    outcome: Outcome,
    fault: Option<Text>,
    /// From the page's.
    folder: String,
    steps: Vec<PageStep>,
    /// The end of a log, and its path from `folder`.
    tail: Option<(String, Text)>,
}

/// Name, location, depth, status, milliseconds, tries, and its log's path from the attempt's folder.
type PageStep = (Text, Text, u8, StepStatus, u64, u32, Option<Text>);

#[derive(Serialize)]
struct PageResource {
    name: String,
    is_reservation: bool,
    cell: Option<usize>,
    /// When it was asked for, ready, being removed, and gone.
    times: [Seconds; 4],
    fate: &'static str,
}

pub(super) fn page<'a>(report: &'a Report<'a>, history: &History, into: &Path) -> Page<'a> {
    let groups = groups(&report.entries);
    let position = |entry: &&Entry| report.entries.element_offset(entry);
    let troubled = groups.iter().filter(|group| group.outcome != Outcome::Skipped);
    let tailed = troubled.flat_map(|group| group.entries.iter().take(TAILED_IN_GROUP));
    let tailed: HashSet<_> = tailed.take(TAILED_IN_ALL).filter_map(position).collect();
    let group = |group: &Group| PageGroup {
        outcome: group.outcome,
        cause: cause_name(group.fault.cause),
        blame: blame(group.fault.cause),
        summary: one_line(&clip(&group.fault.summary, 500)),
        shared: group.shared.clone(),
        cells: group.entries.iter().filter_map(position).collect(),
    };

    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let links = report.runs.iter().map(|&(folder, _)| (folder, route(&real(into), &real(folder)))).collect();
    let own_axes = report.entries.iter().flat_map(Entry::dimensions).map(|(name, _)| name);
    let dimensions = DIMENSIONS.into_iter().chain(own_axes).collect();
    let mut builder = Builder { started: report.started(), links, dimensions, texts: IndexSet::new() };
    let cells = report.entries.iter().enumerate();
    Page {
        verdict: report.status.title(),
        exit: report.status.code(),
        name: report.name(),
        target: report.target(),
        suites: report.runs.iter().filter_map(|(_, run)| run.info.suite.as_deref()).unique().collect(),
        started: report.started(),
        seconds: report.duration().as_secs_f64(),
        earlier_runs: history.runs().len(),
        caveats: caveats(report),
        gaps: report.gaps.clone(),
        leaks: report.leaks().map(|(resource, why, _)| one_line(&format!("{resource}: {why}"))).collect(),
        clean: report.clean_commands(),
        notes: report.notes().map(plain).collect(),
        groups: groups.iter().map(group).collect(),
        cells: cells.map(|(at, entry)| builder.cell(entry, history.trend_of(entry), tailed.contains(&at))).collect(),
        resources: builder.resources(report),
        usage: usage::by_type(report).into_iter().map(|(name, hours)| (name, (hours, hours.total()))).collect(),
        dimensions: builder.dimensions,
        texts: builder.texts,
    }
}

struct Builder<'a> {
    started: Timestamp,
    /// The way from the page to each run's folder.
    links: BTreeMap<&'a Path, PathBuf>,
    dimensions: IndexSet<&'a str>,
    texts: IndexSet<String>,
}

impl<'a> Builder<'a> {
    fn text(&mut self, text: &str) -> Text {
        let text = plain(text);
        self.texts.get_index_of(&*text).unwrap_or_else(|| self.texts.insert_full(text.into_owned()).0)
    }

    fn seconds(&self, at: Timestamp) -> Seconds {
        between(self.started, at).as_millis() as f64 / 1000.0
    }

    fn cell(&mut self, entry: &Entry<'a>, trend: Option<Trend>, tailed: bool) -> PageCell<'a> {
        let record = entry.record;
        PageCell {
            id: entry.id(),
            test: self.text(&record.cell.test.to_string()),
            values: self
                .dimensions
                .iter()
                .map(|name| entry.dimensions().find(|(own, _)| own == name).map(|(_, it)| it))
                .collect(),
            outcome: entry.outcome,
            trend: trend.map(|trend| match trend {
                Trend::New => "new",
                Trend::Known(_) => "known",
                Trend::Fixed => "fixed",
            }),
            since: if let Some(Trend::Known(run)) = trend { Some(run.started) } else { None },
            fault: entry.fault.as_ref().map(|fault| self.text(&clip(&explain(fault), FAULT_BYTES))),
            commands: [entry.rerun()].into_iter().chain(commands::revisit(entry.folder, record)).collect(),
            notes: record.notes.iter().map(|note| plain(note)).collect(),
            attempts: (1..).zip(&record.attempts).map(|(n, attempt)| self.attempt(entry, n, attempt, tailed)).collect(),
        }
    }

    fn attempt(&mut self, entry: &Entry, number: usize, attempt: &'a Attempt, tailed: bool) -> PageAttempt<'a> {
        let folder = entry.record.attempt_folder(number);
        let failed = attempt.steps.iter().filter(|step| step.status == StepStatus::Failed);
        let own_log = folder.join("cell.log");
        let mut telling = failed.filter_map(|step| step.log.as_deref()).take(1).chain([own_log.as_path()]);
        let outcome = match (&attempt.fault, attempt.ended) {
            (Some(fault), _) => fault.outcome(),
            (None, Some(_)) => Outcome::Passed,
            (None, None) => Outcome::Error,
        };
        let tail = |log| Some((logs::tail(entry.folder, log, TAIL_BYTES)?, log));
        let tail = (tailed && outcome != Outcome::Passed).then(|| telling.find_map(tail)).flatten();
        PageAttempt {
            from: self.seconds(attempt.started),
            to: self.seconds(attempt.ended.unwrap_or(entry.run.last_seen)),
            place: attempt.site.zone.as_ref().unwrap_or(&attempt.site.region),
            outcome,
            fault: attempt.fault.as_ref().map(|fault| self.text(&clip(&explain(fault), FAULT_BYTES))),
            folder: self.links[entry.folder].join(&folder).to_string_lossy().into_owned(),
            steps: (attempt.steps.iter())
                .map(|step| {
                    let log = step.log.as_ref().map(|log| self.text(&route(&folder, log).to_string_lossy()));
                    let (name, location) = (self.text(&step.name), self.text(&step.location));
                    (name, location, step.depth, step.status, step.millis, step.tries, log)
                })
                .collect(),
            tail: tail.map(|(text, log)| (text, self.text(&route(&folder, log).to_string_lossy()))),
        }
    }

    fn resources(&self, report: &Report) -> Vec<PageResource> {
        let mut resources = vec![];
        let mut first_cell = 0;
        for (_, run) in &report.runs {
            for record in &run.resources {
                let is_reservation = match record.resource {
                    // A zone that had no capacity held nothing.
                    Resource::Reservation { .. } if record.created.is_some() => true,
                    Resource::Stack { .. } | Resource::Cluster { .. } => false,
                    _ => continue,
                };
                let end = usage::end_of(record, run);
                let removing = record.removing.unwrap_or(end);
                resources.push(PageResource {
                    name: record.resource.to_string(),
                    is_reservation,
                    cell: record.cell.map(|cell| first_cell + cell),
                    times: [record.intended, record.created.unwrap_or(removing), removing, end]
                        .map(|at| self.seconds(at)),
                    fate: match record.fate {
                        Fate::Removed(_) => "removed",
                        Fate::Kept => "kept",
                        Fate::Standing | Fate::Leaked(_) => "left behind",
                    },
                });
            }
            first_cell += run.cells.len();
        }
        resources
    }
}

/// The relative path from the folder `from` to `to`.
fn route(from: &Path, to: &Path) -> PathBuf {
    let common = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.iter().skip(common).map(|_| "..".as_ref()).chain(to.iter().skip(common)).collect()
}
