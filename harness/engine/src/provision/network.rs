//! The network that a scenario gets just by naming it: a VPC for each region, and subnets for each zone.

use futures::future::try_join_all;
use heck::{ToPascalCase, ToSnakeCase};
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{Scope, Share, Value};
use shakedown_target::{Outputs, Result};

use super::stacks::{self, StackRequest};
use crate::attempt::AttemptContext;
use crate::leases::Lease;
use crate::options::StackKey;
use crate::shared::Made;
use crate::zones::Wanted;

pub(super) const VPC_TEMPLATE: &str = "vpc.yaml";
pub(super) const SUBNETS_TEMPLATE: &str = "subnets.yaml";
const NAT_ZONE: &str = "NatZoneId";
const PUBLIC_SUBNET: &str = "PublicSubnetId";
const PRIVATE_SUBNET: &str = "PrivateSubnetId";

pub(super) struct Network {
    /// The VPC's, with those of the first zone's subnets over them.
    outputs: Outputs,
    /// Those of each zone's subnets.
    zones: Vec<Outputs>,
}

impl Network {
    pub fn public_subnet(&self) -> Option<String> {
        self.outputs.get(PUBLIC_SUBNET).cloned()
    }

    pub fn private_subnet(&self) -> Option<String> {
        self.outputs.get(PRIVATE_SUBNET).cloned()
    }

    /// The value of `network`.
    pub fn to_value(&self) -> Value {
        let mut network = Scope::default();
        self.outputs.iter().for_each(|(key, value)| network.set(&key.to_snake_case(), value));
        for (name, output) in [("public_subnet_ids", PUBLIC_SUBNET), ("private_subnet_ids", PRIVATE_SUBNET)] {
            network.set(name, self.zones.iter().filter_map(|zone| zone.get(output).cloned()).collect::<Vec<_>>());
        }
        network.to_map().value
    }
}

pub(super) async fn create(attempt: &AttemptContext, second_zone: bool) -> Result<(Network, Vec<Lease>)> {
    let (region, types) = (&attempt.region, attempt.wanted_types());
    let mut zones = Vec::from_iter(attempt.zone.clone());
    if zones.is_empty() {
        zones.push(attempt.engine.zones.choose(region, &types, None).await?);
    }
    if second_zone {
        let mut second = attempt.engine.zones.choose(region, &types, Some(&zones[0])).await?;
        let types = Wanted { others: [].into(), ..types };
        if second == zones[0] {
            second = attempt.engine.zones.choose(region, &types, Some(&zones[0])).await?;
        }
        if second == zones[0] {
            let summary = format!("no second zone of {region} offers {}", types.required.join(" and "));
            return Err(Fault::new(Cause::Input, summary));
        }
        zones.push(second);
    }
    let vpc = match stacks::existing(attempt, &StackKey::Vpc).await? {
        Some(existing) => existing,
        None => vpc(attempt, &zones[0]).await?,
    };
    let keys = [StackKey::Subnets, StackKey::SecondSubnets];
    let subnets = try_join_all(zones.iter().zip(keys).map(|(zone, key)| subnets(attempt, key, zone, &vpc))).await?;
    let zones: Vec<_> = subnets.iter().map(|made| Outputs::clone(&made.outputs)).collect();
    let outputs = Outputs::clone(&vpc.outputs).into_iter().chain(zones[0].clone()).collect();
    Ok((Network { outputs, zones }, subnets.into_iter().chain([vpc]).filter_map(|made| made.lease).collect()))
}

/// Some zones have no NAT gateways, and nothing tells which but a refusal.
async fn vpc(attempt: &AttemptContext, zone: &str) -> Result<Made> {
    let (zones, region) = (&attempt.engine.zones, &attempt.region);
    let mut candidates = zones.for_nat(region, zone).await?.into_iter().peekable();
    loop {
        let zone = candidates.next().unwrap_or_default();
        let offered = [(NAT_ZONE.into(), zone.clone())].into();
        let request = StackRequest::built_in(attempt, StackKey::Vpc, VPC_TEMPLATE, offered).await?;
        let may_move = request.parameters.contains_key(NAT_ZONE) && candidates.peek().is_some();
        match deploy(attempt, request).await {
            Err(fault) if fault.cause == Cause::Capacity && may_move => zones.refused_nat(region, &zone),
            made => return made,
        }
    }
}

async fn subnets(attempt: &AttemptContext, key: StackKey, zone: &str, vpc: &Made) -> Result<Made> {
    // A VPC stack given by flag may hold every zone's subnets, under names such as `Usw2Az4PublicSubnetId`.
    let prefix = zone.to_pascal_case();
    let own = vpc.outputs.iter().filter_map(|(key, id)| Some((key.strip_prefix(&prefix)?.to_owned(), id.clone())));
    let own: Outputs = own.collect();
    if own.contains_key(PUBLIC_SUBNET) || own.contains_key(PRIVATE_SUBNET) {
        return Ok(Made { outputs: own.into(), ..vpc.clone() });
    }
    let mut offered = Outputs::clone(&vpc.outputs);
    offered.insert("AvailabilityZoneId".into(), zone.to_owned());
    offered.insert("Index".into(), attempt.engine.zones.locate(&attempt.region, zone).await?.0.to_string());
    if let Some(existing) = stacks::existing(attempt, &key).await? {
        return Ok(existing);
    }
    let request = StackRequest::built_in(attempt, key, SUBNETS_TEMPLATE, offered).await?;
    let needs = request.needs.iter().chain(&vpc.lease).cloned().collect();
    deploy(attempt, StackRequest { share: Share::Zone, zone: Some(zone.into()), needs, ..request }).await
}

async fn deploy(attempt: &AttemptContext, request: StackRequest) -> Result<Made> {
    stacks::create(attempt, request).await.map_err(|failure| failure.fault)
}
