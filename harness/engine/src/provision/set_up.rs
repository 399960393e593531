//! Makes the network, the bucket and the declared stacks, each as soon as those that it uses are there.

use std::collections::HashMap;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use itertools::Itertools;
use serde_json::json;
use shakedown_journal::Fault;
use shakedown_scenario::{ChosenTemplate, Failing, Scope, holds, to_value};
use shakedown_target::{Phase, Result, StackFailure, Subject};

use super::expected::Expected;
use super::network::{self, Network};
use super::signed_files::SignedFiles;
use super::{bucket, stacks};
use crate::attempt::AttemptContext;
use crate::coverage::Coverage;
use crate::leases::Lease;
use crate::options::StackKey;
use crate::shared::Made;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum SetUpItem<'a> {
    Network,
    /// With the scenario's files in it.
    Bucket,
    Stack(&'a str),
}

/// What is to be made, each with the items that it waits for.
pub(super) type Plan<'a> = Vec<(SetUpItem<'a>, Vec<SetUpItem<'a>>)>;

#[derive(Default)]
struct Product {
    names: Scope,
    leases: Vec<Lease>,
    result: SetUpResult,
}

/// What later steps need of set-up, besides its names.
#[derive(Default)]
pub(super) struct SetUpResult {
    pub network: Option<Network>,
    pub signed: SignedFiles,
}

/// A stack that the target cannot make skips the cell here, before anything is made.
pub(super) fn plan<'a>(attempt: &'a AttemptContext, scope: &Scope, coverage: &mut Coverage) -> Result<Plan<'a>> {
    let scenario = &attempt.scenario;
    let built_in = |network: bool, bucket: bool| {
        network.then_some(SetUpItem::Network).into_iter().chain(bucket.then_some(SetUpItem::Bucket))
    };
    let mut plan = built_in(scenario.needs.network, scenario.needs.bucket).map(|item| (item, vec![])).collect_vec();
    for (name, needs) in &scenario.needs.stacks {
        let stack = &scenario.stacks[name];
        if let Some(condition) = &stack.condition
            && !holds(condition, scope)?
        {
            coverage.left_out_by(condition, scope);
            continue;
        }
        if !is_given(attempt, name) {
            let unread = || ChosenTemplate::Url(stack.template.to_string());
            stacks::source(attempt, &stacks::declared_template(attempt, name, scope).unwrap_or_else(|_| unread()))?;
        }
        let after =
            needs.stacks.iter().map(|stack| SetUpItem::Stack(stack)).chain(built_in(needs.network, needs.bucket));
        // A stack that its `if` left out is not waited for.
        let after = after.filter(|used| plan.iter().any(|(item, _)| item == used)).collect();
        plan.push((SetUpItem::Stack(name), after));
    }
    Ok(plan)
}

