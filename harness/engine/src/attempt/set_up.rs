//! Makes all that a scenario declares, each part as soon as those that it uses are there.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use itertools::Itertools;
use serde_json::json;
use shakedown_journal::{Cause, Fault, TargetKind};
use shakedown_scenario::{
    ExpectedFailure, Failing, Scenario, Scope, SiteFacts, Source, Traced, Value, holds, to_value,
};
use shakedown_target::{Hop, Phase, Result, StackFailure, Subject, TemplateSource};

use super::stacks::{StackRequest, settle, what};
use super::{Attempt, Expected, Supply};
use crate::job::unsound;
use crate::ledger::Lease;
use crate::recorder::lock;
use crate::shared::Made;
use crate::steps::{read_clean, render};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Part<'a> {
    Network,
    /// With the scenario's files in it.
    Bucket,
    Stack(&'a str),
}

/// The names that a part defines, and the leases on what it is made of.
type Product = (Scope, Vec<Lease>);

impl Attempt {
    pub(super) async fn set_up(&mut self) -> Result<()> {
        let (supply, scenario) = (self.supply.clone(), self.scenario.clone());
        let engine = &supply.engine;
        self.scope = Scope::of_cell(&supply.cell, &supply.region, engine.target.kind(), &engine.project);
        let mut site = supply.site_facts(&scenario).await?;
        // Everything that can skip the cell is known before its first resource, the key pair, is made.
        site.key_name = Some(String::new());
        let parts = self.define(&scenario, &site).and_then(|()| self.parts(&scenario))?;
        if scenario.needs.name("key_name") {
            site.key_name = Some(supply.key_pair().await?);
            self.define(&scenario, &site)?;
        }
        self.make(&scenario, parts).await?;
        for (name, hops) in &scenario.nodes {
            let hops =
                hops.iter().map(|hop| hop_of(&render(hop, &self.scope)?).map_err(|fault| fault.at(&hop.location)));
            let hops = hops.map_ok(|hop| hop.to_string()).collect::<Result<_>>()?;
            lock(&supply.holdings).kept.nodes.insert(name.clone(), hops);
        }
        self.trail.named_nodes = lock(&supply.holdings).kept.nodes.clone();
        if let Some(cluster) = &scenario.cluster {
            self.create_cluster(cluster, &self.scope.clone()).await.map_err(|fault| fault.at(&cluster.location))?;
        }
        Ok(())
    }

    /// Notes that something has failed as expected, in case its reason is left to a later `expect`.
    pub fn expect_to_read(&mut self, expected: &ExpectedFailure, failing: Failing) {
        self.trail.coverage.unread.extend(matches!(expected, ExpectedFailure::JudgedLater).then_some(failing));
    }

    fn define(&mut self, scenario: &Scenario, site: &SiteFacts) -> Result<()> {
        self.scope.extend(&to_value(site));
        for name in ["stacks", "failures", "files"] {
            self.scope.bind(name, Traced::new(Scope::default().to_map().value, Source::Output));
        }
        self.scope.define(&scenario.vars).map(drop).map_err(unsound)
    }

    /// What is to be made, each with the parts that it waits for.
    fn parts<'a>(&mut self, scenario: &'a Scenario) -> Result<Vec<(Part<'a>, Vec<Part<'a>>)>> {
        let built_in = [("network", Part::Network), ("bucket", Part::Bucket), ("files", Part::Bucket)];
        let wanted = built_in.iter().filter(|(name, _)| scenario.needs.name(name) && *name != "files");
        let mut parts = wanted.map(|(_, part)| (*part, vec![])).collect_vec();
        let engine = &self.supply.engine;
        for (name, (stacks, names)) in &scenario.needs.stacks {
            let stack = &scenario.stacks[name];
            if let Some(condition) = &stack.condition
                && !holds(condition, &self.scope).map_err(unsound)?
            {
                self.trail.coverage.left_out_by(condition, &self.scope);
                continue;
            }
            match scenario.templates.get(name) {
                _ if engine.options.existing.contains_key(name) => {}
                Some(template) => drop(self.supply.source(template)?),
                None if engine.target.kind() == TargetKind::Local => {
                    return Err(Fault::new(Cause::Lacking, format!("the stack `{name}` has its template in S3")));
                }
                None => {}
            }
            let used = built_in.iter().filter(|(name, _)| names.contains(*name)).map(|(_, part)| *part);
            let after = stacks.iter().map(|stack| Part::Stack(stack)).chain(used);
            // A stack that its `if` left out is not waited for.
            let after = after.filter(|used| parts.iter().any(|(part, _)| part == used)).collect();
            parts.push((Part::Stack(name), after));
        }
        Ok(parts)
    }

    /// After a fault nothing more is begun, and what is under way is let finish.
    async fn make<'a>(&mut self, scenario: &'a Scenario, mut waiting: Vec<(Part<'a>, Vec<Part<'a>>)>) -> Result<()> {
        let supply = self.supply.clone();
        let everywhere = supply.leases();
        let mut done = HashMap::<Part<'_>, Vec<Lease>>::new();
        let (mut running, mut under_way) = (FuturesUnordered::new(), vec![]);
        let mut first: Option<Fault> = None;
        loop {
            let ready = |(_, after): &mut (Part<'_>, Vec<Part<'_>>)| {
                first.is_none() && after.iter().all(|part| done.contains_key(part))
            };
            for (part, after) in waiting.extract_if(.., ready) {
                let needs = after.iter().flat_map(|part| &done[part]).chain(&everywhere).cloned().collect();
                under_way.push(part);
                running.push(
                    supply.product(scenario, part, self.scope.clone(), needs).map(move |product| (part, product)),
                );
            }
            if under_way.is_empty() {
                return first.map_or(Ok(()), Err);
            }
            let label = |part: &Part<'_>| match part {
                Part::Network => "the network".into(),
                Part::Bucket => "the bucket".into(),
                Part::Stack(name) => format!("stack {name}"),
            };
            supply.doing(format!("creating {}", under_way.iter().map(label).join(", ")));
            let has_a_stack = under_way.iter().any(|part| matches!(part, Part::Stack(_)));
            supply.enter(if has_a_stack { Phase::Provisioning(Subject::Stack) } else { Phase::Connecting });
            let Some((part, product)) = running.next().await else { continue };
            under_way.retain(|other| *other != part);
            match product {
                Ok((names, leases)) => {
                    self.scope.merge(&names);
                    done.insert(part, leases);
                    if let Part::Stack(name) = part {
                        self.trail.coverage.provisioned |= !supply.engine.options.existing.contains_key(name);
                        self.expect_to_read(&scenario.stacks[name].expect_failure, Failing::Stack(name.into()));
                    }
                }
                Err(fault) if first.is_some() => supply.note(fault.summary),
                Err(fault) => first = Some(fault),
            }
        }
    }
}

