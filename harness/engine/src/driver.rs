//! Feeds the scheduler with what happens, and does what it asks.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::OptionFuture;
use shakedown_journal::{CellRecord, Event as Line, Outcome};
use shakedown_scheduler::{Action, Event, Finish, HoldId, Limits, Scheduler, Verdict};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep_until;

use crate::attempt::{ParkingSlot, Start};
use crate::engine::{Engine, Setup};
use crate::holds::{self, Hold, HoldRequest, RefusedPlace, SearchLog, Seats};
use crate::job::{Job, Work};
use crate::lifecycle;
use crate::provision::interests;
use crate::recorder::TEARDOWN;

/// What a task tells the scheduler. One about a hold hands it back, with the places that refused.
struct Report {
    event: Event,
    hold: Option<Hold>,
    refusals: Vec<RefusedPlace>,
}

impl From<Event> for Report {
    fn from(event: Event) -> Self {
        Self { event, hold: None, refusals: vec![] }
    }
}

/// Runs the jobs to their end, and removes what they created. `signal` resolves to the number of one that interrupts.
pub async fn run(setup: Setup, jobs: Vec<Job>, limits: Limits, signal: impl Future<Output = i32>) {
    let engine = Engine::new(setup);
    let (reports, mut inbox) = unbounded_channel::<Report>();
    let mut scheduler = Scheduler::new(jobs.iter().filter_map(Job::demand).collect(), limits.clone());
    let mut cells = vec![];
    for (index, Job { cell, work }) in jobs.into_iter().enumerate() {
        match work {
            Ok(work) => {
                engine.shared.lock().want(interests(&cell, &work.scenario, &engine.target));
                cells.push(ScheduledCell { index, cell: Arc::new(cell), work, parking: ParkingSlot::default() });
            }
            Err(fault) => engine.record(Line::CellEnded { cell: index, outcome: fault.outcome(), fault: Some(fault) }),
        }
    }
    let (holds, seats, searches) = Default::default();
    let mut driver = Driver { engine: engine.clone(), cells, limits, reports, holds, seats, searches };

    let mut interruptions = pin!(async {
        let time_limit = engine.give_up.checked_sub(TEARDOWN).unwrap_or(engine.give_up);
        let on_time = sleep_until(time_limit).map(|()| engine.halt("the run reached its time limit".into(), None));
        let on_signal =
            signal.map(|signal| engine.halt(format!("the run was interrupted by signal {signal}"), Some(signal)));
        futures::join!(on_time, on_signal);
        std::future::pending::<std::convert::Infallible>().await
    });
    let schedule = async {
        let mut stopped = false;
        let mut event = if engine.is_halted() { Event::Stop } else { Event::Tick };
        loop {
            if event == Event::Stop {
                stopped = true;
                // No cell will ask for a shared stack now, so each goes with the last attempt that holds it.
                engine.shared.lock().clear();
            }
            for action in scheduler.handle(engine.elapsed(), event) {
                driver.act(action);
            }
            if scheduler.is_done() {
                break;
            }
            let wake = OptionFuture::from(scheduler.next_wake().map(|wake| sleep_until(engine.instant(wake))));
            event = tokio::select! {
                biased;
                _ = engine.halted(), if !stopped => Event::Stop,
                Some(report) = inbox.recv() => driver.receive(report),
                Some(()) = wake => Event::Tick,
            };
        }
        drop(driver);
        engine.release();
        engine.finish(engine.journal.with_run(|run| run.cells.iter().any(|cell| cell.kept.is_some()))).await;
    };
    tokio::select! { biased; never = &mut interruptions => match never {}, () = schedule => {} }
    engine.record(Line::RunEnded {});
}

#[derive(Clone)]
struct ScheduledCell {
    /// Its position in the journal.
    index: usize,
    cell: Arc<shakedown_suite::Cell>,
    work: Work,
    parking: ParkingSlot,
}

struct Driver {
    engine: Arc<Engine>,
    /// By the scheduler's ids.
    cells: Vec<ScheduledCell>,
    limits: Limits,
    reports: UnboundedSender<Report>,
    /// A hold is away while a task changes it.
    holds: HashMap<HoldId, Hold>,
    seats: HashMap<HoldId, Seats>,
    searches: SearchLog,
}

impl Driver {
    fn receive(&mut self, Report { event, hold, refusals }: Report) -> Event {
        if let Event::Reserved { hold: id, .. } | Event::NotReserved { hold: id } | Event::Modified { hold: id, .. } =
            event
        {
            self.searches.extend(id, refusals);
            self.seats.extend(hold.as_ref().map(|hold| (id, hold.seats.clone())));
            self.holds.extend(hold.map(|hold| (id, hold)));
        }
        event
    }

