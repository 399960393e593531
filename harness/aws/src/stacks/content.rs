//! Takes out of a stack's resources the content that keeps them from being deleted.

use aws_sdk_route53::types::{Change, ChangeAction, ChangeBatch, ResourceRecordSet, RrType};
use itertools::Itertools;
use shakedown_target::Result;

use crate::api::{Api, CallError};
use crate::objects::ObjectClient;

const BUCKET: &str = "AWS::S3::Bucket";
const REPOSITORY: &str = "AWS::ECR::Repository";
const HOSTED_ZONE: &str = "AWS::Route53::HostedZone";
/// The types whose content is never a resource of the stack, and so can go before its deletion begins.
pub(super) const EMPTIED_FIRST: [&str; 2] = [BUCKET, REPOSITORY];

/// `None` for a type that has no such content.
pub(super) async fn empty(api: &Api, objects: &ObjectClient, resource_type: &str, id: &str) -> Option<Result<()>> {
    let emptied = match resource_type {
        BUCKET => return Some(objects.delete_objects(id, "").await),
        REPOSITORY => delete_images(api, id).await,
        HOSTED_ZONE => delete_records(api, id).await,
        _ => return None,
    };
    Some(emptied.map_err(|error| error.cannot(format_args!("empty {id}"))))
}

/// An image that a manifest list names can go only after the list, so it takes rounds.
async fn delete_images(api: &Api, repository: &str) -> Result<(), CallError> {
    let ecr = aws_sdk_ecr::Client::new(&api.config);
    loop {
        let images = api.pages(
            "ecr:ListImages",
            |token| ecr.list_images().repository_name(repository).set_next_token(token).send(),
            |page| (page.image_ids, page.next_token),
        );
        let mut deleted = 0;
        for batch in images.await?.chunks(100) {
            let send = || ecr.batch_delete_image().repository_name(repository).set_image_ids(Some(batch.into())).send();
            deleted += api.call("ecr:BatchDeleteImage", send).await?.image_ids().len();
        }
        if deleted == 0 {
            return Ok(());
        }
    }
}

/// Such as those that validate a certificate. Each round lists from the start, since the page before is gone.
async fn delete_records(api: &Api, zone: &str) -> Result<(), CallError> {
    let route53 = aws_sdk_route53::Client::new(&api.config);
    loop {
        let list = || route53.list_resource_record_sets().hosted_zone_id(zone).send();
        let records = api.call("route53:ListResourceRecordSets", list).await?.resource_record_sets;
        let apex = records.iter().find(|record| record.r#type == RrType::Soa).map(|record| record.name.clone());
        let is_the_zones_own =
            |it: &ResourceRecordSet| matches!(it.r#type, RrType::Soa | RrType::Ns) && apex.as_ref() == Some(&it.name);
        let deletion = |record| Change::builder().action(ChangeAction::Delete).resource_record_set(record).build();
        let changes = records.into_iter().filter(|record| !is_the_zones_own(record)).flat_map(deletion).collect_vec();
        if changes.is_empty() {
            return Ok(());
        }
        let batch = ChangeBatch::builder().set_changes(Some(changes)).build().expect("it has changes");
        let send = || route53.change_resource_record_sets().hosted_zone_id(zone).change_batch(batch.clone()).send();
        api.call("route53:ChangeResourceRecordSets", send).await?;
    }
}
