//! The journal of a live run: it writes each line, folds it, and tells the listener.

use std::io;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use shakedown_suite::Cell;

use crate::{Event, FORMAT, Fault, Line, Run, RunInfo, Secrets};

/// How much of each of a failed command's streams tells one failure from another.
const OUTPUT_LINES: usize = 10;
const OUTPUT_BYTES: usize = 1000;

/// Where lines go.
pub trait Sink: Send {
    /// A `durable` line is on disk when this returns.
    fn append(&mut self, line: &Line, durable: bool) -> io::Result<()>;
}

/// Hears of each line once the run has taken it in.
pub type Listener = Box<dyn FnMut(&Run, &Line) + Send>;

pub struct Journal {
    state: Mutex<State>,
    secrets: Secrets,
}

struct State {
    /// After one failed write nothing more is written, since a line after a torn one would damage the file.
    sink: Box<dyn Sink>,
    broken: Option<Fault>,
    run: Run,
    listener: Listener,
}

impl Journal {
    pub fn start(
        mut sink: Box<dyn Sink>,
        at: Timestamp,
        info: RunInfo,
        cells: Vec<Cell>,
        secrets: Secrets,
        mut listener: Listener,
    ) -> Result<Self, Fault> {
        let run = Run::new(at, info.clone(), cells.clone());
        let line = Line { at, event: Event::RunStarted { format: FORMAT, info: Box::new(info), cells } };
        sink.append(&line, true).map_err(unwritable)?;
        listener(&run, &line);
        Ok(Self::resume(sink, run, secrets, listener))
    }

    pub fn resume(sink: Box<dyn Sink>, run: Run, secrets: Secrets, listener: Listener) -> Self {
        Self { state: Mutex::new(State { sink, broken: None, run, listener }), secrets }
    }

    /// Records an event. On an error the run in memory still has it, so that teardown and reports go on.
    pub fn record(&self, at: Timestamp, mut event: Event) -> Result<(), Fault> {
        self.redact(&mut event);
        let durable = matches!(event, Event::Intent { .. } | Event::RunEnded {});
        let line = Line { at, event };
        let State { sink, broken, run, listener } = &mut *self.lock();
        if broken.is_none() {
            *broken = sink.append(&line, durable).err().map(unwritable);
        }
        let applied = run.apply(line.clone());
        debug_assert!(applied.is_some(), "{line:?} does not follow from the journal");
        listener(run, &line);
        broken.clone().map_or(Ok(()), Err)
    }

    /// Looks at the run as it stands. `look` must not record.
    pub fn with_run<T>(&self, look: impl FnOnce(&Run) -> T) -> T {
        look(&self.lock().run)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Only free text is redacted: a name that happened to hold a secret's letters must still find its resource.
    fn redact(&self, event: &mut Event) {
        let texts = match event {
            Event::AttemptEnded { fault: Some(fault), .. } | Event::CellEnded { fault: Some(fault), .. } => {
                return self.redact_fault(fault);
            }
            Event::CellKept { kept, .. } => kept.nodes.values_mut().flatten().chain(&mut kept.bastion).collect(),
            Event::StepEnded { step, .. } => {
                step.metrics.iter_mut().map(|it| &mut it.name).chain([&mut step.name]).collect()
            }
            Event::Doing { what: text, .. }
            | Event::Note { message: text, .. }
            | Event::Leaked { reason: text, .. }
            | Event::Stopping { reason: text, .. } => vec![text],
            _ => vec![],
        };
        for text in texts {
            *text = self.secrets.redact(text);
        }
    }

    fn redact_fault(&self, fault: &mut Fault) {
        for text in [&mut fault.summary, &mut fault.detail].into_iter().chain(&mut fault.location) {
            *text = self.secrets.redact(text);
        }
        for stream in &mut fault.more.output {
            let lines: Vec<_> =
                stream.lines().rev().filter(|line| !line.trim().is_empty()).take(OUTPUT_LINES).collect();
            let text = self.secrets.redact(&lines.into_iter().rev().collect::<Vec<_>>().join("\n"));
            *stream = text[text.ceil_char_boundary(text.len().saturating_sub(OUTPUT_BYTES))..].into();
        }
        fault.more.also.iter_mut().for_each(|later| self.redact_fault(later));
    }
}

fn unwritable(error: io::Error) -> Fault {
    Fault::cannot("write the journal", error)
}
