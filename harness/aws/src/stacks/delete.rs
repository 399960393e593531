//! Deletes stacks, clusters among them, and says what is left.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use aws_sdk_cloudformation::types::StackStatus;
use futures::future::join_all;
use itertools::Itertools;
use shakedown_pcluster::Cli;
use shakedown_target::{Cause, Fault, Phase, Problem, Removal, Result, Subject};
use tokio::time::sleep;

use super::content::{EMPTIED_FIRST, empty};
use super::deleted::Deleted;
use super::events::{Event, retained, stuck};
use super::protected::spared_among;
use super::stack::is_busy;
use super::{KnownStack, Operation, Stack, StackClient, TemplateShape, Verb};
use crate::api::Api;
use crate::objects::ObjectClient;
use crate::stack_resources::resources_of;

const TRIES: u32 = 3;
/// A description this young is as good as a new one: tagging a stack takes an update, which takes longer.
const REUSE_DESCRIPTION_FOR: Duration = Duration::from_millis(250);

pub struct StackRemover {
    api: Arc<Api>,
    stacks: Arc<StackClient>,
    objects: Arc<ObjectClient>,
    pcluster: Arc<Cli>,
    deleted: Deleted,
}

impl StackRemover {
    pub fn new(api: Arc<Api>, stacks: Arc<StackClient>, objects: Arc<ObjectClient>, pcluster: Arc<Cli>) -> Self {
        Self { deleted: Deleted::default(), api, stacks, objects, pcluster }
    }

    pub async fn remove_stack(&self, name: &str, run: &str) -> Result<Removal> {
        let known = self.stacks.known.lock().remove(name);
        let (shape, settled) = known.map_or((None, None), |KnownStack { shape, settled, .. }| (shape, settled));
        let stack = match settled {
            Some((stack, read)) if read.elapsed() < REUSE_DESCRIPTION_FOR => Some(stack),
            _ => match self.stacks.find_stack(name).await? {
                // A run that was killed while the stack was being deleted never learnt what it retained.
                None if !self.stacks.creations.knows(name) => self.deleted.find(&self.api, name).await?,
                found => found,
            },
        };
        let Some(stack) = stack else { return Ok(Removal::Gone) };
        if let Some(spared) = self.stacks.creations.spared(name, &stack.tags, run) {
            return Ok(spared);
        }
        let shape = match shape {
            _ if stack.is_cluster() => TemplateShape::CLUSTER,
            _ if stack.updated.is_some() || stack.is_deleted() => TemplateShape::UNKNOWN,
            Some(shape) => shape,
            None => self.read_shape(&stack).await,
        };
        let id = stack.id.clone();
        let removal = self.delete(stack, shape).await?;
        if removal == Removal::Gone {
            let left = if shape.may_retain { retained(&self.api, &id).await? } else { vec![] };
            if !left.is_empty() {
                let left = left.iter().map(Event::resource).join(", ");
                let summary = format!("{id} is deleted, but retained {left}");
                return Err(Phase::Provisioning(Subject::Stack).fault(Problem::WrongAnswer, summary));
            }
            self.stacks.creations.absent(name);
        }
        Ok(removal)
    }

    /// Nothing says which of these stacks uses which. Clusters go first and together, then the others from the
    /// newest to the oldest, in rounds for as long as one more goes.
    pub async fn remove_suffixed(&self, suffix: &str, run: &str) -> Result<Removal> {
        if suffix.is_empty() {
            return Err(Fault::new(Cause::Input, "cannot remove stacks by an empty suffix: every name has it"));
        }
        loop {
            let mut stacks = Stack::all(&self.api).await?;
            stacks.retain(|stack| stack.name.ends_with(suffix) && stack.tags.run().is_none_or(|owner| owner == run));
            stacks.sort_by_key(|stack| Reverse(stack.created));
            let spared = spared_among(&self.api, stacks.iter().map(|stack| (stack, run)).collect()).await;
            let spared = spared.iter().map(|spared| spared.stack.id.clone()).collect_vec();
            stacks.retain(|stack| !spared.contains(&stack.id));
            let (clusters, others): (Vec<_>, Vec<_>) = stacks.into_iter().partition(Stack::is_cluster);
            let mut results =
                join_all(clusters.into_iter().map(|stack| self.delete(stack, TemplateShape::CLUSTER))).await;
            for stack in others {
                // The deletions before it took a while.
                if let Some(stack) = Stack::describe(&self.api, &stack.id).await? {
                    let shape = self.read_shape(&stack).await;
                    results.push(self.delete(stack, shape).await);
                }
            }
            let (removals, faults): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
            if faults.is_empty() {
                return Ok(if !spared.is_empty() || removals.contains(&Removal::Protected) {
                    Removal::Protected
                } else {
                    Removal::Gone
                });
            }
            if !removals.contains(&Removal::Gone) {
                return Err(Fault::new(Cause::Infrastructure, faults.iter().join("; ")));
            }
        }
    }

