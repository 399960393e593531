//! What an attempt is waiting for. It stays as it was when a time limit drops the work, and so decides the blame.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use shakedown_target::{Account, Node, Phase, Result, Shell, Subject};
use tokio::time::timeout;

/// How long a node may take to show that it still answers.
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Activity {
    shell: Arc<dyn Shell>,
    state: Mutex<State>,
}

struct State {
    description: String,
    phase: Phase,
    /// By id.
    nodes: BTreeMap<String, (Node, Phase)>,
    /// How many stacks that are not its own it is waiting for.
    shared_stacks: usize,
}

impl Activity {
    pub(super) fn new(shell: Arc<dyn Shell>) -> Self {
        let (description, nodes) = ("set-up".into(), BTreeMap::new());
        Self { shell, state: Mutex::new(State { description, phase: Phase::Connecting, nodes, shared_stacks: 0 }) }
    }

    pub(super) fn describe(&self, what: &str) {
        self.state.lock().description = what.into();
    }

    pub fn description(&self) -> String {
        self.state.lock().description.clone()
    }

    pub fn enter(&self, phase: Phase) {
        let mut state = self.state.lock();
        (state.phase, state.nodes) = (phase, BTreeMap::new());
    }

    pub async fn awaiting_shared<T>(&self, stack: impl Future<Output = T>) -> T {
        self.state.lock().shared_stacks += 1;
        let made = stack.await;
        self.state.lock().shared_stacks -= 1;
        made
    }

    /// Logs in to the node, and then does the work.
    pub async fn on_node<T>(&self, node: &Node, work: impl Future<Output = Result<T>>) -> Result<T> {
        let enter = |phase| self.state.lock().nodes.insert(node.id.clone(), (node.clone(), phase));
        enter(Phase::Connecting);
        let connected = self.shell.connect(node).await;
        enter(Phase::Running);
        let result = match connected {
            Ok(()) => work.await,
            Err(fault) => Err(fault),
        };
        self.state.lock().nodes.remove(&node.id);
        result
    }

    /// The phase that was under way, or what had stopped answering.
    pub async fn phase_or_outage(&self, account: &dyn Account, region: &str) -> Result<Phase, String> {
        let (phase, nodes) = {
            let state = self.state.lock();
            let shared = (state.shared_stacks > 0).then_some(Phase::Provisioning(Subject::SharedStack));
            (shared.unwrap_or(state.phase), state.nodes.clone())
        };
        if let Phase::Provisioning(_) = phase {
            return account.outage(region).await.map_or(Ok(phase), Err);
        }
        // A connection can be dead for a minute before ssh knows, so only a new one tells.
        let answers = async |(node, phase): &(Node, Phase)| {
            self.shell.disconnect(node).await;
            *phase == Phase::Running && timeout(PROBE_TIMEOUT, self.shell.connect(node)).await == Ok(Ok(()))
        };
        match nodes.values().next() {
            Some((node, _)) if !join_all(nodes.values().map(answers)).await.contains(&true) => {
                Err(format!("{} does not answer", node.name))
            }
            _ => Ok(phase),
        }
    }
}
