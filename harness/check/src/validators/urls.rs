//! The scripts and packages that a cluster's nodes download can be read.

use std::time::Duration;

use shakedown_input::Diagnostic;
use shakedown_target::Download;

use crate::collector::Findings;
use crate::finding::Suppression;
use crate::probes::{Probe, Readable, TIME_OUT};
use crate::request::{Case, Request};

pub(super) const SCRIPTS: &str = "AsyncTimedUrlValidator";
pub(super) const PACKAGES: &str = "UrlValidator";
const SCRIPT_TIME_OUT: Duration = Duration::from_secs(5);

pub(super) fn shapes(case: &Case<'_>, out: &mut Findings<'_>) {
    if is_waived(case, "CustomActionValidator") {
        return;
    }
    for (rendered, config) in &case.rehearsal.configs {
        for fault in case.request.project.cluster_format.script_mistakes(config) {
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

pub(super) fn scripts(case: &Case<'_>, out: &mut Findings<'_>) {
    in_configs(case, out, SCRIPTS, Download::Script, SCRIPT_TIME_OUT);
}

pub(super) fn packages(case: &Case<'_>, out: &mut Findings<'_>) {
    in_configs(case, out, PACKAGES, Download::Package, TIME_OUT);
}

fn in_configs(case: &Case<'_>, out: &mut Findings<'_>, kind: &str, wanted: Download, limit: Duration) {
    if is_waived(case, kind) {
        return;
    }
    for (rendered, config) in &case.rehearsal.configs {
        let downloads = case.request.project.cluster_format.downloads(config).into_iter().filter(|it| it.0 == wanted);
        for (url, node) in downloads.filter_map(|(_, node)| Some((node.as_str()?, node))) {
            let probe = Readable::new(url, case.request, Some(case.cell), limit);
            out.probe(Probe::Url(probe), || Some(rendered.origin(&node.location)));
        }
    }
}

pub(super) fn script_flags(request: &Request<'_>, out: &mut Findings<'_>) {
    for url in request.install.pre_install.iter().chain(&request.install.post_install) {
        out.probe(Probe::Url(Readable::new(url, request, request.cells.first(), SCRIPT_TIME_OUT)), || None);
    }
}

pub(super) fn package_flags(request: &Request<'_>, out: &mut Findings<'_>) {
    for url in request.install.cookbook_url.iter().chain(&request.install.node_url) {
        out.probe(Probe::Url(Readable::new(url, request, request.cells.first(), TIME_OUT)), || None);
    }
}
