//! Watches all the busy stacks of one region and account with one listing.
//!
//! The listing asks only for stacks in progress, so other people's resting stacks cost nothing. Absence from it is
//! never taken for an outcome: it only has the stack described.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_cloudformation::types::{StackStatus, StackSummary};
use aws_smithy_types::DateTime;
use itertools::Itertools;
use parking_lot::Mutex;
use shakedown_target::Result;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep_until};

use super::pace::{EMULATED_GAP, LISTING_GAP, pause};
use super::stack::{Stack, is_busy};
use crate::api::Api;

/// For how long after a request CloudFormation may still describe the stack as it was before.
const STALE_DESCRIPTION_WINDOW: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verb {
    Create,
    Update,
    Delete,
}

/// What a stack is made from. Like operations on like stacks take a like time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Template(u64),
    Cluster,
}

/// Something that CloudFormation has been asked to do.
#[derive(Clone, Debug)]
pub struct Operation {
    pub stack_id: String,
    pub verb: Verb,
    pub family: Option<Family>,
    pub since: Instant,
    /// The stack's status and time of update from before an update was asked for.
    pub before: Option<(StackStatus, Option<DateTime>)>,
}

impl Operation {
    pub fn new(stack_id: &str, verb: Verb, family: Option<Family>) -> Self {
        Self { stack_id: stack_id.into(), verb, family, since: Instant::now(), before: None }
    }

    pub fn update(before: &Stack, family: Option<Family>) -> Self {
        // Only an emulator leaves an updated stack undated, and then there is nothing to tell two updates apart by.
        let telling = before.updated.is_some() || before.status != StackStatus::UpdateComplete;
        let state = telling.then(|| (before.status.clone(), before.updated));
        Self { before: state, ..Self::new(&before.id, Verb::Update, family) }
    }

    fn has_ended(&self, stack: Option<&Stack>) -> bool {
        let may_lag = self.since.elapsed() < STALE_DESCRIPTION_WINDOW;
        match stack {
            Some(stack) if is_busy(stack.status.as_str()) => false,
            Some(stack) => !(may_lag && self.before == Some((stack.status.clone(), stack.updated))),
            None => !(may_lag && self.verb == Verb::Create),
        }
    }
}

pub struct Poller {
    api: Arc<Api>,
    state: Mutex<State>,
    arrival: Notify,
    is_emulated: bool,
}

struct State {
    watches: Vec<Watch>,
    running: bool,
    listed: Option<Instant>,
    usual: HashMap<(Verb, Family), Duration>,
}

struct Watch {
    operation: Operation,
    looked: Instant,
    /// Is told the listed status, if any, once the stack is no longer listed as busy.
    waiter: oneshot::Sender<Option<StackStatus>>,
}

impl Poller {
    pub fn new(api: Arc<Api>, is_emulated: bool) -> Arc<Self> {
        let usual = [((Verb::Create, Family::Cluster), Duration::from_secs(8 * 60))].into();
        let state = State { watches: vec![], running: false, listed: None, usual };
        Arc::new(Self { api, state: state.into(), arrival: Notify::new(), is_emulated })
    }

    /// Waits for the end of the operation. `None` is a stack that is deleted.
    pub async fn settle(self: &Arc<Self>, operation: &Operation) -> Result<Option<Stack>> {
        let stack = loop {
            if self.watch(operation).await == Ok(Some(StackStatus::DeleteComplete)) {
                break None;
            }
            let stack = Stack::describe(&self.api, &operation.stack_id).await?;
            if operation.has_ended(stack.as_ref()) {
                break stack.filter(|stack| !stack.is_deleted());
            }
        };
        let went_through = stack.as_ref().map_or(operation.verb == Verb::Delete, Stack::succeeded);
        if let Some(family) = operation.family.filter(|_| went_through) {
            self.state.lock().usual.insert((operation.verb, family), operation.since.elapsed());
        }
        Ok(stack)
    }

