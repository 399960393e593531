//! The URLs of a scenario's `files`. A presigned one ends with the keys that signed it, which under a role is soon.

use std::collections::BTreeMap;

use serde_json::json;
use shakedown_scenario::{Scope, to_value};
use shakedown_target::{FileUrls, StoredObject};
use tokio::time::Instant;

use crate::attempt::AttemptContext;

#[derive(Default)]
pub(super) struct SignedFiles(Vec<SignedFile>);

struct SignedFile {
    /// In `files`.
    name: String,
    bucket: String,
    key: String,
    s3: String,
    /// Each that it has had, the oldest first.
    https: Vec<String>,
    renew: Instant,
}

impl SignedFiles {
    /// Sets `files.NAME`.
    pub fn add(&mut self, names: &mut Scope, name: &str, bucket: &str, key: String, stored: StoredObject) {
        set_urls(names, name, &key, &stored);
        self.0.retain(|file| file.name != name);
        if let Some(renew) = renewal(&stored) {
            let StoredObject { s3, https, .. } = stored;
            self.0.push(SignedFile { name: name.into(), bucket: bucket.into(), key, s3, https: vec![https], renew });
        }
    }

    pub fn extend(&mut self, more: Self) {
        self.0.extend(more.0);
    }

    pub async fn renew(&mut self, attempt: &AttemptContext, names: &mut Scope) {
        for file in self.0.iter_mut().filter(|file| file.renew <= Instant::now()) {
            match attempt.target().objects.presign(&attempt.region, &file.bucket, &file.key).await {
                Ok(stored) => {
                    set_urls(names, &file.name, &file.key, &stored);
                    file.renew = renewal(&stored).unwrap_or(attempt.engine.give_up);
                    file.https.push(stored.https);
                }
                Err(fault) => tracing::warn!("{fault}"),
            }
        }
    }

    pub fn short_lived_urls(&self) -> BTreeMap<String, FileUrls> {
        let urls = |file: &SignedFile| FileUrls { s3: file.s3.clone(), first_https: file.https[0].clone() };
        self.0.iter().flat_map(|file| file.https.iter().map(move |url| (url.clone(), urls(file)))).collect()
    }
}

fn set_urls(names: &mut Scope, name: &str, key: &str, stored: &StoredObject) {
    names.set_key("files", name, to_value(json!({ "key": key, "s3": stored.s3, "https": stored.https })));
}

fn renewal(stored: &StoredObject) -> Option<Instant> {
    stored.https_lifetime.map(|lifetime| Instant::now() + lifetime / 2)
}
