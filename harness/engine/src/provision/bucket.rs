//! The region's bucket, and what an attempt puts below its own prefix there.

use std::path::Path;

use shakedown_journal::{Cause, Fault, Resource};
use shakedown_target::{Result, StoredObject, TemplateSource};

use super::stacks::{self, StackRequest};
use crate::attempt::AttemptContext;
use crate::files::read_clean;
use crate::leases::Lease;
use crate::options::StackKey;

pub(super) const BUCKET_TEMPLATE: &str = "bucket.yaml";

/// The bucket's name, and the leases on the attempt's objects and on the bucket.
pub(super) async fn open(attempt: &AttemptContext) -> Result<(String, Vec<Lease>)> {
    let (bucket, stack) = match &attempt.engine.options.existing_bucket {
        Some(bucket) => (bucket.clone(), None),
        None => {
            let made = stacks::simple(attempt, StackKey::Bucket, BUCKET_TEMPLATE).await?;
            let unnamed = || Fault::new(Cause::Input, format!("{BUCKET_TEMPLATE} has no output `BucketName`"));
            (made.outputs.get("BucketName").ok_or_else(unnamed)?.clone(), made.lease)
        }
    };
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

/// Puts one of the scenario's `files` there, and returns its key.
pub(super) async fn put_file(attempt: &AttemptContext, name: &str, path: &Path) -> Result<(String, StoredObject)> {
    let body = read_clean(path).map_err(|error| Fault::cannot(format_args!("read {}", path.display()), error))?;
    put(attempt, &format!("{name}/{}", path.file_name().unwrap_or_default().display()), body).await
}

pub(super) async fn with_large_template_uploaded(
    attempt: &AttemptContext,
    mut request: StackRequest,
) -> Result<StackRequest> {
    if let TemplateSource::Text { body, .. } = &request.template
        && body.len() > attempt.target().stacks.largest_inline_template()
    {
        let key = format!("templates/{:016x}", stacks::digest(body));
        request.uploaded = Some(put(attempt, &key, body.as_bytes().to_vec()).await?.1.url);
    }
    Ok(request)
}

/// Puts an object below the attempt's prefix, and returns its whole key.
async fn put(attempt: &AttemptContext, key: &str, body: Vec<u8>) -> Result<(String, StoredObject)> {
    let (bucket, leases) = open(attempt).await?;
    let (objects, region, key) = (attempt.target().objects.clone(), attempt.region.clone(), prefix(attempt) + key);
    let put = async move { objects.put_object(&region, &bucket, &key, body).await.map(|put| (key, put)) };
    match leases.first() {
        Some(lease) => lease.creating(put).await,
        None => put.await,
    }
}
