//! What the cells of a region share in its bucket. Each distinct thing goes up once.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::{StreamExt, stream};
use shakedown_journal::{Cause, Fault, Resource};
use shakedown_target::{Result, StoredObject};

use super::bucket;
use crate::attempt::AttemptContext;
use crate::content::{Content, digest};
use crate::engine::Engine;
use crate::leases::Lease;
use crate::shared::{Made, SharedKind, SharedThing};

const AT_ONCE: usize = 16;
const BUCKET: &str = "bucket";

/// One object, or a folder of them.
pub(super) struct Upload {
    /// For messages.
    pub source: PathBuf,
    /// Each with what follows the upload's key in its own.
    pub objects: Vec<(String, Content)>,
    pub key: Key,
}

pub(super) enum Key {
    /// Its digest, and then this ending.
    OfContent(String),
    Fixed(String),
}

pub(super) struct Placed {
    pub bucket: String,
    pub key: String,
    pub first: StoredObject,
    pub lease: Lease,
}

/// Runs work on files, which may take seconds, without holding up the other cells.
pub(super) async fn reading<T>(source: &Path, work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T>
where
    T: Send + 'static,
{
    let result = tokio::task::spawn_blocking(work).await.unwrap_or_else(|panic| Err(io::Error::other(panic)));
    result.map_err(|error| Fault::new(Cause::Input, format!("cannot read {}: {error}", source.display())))
}

/// The attempt holds it until teardown.
pub(super) async fn put(attempt: &AttemptContext, Upload { source, objects, key }: Upload) -> Result<Placed> {
    let (engine, region, objects) = (attempt.engine.clone(), attempt.region.clone(), Arc::new(objects));
    let (known, all) = (engine.digests.clone(), objects.clone());
    let line = move |(name, content): &(String, Content)| Ok(format!("{name:?} {}", content.digest(&known)?));
    let digest = reading(&source, move || all.iter().map(line).collect::<io::Result<String>>().map(digest)).await?;
    let (bucket, prefix, lease) = open(attempt).await?;
    let key = match key {
        Key::OfContent(ending) => format!("{prefix}{digest}{ending}"),
        Key::Fixed(key) if engine.options.existing_bucket.is_none() => key,
        Key::Fixed(key) => {
            let summary = format!("the fixed key `{key}` needs a bucket of the run's own: leave out `--bucket-name`");
            return Err(Fault::new(Cause::Input, summary));
        }
    };
    let place = Place { engine: engine.clone(), region, bucket: bucket.clone(), key: key.clone(), source };
    let (held, name) = (lease.clone(), digest.clone());
    let make = async move {
        let stored = held.creating(async move { place.put_all(&objects).await }).await?;
        Ok(Made { name, stored, ..Made::default() })
    };
    let making = engine.shared.lock().share(kind(attempt), key.clone(), make);
    match attempt.activity.awaiting_shared(making).await? {
        Made { name, stored: Some(first), .. } if name == digest => Ok(Placed { bucket, key, first, lease }),
        _ => Err(Fault::new(Cause::Input, format!("other content has the fixed key `{key}` in this run's bucket"))),
    }
}

struct Place {
    engine: Arc<Engine>,
    region: String,
    bucket: String,
    key: String,
    source: PathBuf,
}

impl Place {
    /// Gives the first. A fault waits for the requests that are under way, so that removal cannot overtake them.
    async fn put_all(&self, objects: &[(String, Content)]) -> Result<Option<StoredObject>> {
        let puts = stream::iter(objects.to_vec()).map(|(name, content)| self.put(name, content)).buffered(AT_ONCE);
        let stored: Result<Vec<_>> = puts.collect::<Vec<_>>().await.into_iter().collect();
        Ok(stored?.into_iter().next())
    }

    async fn put(&self, name: String, content: Content) -> Result<StoredObject> {
        if self.engine.is_halted() {
            return Err(self.engine.interruption());
        }
        let body = reading(&self.source, move || content.bytes()).await?;
        self.engine.target.objects.put_object(&self.region, &self.bucket, &format!("{}{name}", self.key), body).await
    }
}

fn kind(attempt: &AttemptContext) -> SharedKind {
    SharedKind { thing: SharedThing::Uploads, region: attempt.region.clone(), zone: None }
}

/// The bucket, the prefix, and the lease on all that is below it.
async fn open(attempt: &AttemptContext) -> Result<(String, String, Lease)> {
    let ((bucket, stack), engine, region) =
        (bucket::find(attempt).await?, attempt.engine.clone(), attempt.region.clone());
    let make = async move {
        let (name, outputs) = (engine.name("files") + "/", Arc::new([(BUCKET.into(), bucket.clone())].into()));
        let objects = Resource::Objects { region, bucket, prefix: name.clone() };
        Ok(Made { name, outputs, lease: Some(engine.intend(objects, None, Vec::from_iter(stack))?), stored: None })
    };
    // No key begins with a slash.
    let making = attempt.engine.shared.lock().share(kind(attempt), "/".into(), make);
    let Made { name, outputs, lease, .. } = making.await?;
    attempt.resources.hold(lease.as_ref());
    Ok((outputs[BUCKET].clone(), name, lease.expect("it was made with one")))
}

/// The folder of all runs, which no upload may take along.
pub(super) fn reports(attempt: &AttemptContext) -> PathBuf {
    attempt.engine.context.folder.parent().unwrap_or(&attempt.engine.context.folder).to_owned()
}
