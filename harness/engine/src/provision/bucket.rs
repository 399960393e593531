//! The region's bucket, and what an attempt puts below its own prefix there.

use shakedown_journal::{Cause, Fault, Resource};
use shakedown_target::{Result, StoredObject};

use super::stacks;
use crate::attempt::AttemptContext;
use crate::leases::Lease;
use crate::options::StackKey;

pub(super) const BUCKET_TEMPLATE: &str = "bucket.yaml";

/// The bucket's name, and the lease on its stack if the run made that.
pub(super) async fn find(attempt: &AttemptContext) -> Result<(String, Option<Lease>)> {
    if let Some(bucket) = &attempt.engine.options.existing_bucket {
        return Ok((bucket.clone(), None));
    }
    let made = stacks::simple(attempt, StackKey::Bucket, BUCKET_TEMPLATE).await?;
    let unnamed = || Fault::new(Cause::Input, format!("{BUCKET_TEMPLATE} has no output `BucketName`"));
    Ok((made.outputs.get("BucketName").ok_or_else(unnamed)?.clone(), made.lease))
}

/// The bucket's name, and the leases on the attempt's objects and on the bucket.
pub(super) async fn open(attempt: &AttemptContext) -> Result<(String, Vec<Lease>)> {
    let (bucket, stack) = find(attempt).await?;
    if kept_prefix(attempt).is_some() {
        return Ok((bucket, vec![]));
    }
    let objects = Resource::Objects { region: attempt.region.clone(), bucket: bucket.clone(), prefix: prefix(attempt) };
    let objects = match attempt.resources.leases().into_iter().find(|lease| *lease.resource() == objects) {
        Some(lease) => lease,
        None => attempt.resources.own(objects, stack.iter().cloned().collect())?,
    };
    Ok((bucket, [objects].into_iter().chain(stack).collect()))
}

pub(super) fn prefix(attempt: &AttemptContext) -> String {
    format!("{}/", kept_prefix(attempt).unwrap_or(&attempt.name))
}

/// A kept cluster's files keep their URLs, or its next update would see them as changed. Its own run removes them.
fn kept_prefix(attempt: &AttemptContext) -> Option<&String> {
    let options = &attempt.engine.options;
    options.unique.as_ref().filter(|_| options.existing.contains_key(&StackKey::Bucket))
}

/// Puts an object below the attempt's prefix, and returns its whole key.
pub(super) async fn put(attempt: &AttemptContext, key: &str, body: Vec<u8>) -> Result<(String, StoredObject)> {
    let (bucket, leases) = open(attempt).await?;
    let (objects, region, key) = (attempt.target().objects.clone(), attempt.region.clone(), prefix(attempt) + key);
    let put = async move { objects.put_object(&region, &bucket, &key, body).await.map(|put| (key, put)) };
    match leases.first() {
        Some(lease) => lease.creating(put).await,
        None => put.await,
    }
}