    fn watch(self: &Arc<Self>, operation: &Operation) -> oneshot::Receiver<Option<StackStatus>> {
        let (waiter, told) = oneshot::channel();
        let mut state = self.state.lock();
        state.watches.push(Watch { operation: operation.clone(), looked: Instant::now(), waiter });
        match std::mem::replace(&mut state.running, true) {
            true => self.arrival.notify_one(),
            false => drop(tokio::spawn(self.clone().run())),
        }
        told
    }

    async fn run(self: Arc<Self>) {
        while let Some(due) = self.next_due() {
            tokio::select! {
                biased;
                () = sleep_until(due) => self.poll().await,
                () = self.arrival.notified() => {}
            }
        }
    }

    /// `None`, and the poller stops, when nobody is waiting.
    fn next_due(&self) -> Option<Instant> {
        let State { watches, running, listed, usual } = &mut *self.state.lock();
        watches.retain(|watch| !watch.waiter.is_closed());
        *running = !watches.is_empty();
        if self.is_emulated {
            return watches.iter().map(|watch| watch.looked + EMULATED_GAP).min();
        }
        let due = |Watch { operation, looked, .. }: &Watch| {
            let usual = operation.family.and_then(|family| usual.get(&(operation.verb, family)));
            *looked + pause(*looked - operation.since, usual.copied())
        };
        let earliest = watches.iter().map(due).min()?;
        let shared = listed.map_or(earliest, |listed| earliest.max(listed + LISTING_GAP));
        // The last stack to come up, and then the last to go, set the run's length: they need not wait their turn.
        let last_up = watches.iter().filter(|watch| watch.operation.verb != Verb::Delete).exactly_one().ok();
        Some(last_up.or(watches.iter().exactly_one().ok()).map_or(shared, |last| shared.min(due(last))))
    }

    async fn poll(&self) {
        let started = Instant::now();
        let (ids, deleting) = {
            let mut state = self.state.lock();
            state.listed = Some(started);
            let operations = || state.watches.iter().map(|watch| &watch.operation);
            let ids: Vec<_> = operations().map(|operation| operation.stack_id.clone()).collect();
            (ids, operations().any(|operation| operation.verb == Verb::Delete))
        };
        let statuses = self.list(&ids, deleting).await;

        // Meanwhile watches were only added, at the end.
        let mut state = self.state.lock();
        let later = state.watches.split_off(ids.len());
        for watch in std::mem::replace(&mut state.watches, later) {
            match statuses.get(&watch.operation.stack_id) {
                Some(status) if is_busy(status.as_str()) => state.watches.push(Watch { looked: started, ..watch }),
                status => drop(watch.waiter.send(status.cloned())),
            }
        }
    }

    /// The statuses of as many of these stacks as are cheaper to list than to describe.
    async fn list(&self, ids: &[String], deleting: bool) -> HashMap<String, StackStatus> {
        let wanted: HashSet<_> = ids.iter().map(String::as_str).collect();
        let statuses = StackStatus::values().iter().filter(|&&it| is_busy(it) || deleting && it == "DELETE_COMPLETE");
        let filter: Vec<_> = statuses.map(|&status| StackStatus::from(status)).collect();
        // Deleted stacks stay listed for 90 days, so the pages may be many. A further one is read only while
        // describing the stacks that are still unseen would cost more than the pages have.
        let enough = |rows: &[StackSummary], pages: usize| {
            let seen = rows.iter().filter_map(StackSummary::stack_id).filter(|id| wanted.contains(id)).count();
            wanted.len() <= seen + pages + 1
        };
        let request = self.api.cloudformation().list_stacks().set_stack_status_filter(Some(filter));
        let rows = self.api.pages_until(
            "cloudformation:ListStacks",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.stack_summaries, page.next_token),
            enough,
        );
        let rows = rows.await.inspect_err(|error| tracing::debug!("each stack will be described: {error}"));
        rows.into_iter().flatten().filter_map(|row| Some((row.stack_id?, row.stack_status?))).collect()
    }
}
