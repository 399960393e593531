//! What a scenario gets just by naming it: the network, the bucket and the key pair.

use std::collections::BTreeMap;

use futures::future::try_join_all;
use heck::{ToPascalCase, ToSnakeCase};
use shakedown_journal::{Cause, Fault, Resource, TargetKind};
use shakedown_scenario::{Scope, Share, Value};
use shakedown_target::{Outputs, Result, StoredObject, Zone};

use super::Supply;
use super::stacks::StackRequest;
use crate::job::unsound;
use crate::ledger::Lease;
use crate::recorder::lock;
use crate::shared::{Kind, Made};
use crate::{BUCKET_STACK, Key, VPC_STACK};

pub(super) const VPC: &str = "vpc.yaml";
pub(super) const SUBNETS: &str = "subnets.yaml";
pub(super) const BUCKET: &str = "bucket.yaml";
pub(super) const MARKER: &str = "marker.yaml";
pub(super) const KEY: &str = "key";

impl Supply {
    /// A stack from one of the project's templates, given those of `offered` that it declares as parameters.
    async fn built_in(
        &self,
        name: &str,
        what: &str,
        zone: Option<&str>,
        mut offered: Outputs,
        needs: Option<Lease>,
    ) -> Result<Made> {
        if let Some(existing) = self.existing(name).await? {
            return Ok(existing);
        }
        let template = self.engine.project.template(what, None).map_err(unsound)?;
        offered.retain(|key, _| template.declares.parameters.contains_key(key));
        let request = StackRequest {
            name: name.to_owned(),
            what: what.to_owned(),
            template: self.source(&template)?,
            parameters: offered,
            share: if zone.is_some() { Share::Zone } else { Share::Region },
            zone: zone.map(str::to_owned),
            needs: needs.into_iter().collect(),
        };
        self.stack(request).await.map_err(|failure| failure.fault)
    }

    /// A zone's position in its region, and its name.
    pub async fn locate(&self, id: &str) -> Result<(usize, Zone)> {
        let found =
            self.engine.target.zones(&self.region).await?.into_iter().enumerate().find(|(_, zone)| zone.id == id);
        match found {
            Some(found) => Ok(found),
            None if self.engine.target.kind() == TargetKind::Local => Ok((0, Zone { id: id.into(), name: id.into() })),
            None => Err(Fault::new(Cause::Input, format!("this account has no zone {id} in {}", self.region))),
        }
    }

    /// The value of `network`.
    pub async fn network(&self, second_zone: bool) -> Result<(Value, Vec<Lease>)> {
        let types: Vec<_> = self.instance_types.iter().map(String::as_str).collect();
        let mut zones = Vec::from_iter(self.zone.clone());
        if zones.is_empty() {
            zones.push(self.engine.choose_zone(&self.region, &types, None).await?);
        }
        if second_zone {
            zones.push(self.engine.choose_zone(&self.region, &types, Some(&zones[0])).await?);
            if zones[0] == zones[1] {
                return Err(Fault::new(
                    Cause::Input,
                    format!("no second zone of {} offers {}", self.region, types.join(" and ")),
                ));
            }
        }
        let vpc = self.built_in(VPC_STACK, VPC, None, Outputs::new(), None).await?;
        let names = ["network:subnets", "network:second"];
        let subnets = try_join_all(zones.iter().zip(names).map(|(zone, name)| self.subnets(name, zone, &vpc))).await?;

        let mut network = Scope::default();
        for (key, value) in vpc.outputs.iter().chain(subnets.iter().take(1).flat_map(|made| made.outputs.iter())) {
            network.set(&key.to_snake_case(), value);
        }
        for (name, output) in [("public_subnet_ids", "PublicSubnetId"), ("private_subnet_ids", "PrivateSubnetId")] {
            network.set(name, subnets.iter().filter_map(|made| made.outputs.get(output).cloned()).collect::<Vec<_>>());
        }
        Ok((network.to_map().value, subnets.into_iter().chain([vpc]).filter_map(|made| made.lease).collect()))
    }

