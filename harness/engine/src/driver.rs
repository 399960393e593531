//! Feeds the scheduler with what happens, and does what it asks.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::OptionFuture;
use shakedown_journal::{CellRecord, Event as Line, Fault, Outcome};
use shakedown_scheduler::{Action, Event, Finish, HoldId, Limits, Scheduler};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep_until;

use crate::attempt::{self, Start};
use crate::engine::Engine;
use crate::holds::{Hold, Seating};
use crate::recorder::lock;
use crate::{Job, Setup, TEARDOWN, Work};

/// An event for the scheduler, and the hold that the task behind it had.
pub(crate) type Report = (Event, Option<Result<Hold, Fault>>);

/// Runs the jobs to their end, and removes what they created. `signal` resolves to the number of one that interrupts.
pub async fn run(setup: Setup, jobs: Vec<Job>, limits: Limits, signal: impl Future<Output = i32>) {
    let engine = Engine::new(setup);
    let (reports, mut inbox) = unbounded_channel::<Report>();
    let mut scheduler = Scheduler::new(jobs.iter().filter_map(Job::demand).collect(), limits.clone());
    let mut cells = vec![];
    for (index, Job { cell, work }) in jobs.into_iter().enumerate() {
        match work {
            Ok(work) => {
                lock(&engine.shared).want(attempt::interests(&cell, &work.scenario));
                cells.push((index, Arc::new(cell), work));
            }
            Err(fault) => engine.record(Line::CellEnded { cell: index, outcome: fault.outcome(), fault: Some(fault) }),
        }
    }
    let (holds, seatings, refusals) = Default::default();
    let mut driver = Driver { engine: engine.clone(), cells, limits, reports, holds, seatings, refusals };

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
                lock(&engine.shared).clear();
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
        lock(&engine.shared).clear();
        engine.finish().await;
    };
    tokio::select! { biased; never = &mut interruptions => match never {}, () = schedule => {} }
    engine.record(Line::RunEnded {});
}

struct Driver {
    engine: Arc<Engine>,
    /// By the scheduler's ids, each with its position in the journal.
    cells: Vec<(usize, Arc<shakedown_suite::Cell>, Work)>,
    limits: Limits,
    reports: UnboundedSender<Report>,
    /// A hold is away while a task changes it.
    holds: HashMap<HoldId, Hold>,
    seatings: HashMap<HoldId, Seating>,
    refusals: HashMap<HoldId, Fault>,
}

impl Driver {
    fn receive(&mut self, (event, outcome): Report) -> Event {
        if let Event::Reserved { hold: id, .. } | Event::NotReserved { hold: id } | Event::Modified { hold: id, .. } =
            event
        {
            match outcome {
                Some(Ok(hold)) => {
                    self.seatings.insert(id, hold.seating.clone());
                    self.holds.insert(id, hold);
                }
                Some(Err(fault)) => drop(self.refusals.insert(id, fault)),
                None => {}
            }
        }
        event
    }

    fn act(&mut self, action: Action) {
        let engine = self.engine.clone();
        match action {
            Action::Reserve { hold, parts, regions, until } => self.spawn(async move {
                match engine.reserve(&parts, &regions, until).await {
                    Ok(held) => {
                        let (region, zone) = (held.region.clone(), held.seating.zone.clone());
                        (Event::Reserved { hold, region, zone }, Some(Ok(held)))
                    }
                    Err(fault) => (Event::NotReserved { hold }, Some(Err(fault))),
                }
            }),
            Action::Modify { hold, counts, until } => {
                let mut held = self.holds.remove(&hold).expect("the scheduler has one action in flight for a hold");
                self.spawn(async move {
                    let (counts, extended) = engine.modify(&mut held, &counts, until).await;
                    (Event::Modified { hold, counts, extended }, Some(Ok(held)))
                });
            }
            Action::Cancel { hold } => {
                self.seatings.remove(&hold);
                let cancelled = OptionFuture::from(self.holds.remove(&hold).map(Hold::cancel));
                self.spawn(cancelled.map(move |_| (Event::Cancelled { hold }, None)));
            }
            Action::Start { cell: id, region, hold, other_zone } => {
                let (index, cell, work) = self.cells[id].clone();
                let seating = hold.map(|hold| self.seatings[&hold].clone());
                let may_retry =
                    self.limits.retry_failures && self.record(index, |record| record.first_failure().is_none());
                let start = Start { index, cell, work, region, seating, other_zone, may_retry };
                let reports = self.reports.clone();
                self.spawn(async move {
                    let ended = move |verdict| drop(reports.send((Event::Ended { cell: id, verdict }, None)));
                    let instances_gone = attempt::run(engine, start, ended).await;
                    (Event::Vacated { cell: id, instances_gone }, None)
                });
            }
            Action::Finish { cell, why } => self.finish(cell, why),
            Action::Halt => engine.halt("the run reached `--max-failures`".into(), None),
        }
    }

    fn finish(&self, id: usize, why: Finish) {
        let (index, cell, work) = &self.cells[id];
        let unstarted = || match why {
            Finish::NotReserved(hold) if self.refusals.contains_key(&hold) => self.refusals[&hold].clone(),
            _ => self.engine.interruption(),
        };
        let (outcome, fault) = self.record(*index, |record| match record.attempts.last() {
            Some(last) if last.fault.is_none() && record.attempts.len() > 1 => (Outcome::Flaky, None),
            Some(last) if last.fault.is_none() => (Outcome::Passed, None),
            last => {
                let fault = record.first_failure().or(last.and_then(|last| last.fault.as_ref())).cloned();
                let fault = fault.unwrap_or_else(unstarted);
                (fault.outcome(), Some(fault))
            }
        });
        self.engine.record(Line::CellEnded { cell: *index, outcome, fault });
        lock(&self.engine.shared).forget(attempt::interests(cell, &work.scenario));
    }

    fn record<T>(&self, index: usize, look: impl FnOnce(&CellRecord) -> T) -> T {
        self.engine.journal.with_run(|run| look(&run.cells[index]))
    }

    fn spawn(&self, task: impl Future<Output = Report> + Send + 'static) {
        let reports = self.reports.clone();
        tokio::spawn(async move { drop(reports.send(task.await)) });
    }
}
