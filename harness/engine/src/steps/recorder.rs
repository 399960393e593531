//! Keeps track of the steps that are under way, and journals each when it ends.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexSet;
use shakedown_input::Located;
use shakedown_journal::{Event, Fault, Measurement, Step as Record, StepStatus};
use shakedown_scenario::{Repeat, Step};
use shakedown_target::Result;
use tokio::time::Instant;

use crate::attempt::AttemptContext;
use crate::files::cannot_write;

pub(super) struct StepRecorder<'a> {
    attempt: &'a AttemptContext,
    /// Outermost first.
    open: Vec<Open>,
    /// Steps inside one that may be tried again wait here, so that only the last try's are journalled.
    ended: Vec<Record>,
    numbered: usize,
    metric_names: IndexSet<String>,
}

struct Open {
    record: Record,
    number: usize,
    started: Instant,
    repeats: bool,
    /// Why its last try failed, and how long that took.
    last: Option<(Fault, Duration)>,
    /// `None` between tries.
    try_began: Option<Instant>,
}

/// The record as it stood before a step's first try.
pub(super) struct Mark {
    pub depth: usize,
    ended: usize,
    metric_names: usize,
    numbered: usize,
}

impl<'a> StepRecorder<'a> {
    pub fn new(attempt: &'a AttemptContext) -> Self {
        Self { attempt, open: vec![], ended: vec![], numbered: 0, metric_names: IndexSet::new() }
    }

    pub fn mark(&self) -> Mark {
        Mark {
            depth: self.open.len(),
            ended: self.ended.len(),
            numbered: self.numbered,
            metric_names: self.metric_names.len(),
        }
    }

    pub fn begin_try(&mut self, mark: &Mark, tries: u32) {
        self.ended.truncate(mark.ended);
        self.numbered = mark.numbered;
        self.metric_names.truncate(mark.metric_names);
        if let Some(open) = self.open.last_mut() {
            (open.record.tries, open.try_began) = (tries, Some(Instant::now()));
        }
    }

    pub fn try_failed(&mut self, fault: Fault) {
        if let Some(open) = self.open.last_mut() {
            open.last = open.try_began.take().map(|began| (fault, began.elapsed()));
        }
    }

    /// Why the last try failed, unless the next one has been at it for so long that it is another story.
    pub fn try_just_before(&self) -> Option<&Fault> {
        let open = self.open.iter().rev().find(|open| open.last.is_some())?;
        let (fault, took) = open.last.as_ref()?;
        open.try_began.is_none_or(|began| began.elapsed() < *took * 2 + Duration::from_secs(1)).then_some(fault)
    }

    /// Adds the place of the innermost step under way, and why its last try failed.
    pub fn explain(&self, mut fault: Fault) -> Fault {
        if let Some((last, _)) = self.open.iter().rev().find_map(|open| open.last.as_ref()) {
            fault = fault.detail(format!("the try before: {last}")).detail(&last.detail);
        }
        self.open.last().into_iter().fold(fault, |fault, open| fault.at(&open.record.location))
    }

    /// Returns how many steps enclose it.
    pub fn open_step(&mut self, name: String, step: &Located<Step>) -> usize {
        if !self.open.iter().any(|open| open.repeats) {
            self.attempt.doing(&name);
        }
        let depth = self.open.len();
        let record = Record {
            name,
            location: step.location.to_string(),
            depth: depth.try_into().unwrap_or(u8::MAX),
            status: StepStatus::Failed,
            millis: 0,
            tries: 1,
            log: None,
            metrics: vec![],
        };
        self.numbered += 1;
        let repeats = !matches!(step.repeat, Repeat::Once);
        self.open.push(Open {
            record,
            number: self.numbered,
            started: Instant::now(),
            repeats,
            last: None,
            try_began: None,
        });
        depth
    }

    pub fn close_step(&mut self, status: StepStatus) {
        let Some(Open { record, started, .. }) = self.open.pop() else { return };
        self.ended.push(Record { status, millis: started.elapsed().as_millis() as u64, ..record });
        if !self.open.iter().any(|open| open.repeats) {
            for step in self.ended.drain(..) {
                self.attempt.engine.record(Event::StepEnded { cell: self.attempt.index, step });
            }
        }
    }

    /// Ends as failed the steps from this depth on, which a time limit or an interruption cut short.
    pub fn close_steps(&mut self, depth: usize) {
        while self.open.len() > depth {
            self.close_step(StepStatus::Failed);
        }
    }

    /// A name that comes again, as in a step file that is used twice, gains `#2`.
    pub fn new_metric_name(&mut self, name: String) -> String {
        let mut names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}#{number}")));
        names.find(|name| self.metric_names.insert(name.clone())).expect("there is no last number")
    }

    /// For the innermost step.
    pub fn add_metric(&mut self, measurement: Measurement) {
        if let Some(open) = self.open.last_mut() {
            open.record.metrics.push(measurement);
        }
    }

    /// The log of the innermost step.
    pub fn step_log(&mut self) -> Result<PathBuf> {
        let folder = self.attempt.folder.join("steps");
        std::fs::create_dir_all(&folder).map_err(cannot_write(&folder))?;
        let open = self.open.last_mut().expect("only a step has a log");
        let log = folder.join(format!("{}.log", open.number));
        open.record.log = Some(self.attempt.relative(&log));
        Ok(log)
    }
}