    async fn subnets(&self, name: &str, zone: &str, vpc: &Made) -> Result<Made> {
        // A VPC stack given by flag may hold every zone's subnets, under names such as `Usw2Az4PublicSubnetId`.
        let prefix = zone.to_pascal_case();
        let own = vpc.outputs.iter().filter_map(|(key, id)| Some((key.strip_prefix(&prefix)?.to_owned(), id.clone())));
        let own: Outputs = own.collect();
        if own.contains_key("PublicSubnetId") || own.contains_key("PrivateSubnetId") {
            return Ok(Made { outputs: own.into(), ..vpc.clone() });
        }
        let mut offered = Outputs::clone(&vpc.outputs);
        offered.insert("AvailabilityZoneId".into(), zone.to_owned());
        offered.insert("Index".into(), self.locate(zone).await?.0.to_string());
        self.built_in(name, SUBNETS, Some(zone), offered, vpc.lease.clone()).await
    }

    /// Makes sure that something in the region carries the run's tags for as long as the attempt holds anything.
    pub async fn mark_region(&self) -> Result<()> {
        if self.leases().iter().all(|lease| lease.resource().name().is_none()) {
            self.built_in("run:marker", MARKER, None, Outputs::new(), None).await?;
        }
        Ok(())
    }

    /// The bucket's name, and the lease on what the attempt puts below its prefix there.
    pub async fn bucket(&self) -> Result<(String, Vec<Lease>)> {
        let (bucket, stack) = match &self.engine.options.existing_bucket {
            Some(bucket) => (bucket.clone(), None),
            None => {
                let made = self.built_in(BUCKET_STACK, BUCKET, None, Outputs::new(), None).await?;
                let unnamed = || Fault::new(Cause::Input, format!("{BUCKET} has no output `BucketName`"));
                (made.outputs.get("BucketName").ok_or_else(unnamed)?.clone(), made.lease)
            }
        };
        if self.kept_prefix().is_some() {
            return Ok((bucket, vec![]));
        }
        let objects = Resource::Objects { region: self.region.clone(), bucket: bucket.clone(), prefix: self.prefix() };
        let objects = match self.leases().into_iter().find(|lease| *lease.resource() == objects) {
            Some(lease) => lease,
            None => self.own(objects, stack.iter().cloned().collect())?,
        };
        Ok((bucket, [objects].into_iter().chain(stack).collect()))
    }

    pub fn prefix(&self) -> String {
        format!("{}/", self.kept_prefix().unwrap_or(&self.name))
    }

    /// A kept cluster's files keep their URLs, or its next update would see them as changed. Its own run removes them.
    fn kept_prefix(&self) -> Option<&String> {
        let options = &self.engine.options;
        options.unique.as_ref().filter(|_| options.existing.contains_key(BUCKET_STACK))
    }

    /// Puts an object below the attempt's prefix, and returns its whole key.
    pub async fn put(&self, key: &str, body: Vec<u8>) -> Result<(String, StoredObject)> {
        let (bucket, leases) = self.bucket().await?;
        let (target, region, key) = (self.engine.target.clone(), self.region.clone(), self.prefix() + key);
        let put = async move { target.put_object(&region, &bucket, &key, body).await.map(|put| (key, put)) };
        match leases.first() {
            Some(objects) => objects.creating(put).await,
            None => put.await,
        }
    }

    pub fn key(&self) -> Result<&Key> {
        self.engine.options.key.as_ref().ok_or_else(|| Fault::new(Cause::Input, "the run has no SSH key"))
    }

    /// The name of the region's key pair, which it holds until teardown.
    pub async fn key_pair(&self) -> Result<String> {
        let key = self.key()?;
        let made = match key.clone() {
            Key::Given { name, .. } => Made { name, outputs: BTreeMap::new().into(), lease: None },
            Key::Own { public, .. } => {
                let (engine, region) = (self.engine.clone(), self.region.clone());
                let make = async move {
                    let (target, name) = (engine.target.clone(), engine.name(KEY));
                    let lease = engine.intend(
                        Resource::KeyPair { region: region.clone(), name: name.clone() },
                        None,
                        vec![],
                    )?;
                    let created = async move { target.create_key_pair(&region, &name, &public).await.map(|()| name) };
                    let name = lease.creating(created).await?;
                    lease.created();
                    Ok(Made { name, outputs: BTreeMap::new().into(), lease: Some(lease) })
                };
                let kind = Kind { what: KEY.into(), region: self.region.clone(), zone: None };
                let making = lock(&self.engine.shared).share(kind, String::new(), make);
                making.await?
            }
        };
        self.hold(made.lease.as_ref());
        let kept = &mut lock(&self.holdings).kept;
        (kept.key_name, kept.key_path) = (Some(made.name.clone()), Some(self.relative(key.path())));
        Ok(made.name)
    }
}
