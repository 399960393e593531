//! The questions that validators leave to be asked of servers and programs, all at once.

mod account;
mod cache;
mod lint;
mod lookups;
mod offers;
mod url;

use std::path::PathBuf;

use shakedown_input::Diagnostic;
use shakedown_target::AccountUse;

pub(crate) use self::lookups::{Lookups, TIME_OUT};
pub(crate) use self::offers::{Offered, ZoneExists};
pub(crate) use self::url::Readable;
use crate::finding::{Level, Options};

/// A question whose answer may need the network.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Probe {
    Url(Readable),
    Zone(ZoneExists),
    Offer(Offered),
    ClusterTools,
    /// What cfn-lint finds in a template.
    Lint(PathBuf),
    /// Of any of these regions.
    Credentials(Vec<String>),
    /// In a region.
    Permissions(String, AccountUse),
}

impl Probe {
    pub async fn run(&self, lookups: &Lookups<'_>, options: &Options) -> Vec<(Level, Diagnostic)> {
        Vec::from_iter(match self {
            Self::Lint(template) => return lookups.linter.findings(template).await,
            Self::Url(probe) => probe.run(lookups, options).await,
            Self::Zone(probe) => probe.run(lookups).await,
            Self::Offer(probe) => probe.run(lookups).await,
            Self::ClusterTools => account::cluster_tools(lookups).await,
            Self::Credentials(regions) => account::credentials(regions, lookups).await,
            Self::Permissions(region, what) => account::permissions(region, what, lookups, options).await,
        })
    }

    pub fn linted_file(&self) -> Option<PathBuf> {
        if let Self::Lint(template) = self { Some(template.clone()) } else { None }
    }
}
