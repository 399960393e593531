//! Finds the stacks of any run, with no journal.

use itertools::Itertools;
use shakedown_target::{Resource, Result, Tagged, suffix_in};

use super::protected::spared_among;
use super::stack::Stack;
use crate::api::Api;
use crate::tags::timestamp;

/// `others` with the stacks that carry our tags, and with those of external commands, which carry only a suffix.
pub async fn with_tagged_stacks(api: &Api, others: Vec<Tagged>) -> Result<Vec<Tagged>> {
    let tagged = |stack: &Stack| {
        let (region, name) = (api.region.clone(), stack.name.clone());
        let resource = match stack.is_cluster() {
            true => Resource::Cluster { region, name },
            false => Resource::Stack { region, name },
        };
        stack.tags.tagged(resource, stack.created)
    };
    let stacks = Stack::all(api).await?;
    let mut ours = stacks.iter().filter_map(|stack| Some((stack, tagged(stack)?))).collect_vec();
    let runs = ours.iter().map(|(_, tagged)| tagged).chain(&others).unique_by(|it| &it.run).cloned().collect_vec();
    ours.extend(stacks.iter().filter(|stack| stack.tags.run().is_none()).filter_map(|stack| {
        let (suffix, of_run) = runs.iter().find_map(|of_run| Some((suffix_in(&stack.name, &of_run.run)?, of_run)))?;
        let resource = Resource::Suffixed { region: api.region.clone(), suffix: suffix.into() };
        Some((stack, Tagged { resource, created: stack.created.and_then(timestamp)?, ..of_run.clone() }))
    }));

    let spared = spared_among(api, ours.iter().map(|(stack, tagged)| (*stack, tagged.run.as_str())).collect()).await;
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
