//! Regions, zones, instance types and images. Each question is asked once in a run.

use std::collections::HashMap;
use std::sync::Arc;

use aws_sdk_ec2::types::{ArchitectureType, AvailabilityZone, AvailabilityZoneState, InstanceTypeInfo, LocationType};
use itertools::Itertools;
use shakedown_suite::ImageSearch;
use shakedown_target::{InstanceType, Result, Zone};
use tokio::sync::OnceCell;

use super::{filter, unsigned};
use crate::api::Api;
use crate::memo::Memo;

pub struct CatalogueClient {
    api: Arc<Api>,
    zones: OnceCell<Vec<Zone>>,
    all_types: OnceCell<Vec<InstanceType>>,
    types: Memo<Option<InstanceType>>,
    images: Memo<Option<String>>,
}

impl CatalogueClient {
    pub fn new(api: Arc<Api>) -> Self {
        Self {
            zones: OnceCell::new(),
            all_types: OnceCell::new(),
            types: Memo::default(),
            images: Memo::default(),
            api,
        }
    }

    pub async fn enabled_regions(&self) -> Result<Vec<String>> {
        let reply = self.api.call("ec2:DescribeRegions", || self.api.ec2().describe_regions().send()).await;
        let regions = reply.map_err(|error| error.cannot("list the account's regions"))?.regions.into_iter().flatten();
        let enabled = regions.filter(|region| region.opt_in_status() != Some("not-opted-in"));
        Ok(enabled.filter_map(|region| region.region_name).collect())
    }

    pub async fn zones(&self) -> Result<Vec<Zone>> {
        let ask = || async {
            let send = || self.api.ec2().describe_availability_zones().send();
            let reply = self.api.call("ec2:DescribeAvailabilityZones", send).await;
            let reply = reply.map_err(|error| error.cannot(format_args!("list the zones of {}", self.api.region)))?;
            let usable = |zone: &AvailabilityZone| {
                // A zone with a notice has the state `information`, and works.
                let working =
                    matches!(zone.state(), Some(AvailabilityZoneState::Available | AvailabilityZoneState::Information));
                working && zone.zone_type().is_none_or(|kind| kind == "availability-zone")
            };
            let zones = reply.availability_zones.into_iter().flatten().filter(usable);
            let zones = zones.filter_map(|zone| Some(Zone { id: zone.zone_id?, name: zone.zone_name? }));
            Ok(zones.sorted_by(|a, b| a.id.cmp(&b.id)).collect())
        };
        self.zones.get_or_try_init(ask).await.cloned()
    }

    pub async fn instance_type(&self, name: &str) -> Result<Option<InstanceType>> {
        let named = |types: &[InstanceType]| types.iter().find(|it| it.name == name).cloned();
        match self.all_types.get() {
            Some(all) => Ok(named(all)),
            None => self.types.get(name, || async { Ok(named(&self.offered(Some(name)).await?)) }).await,
        }
    }

    pub async fn instance_types(&self) -> Result<Vec<InstanceType>> {
        self.all_types.get_or_try_init(|| self.offered(None)).await.cloned()
    }

    /// By the numbers in its name, since an old minor release can get a new image too.
    pub async fn newest_image(&self, search: &ImageSearch, architecture: &str) -> Result<Option<String>> {
        let ask = || async {
            let filters = [("name", &*search.name), ("architecture", architecture), ("state", "available")];
            let request = (self.api.ec2().describe_images().set_owners(Some(search.owners.clone())))
                .set_filters(Some(filters.map(|(name, value)| filter(name, &[value])).into()));
            let images = self.api.pages(
                "ec2:DescribeImages",
                |token| request.clone().set_next_token(token).send(),
                |page| (page.images, page.next_token),
            );
            let images = images.await.map_err(|error| error.cannot(format_args!("look for {}", search.name)))?;
            let numbers =
                |name: &str| name.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse::<u64>).collect_vec();
            let newest = images.into_iter().max_by_key(|it| (it.name().map(numbers), it.creation_date.clone()));
            Ok(newest.and_then(|image| image.image_id))
        };
        self.images.get(&format!("{search:?} {architecture}"), ask).await
    }

    /// The types that a usable zone offers, by name: all of them, or only one.
    async fn offered(&self, only: Option<&str>) -> Result<Vec<InstanceType>> {
        let action = format!("look up {} in {}", only.unwrap_or("the instance types"), self.api.region);
        let request = self.api.ec2().describe_instance_type_offerings().location_type(LocationType::AvailabilityZoneId);
        let request = request.set_filters(only.map(|name| vec![filter("instance-type", &[name])])).max_results(1000);
        let offerings = self.api.pages(
            "ec2:DescribeInstanceTypeOfferings",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.instance_type_offerings, page.next_token),
        );
        let (zones, offerings) = tokio::join!(self.zones(), offerings);
        let (zones, offerings) = (zones?, offerings.map_err(|error| error.cannot(&action))?);
        let mut offered: HashMap<_, _> = (offerings.into_iter())
            .filter_map(|offering| Some((offering.instance_type?.to_string(), offering.location?)))
            .filter(|(name, zone)| only.is_none_or(|only| only == name) && zones.iter().any(|it| it.id == *zone))
            .into_group_map();
        // Asking about a type that the region lacks is an error.
        if offered.is_empty() {
            return Ok(vec![]);
        }
        let request = self.api.ec2().describe_instance_types().set_instance_types(only.map(|name| vec![name.into()]));
        let types = self.api.pages(
            "ec2:DescribeInstanceTypes",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.instance_types.map(|types| types.iter().map(facts).collect()), page.next_token),
        );
        let types = types.await.map_err(|error| error.cannot(&action))?.into_iter();
        let with_zones = |it: InstanceType| {
            Some(InstanceType { zones: offered.remove(&it.name)?.into_iter().sorted().collect(), ..it })
        };
        Ok(types.filter_map(with_zones).sorted_by(|a, b| a.name.cmp(&b.name)).collect())
    }
}

fn facts(info: &InstanceTypeInfo) -> InstanceType {
    let architectures = info.processor_info().map(|processor| processor.supported_architectures()).unwrap_or_default();
    let gpus = info.gpu_info().map(|gpu| gpu.gpus()).unwrap_or_default();
    let network = info.network_info();
    let efa = network.filter(|network| network.efa_supported == Some(true));
    InstanceType {
        name: info.instance_type().map(ToString::to_string).unwrap_or_default(),
        architecture: (architectures.iter().find(|it| **it != ArchitectureType::I386))
            .map(ToString::to_string)
            .unwrap_or_default(),
        vcpus: unsigned(info.v_cpu_info().and_then(|cpu| cpu.default_v_cpus)),
        // A type with a fraction of a GPU has a count of 0.
        gpus: gpus.iter().map(|gpu| unsigned(gpu.count).max(1)).sum(),
        gpu_manufacturer: gpus.first().and_then(|gpu| gpu.manufacturer.clone()),
        efa_devices: efa.map_or(0, |it| unsigned(it.efa_info().and_then(|efa| efa.maximum_efa_interfaces)).max(1)),
        network_cards: unsigned(network.and_then(|network| network.maximum_network_cards)).max(1),
        current_generation: info.current_generation == Some(true),
        zones: vec![],
    }
}
