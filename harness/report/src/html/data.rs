//! What the page is told. `page/data.d.ts` describes the same shapes to its scripts.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use itertools::Itertools;
use jiff::Timestamp;
use serde::Serialize;
use shakedown_journal::{Attempt, Ending, Fate, Measurement, Outcome, Resource, StepStatus, TargetKind};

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
const PLOTTED_RUNS: usize = 30;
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
    expired: Vec<String>,
    leaks: Vec<String>,
    clean: Vec<String>,
    notes: Vec<Cow<'a, str>>,
    dimensions: IndexSet<&'a str>,
    groups: Vec<PageGroup>,
    cells: Vec<PageCell<'a>>,
    resources: Vec<PageResource<'a>>,
    prices: BTreeMap<&'a str, f64>,
    texts: IndexSet<String>,
}

#[derive(Serialize)]
struct PageGroup {
    outcome: Outcome,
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
    /// Where to look first, and the cause.
    blame: Option<[&'static str; 2]>,
    owner: Option<&'a str>,
    ticket: Option<String>,
    is_partial: bool,
    hours: BTreeMap<&'a str, Hours>,
    metrics: Vec<PageMetric<'a>>,
    commands: Vec<String>,
    notes: Vec<Cow<'a, str>>,
    attempts: Vec<PageAttempt<'a>>,
}

#[derive(Serialize)]
struct PageMetric<'a> {
    now: &'a Measurement,
    /// The start of each earlier run, the value, and whether the cell passed.
    past: Vec<(Timestamp, f64, bool)>,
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
struct PageResource<'a> {
    name: String,
    region: &'a str,
    /// For a reservation.
    held: Option<(&'a str, Hours)>,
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
        summary: one_line(&clip(&group.title(), 500)),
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
        expired: report.expired.clone(),
        leaks: report.leaks().map(|(resource, why, _)| one_line(&format!("{resource}: {why}"))).collect(),
        clean: report.clean_commands(),
        notes: report.notes().map(plain).collect(),
        groups: groups.iter().map(group).collect(),
        cells: cells.map(|(at, entry)| builder.cell(entry, history, tailed.contains(&at))).collect(),
        resources: builder.resources(report),
        prices: usage::prices(report),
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

    fn cell(&mut self, entry: &Entry<'a>, history: &History, tailed: bool) -> PageCell<'a> {
        let (record, trend) = (entry.record, history.trend_of(entry));
        let earlier = entry.metrics().take(1).flat_map(|_| history.metrics(&record.cell)).collect_vec();
        let metric = |now: &'a Measurement| {
            let series =
                earlier.iter().filter(|it| it.name == now.name && it.unit == now.unit).flat_map(|it| &it.values);
            PageMetric {
                now,
                past: series.tail(PLOTTED_RUNS).map(|it| (it.run.started, it.value, it.passed)).collect(),
            }
        };
        let attempts =
            entry.in_all_runs().flat_map(|it| (1..).zip(&it.record.attempts).map(move |attempt| (it, attempt)));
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
            blame: entry.fault.as_ref().map(|fault| [blame(fault.cause), cause_name(fault.cause)]),
            owner: record.owner.as_deref(),
            ticket: entry.ticket().map(one_line),
            is_partial: entry.is_partial(),
            hours: usage::of_cell(entry),
            metrics: entry.metrics().map(metric).collect(),
            commands: [entry.rerun()].into_iter().chain(commands::revisit(entry.folder, record)).collect(),
            notes: record.notes.iter().map(|note| plain(note)).collect(),
            attempts: attempts.map(|(entry, (number, attempt))| self.attempt(entry, number, attempt, tailed)).collect(),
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
            (None, None) if entry.outcome == Outcome::Running => Outcome::Running,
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

    fn resources(&self, report: &Report<'a>) -> Vec<PageResource<'a>> {
        let mut resources = vec![];
        let positions: HashMap<_, _> = report.entries.iter().map(Entry::id).zip(0..).collect();
        for &(_, run) in &report.runs {
            for record in &run.resources {
                // A reservation in a zone that had no capacity held nothing.
                let held = usage::of_reservation(record, run);
                if held.is_none() && !matches!(record.resource, Resource::Stack { .. } | Resource::Cluster { .. }) {
                    continue;
                }
                let end = usage::end_of(record, run);
                let removing = record.removing.unwrap_or(end);
                resources.push(PageResource {
                    name: record.resource.to_string(),
                    region: record.resource.region(),
                    held,
                    cell: record.cell.map(|cell| positions[run.cells[cell].cell.id.as_str()]),
                    times: [record.intended, record.created.unwrap_or(removing), removing, end]
                        .map(|at| self.seconds(at)),
                    fate: match record.fate {
                        Fate::Removed(_) => "removed",
                        Fate::Kept => "kept",
                        Fate::Standing if run.ending == Ending::Live => "in use",
                        Fate::Standing | Fate::Leaked(_) => "left behind",
                    },
                });
            }
        }
        resources
    }
}

/// The relative path from the folder `from` to `to`.
fn route(from: &Path, to: &Path) -> PathBuf {
    let common = from.components().zip(to.components()).take_while(|(a, b)| a == b).count();
    from.iter().skip(common).map(|_| "..".as_ref()).chain(to.iter().skip(common)).collect()
}
