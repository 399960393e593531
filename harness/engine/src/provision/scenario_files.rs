//! Puts a scenario's `files` in the bucket.

use std::path::{Path, PathBuf};

use serde_json::json;
use shakedown_journal::{Cause, Fault};
use shakedown_scenario::{DeletionPolicies, FileEntry, Overlay, Scope, to_value};
use shakedown_target::Result;

use super::bucket;
use super::signed_files::SignedFiles;
use super::uploads::{self, Key, Placed, Upload, reading, reports};
use crate::attempt::AttemptContext;
use crate::content::{Content, tree};
use crate::evaluation::evaluation_fault;
use crate::leases::Lease;

pub(super) struct FileUploader<'a> {
    pub attempt: &'a AttemptContext,
    /// Gets `files.NAME`.
    pub names: &'a mut Scope,
    pub signed: &'a mut SignedFiles,
}

/// Where one of the `files` is.
pub(super) fn locate(attempt: &AttemptContext, name: &str, scope: &Scope, overlay: &Overlay) -> Result<PathBuf> {
    let entry = &attempt.scenario.files[name];
    let written = entry.path.render(scope).map_err(|error| evaluation_fault("", &error).at(&entry.location))?;
    let absent = || Fault::new(Cause::Input, format!("there is no `{written}` for `files.{name}`")).at(&entry.location);
    Some(overlay.find(&attempt.scenario.folder.join(&written))).filter(|path| path.exists()).ok_or_else(absent)
}

impl FileUploader<'_> {
    /// A plain file goes below the attempt's own prefix, where its steps may change it. The lease is on any other.
    pub async fn put(&mut self, name: &str, path: &Path) -> Result<Option<Lease>> {
        let (attempt, entry) = (self.attempt, &self.attempt.scenario.files[name]);
        let policies = policies(attempt);
        if !path.is_dir() && !entry.zip && entry.key.is_none() {
            let body = Content::Cleaned(path.into(), policies).bytes();
            let body = body.map_err(|error| Fault::cannot(format_args!("read {}", path.display()), error))?;
            let key = format!("{name}/{}", path.file_name().unwrap_or_default().display());
            let (key, stored) = bucket::put(attempt, &key, body).await?;
            self.signed.add(self.names, name, &bucket::find(attempt).await?.0, key, stored);
            return Ok(None);
        }
        let upload = upload_of(attempt, entry, path, policies).await?;
        let depth = upload.objects[0].0.split('/').count();
        let Placed { bucket, key, mut first, lease } = uploads::put(attempt, upload).await?;
        if path.is_dir() && !entry.zip {
            let url = first.url.rsplitn(depth + 1, '/').last().unwrap_or_default();
            let urls = json!({ "key": key, "s3": format!("s3://{bucket}/{key}"), "https": format!("{url}/") });
            self.names.set_key("files", name, to_value(urls));
        } else {
            // Another cell may have put it there long ago.
            if first.https_lifetime.is_some() {
                first = attempt.target().objects.presign(&attempt.region, &bucket, &key).await?;
            }
            self.signed.add(self.names, name, &bucket, key, first);
        }
        Ok(Some(lease))
    }
}

async fn upload_of(
    attempt: &AttemptContext,
    entry: &FileEntry,
    path: &Path,
    policies: DeletionPolicies,
) -> Result<Upload> {
    let (from, exclude, reports) = (path.to_owned(), entry.exclude.clone(), reports(attempt));
    let key = |ending: &str| entry.key.clone().map_or(Key::OfContent(ending.into()), Key::Fixed);
    let (objects, key) = if entry.zip {
        (vec![(String::new(), reading(path, move || Content::zipped(&from, &exclude, &reports)).await?)], key(".zip"))
    } else if path.is_dir() {
        let files = reading(path, move || tree(&from, &exclude, &reports)).await?.into_iter();
        let key = match key("/") {
            Key::Fixed(key) if !key.is_empty() && !key.ends_with('/') => Key::Fixed(key + "/"),
            key => key,
        };
        (files.map(|(name, file)| (name, Content::Cleaned(file, policies))).collect(), key)
    } else {
        (vec![(String::new(), Content::Cleaned(from, policies))], key(""))
    };
    Ok(Upload { source: path.into(), objects, key })
}

/// Templates among the files are changed only if a stack may nest them, and none that may wants them as written.
fn policies(attempt: &AttemptContext) -> DeletionPolicies {
    let scenario = &attempt.scenario;
    let mut users = scenario.needs.stacks.iter().filter(|(_, needs)| needs.bucket).peekable();
    match users.peek().is_some() && users.all(|(name, _)| scenario.policies_of(name) == DeletionPolicies::Delete) {
        true => DeletionPolicies::Delete,
        false => DeletionPolicies::AsWritten,
    }
}
