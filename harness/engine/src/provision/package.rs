//! Makes a template ready to deploy: the local files that it names go up, and so does the template if it is large.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::{BoxFuture, try_join_all};
use globset::GlobSet;
use parking_lot::Mutex;
use shakedown_cloudformation::{DeletionPolicies, Part, PartContent, StackTemplate, Uploaded, Wrapping};
use shakedown_scenario::ChosenTemplate;
use shakedown_target::{Result, TemplateSource};
use tokio::sync::OnceCell;

use super::uploads::{self, Key, Upload, reading, reports};
use crate::attempt::AttemptContext;
use crate::content::Content;
use crate::leases::Lease;

/// What the target is given, and the lease on what that names in the bucket.
pub(super) async fn package(
    attempt: &AttemptContext,
    template: &ChosenTemplate,
    policies: DeletionPolicies,
) -> Result<(TemplateSource, Option<Lease>)> {
    let packager = Packager { attempt, policies, nested: Mutex::default(), lease: Mutex::default() };
    let source = match (chosen_by_the_target(attempt, template)?, template) {
        (TemplateSource::Text { path, .. }, ChosenTemplate::File(file)) if path == file.path => {
            let body = packager.text(file).await?;
            match body.len() > attempt.target().stacks.largest_inline_template() {
                true => TemplateSource::Url(packager.put(&path, Content::Text(body), "template").await?.url),
                false => TemplateSource::Text { path, body },
            }
        }
        (twin_or_url, _) => twin_or_url,
    };
    Ok((source, packager.lease.into_inner()))
}

/// The template itself, or its twin.
pub(super) fn chosen_by_the_target(attempt: &AttemptContext, template: &ChosenTemplate) -> Result<TemplateSource> {
    let text = |(path, body)| TemplateSource::Text { path, body };
    let (own, twin) = match template {
        ChosenTemplate::Url(url) => (TemplateSource::Url(url.clone()), None),
        ChosenTemplate::File(file) => (text((file.path.clone(), file.body.clone())), file.twin.clone().map(text)),
    };
    attempt.target().stacks.choose_template(own, twin)
}

struct Packager<'a> {
    attempt: &'a AttemptContext,
    policies: DeletionPolicies,
    /// A template that is nested in many places is packaged once.
    nested: Mutex<HashMap<PathBuf, Arc<OnceCell<Uploaded>>>>,
    lease: Mutex<Option<Lease>>,
}

impl Packager<'_> {
    fn text<'s>(&'s self, template: &'s StackTemplate) -> BoxFuture<'s, Result<Arc<str>>> {
        Box::pin(async move {
            let uploaded = try_join_all(template.parts.iter().map(|part| self.part(part))).await?;
            Ok(template.packaged(&uploaded, self.policies))
        })
    }

    async fn part(&self, Part { path, content, location }: &Part) -> Result<Uploaded> {
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        let uploaded = match content {
            PartContent::Unusable(fault) => Err(fault.clone().into()),
            PartContent::Nested(template, _) => {
                let known = self.nested.lock().entry(template.path.clone()).or_default().clone();
                let put = || async { self.put(path, Content::Text(self.text(template).await?), "template").await };
                known.get_or_try_init(put).await.cloned()
            }
            PartContent::File(wrapping) if *wrapping == Wrapping::Zip || path.is_dir() => {
                let (source, reports) = (path.clone(), reports(self.attempt));
                let zip = reading(path, move || Content::zipped(&source, &GlobSet::empty(), &reports)).await?;
                self.put(path, zip, "zip").await
            }
            PartContent::File(Wrapping::Snippet) => {
                self.put(path, Content::Cleaned(path.clone(), self.policies), &ending).await
            }
            PartContent::File(_) => self.put(path, Content::File(path.clone()), &ending).await,
        };
        uploaded.map_err(|fault| fault.at(location))
    }

    /// Boxed, since the bucket is itself a stack.
    fn put<'s>(&'s self, source: &Path, content: Content, ending: &str) -> BoxFuture<'s, Result<Uploaded>> {
        let key = Key::OfContent(if ending.is_empty() { String::new() } else { format!(".{ending}") });
        let upload = Upload { source: source.into(), objects: vec![(String::new(), content)], key };
        Box::pin(async move {
            let placed = uploads::put(self.attempt, upload).await?;
            *self.lease.lock() = Some(placed.lease);
            Ok(Uploaded { bucket: placed.bucket, key: placed.key, url: placed.first.url })
        })
    }
}
