//! `--cluster`: returns to a cluster that an earlier run kept, with its key, its stacks and its zone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use shakedown_engine::{Key, Options};
use shakedown_journal::{Fate, Kept, Resource, ResourceRecord, TargetKind};
use shakedown_suite::{Cell, Place};

use super::Launch;
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result};
use crate::runs;

pub fn reuse(launch: &Launch, cells: &mut [Cell], options: &mut Options) -> Result<()> {
    let Some(name) = &launch.options.cluster else { return Ok(()) };
    let keeper = runs::makers_of(name, launch.options.output_dir()).find_map(|(folder, run)| {
        let record = run
            .cells
            .iter()
            .find(|record| record.kept.as_ref().is_some_and(|kept| kept.cluster.as_ref() == Some(name)))?;
        let (kept, _, attempt) = record.kept_attempt()?;
        Some((folder, kept.clone(), attempt.site.clone(), run))
    });
    let Some((folder, kept, site, run)) = keeper else {
        let unknown = format!(
            "no run in {} kept a cluster `{name}`: give its `--key-name` and `--key-path`",
            launch.options.output_dir().display()
        );
        return options.key.as_ref().map(drop).ok_or_else(|| Refusal::new(unknown));
    };
    if run.info.target != launch.target.kind {
        return Err(Refusal::new(format!("the cluster `{name}` is on the {} target", run.info.target)));
    }
    let cluster = Resource::Cluster { region: site.region.clone(), name: name.clone() };
    if run.resources.iter().any(|record| record.resource == cluster && matches!(record.fate, Fate::Removed(_))) {
        return Err(Refusal::new(format!("the cluster `{name}` was removed by `clean`")));
    }
    for cell in cells {
        if !cell.place.regions().contains(&site.region.as_str()) {
            return Err(Refusal::new(format!(
                "the cluster `{name}` is in {}, and {} is not: select one cell",
                site.region, cell.id
            )));
        }
        let region = site.region.as_str().into();
        cell.place = match site.zone.as_deref() {
            Some(zone) => Place::Zone { region, zone: zone.into() },
            None => Place::Region(region),
        };
    }
    if let Some(name) = kept.key_name.clone().filter(|_| options.key.is_none()) {
        options.key = Some(Key::Given { name, path: key_path(&folder, &kept)? });
    }
    options.unique = Some(name.clone());
    let kept_stacks = kept.stacks.into_iter().map(|(key, stack)| (key.as_str().into(), stack));
    options.existing = kept_stacks.chain(std::mem::take(&mut options.existing)).collect();
    Ok(())
}

pub fn key_path(folder: &Path, kept: &Kept) -> Result<PathBuf> {
    let path = kept.key_path.as_ref().map(|path| folder.join(path)).filter(|path| path.is_file());
    Ok(std::path::absolute(
        path.ok_or_else(|| Refusal::new(format!("the key of the run in {} is gone", folder.display())))?,
    )?)
}

/// The run whose emulator holds the cluster or the stacks that flags name.
pub fn emulator_of(options: &RunOptions) -> Result<Option<String>> {
    let holder = |name: &String| {
        let is_left =
            |record: &ResourceRecord| record.resource.name() == Some(name) && !matches!(record.fate, Fate::Removed(_));
        let (_, run) =
            runs::makers_of(name, options.output_dir()).find(|(_, run)| run.resources.iter().any(is_left))?;
        let borrowed = run.info.options["emulator_of"].as_str().map(str::to_owned);
        (run.info.target == TargetKind::Emulated).then(|| borrowed.unwrap_or(run.info.id))
    };
    let mut holders = BTreeSet::new();
    for name in options.cluster.iter().chain(options.existing().values()) {
        let absent =
            || format!("no run in {} has kept `{name}` on the emulated target", options.output_dir().display());
        holders.insert(holder(name).ok_or_else(|| Refusal::new(absent()))?);
    }
    holders
        .into_iter()
        .at_most_one()
        .map_err(|_| Refusal::new("the stacks and the cluster are in different runs' emulators"))
}
