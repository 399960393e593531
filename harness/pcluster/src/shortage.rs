//! Tells whether a lack of capacity or quota is why a cluster or a step failed.

use itertools::Itertools;
use serde_json::Value;
use shakedown_target::{ClusterAnswer, ClusterRef, FailedStep, Phase, Problem, RootCause, Shortage, Subject};

use crate::nodes::Nodes;
use crate::replies::{Description, STATIC_NODE_FAILURE};

/// ParallelCluster gives a node that it could not launch a reason such as `(Code:InsufficientInstanceCapacity)...`.
const DOWN_NODES: &str = "sinfo --all --list-reasons --noheader --format '%N: %E'";
const HELD_UP_JOBS: &str = "squeue --all --noheader --states PENDING,CONFIGURING,NODE_FAIL --format '%A %P'";
const RECENT_LAUNCHES: &str = "sudo -n tail -n 500 /var/log/parallelcluster/clustermgtd";
/// What `srun` and `scontrol` say of a job that has lost its nodes.
const LOST_NODES: [&str; 4] = ["Node failure", "NODE_FAIL", "still not ready", "Required node not available"];

pub async fn capacity_shortage(nodes: &Nodes, cluster: &ClusterRef, step: &FailedStep) -> Option<Shortage> {
    let lost_nodes = LOST_NODES.iter().any(|words| step.output.contains(words));
    (step.waited || step.wanted.is_some() || lost_nodes).then_some(())?;
    let head = nodes.head(cluster).await.ok()??;
    let reasons = nodes.ask_head(cluster, &head, DOWN_NODES).await?;
    let launches = reasons.lines().filter(|line| line.contains("(Code:"));
    let shortages: Vec<_> = launches.filter_map(|line| Some((line.split_once(':')?.0, shortage(line)?))).collect();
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
        && let Some(shortage) = launch_shortage(nodes, cluster).await
    {
        (problem, detail) = (shortage.problem, format!("{detail}\n{}", shortage.summary));
        reason = format!("{reason}\n{}", shortage.summary);
    }
    let fault = Phase::Provisioning(Subject::Cluster).fault(problem, summary).detail(detail.trim());
    ClusterAnswer { json, fault: Some(fault), reason }
}

/// The latest lack of capacity or quota that the head node met in launching nodes, with its line in the log.
async fn launch_shortage(nodes: &Nodes, cluster: &ClusterRef) -> Option<Shortage> {
    nodes.ask_head(cluster, &nodes.head(cluster).await.ok()??, RECENT_LAUNCHES).await?.lines().rev().find_map(shortage)
}

fn shortage(line: &str) -> Option<Shortage> {
    Some(Shortage { problem: Problem::in_reason(line), summary: line.trim().into() })
        .filter(|it| it.problem.is_shortage())
}

/// `nodes` is a list such as `queue1-dy-big-[1-2],queue2-st-small-1`, and `jobs` has a line `ID QUEUES` for each job
/// that is held up.
fn was_waiting_for(step: &FailedStep, nodes: &str, jobs: &str) -> bool {
    let words = |text: &str| -> Vec<String> {
        let all = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
        all.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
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