impl Supply {
    async fn site_facts(&self, scenario: &Scenario) -> Result<SiteFacts> {
        let (engine, needs) = (&self.engine, &scenario.needs);
        let mut site = SiteFacts {
            az_id: self.zone.clone(),
            unique: engine.options.unique.clone().unwrap_or_else(|| self.name.clone()),
            tags: engine.context.tags().map(|(key, value)| (key.to_owned(), value)).into(),
            ssh_user: self.cell.os.as_deref().and_then(|os| engine.project.facts.ssh_user(os)).map(str::to_owned),
            ..SiteFacts::default()
        };
        if let Some(seating) = &lock(&self.holdings).seating {
            let groups = seating.groups.iter().map(|(instance, (name, _))| (instance.clone(), name.clone())).collect();
            site.capacity_reservation_framework_placement_group = self.for_own_type(&groups);
            site.capacity_block_id = self.for_own_type(&seating.blocks);
        }
        if let Some(zone) = self.zone.as_deref().filter(|_| needs.name("availability_zone")) {
            site.availability_zone = Some(self.locate(zone).await?.1.name);
        }
        if let Some(instance) = self.cell.instance.as_deref().filter(|_| needs.name("instance_facts")) {
            let absent = || Fault::new(Cause::Input, format!("{} does not offer {instance}", self.region));
            site.instance_facts =
                Some(to_value(engine.target.instance_type(&self.region, instance).await?.ok_or_else(absent)?));
        }
        if needs.name("ssh_allowed_cidr") {
            site.ssh_allowed_cidr = Some(engine.target.ssh_allowed_cidr().await?);
        }
        Ok(site)
    }

    fn for_own_type(&self, by_type: &BTreeMap<String, String>) -> Option<String> {
        self.cell.instance.as_deref().and_then(|instance| by_type.get(instance)).or(by_type.values().next()).cloned()
    }

    async fn product(&self, scenario: &Scenario, part: Part<'_>, scope: Scope, needs: Vec<Lease>) -> Result<Product> {
        let mut names = Scope::default();
        match part {
            Part::Network => {
                let (network, leases) = self.network(scenario.second_zone).await?;
                names.set("network", network);
                Ok((names, leases))
            }
            Part::Bucket => {
                let (bucket, leases) = self.bucket().await?;
                names.set("bucket", to_value(json!({ "name": bucket, "prefix": self.prefix() })));
                for (name, file) in &scenario.files {
                    names.set_key("files", name, self.put_file(name, &scenario.folder.join(&file.value)).await?);
                }
                Ok((names, leases))
            }
            Part::Stack(name) => {
                let stack = &scenario.stacks[name];
                let expected =
                    Expected::new(&stack.expect_failure, &scope).map_err(|fault| fault.at(&stack.location))?;
                let made = self.declared_stack(scenario, name, &scope, needs).await;
                let lease = made.as_ref().ok().and_then(|made| made.lease.clone());
                if let Ok(made) = &made {
                    names.set_key("stack_names", name, made.name.clone());
                }
                let settled = settle(&mut names, name, made.map(|made| made.outputs), &expected);
                settled.map(|()| (names, lease.into_iter().collect())).map_err(|fault| fault.at(&stack.location))
            }
        }
    }

    async fn declared_stack(
        &self,
        scenario: &Scenario,
        name: &str,
        scope: &Scope,
        needs: Vec<Lease>,
    ) -> Result<Made, StackFailure> {
        let (stack, template) = (&scenario.stacks[name], scenario.templates.get(name));
        let parameters = self.parameters(&stack.parameters, template.map(|template| &**template), scope)?;
        if let Some(existing) = self.existing(name).await? {
            return Ok(existing);
        }
        let template = match template {
            Some(template) => self.source(template)?,
            None => TemplateSource::Url(render(&stack.template, scope)?),
        };
        let (what, zone) = (what(scenario, name), self.zone.clone());
        self.stack(StackRequest { name: name.to_owned(), what, template, parameters, share: stack.share, zone, needs })
            .await
    }

    async fn put_file(&self, name: &str, path: &Path) -> Result<Value> {
        let body = read_clean(path).map_err(|error| Fault::cannot(format_args!("read {}", path.display()), error))?;
        let (key, stored) =
            self.put(&format!("{name}/{}", path.file_name().unwrap_or_default().display()), body).await?;
        Ok(to_value(json!({ "key": key, "s3": stored.s3, "https": stored.https })))
    }
}

pub(crate) fn hop_of(text: &str) -> Result<Hop> {
    text.trim().parse().map_err(|reason: String| Fault::new(Cause::Input, reason))
}
