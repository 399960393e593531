//! Returns to a cell that an earlier run kept, with its cluster, its key, its stacks and its zone.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use shakedown_engine::{Key, Options, Resumption};
use shakedown_journal::{CellRecord, Fate, Kept, ResourceRecord, Run, Site, TargetKind};
use shakedown_suite::Place;

use super::{Launch, Selected};
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result};
use crate::runs;

#[derive(Clone, Debug)]
pub struct KeptCell {
    /// Its run's.
    folder: PathBuf,
    pub kept: Kept,
    site: Site,
    target: TargetKind,
    is_cleaned: bool,
    pub start: StartAt,
}

#[derive(Clone, Debug)]
pub enum StartAt {
    FirstStep,
    FailedStep,
    Step(String),
}

impl KeptCell {
    fn of(folder: PathBuf, run: &Run, record: &CellRecord) -> Option<Self> {
        let (kept, _, attempt) = record.kept_attempt()?;
        let is_its = |name: &str| kept.cluster.iter().chain(kept.stacks.values()).any(|own| own == name);
        let is_gone =
            |it: &ResourceRecord| it.resource.name().is_some_and(is_its) && matches!(it.fate, Fate::Removed(_));
        let (site, target, is_cleaned) = (attempt.site.clone(), run.info.target, run.resources.iter().any(is_gone));
        Some(Self { folder, kept: kept.clone(), site, target, is_cleaned, start: StartAt::FirstStep })
    }

    /// In the run in `folder`, or in the one that this was a rerun of, and so on.
    pub fn by_id(folder: &Path, id: &str) -> Option<Self> {
        let run = shakedown_journal::read(folder).ok()?;
        let record = run.cells.iter().find(|record| record.cell.id == id)?;
        let earlier = || {
            run.info.rerun_of.as_ref().filter(|earlier| **earlier != run.info.id && run.info.policy.partial.is_some())
        };
        Self::of(folder.into(), &run, record).or_else(|| Self::by_id(&runs::folder(folder.parent()?, earlier()?), id))
    }

    pub(super) fn by_cluster(name: &str, output_dir: &Path) -> Option<Self> {
        runs::makers_of(name, output_dir).find_map(|(folder, run)| {
            let has_it =
                |record: &&CellRecord| record.kept.as_ref().is_some_and(|kept| kept.cluster.as_deref() == Some(name));
            Self::of(folder, &run, run.cells.iter().find(has_it)?)
        })
    }
}

/// Gives what the run leaves out by that.
pub fn reuse(launch: &Launch, selected: &mut Selected, options: &mut Options) -> Result<Option<String>> {
    let Some(KeptCell { folder, kept, site, target, is_cleaned, start }) = &launch.options.kept else {
        let Some(name) = launch.options.cluster.as_ref().filter(|_| options.key.is_none()) else { return Ok(None) };
        let folder = launch.options.output_dir().display();
        return Err(Refusal::new(format!(
            "no run in {folder} kept a cluster `{name}`: give its `--key-name` and `--key-path`"
        )));
    };
    let what = kept.cluster.as_ref().map_or("the kept cell".into(), |name| format!("the cluster `{name}`"));
    let progress = kept.progress.as_ref().map(|path| folder.join(path));
    if *target != launch.target.kind {
        return Err(Refusal::new(format!("{what} is on the {target} target")));
    }
    if *is_cleaned || progress.as_ref().is_some_and(|path| !path.exists()) {
        return Err(Refusal::new(format!("{what} was removed by `clean`")));
    }
    for cell in &mut selected.cells {
        if !cell.place.regions().contains(&site.region.as_str()) {
            return Err(Refusal::new(format!("{what} is in {}, and {} is not: select one cell", site.region, cell.id)));
        }
        let region = site.region.as_str().into();
        cell.place = match site.zone.as_deref() {
            Some(zone) => Place::Zone { region, zone: zone.into() },
            None => Place::Region(region),
        };
    }
    if let Some(name) = kept.key_name.clone().filter(|_| options.key.is_none()) {
        options.key = Some(Key::Given { name, path: key_path(folder, kept)? });
    }
    options.unique = kept.unique.clone().or(kept.cluster.clone());

    let (secrets, scenario) =
        (&launch.context.secrets, selected.cells.first().and_then(|it| selected.scenarios.get(&it.test)));
    options.resumption = match (start, progress, scenario) {
        (StartAt::FirstStep, None, _) | (_, _, None) => Resumption::default(),
        (StartAt::FirstStep, Some(folder), _) => Resumption::from_start(&folder, secrets)?,
        (StartAt::FailedStep, Some(folder), Some(it)) => Resumption::from_step(&folder, secrets, it, None)?,
        (StartAt::Step(name), Some(folder), Some(it)) => Resumption::from_step(&folder, secrets, it, Some(name))?,
        (_, None, _) => return Err(Refusal::new("the version that kept the cell did not save its captures")),
    };
    let first = scenario.and_then(|it| it.steps.get(options.resumption.start)).filter(|_| options.resumption.start > 0);
    Ok(Some(first.map_or("its set-up".into(), |step| format!("its set-up, and the steps before `{}`", step.title()))))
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
    for name in options.cluster().into_iter().chain(options.existing().values()) {
        let absent =
            || format!("no run in {} has kept `{name}` on the emulated target", options.output_dir().display());
        holders.insert(holder(name).ok_or_else(|| Refusal::new(absent()))?);
    }
    holders
        .into_iter()
        .at_most_one()
        .map_err(|_| Refusal::new("the stacks and the cluster are in different runs' emulators"))
}