    async fn delete(&self, mut stack: Stack, shape: TemplateShape) -> Result<Removal> {
        let id = stack.id.clone();
        let cannot = |why: &str| Phase::Provisioning(Subject::Stack).refusal(format_args!("cannot delete {id}"), why);
        let mut tries = 0;
        while !stack.is_deleted() {
            if stack.tags.protect() {
                return Ok(Removal::Protected);
            }
            if stack.termination_protection {
                return Err(cannot("it has termination protection"));
            }
            let operation = match &stack.status {
                StackStatus::DeleteInProgress => Operation::new(&id, Verb::Delete, None),
                // CloudFormation deletes a stack that is being created, but not one that is otherwise busy.
                status if is_busy(status.as_str()) && *status != StackStatus::CreateInProgress => {
                    self.cancel_update(&stack).await;
                    Operation::new(&id, Verb::Update, None)
                }
                _ => {
                    if tries > 0 || stack.status == StackStatus::DeleteFailed {
                        // Not knowing why is no reason to leave it.
                        let stuck = stuck(&self.api, &id).await.unwrap_or_default();
                        if tries == TRIES {
                            return Err(cannot(&why_left(&stack, &stuck)));
                        }
                        // What we cannot mend, such as an interface of an instance that is ending, may go by itself.
                        if !self.remove_obstacles(&stuck).await {
                            sleep(Duration::from_secs(2) * tries * tries).await;
                        }
                    } else if shape.may_hold_content && !shape.may_retain {
                        self.empty_first(&id).await;
                    }
                    tries += 1;
                    self.request_deletion(&stack).await?;
                    Operation::new(&id, Verb::Delete, shape.family)
                }
            };
            match self.stacks.poller.settle(&operation).await? {
                Some(settled) => stack = settled,
                None => break,
            }
        }
        tracing::info!("stack {} is deleted", stack.name);
        Ok(Removal::Gone)
    }

    async fn request_deletion(&self, stack: &Stack) -> Result<()> {
        tracing::info!("deleting stack {} in {}", stack.name, self.api.region);
        if stack.is_cluster() {
            match self.pcluster.delete(&stack.name).await {
                Ok(()) => return Ok(()),
                // The CLI does no more than this, and a cluster must not outlive a missing or broken CLI.
                Err(fault) => tracing::warn!("{fault}; deleting its stack instead"),
            }
        }
        let send = || self.api.cloudformation().delete_stack().stack_name(&stack.id).send();
        let Err(error) = self.api.call("cloudformation:DeleteStack", send).await else { return Ok(()) };
        match Stack::describe(&self.api, &stack.id).await? {
            Some(now) if now.status == stack.status => Err(error.cannot(format_args!("delete {}", stack.id))),
            // It has changed since it was described, and the wait that follows finds out how.
            _ => Ok(()),
        }
    }

    async fn cancel_update(&self, stack: &Stack) {
        let send = || self.api.cloudformation().cancel_update_stack().stack_name(&stack.id).send();
        if stack.status == StackStatus::UpdateInProgress
            && let Err(error) = self.api.call("cloudformation:CancelUpdateStack", send).await
        {
            tracing::info!("waiting for the update of {} to end: {error}", stack.name);
        }
    }

    /// Whether it removed an obstacle. Each of these resources is the stack's own, and was meant to go.
    async fn remove_obstacles(&self, stuck: &[Event]) -> bool {
        let mut mended = false;
        for event in stuck.iter().filter(|event| !event.physical_id.is_empty()) {
            let result = match event.resource_type.as_str() {
                "AWS::EFS::FileSystem" => Some(self.stacks.file_systems.delete_mount_targets(&event.physical_id).await),
                other => empty(&self.api, &self.objects, other, &event.physical_id).await,
            };
            mended |= result.is_some_and(|result| result.inspect_err(|fault| tracing::warn!("{fault}")).is_ok());
        }
        mended
    }

    /// Saves a deletion that would fail. Any trouble here comes up again, and is reported, when it does.
    async fn empty_first(&self, id: &str) {
        for resource in resources_of(&self.api, id).await.unwrap_or_default() {
            // A bucket that failed to be created may bear the name of somebody else's.
            let created = resource.resource_status().is_some_and(|status| status.as_str() == "CREATE_COMPLETE");
            if let (true, Some(kind), Some(id)) = (created, resource.resource_type(), resource.physical_resource_id())
                && EMPTIED_FIRST.contains(&kind)
            {
                empty(&self.api, &self.objects, kind, id).await;
            }
        }
    }

    async fn read_shape(&self, stack: &Stack) -> TemplateShape {
        stack.template(&self.api).await.as_deref().map_or(TemplateShape::UNKNOWN, TemplateShape::of)
    }
}

fn why_left(stack: &Stack, stuck: &[Event]) -> String {
    let reasons = match stuck {
        [] => stack.reason.clone().unwrap_or_else(|| "CloudFormation gave no reason".into()),
        _ => stuck.iter().map(|event| format!("{} is left: {}", event.resource(), event.reason)).join("; "),
    };
    format!("it is {} after {TRIES} tries: {reasons}", stack.status)
}