/// After a fault nothing more is begun, and what is under way is let finish.
pub(super) async fn make(
    attempt: &AttemptContext,
    mut waiting: Plan<'_>,
    names: &mut Scope,
    result: &mut SetUpResult,
    coverage: &mut Coverage,
) -> Result<()> {
    let everywhere = attempt.resources.leases();
    let mut done = HashMap::<SetUpItem<'_>, Vec<Lease>>::new();
    let (mut running, mut under_way) = (FuturesUnordered::new(), vec![]);
    let mut first: Option<Fault> = None;
    loop {
        let is_ready = |after: &[SetUpItem<'_>]| first.is_none() && after.iter().all(|item| done.contains_key(item));
        for (item, after) in waiting.extract_if(.., |(_, after)| is_ready(after)) {
            let needs = after.iter().flat_map(|item| &done[item]).chain(&everywhere).cloned().collect();
            under_way.push(item);
            running.push(make_one(attempt, item, names.clone(), needs).map(move |product| (item, product)));
        }
        if under_way.is_empty() {
            return first.map_or(Ok(()), Err);
        }
        let label = |item: &SetUpItem<'_>| match item {
            SetUpItem::Network => "the network".into(),
            SetUpItem::Bucket => "the bucket".into(),
            SetUpItem::Stack(name) => format!("stack {name}"),
        };
        attempt.doing(format!("creating {}", under_way.iter().map(label).join(", ")));
        let has_a_stack = under_way.iter().any(|item| matches!(item, SetUpItem::Stack(_)));
        attempt.activity.enter(if has_a_stack { Phase::Provisioning(Subject::Stack) } else { Phase::Connecting });
        let Some((item, product)) = running.next().await else { continue };
        under_way.retain(|other| *other != item);
        match product {
            Ok(product) => {
                names.merge(&product.names);
                done.insert(item, product.leases);
                result.network = result.network.take().or(product.result.network);
                result.signed.extend(product.result.signed);
                if let SetUpItem::Stack(name) = item {
                    coverage.provisioned |= !is_given(attempt, name);
                    coverage.await_reason(&attempt.scenario.stacks[name].expect_failure, Failing::Stack(name.into()));
                }
            }
            Err(fault) if first.is_some() => attempt.note(fault.summary),
            Err(fault) => first = Some(fault),
        }
    }
}

async fn make_one(attempt: &AttemptContext, item: SetUpItem<'_>, scope: Scope, needs: Vec<Lease>) -> Result<Product> {
    let (scenario, mut product) = (&attempt.scenario, Product::default());
    match item {
        SetUpItem::Network => {
            let (network, leases) = network::create(attempt, scenario.second_zone).await?;
            product.names.set("network", network.to_value());
            (product.result.network, product.leases) = (Some(network), leases);
        }
        SetUpItem::Bucket => {
            let (bucket, leases) = bucket::open(attempt).await?;
            product.names.set("bucket", to_value(json!({ "name": bucket, "prefix": bucket::prefix(attempt) })));
            product.leases = leases;
            for (name, file) in &scenario.files {
                let (key, stored) = bucket::put_file(attempt, name, &scenario.folder.join(&file.value)).await?;
                product.result.signed.add(&mut product.names, name, &bucket, key, stored);
            }
        }
        SetUpItem::Stack(name) => {
            let stack = &scenario.stacks[name];
            let placed = |fault: Fault| fault.at(&stack.location);
            let expected = Expected::new(&stack.expect_failure, &scope).map_err(placed)?;
            let made = declared_stack(attempt, name, &scope, needs).await;
            if let Ok(made) = &made {
                product.names.set_key("stack_names", name, made.name.clone());
                product.leases.extend(made.lease.clone());
            }
            expected.judge_stack(&mut product.names, name, made.map(|made| made.outputs)).map_err(placed)?;
        }
    }
    Ok(product)
}

async fn declared_stack(
    attempt: &AttemptContext,
    name: &str,
    scope: &Scope,
    needs: Vec<Lease>,
) -> Result<Made, StackFailure> {
    let (stack, key) = (&attempt.scenario.stacks[name], StackKey::Declared(name.into()));
    let template = stacks::declared_template(attempt, name, scope)?;
    let parameters = stacks::parameters(attempt, &template, &stack.parameters, scope)?;
    if let Some(existing) = stacks::existing(attempt, &key).await? {
        return Ok(existing);
    }
    let request = stacks::StackRequest {
        key,
        thing: stacks::shared_thing(&attempt.scenario, name),
        template: stacks::source(attempt, &template)?,
        uploaded: None,
        parameters,
        placeholders: stack.placeholders.clone(),
        share: stack.share,
        zone: attempt.zone.clone(),
        needs,
    };
    stacks::create(attempt, bucket::with_large_template_uploaded(attempt, request).await?).await
}

/// Whether a flag names a stack in its place.
fn is_given(attempt: &AttemptContext, stack: &str) -> bool {
    attempt.engine.options.existing.contains_key(&StackKey::Declared(stack.into()))
}
