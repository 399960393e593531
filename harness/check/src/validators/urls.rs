//! The scripts and packages that a cluster's nodes download can be read.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use shakedown_input::Diagnostic;
use shakedown_input::yaml::Node;
use shakedown_scenario::PLACEHOLDER;
use shakedown_suite::Cell;
use url::Url;

use super::{Probe, Verdict};
use crate::cache::Failure;
use crate::framework::{Case, Out, Request};
use crate::lookups::{Lookups, Reached, TIME_OUT};
use crate::{Level, Options, Suppression};

pub(super) const SCRIPTS: &str = "AsyncTimedUrlValidator";
pub(super) const PACKAGES: &str = "UrlValidator";
const SCRIPT_TIME_OUT: Duration = Duration::from_secs(5);

/// One entry of a `CustomActions`.
struct CustomAction<'a> {
    event: &'a str,
    key: &'a Node,
    body: &'a Node,
    of_queue: bool,
}

fn custom_actions(config: &Node) -> impl Iterator<Item = CustomAction<'_>> {
    let list = |path: &[&str]| config.path(path).map(Node::items).unwrap_or_default();
    let others = config.get("HeadNode").into_iter().chain(list(&["LoginNodes", "Pools"])).map(|node| (node, false));
    let nodes = others.chain(list(&["Scheduling", "SlurmQueues"]).iter().map(|queue| (queue, true)));
    nodes.flat_map(|(node, of_queue)| {
        let actions = node.get("CustomActions").into_iter().flat_map(Node::entries);
        actions.map(move |(event, key, body)| CustomAction { event, key, body, of_queue })
    })
}

impl<'a> CustomAction<'a> {
    /// The maps that each hold a `Script`.
    fn items(&self) -> &'a [Node] {
        self.body.get("Sequence").map_or(std::slice::from_ref(self.body), Node::items)
    }

    fn fault(&self) -> Option<Diagnostic> {
        let Self { event, key, body, of_queue } = *self;
        let events = &["OnNodeStart", "OnNodeConfigured", "OnNodeUpdated"][..if of_queue { 2 } else { 3 }];
        let fault = |what: &str| Diagnostic::new(format!("`{event}` {what}")).at(&key.location);
        if !events.contains(&event) {
            return Some(
                fault("is not a custom action here")
                    .help(format!("use one of {}", events.join(", ")))
                    .suggest(event, events),
            );
        }
        match (body.get("Script"), body.get("Sequence")) {
            (Some(_), Some(_)) | (None, None) => Some(fault("needs either `Script` or `Sequence`, and not both")),
            (_, Some(sequence)) if sequence.as_list().is_none() => Some(fault("needs a list under `Sequence`")),
            _ => {
                let item = self.items().iter().find(|item| item.get("Script").and_then(Node::as_str).is_none())?;
                Some(fault("needs a URL under each `Script`").at(&item.location))
            }
        }
    }
}

pub(super) fn shapes(case: &Case<'_>, out: &mut Out<'_>) {
    if is_waived(case, "CustomActionValidator") {
        return;
    }
    for (rendered, config) in &case.rehearsal.configs {
        for fault in custom_actions(config).filter_map(|action| action.fault()) {
            out.error(Diagnostic { location: fault.location.as_ref().map(|at| rendered.origin(at)), ..fault });
        }
    }
}

/// A scenario that tests a bad configuration suppresses the validator for its cluster.
fn is_waived(case: &Case<'_>, kind: &str) -> bool {
    let cluster = case.scenario.and_then(|scenario| scenario.cluster.as_ref());
    let suppressed = cluster.into_iter().flat_map(|cluster| &cluster.suppress_validators);
    suppressed.filter_map(|text| text.parse::<Suppression>().ok()).any(|suppression| suppression.covers(kind))
}

pub(super) fn scripts(case: &Case<'_>, out: &mut Out<'_>) {
    in_configs(case, out, (SCRIPTS, SCRIPT_TIME_OUT), |config| {
        custom_actions(config).flat_map(|action| action.items()).filter_map(|item| item.get("Script")).collect()
    });
}

pub(super) fn packages(case: &Case<'_>, out: &mut Out<'_>) {
    in_configs(case, out, (PACKAGES, TIME_OUT), |config| {
        let paths: [&[&str]; 2] = [&["DevSettings", "Cookbook", "ChefCookbook"], &["DevSettings", "NodePackage"]];
        paths.into_iter().filter_map(|path| config.path(path)).collect()
    });
}

fn in_configs(case: &Case<'_>, out: &mut Out<'_>, (kind, limit): (&str, Duration), find: fn(&Node) -> Vec<&Node>) {
    if is_waived(case, kind) {
        return;
    }
    for (rendered, config) in &case.rehearsal.configs {
        for (url, node) in find(config).into_iter().filter_map(|node| Some((node.as_str()?, node))) {
            let probe = Readable::new(url, case.request, Some(case.cell), limit);
            out.probe(Probe::Url(probe), || Some(rendered.origin(&node.location)));
        }
    }
}

pub(super) fn script_flags(request: &Request<'_>, out: &mut Out<'_>) {
    for url in request.install.pre_install.iter().chain(&request.install.post_install) {
        out.probe(Probe::Url(Readable::new(url, request, request.cells.first(), SCRIPT_TIME_OUT)), || None);
    }
}

pub(super) fn package_flags(request: &Request<'_>, out: &mut Out<'_>) {
    for url in request.install.cookbook_url.iter().chain(&request.install.node_url) {
        out.probe(Probe::Url(Readable::new(url, request, request.cells.first(), TIME_OUT)), || None);
    }
}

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
    fn new(url: &str, request: &Request<'_>, cell: Option<&Cell>, limit: Duration) -> Self {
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
