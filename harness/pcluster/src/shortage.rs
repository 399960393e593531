//! Tells whether a lack of capacity or quota is why a cluster or a step failed.

use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;
use shakedown_target::{ClusterAnswer, ClusterRef, FailedStep, Phase, Problem, RootCause, Shortage, Subject};

use crate::nodes::Nodes;
use crate::replies::{Description, STATIC_NODE_FAILURE};

/// ParallelCluster gives a node that it could not launch a reason such as `(Code:InsufficientInstanceCapacity)...`.
const DOWN_NODES: &str = "sinfo --all --list-reasons --noheader --format '%N: %E'";
const HELD_UP_JOBS: &str = "squeue --all --noheader --states PENDING,CONFIGURING,NODE_FAIL --format '%A %P'";
/// clustermgtd launches the static nodes, and gives them no such reason.
const RECENT_LAUNCHES: &str = "sudo -n tail -n 1000 /var/log/parallelcluster/clustermgtd";
/// How clustermgtd.py begins a round of launches, and how it ends one, with the nodes that got an instance.
const ROUND_BEGINS: &str = "Found the following unhealthy static nodes";
const ROUND_ENDS: &str = "After node maintenance, following nodes are currently in replacement";
/// A line that every pass of the daemon's loop has before such a round.
const PASS_BEGINS: &str = "Performing node maintenance actions";
/// What `srun` and `scontrol` say of a job that has lost its nodes.
const LOST_NODES: [&str; 4] = ["Node failure", "NODE_FAIL", "still not ready", "Required node not available"];

pub async fn capacity_shortage(nodes: &Nodes, cluster: &ClusterRef, step: &FailedStep) -> Option<Shortage> {
    let lost_nodes = LOST_NODES.iter().any(|words| step.output.contains(words));
    (step.waited || step.wanted.is_some() || lost_nodes).then_some(())?;
    let head = nodes.head(cluster).await.ok()??;
    let reasons = nodes.ask_head(cluster, &head, DOWN_NODES).await?;
    let launches = reasons.lines().filter(|line| line.contains("(Code:"));
    let mut shortages: Vec<_> =
        launches.filter_map(|line| Some((line.split_once(':')?.0.to_owned(), shortage(line)?))).collect();
    if reasons.contains("-st-") {
        shortages.extend(static_shortage(nodes, cluster).await);
    }
    shortages.first()?;
    let jobs = nodes.ask_head(cluster, &head, HELD_UP_JOBS).await.unwrap_or_default();
    let (_, found) = shortages.into_iter().find(|(short, _)| was_waiting_for(step, short, &jobs))?;
    Some(Shortage { summary: format!("cannot launch {}", found.summary), ..found })
}

/// The answer for a cluster whose description says that it failed. `stack` is why its stack did, with the events.
pub async fn explain_failure(
    nodes: &Nodes,
    cluster: &ClusterRef,
    json: Value,
    stack: Option<(RootCause, String)>,
) -> ClusterAnswer {
    let description = Description::read(&json);
    let (what, reason, mut detail) = match stack {
        Some((root, events)) => {
            (format!("{}: {} ({})", root.status, root.resource, root.resource_type), root.reason, events)
        }
        None => (description.cluster_status.clone(), String::new(), String::new()),
    };
    let mut reason = reason + &description.failure_lines();
    let mut problem = Problem::in_reason(&reason);
    let summary = format!("cluster {} is {what}: {}", cluster.name, reason.split_whitespace().join(" "));
    // The head node launches the static nodes, so their lack of capacity reaches the stack only as its silence.
    let nodes_never_came = [STATIC_NODE_FAILURE, "timed out"].iter().any(|words| reason.contains(words));
    if problem == Problem::WrongAnswer
        && nodes_never_came
        && let Some((_, shortage)) = static_shortage(nodes, cluster).await
    {
        (problem, detail) = (shortage.problem, format!("{detail}\n{}", shortage.summary));
        reason = format!("{reason}\n{}", shortage.summary);
    }
    let fault = Phase::Provisioning(Subject::Cluster).fault(problem, summary).detail(detail.trim());
    ClusterAnswer { json, fault: Some(fault), reason }
}

/// Looks at the cluster `every` so often, until two looks in a row find static nodes that cannot be launched.
pub async fn await_shortage(nodes: &Nodes, cluster: &ClusterRef, every: Duration) -> Shortage {
    let mut was_short = false;
    loop {
        let found = static_shortage(nodes, cluster).await;
        match (std::mem::replace(&mut was_short, found.is_some()), found) {
            (true, Some((short, found))) => {
                return Shortage { summary: format!("cannot launch {short}: {}", found.summary), ..found };
            }
            _ => tokio::time::sleep(every).await,
        }
    }
}

/// The static nodes that clustermgtd's last try left without an instance for lack of capacity or quota, and its words.
async fn static_shortage(nodes: &Nodes, cluster: &ClusterRef) -> Option<(String, Shortage)> {
    let log = nodes.ask_head(cluster, &nodes.head(cluster).await.ok()??, RECENT_LAUNCHES).await?;
    let (before_end, end) = log.rsplit_once(ROUND_ENDS)?;
    let round = before_end.rsplit_once(ROUND_BEGINS)?.1;
    // One pass may be under way. After a whole one without launches, the shortage is over.
    (end.matches(PASS_BEGINS).count() < 2).then_some(())?;
    let static_nodes =
        |lines: &str| words(lines.lines().next().unwrap_or_default()).into_iter().filter(|it| it.contains("-st-"));
    let launched = static_nodes(end).collect_vec();
    let short = static_nodes(round).filter(|node| !launched.contains(node)).join(",");
    let found = round.lines().find_map(shortage).filter(|_| !short.is_empty())?;
    Some((short, found))
}

fn words(text: &str) -> Vec<String> {
    let all = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

fn shortage(line: &str) -> Option<Shortage> {
    Some(Shortage { problem: Problem::in_reason(line), summary: line.trim().into() })
        .filter(|it| it.problem.is_shortage())
}

/// `nodes` is a list such as `queue1-dy-big-[1-2],queue2-st-small-1`, and `jobs` has a line `ID QUEUES` for each job
/// that is held up.
fn was_waiting_for(step: &FailedStep, nodes: &str, jobs: &str) -> bool {
    let (command, output) = (words(&step.command), words(&step.output));
    words(nodes).iter().any(|node| {
        let Some((queue, _)) = node.split_once("-st-").or(node.split_once("-dy-")) else { return false };
        let resource = node.trim_end_matches(char::is_numeric);
        let is_short = |word: &String| word == queue || word.starts_with(resource);
        let held_up = jobs.lines().filter_map(|line| line.trim().split_once(' '));
        let mut held_up = held_up.filter(|(_, queues)| queues.split(',').any(|own| own == queue));
        // These wait for their nodes, and are cancelled with the step, so that no job is left to tell.
        let allocates = command.iter().any(|word| ["srun", "salloc", "--wait"].contains(&word.as_str()));
        let names_a_queue = command.iter().any(|word| word == "--partition" || word == "-p");
        match &step.wanted {
            Some(wanted) => wanted == "compute" || is_short(wanted),
            None => {
                command.iter().any(is_short)
                    || held_up.any(|(job, _)| command.iter().any(|word| word == job))
                    || allocates && (output.iter().any(is_short) || step.waited && !names_a_queue)
            }
        }
    })
}
