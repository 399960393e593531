//! Asks whether a URL can be read.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use shakedown_input::Diagnostic;
use shakedown_scenario::PLACEHOLDER;
use shakedown_suite::Cell;
use url::Url;

use super::cache::Failure;
use super::lookups::{Lookups, Reached};
use crate::finding::{Level, Options, Verdict};
use crate::request::Request;

#[derive(Debug)]
pub(crate) struct Readable {
    url: String,
    /// Where to ask S3: a region, and its partition.
    place: Option<(String, String)>,
    limit: Duration,
}

// The cells of one partition share a request, which is made in the region of the first.
impl PartialEq for Readable {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Readable {}

impl Hash for Readable {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Readable {
    pub fn new(url: &str, request: &Request<'_>, cell: Option<&Cell>, limit: Duration) -> Self {
        let facts = &request.project.facts;
        let cell = cell.filter(|_| url.starts_with("s3://") && request.aws().is_some());
        let region = cell.and_then(|cell| cell.place.regions().into_iter().find(|region| facts.is_region(region)));
        Self { url: url.into(), place: region.map(|region| (region.into(), facts.partition(region).into())), limit }
    }

    fn identity(&self) -> (&str, Option<&String>) {
        (&self.url, self.place.as_ref().map(|(_, partition)| partition))
    }

    /// The URL without its query and user, either of which may be a secret.
    fn shown(&self) -> String {
        let (start, query) = self.url.split_at(self.url.find('?').unwrap_or(self.url.len()));
        let user = start.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rsplit_once('@'));
        let start = user.map_or(start.to_owned(), |(user, _)| start.replacen(&format!("{user}@"), "", 1));
        format!("{}{}", start.escape_debug(), if query.is_empty() { "" } else { "?…" })
    }

    pub(super) async fn run(&self, lookups: &Lookups<'_>, options: &Options) -> Verdict {
        let says = |level, what: &str| Some((level, Diagnostic::new(format!("`{}` {what}", self.shown()))));
        let (scheme, rest) = self.url.split_once("://").unwrap_or((&self.url, ""));
        let reached = match scheme.to_ascii_lowercase().as_str() {
            // Only the run knows this URL, or that part of it.
            start if start.contains(PLACEHOLDER) => return None,
            "https" | "s3" if rest.contains(PLACEHOLDER) => return None,
            "https" => match Url::parse(&self.url) {
                Ok(_) if rest.starts_with('/') || rest.contains(char::is_whitespace) => {
                    return says(Level::Error, "is malformed");
                }
                Ok(url) => lookups.page(&url, self.limit).await,
                Err(cause) => return says(Level::Error, &format!("is malformed: {cause}")),
            },
            "s3" => {
                match (rest.split_once('/').filter(|(bucket, key)| !bucket.is_empty() && !key.is_empty()), &self.place)
                {
                    (Some((bucket, key)), Some((region, _))) => lookups.object(region, bucket, key, self.limit).await,
                    (Some(_), None) => Ok(Reached::NotTried),
                    (None, _) => return says(Level::Error, "does not have the form `s3://BUCKET/KEY`"),
                }
            }
            _ => return says(Level::Error, "must start with `https://` or `s3://`"),
        };
        match reached {
            Ok(Reached::Yes) => None,
            Ok(Reached::NotTried) => says(Level::Info, "was not tried: that takes `--target aws` and a valid region"),
            Err(failure) => {
                let is_error = options.strict && !matches!(failure, Failure::TimedOut(_));
                says(if is_error { Level::Error } else { Level::Warning }, &format!("cannot be read: {failure}"))
            }
        }
    }
}
