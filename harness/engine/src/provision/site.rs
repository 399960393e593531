//! What is known of an attempt's place before it creates anything.

use std::path::Path;

use std::collections::BTreeMap;

use futures::future::OptionFuture;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{RegionFacts, SiteFacts, to_value};
use shakedown_target::Result;

use crate::attempt::AttemptContext;

/// For a target that has none. It is also moto's.
const NO_ACCOUNT: &str = "123456789012";
/// Of `ami`, in a cell that has none.
const USUAL_OS: &str = "alinux2023";

/// Only what the scenario names is looked up.
pub(super) async fn facts(attempt: &AttemptContext) -> Result<SiteFacts> {
    let AttemptContext { engine, cell, region, scenario, .. } = attempt;
    let seats = attempt.resources.seats().unwrap_or_default();
    let for_own_type = |by_type: &BTreeMap<String, String>| {
        cell.instance.as_deref().and_then(|instance| by_type.get(instance)).or(by_type.values().next()).cloned()
    };
    let mut site = SiteFacts {
        az_id: attempt.zone.clone(),
        unique: attempt.unique().clone(),
        tags: engine.context.tags(),
        ssh_user: cell.os.as_deref().and_then(|os| engine.project.facts.ssh_user(os)).map(str::to_owned),
        capacity_reservation_framework_placement_group: for_own_type(&seats.group_names()),
        capacity_block_id: for_own_type(&seats.blocks.into_iter().map(|(name, block)| (name, block.id)).collect()),
        ..SiteFacts::default()
    };
    if let Some(zone) = attempt.zone.as_deref().filter(|_| scenario.needs.zone_name) {
        site.availability_zone = Some(engine.zones.locate(region, zone).await?.1.name);
    }
    if let Some(instance) = cell.instance.as_deref().filter(|_| scenario.needs.instance_facts) {
        let absent = || Fault::new(Cause::Input, format!("EC2 does not offer {instance} in {region}"));
        let offered = engine.target.catalogue.instance_type(region, instance).await?;
        site.instance_facts = Some(to_value(offered.ok_or_else(absent)?));
    }
    if scenario.needs.allowed_cidr {
        site.ssh_allowed_cidr = Some(engine.target.access.ssh_allowed_cidr().await?);
    }
    Ok(site)
}

pub(super) async fn region_facts(attempt: &AttemptContext) -> Result<RegionFacts> {
    let AttemptContext { engine, region, scenario, .. } = attempt;
    let project_dir = std::path::absolute(Path::new(".").join(&engine.project.root))
        .map_err(|error| Fault::cannot("find the working directory", error))?;
    let mut facts = RegionFacts { project_dir: project_dir.to_string_lossy().into(), ..RegionFacts::default() };
    if scenario.needs.zone_list {
        let (usable, excluded) = engine.zones.of_region(region).await?;
        (facts.zones, facts.zone_ids) = usable.into_iter().map(|zone| (zone.name, zone.id)).unzip();
        facts.excluded_zone_ids = excluded.into_iter().map(|zone| zone.id).collect();
    }
    if scenario.needs.ami {
        facts.ami = Some(current_image(attempt).await?);
    }
    if scenario.needs.account_id {
        facts.account_id = Some(engine.target.account.account(region).await?.unwrap_or_else(|| NO_ACCOUNT.into()));
    }
    Ok(facts)
}

async fn current_image(AttemptContext { engine, cell, region, .. }: &AttemptContext) -> Result<String> {
    let (os, catalogue) = (cell.os.as_deref().unwrap_or(USUAL_OS), &engine.target.catalogue);
    let unknown = || Fault::new(Cause::Input, format!("`ami` needs `[facts.images.{os}]` in shakedown.toml"));
    let search = engine.project.facts.image_search(os).ok_or_else(unknown)?;
    let offered = OptionFuture::from(cell.ec2_instance().map(|name| catalogue.instance_type(region, name))).await;
    let architecture = offered.transpose()?.flatten().map_or("x86_64".into(), |offered| offered.architecture);
    let absent =
        || Fault::new(Cause::Infrastructure, format!("{region} has no image `{}` for {architecture}", search.name));
    catalogue.image(region, &search, &architecture).await?.ok_or_else(absent)
}
