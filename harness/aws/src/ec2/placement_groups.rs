//! Cluster placement groups, for reservations to sit in.

use std::sync::Arc;
use std::time::Duration;

use aws_sdk_ec2::types::{Filter, PlacementGroup, PlacementGroupState, PlacementStrategy, ResourceType};
use backon::{ExponentialBuilder, Retryable};
use shakedown_target::{RUN_TAG, Removal, Resource, Result, Tagged};

use super::{filter, tags, tags_at_creation};
use crate::api::Api;
use crate::creations::Creations;

pub struct PlacementGroupClient {
    api: Arc<Api>,
    creations: Creations,
}

impl PlacementGroupClient {
    pub fn new(api: Arc<Api>) -> Self {
        Self { creations: Creations::new(&api.context), api }
    }

    pub async fn create_placement_group(&self, name: &str) -> Result<()> {
        let request = (self.api.ec2().create_placement_group().group_name(name))
            .strategy(PlacementStrategy::Cluster)
            .tag_specifications(tags_at_creation(&self.api, ResourceType::PlacementGroup, name));
        let reply = self.api.call("ec2:CreatePlacementGroup", || request.clone().send()).await;
        let existing = async || Ok(self.find_placement_group(name).await?.map(|group| tags(group.tags())));
        self.creations
            .settle_named("placement group", name, reply.err(), "InvalidPlacementGroup.Duplicate", existing)
            .await
    }

    pub async fn remove_placement_group(&self, name: &str, run: &str) -> Result<Removal> {
        let Some(group) = self.find_placement_group(name).await? else { return Ok(Removal::Gone) };
        if let Some(spared) = self.creations.spared(name, &tags(group.tags()), run) {
            return Ok(spared);
        }
        let send = || self.api.ec2().delete_placement_group().group_name(name).send();
        // A cancelled reservation, and an instance that is shutting down, stay in the group for a while.
        let pauses = ExponentialBuilder::new().with_max_delay(Duration::from_secs(15)).without_max_times();
        let deleted = (|| self.api.call("ec2:DeletePlacementGroup", send))
            .retry(pauses.with_total_delay(Some(Duration::from_secs(5 * 60))))
            .when(|error| error.is("InvalidPlacementGroup.InUse"));
        if let Err(error) = deleted.await
            && !error.is("InvalidPlacementGroup.Unknown")
        {
            return Err(error.cannot(format_args!("delete placement group {name}")));
        }
        self.creations.absent(name);
        Ok(Removal::Gone)
    }

    pub async fn tagged_placement_groups(&self) -> Result<Vec<Tagged>> {
        let tagged = |group: PlacementGroup| {
            let resource =
                Resource::PlacementGroup { region: self.api.region.clone(), name: group.group_name()?.into() };
            // EC2 does not say when it was made. As the oldest, it is removed after what is in it.
            tags(group.tags()).tagged(resource, None)
        };
        Ok(self.placement_groups(filter("tag-key", &[RUN_TAG])).await?.into_iter().filter_map(tagged).collect())
    }

    pub(super) async fn find_placement_group(&self, name: &str) -> Result<Option<PlacementGroup>> {
        let look = |_| async {
            let groups = self.placement_groups(filter("group-name", &[name])).await?;
            Ok(groups.into_iter().find(|group| group.group_name() == Some(name)))
        };
        self.creations.find(name, look).await
    }

    async fn placement_groups(&self, filter: Filter) -> Result<Vec<PlacementGroup>> {
        let send = || self.api.ec2().describe_placement_groups().filters(filter.clone()).send();
        let reply = self.api.call("ec2:DescribePlacementGroups", send).await;
        let groups = reply.map_err(|error| error.cannot("list the placement groups"))?.placement_groups;
        Ok(groups.into_iter().flatten().filter(|group| group.state != Some(PlacementGroupState::Deleted)).collect())
    }
}
