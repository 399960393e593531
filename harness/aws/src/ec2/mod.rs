//! What a run asks of EC2 directly.

mod catalogue;
mod key_pairs;
mod placement_groups;
mod reservations;

use aws_sdk_ec2::types::{Filter, ResourceType, Tag, TagSpecification};

pub use self::catalogue::CatalogueClient;
pub use self::key_pairs::KeyPairClient;
pub use self::placement_groups::PlacementGroupClient;
pub use self::reservations::ReservationClient;
use crate::api::Api;
use crate::tags::Tags;

const NAME_TAG: &str = "Name";

/// Tags given at creation, so that nothing is ever without them.
fn tags_at_creation(api: &Api, resource: ResourceType, name: &str) -> TagSpecification {
    let mut tags = api.context.tags();
    tags.insert(NAME_TAG.into(), name.into());
    let tags = tags.into_iter().map(|(key, value)| Tag::builder().key(key).value(value).build());
    TagSpecification::builder().resource_type(resource).set_tags(Some(tags.collect())).build()
}

fn tags(tags: &[Tag]) -> Tags {
    Tags::new(tags.iter().map(|tag| (tag.key(), tag.value())))
}

fn filter(name: &str, values: &[&str]) -> Filter {
    Filter::builder().name(name).set_values(Some(values.iter().map(|&value| value.into()).collect())).build()
}

fn unsigned(count: Option<i32>) -> u32 {
    count.and_then(|count| count.try_into().ok()).unwrap_or(0)
}
