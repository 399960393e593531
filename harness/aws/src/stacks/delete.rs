//! Deletes stacks, clusters among them, and says what is left.

use std::cmp::Reverse;
use std::time::Duration;

use aws_sdk_cloudformation::types::StackStatus;
use futures::future::join_all;
use itertools::Itertools;
use shakedown_target::{Cause, Fault, Phase, Problem, Removal, Resource, Result, Subject, Tagged, suffix_in};
use tokio::time::sleep;

use super::events::{Event, retained, stuck};
use super::stack::is_busy;
use super::{Known, Operation, Shape, Stack, Verb};
use crate::ledger::Kind;
use crate::lock;
use crate::region::Region;
use crate::tags::timestamp;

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
                let summary = format!("{id} is deleted, but retained {left}");
                return Err(Phase::Provisioning(Subject::Stack).fault(Problem::WrongAnswer, summary));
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
            let spared = self.spared_among(stacks.iter().map(|stack| (stack, run)).collect()).await;
            let spared = spared.iter().map(|spared| spared.stack.id.clone()).collect_vec();
            stacks.retain(|stack| !spared.contains(&stack.id));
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

    /// `others` with the stacks that carry our tags, and with those of external commands, which carry only a suffix.
    pub async fn with_tagged_stacks(&self, others: Vec<Tagged>) -> Result<Vec<Tagged>> {
        let tagged = |stack: &Stack| {
            let (region, name) = (self.name.clone(), stack.name.clone());
            let resource = match stack.is_cluster() {
                true => Resource::Cluster { region, name },
                false => Resource::Stack { region, name },
            };
            stack.tags.tagged(resource, stack.created)
        };
        let stacks = Stack::all(&self.api).await?;
        let mut ours = stacks.iter().filter_map(|stack| Some((stack, tagged(stack)?))).collect_vec();
        let runs = ours.iter().map(|(_, tagged)| tagged).chain(&others).unique_by(|it| &it.run).cloned().collect_vec();
        ours.extend(stacks.iter().filter(|stack| stack.tags.run().is_none()).filter_map(|stack| {
            let (suffix, of_run) =
                runs.iter().find_map(|of_run| Some((suffix_in(&stack.name, &of_run.run)?, of_run)))?;
            let resource = Resource::Suffixed { region: self.name.clone(), suffix: suffix.into() };
            Some((stack, Tagged { resource, created: stack.created.and_then(timestamp)?, ..of_run.clone() }))
        }));

        let spared =
            self.spared_among(ours.iter().map(|(stack, tagged)| (*stack, tagged.run.as_str())).collect()).await;
        let stacks = ours.iter().map(|(stack, tagged)| {
            // The stacks of one suffix are one resource, whose removal spares those that must stay.
            let protected = tagged.resource.name().is_some() && spared.iter().any(|spared| spared.stack.id == stack.id);
            Tagged { protected, ..tagged.clone() }
        });
        let others = others.into_iter().map(|other| {
            let is_used = match &other.resource {
                Resource::KeyPair { name, .. } | Resource::PlacementGroup { name, .. } => {
                    spared.iter().any(|spared| spared.may_use(name, &other.run))
                }
                _ => false,
            };
            Tagged { protected: other.protected || is_used, ..other }
        });
        Ok(stacks.chain(others).collect())
    }

    async fn delete(&self, mut stack: Stack, shape: Shape) -> Result<Removal> {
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
        self.read_template(stack).await.as_deref().map_or(Shape::UNKNOWN, Shape::of)
    }
}

fn why_left(stack: &Stack, stuck: &[Event]) -> String {
    let reasons = match stuck {
        [] => stack.reason.clone().unwrap_or_else(|| "CloudFormation gave no reason".into()),
        _ => stuck.iter().map(|event| format!("{} is left: {}", event.resource(), event.reason)).join("; "),
    };
    format!("it is {} after {TRIES} tries: {reasons}", stack.status)
}