    fn act(&mut self, action: Action) {
        let engine = self.engine.clone();
        match action {
            Action::Reserve { hold: id, parts, regions, until, cells, avoid } => {
                self.searches.seek(id, &parts);
                let cells = cells.iter().map(|cell| &self.cells[*cell]);
                let others = cells.flat_map(|it| {
                    let peak = it.work.peak.iter().flat_map(|peak| peak.keys());
                    peak.chain(it.work.instance_types(&engine.project, &it.cell, engine.target.kind))
                });
                let request = HoldRequest { hold: id, parts, other_types: others.cloned().collect(), avoid, until };
                self.spawn([Event::NotReserved { hold: id }], async move {
                    let (hold, refusals) = holds::reserve(&engine, &request, &regions).await;
                    let event = hold.as_ref().map_or(Event::NotReserved { hold: id }, |hold| Event::Reserved {
                        hold: id,
                        region: hold.region.clone(),
                        zone: hold.seats.zone.clone(),
                    });
                    Report { event, hold, refusals }
                });
            }
            Action::Modify { hold: id, counts, until } => {
                let mut hold = self.holds.remove(&id).expect("the scheduler has one action in flight for a hold");
                self.spawn([Event::Modified { hold: id, counts: hold.counts(), confirmed: false }], async move {
                    let refusals = holds::modify(&engine, &mut hold, &counts, until).await;
                    let event = Event::Modified { hold: id, counts: hold.counts(), confirmed: refusals.is_empty() };
                    Report { event, hold: Some(hold), refusals }
                });
            }
            Action::Cancel { hold } => {
                self.seats.remove(&hold);
                let cancelled = OptionFuture::from(self.holds.remove(&hold).map(Hold::cancel));
                self.spawn([Event::Cancelled { hold }], cancelled.map(move |_| Event::Cancelled { hold }.into()));
            }
            Action::Start { cell: id, region, hold, other_zone } => {
                let ScheduledCell { index, cell, work, parking } = self.cells[id].clone();
                let seats = hold.map(|hold| self.seats[&hold].clone());
                let may_retry =
                    self.limits.retry_failures && self.record(index, |record| record.first_failure().is_none());
                let start = Start { index, cell, work, region, seats, other_zone, may_retry, parking };
                let reports = self.reports.clone();
                let ended = move |verdict| Event::Ended { cell: id, verdict };
                let vacated = move |instances_gone| Event::Vacated { cell: id, instances_gone };
                self.spawn([ended(Verdict::Error), vacated(false)], async move {
                    let ended = move |verdict| drop(reports.send(ended(verdict).into()));
                    vacated(lifecycle::run(engine, start, ended).await).into()
                });
            }
            Action::Finish { cell, why } => self.finish(cell, why),
            Action::Halt => engine.halt("the run reached `--max-failures`".into(), None),
        }
    }

    fn finish(&self, id: usize, why: Finish) {
        let ScheduledCell { index, cell, work, parking } = &self.cells[id];
        let unstarted = || match why {
            Finish::NotReserved(hold) => self.searches.explain(hold),
            _ => self.engine.interruption(),
        };
        let (outcome, fault) = self.record(*index, |record| match record.attempts.last() {
            Some(last) if last.ended.is_some() && last.fault.is_none() => {
                (if record.attempts.len() > 1 { Outcome::Flaky } else { Outcome::Passed }, None)
            }
            last => {
                let fault = record.first_failure().or(last.and_then(|last| last.fault.as_ref())).cloned();
                let fault = fault.unwrap_or_else(unstarted);
                (fault.outcome(), Some(fault))
            }
        });
        if outcome == Outcome::Failed {
            parking.keep(&self.engine, *index);
        }
        parking.clear();
        self.engine.record(Line::CellEnded { cell: *index, outcome, fault });
        self.engine.shared.lock().forget(interests(cell, &work.scenario, &self.engine.target));
    }

    fn record<T>(&self, index: usize, look: impl FnOnce(&CellRecord) -> T) -> T {
        self.engine.journal.with_run(|run| look(&run.cells[index]))
    }

    /// A panic halts the run, and the scheduler hears `on_panic`, or it would wait for ever and remove nothing.
    fn spawn<const N: usize>(&self, on_panic: [Event; N], task: impl Future<Output = Report> + Send + 'static) {
        let (engine, reports) = (self.engine.clone(), self.reports.clone());
        tokio::spawn(async move {
            match AssertUnwindSafe(task).catch_unwind().await {
                Ok(report) => drop(reports.send(report)),
                Err(_) => {
                    engine.halt("shakedown panicked: its standard error has the place".into(), None);
                    on_panic.into_iter().for_each(|event| drop(reports.send(event.into())));
                }
            }
        });
    }
}
