//! Makes the network, the bucket and the declared stacks, each as soon as those that it uses are there.

use std::collections::HashMap;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use itertools::Itertools;
use serde_json::json;
use shakedown_journal::Fault;
use shakedown_scenario::{ChosenTemplate, Failing, Overlay, Scope, holds, to_value};
use shakedown_target::{Phase, Result, Subject};

use super::bucket;
use super::declared::Deployer;
use super::network::{self, Network};
use super::package::chosen_by_the_target;
use super::scenario_files::{FileUploader, locate};
use super::signed_files::SignedFiles;
use crate::attempt::AttemptContext;
use crate::coverage::Coverage;
use crate::leases::Lease;
use crate::options::StackKey;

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
    let mut wanted = vec![];
    for (name, stack) in scenario.stacks.iter().filter(|(name, _)| !scenario.made_by_steps.contains(*name)) {
        if let Some(condition) = &stack.condition
            && !holds(condition, scope)?
        {
            coverage.left_out_by(condition, scope);
            continue;
        }
        let template = Deployer { attempt, name, scope, overlay: None }.template(&stack.template);
        let template = template.unwrap_or_else(|_| ChosenTemplate::Url(stack.template.to_string()));
        (!is_given(attempt, name)).then(|| chosen_by_the_target(attempt, &template)).transpose()?;
        wanted.push(name.as_str());
    }
    let item = |name: &String| SetUpItem::Stack(scenario.stacks.get_key_value(name).expect("it is declared").0);
    for (name, after) in &scenario.order_stacks(&attempt.engine.project, &wanted, scope)? {
        let needs = &scenario.needs.stacks[name];
        plan.push((item(name), after.iter().map(item).chain(built_in(needs.network, needs.bucket)).collect()));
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
            let scope = names.clone();
            running.push(async move {
                let mut product = Product::default();
                let outcome = make_one(attempt, item, scope, needs, &mut product).await;
                (item, product, outcome)
            });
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
        let Some((item, product, outcome)) = running.next().await else { continue };
        under_way.retain(|other| *other != item);
        names.merge(&product.names);
        match outcome {
            Ok(()) => {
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

async fn make_one(
    attempt: &AttemptContext,
    item: SetUpItem<'_>,
    scope: Scope,
    needs: Vec<Lease>,
    product: &mut Product,
) -> Result<()> {
    let scenario = &attempt.scenario;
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
            let mut uploader = FileUploader { attempt, names: &mut product.names, signed: &mut product.result.signed };
            for name in scenario.files.keys() {
                match locate(attempt, name, &scope, &Overlay::default()) {
                    Err(_) if scenario.needs.late_files.contains(name) => {}
                    // A step may yet change it, and a fixed key takes one content only.
                    Ok(_) if scenario.needs.late_files.contains(name) && scenario.files[name].key.is_some() => {}
                    path => product.leases.extend(uploader.put(name, &path?).await?),
                }
            }
        }
        SetUpItem::Stack(name) => {
            let deployer = Deployer { attempt, name, scope: &scope, overlay: None };
            product.leases.extend(deployer.create(needs, &mut product.names).await?);
        }
    }
    Ok(())
}

/// Whether a flag names a stack in its place.
pub(super) fn is_given(attempt: &AttemptContext, stack: &str) -> bool {
    attempt.engine.options.existing.contains_key(&StackKey::Declared(stack.into()))
}
