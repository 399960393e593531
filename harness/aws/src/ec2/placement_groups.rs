//! Cluster placement groups, for reservations to sit in.

use std::time::Duration;

use aws_sdk_ec2::types::{Filter, PlacementGroup, PlacementGroupState, PlacementStrategy, ResourceType};
use backon::{ExponentialBuilder, Retryable};
use shakedown_target::{RUN_TAG, Removal, Resource, Result, Tagged};

use super::{filter, tags};
use crate::ledger::Kind;
use crate::region::Region;

impl Region {
    pub async fn create_placement_group(&self, name: &str) -> Result<()> {
        let request = (self.api.ec2().create_placement_group().group_name(name))
            .strategy(PlacementStrategy::Cluster)
            .tag_specifications(self.ec2_tags(ResourceType::PlacementGroup, name));
        if let Err(error) = self.api.call("ec2:CreatePlacementGroup", || request.clone().send()).await {
            // The reply to an earlier try may have been lost.
            let duplicate = error.is("InvalidPlacementGroup.Duplicate");
            let existing = if duplicate { self.find_placement_group(name).await? } else { None };
            if existing.is_none_or(|group| tags(group.tags()).run() != Some(&self.context.id)) {
                self.ledger.failed(Kind::PlacementGroup, name, &error);
                return Err(error.cannot(format_args!("create placement group {name}")));
            }
        }
        self.ledger.made(Kind::PlacementGroup, name, name);
        Ok(())
    }

    pub async fn remove_placement_group(&self, name: &str, run: &str) -> Result<Removal> {
        let Some(group) = self.find_placement_group(name).await? else { return Ok(Removal::Gone) };
        if let Some(spared) = self.spared(Kind::PlacementGroup, name, &tags(group.tags()), run) {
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
        self.ledger.absent(Kind::PlacementGroup, name);
        Ok(Removal::Gone)
    }

    pub async fn tagged_placement_groups(&self) -> Result<Vec<Tagged>> {
        let tagged = |group: PlacementGroup| {
            let resource = Resource::PlacementGroup { region: self.name.clone(), name: group.group_name()?.into() };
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
        self.ledger.find(Kind::PlacementGroup, name, look).await
    }

    async fn placement_groups(&self, filter: Filter) -> Result<Vec<PlacementGroup>> {
        let send = || self.api.ec2().describe_placement_groups().filters(filter.clone()).send();
        let reply = self.api.call("ec2:DescribePlacementGroups", send).await;
        let groups = reply.map_err(|error| error.cannot("list the placement groups"))?.placement_groups;
        Ok(groups.into_iter().flatten().filter(|group| group.state != Some(PlacementGroupState::Deleted)).collect())
    }
}
