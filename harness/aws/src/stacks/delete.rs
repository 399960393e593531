//! Deletes stacks, clusters among them, and says what is left.

use std::cmp::Reverse;
use std::time::Duration;

use aws_sdk_cloudformation::types::StackStatus;
use futures::future::join_all;
use itertools::Itertools;
use shakedown_target::{Cause, Fault, Removal, Resource, Result, Tagged};
use tokio::time::sleep;

use super::events::{Event, retained, stuck};
use super::stack::is_busy;
use super::{Known, Operation, Shape, Stack, Verb};
use crate::ledger::Kind;
use crate::lock;
use crate::region::Region;

const TRIES: u32 = 3;
/// A description this young is as good as a new one: tagging a stack takes an update, which takes longer.
const FRESH: Duration = Duration::from_millis(250);

impl Region {
    pub async fn remove_stack(&self, name: &str, run: &str) -> Result<Removal> {
        let known = lock(&self.stacks.known).remove(name);
        let (shape, settled) = known.map_or((None, None), |Known { shape, settled, .. }| (shape, settled));
        let stack = match settled {
            Some((stack, read)) if read.elapsed() < FRESH => Some(stack),
            _ => match self.find_stack(name).await? {
                // A run that was killed while the stack was being deleted never learnt what it retained.
                None if !self.ledger.knows(Kind::Stack, name) => self.stacks.deleted.find(&self.api, name).await?,
                found => found,
            },
        };
        let Some(stack) = stack else { return Ok(Removal::Gone) };
        if let Some(spared) = self.spared(Kind::Stack, name, &stack.tags, run) {
            return Ok(spared);
        }
        let shape = match shape {
            _ if stack.is_cluster() => Shape::CLUSTER,
            _ if stack.updated.is_some() || stack.is_deleted() => Shape::UNKNOWN,
            Some(shape) => shape,
            None => self.read_shape(&stack).await,
        };
        let id = stack.id.clone();
        let removal = self.delete(stack, shape).await?;
        if removal == Removal::Gone {
            let left = if shape.may_retain { retained(&self.api, &id).await? } else { vec![] };
            if !left.is_empty() {
                let left = left.iter().map(Event::resource).join(", ");
                return Err(Fault::new(Cause::Infrastructure, format!("{id} is deleted, but retained {left}")));
            }
            self.ledger.absent(Kind::Stack, name);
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
            let (clusters, others): (Vec<_>, Vec<_>) = stacks.into_iter().partition(Stack::is_cluster);
            let mut results = join_all(clusters.into_iter().map(|stack| self.delete(stack, Shape::CLUSTER))).await;
            for stack in others {
                // The deletions before it took a while.
                if let Some(stack) = Stack::describe(&self.api, &stack.id).await? {
                    let shape = self.read_shape(&stack).await;
                    results.push(self.delete(stack, shape).await);
                }
            }
            let (removals, faults): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
            if faults.is_empty() {
                return Ok(if removals.contains(&Removal::Protected) { Removal::Protected } else { Removal::Gone });
            }
            if !removals.contains(&Removal::Gone) {
                return Err(Fault::new(Cause::Infrastructure, faults.iter().join("; ")));
            }
        }
    }

    pub async fn tagged_stacks(&self) -> Result<Vec<Tagged>> {
        let tagged = |stack: Stack| {
            let (region, name) = (self.name.clone(), stack.name.clone());
            let resource = match stack.is_cluster() {
                true => Resource::Cluster { region, name },
                false => Resource::Stack { region, name },
            };
            stack.tags.tagged(resource, stack.created)
        };
        Ok(Stack::all(&self.api).await?.into_iter().filter_map(tagged).collect())
    }

    async fn delete(&self, mut stack: Stack, shape: Shape) -> Result<Removal> {
        let id = stack.id.clone();
        let cannot = |why: &str| Fault::cannot(format_args!("delete {id}"), why);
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
                        if !self.mend(&stuck).await {
                            sleep(Duration::from_secs(2) * tries * tries).await;
                        }
                    } else if shape.may_hold_buckets && !shape.may_retain {
                        self.empty_buckets(&id).await;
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
        tracing::info!("deleting stack {} in {}", stack.name, self.name);
        if stack.is_cluster() {
            match self.request_cluster_deletion(&stack.name).await {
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
    async fn mend(&self, stuck: &[Event]) -> bool {
        let mut mended = false;
        for event in stuck.iter().filter(|event| !event.physical_id.is_empty()) {
            let result = match event.resource_type.as_str() {
                "AWS::S3::Bucket" => self.delete_objects(&event.physical_id, "").await,
                "AWS::EFS::FileSystem" => self.delete_mount_targets(&event.physical_id).await,
                _ => continue,
            };
            mended |= result.inspect_err(|fault| tracing::warn!("{fault}")).is_ok();
        }
        mended
    }

    /// Saves a deletion that would fail. Any trouble here comes up again, and is reported, when it does.
    async fn empty_buckets(&self, id: &str) {
        let resources = self.api.pages(
            "cloudformation:ListStackResources",
            |token| self.api.cloudformation().list_stack_resources().stack_name(id).set_next_token(token).send(),
            |page| (page.stack_resource_summaries, page.next_token),
        );
        for resource in resources.await.unwrap_or_default() {
            // A bucket that failed to be created may bear the name of somebody else's.
            let created = resource.resource_status().is_some_and(|status| status.as_str() == "CREATE_COMPLETE");
            if let (true, Some("AWS::S3::Bucket"), Some(bucket)) =
                (created, resource.resource_type(), resource.physical_resource_id())
            {
                self.delete_objects(bucket, "").await.ok();
            }
        }
    }

    async fn read_shape(&self, stack: &Stack) -> Shape {
        let send = || self.api.cloudformation().get_template().stack_name(&stack.id).send();
        let template = self.api.call("cloudformation:GetTemplate", send).await.ok().and_then(|it| it.template_body);
        template.as_deref().map_or(Shape::UNKNOWN, Shape::of)
    }
}

fn why_left(stack: &Stack, stuck: &[Event]) -> String {
    let reasons = match stuck {
        [] => stack.reason.clone().unwrap_or_else(|| "CloudFormation gave no reason".into()),
        _ => stuck.iter().map(|event| format!("{} is left: {}", event.resource(), event.reason)).join("; "),
    };
    format!("it is {} after {TRIES} tries: {reasons}", stack.status)
}
