//! Time limits. One takes the blame of whatever it cut short.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::join_all;
use shakedown_input::Period;
use shakedown_journal::{Fault, Outcome};
use shakedown_target::{Node, Phase, Problem, Result, Shell, Subject};
use tokio::time::{Instant, timeout};

use super::{Attempt, Supply};
use crate::Suspensions;
use crate::recorder::lock;

/// How long a node may take to show that it still answers.
const PROBE: Duration = Duration::from_secs(10);

pub(crate) struct TimeLimit {
    pub length: Duration,
    pub started: Instant,
    suspensions: Suspensions,
    suspended_before: Duration,
}

impl TimeLimit {
    pub fn end(&self) -> Instant {
        self.started + self.length
    }

    pub fn suspended(&self) -> Duration {
        self.suspensions.total() - self.suspended_before
    }

    /// The fault for a limit that has passed, if the harness was suspended at its end or for much of it.
    pub fn spoiled(&self) -> Option<Fault> {
        let (suspended, late) = (self.suspended(), self.end().elapsed());
        let summary = format!("the time limit of {} passed while shakedown was suspended", Period(self.length));
        (!suspended.is_zero()
            && (suspended * 10 >= self.length || late > Duration::from_millis(500) && late <= suspended))
            .then(|| Phase::Running.fault(Problem::Suspended, summary))
    }
}

/// What an attempt is waiting for. It stays as it was when a time limit drops the work.
pub(crate) struct Activity {
    phase: Phase,
    /// By id.
    nodes: BTreeMap<String, (Node, Phase)>,
    /// How many stacks that are not its own it is waiting for.
    shared_stacks: usize,
}

impl Default for Activity {
    fn default() -> Self {
        Self { phase: Phase::Connecting, nodes: BTreeMap::new(), shared_stacks: 0 }
    }
}

impl Supply {
    pub fn time_limit(&self, length: Duration) -> TimeLimit {
        let suspensions = self.engine.options.suspensions.clone();
        TimeLimit { length, started: Instant::now(), suspended_before: suspensions.total(), suspensions }
    }

    pub fn enter(&self, phase: Phase) {
        let mut activity = lock(&self.activity);
        (activity.phase, activity.nodes) = (phase, BTreeMap::new());
    }

    pub async fn awaiting_shared<T>(&self, stack: impl Future<Output = T>) -> T {
        lock(&self.activity).shared_stacks += 1;
        let made = stack.await;
        lock(&self.activity).shared_stacks -= 1;
        made
    }

    /// Logs in to the node, and then does the work.
    pub async fn on_node<T>(&self, shell: &dyn Shell, node: &Node, work: impl Future<Output = Result<T>>) -> Result<T> {
        let enter = |phase| lock(&self.activity).nodes.insert(node.id.clone(), (node.clone(), phase));
        enter(Phase::Connecting);
        let result = shell.connect(node).await.map(|()| work);
        enter(Phase::Running);
        let result = match result {
            Ok(work) => work.await,
            Err(fault) => Err(fault),
        };
        lock(&self.activity).nodes.remove(&node.id);
        result
    }
}

impl Attempt {
    /// The fault for a time limit that struck, which names what it cut short.
    pub async fn timed_out(&self, limit: &TimeLimit, summary: String) -> Fault {
        let summary = format!("{summary} at: {}", lock(&self.supply.doing));
        let fault = match (limit.spoiled(), self.trail.try_just_before()) {
            (Some(suspended), _) => suspended.detail(summary),
            (None, Some(before)) if before.outcome() == Outcome::Failed => {
                Phase::Running.fault(Problem::TimeLimit, summary)
            }
            (None, Some(before)) => Fault { summary, detail: String::new(), ..before.clone() },
            (None, None) => match self.silence().await {
                Ok(phase) => phase.fault(Problem::TimeLimit, summary),
                Err(why) => Phase::Connecting.fault(Problem::NoAnswer, format!("{summary}: {why}")),
            },
        };
        self.trail.explain(fault)
    }

    /// The phase that was under way, or what had stopped answering.
    async fn silence(&self) -> Result<Phase, String> {
        let (phase, nodes) = {
            let activity = lock(&self.supply.activity);
            let shared = (activity.shared_stacks > 0).then_some(Phase::Provisioning(Subject::SharedStack));
            (shared.unwrap_or(activity.phase), activity.nodes.clone())
        };
        if let Phase::Provisioning(_) = phase {
            return self.supply.engine.target.outage(&self.supply.region).await.map_or(Ok(phase), Err);
        }
        // A connection can be dead for a minute before ssh knows, so only a new one tells.
        let answers = async |(node, phase): &(Node, Phase)| {
            self.shell.disconnect(node).await;
            *phase == Phase::Running && timeout(PROBE, self.shell.connect(node)).await == Ok(Ok(()))
        };
        match nodes.values().next() {
            Some((node, _)) if !join_all(nodes.values().map(answers)).await.contains(&true) => {
                Err(format!("{} does not answer", node.name))
            }
            _ => Ok(phase),
        }
    }
}
