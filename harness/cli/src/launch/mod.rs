//! What `check`, `plan`, `run` and `rerun` share: from options and a suite to cells that are ready to run.

mod changes;
mod execute;
mod flags;
mod kept;
mod logs;
mod policy;
mod signals;

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use itertools::Itertools;
use jiff::Timestamp;
use shakedown_aws::Aws;
use shakedown_check::{Given, Report, Request, Scenarios};
use shakedown_emulated::Emulated;
use shakedown_engine::{EXTERNAL_VARIANT, Job, StackKey, TEARDOWN, VariantLister};
use shakedown_journal::{Cause, Fault, Shard, TargetKind};
use shakedown_local::Local;
use shakedown_report::{History, say};
use shakedown_scenario::Project;
use shakedown_suite::{Cell, OfferedType, Offerings, Suite, Variants};
use shakedown_target::{RunContext, Target};

pub use self::kept::{KeptCell, StartAt, key_path};
use crate::options::RunOptions;
use crate::refusal::{Refusal, Result, complain};
use crate::settings::Settings;
use crate::suite_args::SuiteArgs;
use crate::{runs, shard};

/// Of the listings that failed. When all do, it is for one reason.
const MOST_FAULTS: usize = 5;
const TIME_LIMIT: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub suite: SuiteArgs,
    /// Only the cells that a change since this Git revision affects
    #[arg(long, value_name = "REF", help_heading = "Selection")]
    pub changed_since: Option<String>,
    /// Only the Kth of N parts. It needs a nonzero --global-build-number
    #[arg(long, value_name = "K/N", value_parser = shard::parse, help_heading = "Selection")]
    pub shard: Option<Shard>,
    /// Each cell this many times
    #[arg(long, value_name = "N", help_heading = "Selection")]
    pub repeat: Option<NonZeroUsize>,
    #[command(flatten)]
    pub options: RunOptions,
}

pub struct Launch {
    pub settings: Settings,
    pub options: RunOptions,
    pub project: Arc<Project>,
    pub context: RunContext,
    pub target: Target,
}

/// The cells of a run, and where they come from.
#[derive(Default)]
pub struct Selected {
    pub cells: Vec<Cell>,
    pub scenarios: Scenarios,
    pub suite: Option<Suite>,
    pub origin: Origin,
}

#[derive(Default)]
pub struct Origin {
    pub suite: Option<String>,
    pub variables: BTreeMap<String, serde_json::Value>,
    pub shard: Option<(Shard, String)>,
    pub rerun_of: Option<String>,
}

pub fn open_target(kind: TargetKind, settings: &Settings, options: &RunOptions, context: &RunContext) -> Target {
    match kind {
        TargetKind::Local => Local::new(context.clone(), settings.local.clone()).into_target(),
        TargetKind::Emulated => {
            let (node_package, kept_by) = (options.custom_node_url.clone(), options.emulator_of.clone());
            Emulated::new(context.clone(), &settings.emulated, &settings.aws, node_package, kept_by).into_target()
        }
        TargetKind::Aws => open_aws(settings, options, context).into_target(),
    }
}

pub fn open_aws(settings: &Settings, options: &RunOptions, context: &RunContext) -> Aws {
    Aws::new(
        context.clone(),
        settings.aws.clone(),
        options.credential.clone(),
        settings.ssh_allowed_cidr.clone().map(|cidr| cidr.0),
    )
}

impl Launch {
    /// Names a new run. Nothing is created yet.
    pub fn open(mut options: RunOptions, reserve_in: bool) -> Result<Self> {
        let settings = Settings::load()?;
        let kind = *options.target.get_or_insert(settings.target);
        options.refuse_foreign(kind, reserve_in)?;
        if let Some(name) = options.cluster.as_ref().filter(|_| options.kept.is_none()) {
            options.kept = KeptCell::by_cluster(name, options.output_dir());
        }
        options.emulator_of =
            (kind == TargetKind::Emulated).then(|| kept::emulator_of(&options)).transpose()?.flatten();
        let now = Timestamp::now();
        let id = runs::new_id(now);
        let folder = std::path::absolute(runs::folder(options.output_dir(), &id))?;
        let expires = now + options.time_limit.map_or(TIME_LIMIT, Into::into) + TEARDOWN;
        let project = Arc::new(settings.project(options.tests_root_dir.clone())?);
        let user_tags = settings.user_tags(&options.tag)?;
        let context = RunContext { id, folder, expires, secrets: project.secrets.clone(), user_tags };
        let target = open_target(kind, &settings, &options, &context);
        Ok(Self { settings, options, project, context, target })
    }

    /// Names a run and selects its cells. There are none only where that is no fault: in a shard, or when nothing changed.
    pub async fn select(args: Args) -> Result<(Self, Selected)> {
        let build_number = args.suite.global_build_number;
        if args.shard.is_some() && build_number == 0 {
            return Err(Refusal::new(
                "`--shard` needs a nonzero `--global-build-number`, so that the shards agree on the cells",
            ));
        }
        let launch = Self::open(
            RunOptions { global_build_number: build_number, ..args.options },
            !args.suite.reserve_in.is_empty(),
        )?;
        let inputs = args.suite.inputs(&launch.project.facts, launch.target.kind, launch.offerings())?;
        let suite = args.suite.load(&inputs)?;
        let (cells, scenarios) = Scenarios::select(&launch.project, &suite.cells, &inputs.selection)?;
        let mut cells = launch.list_external_variants(cells, &scenarios).await?;
        if cells.iter().any(|cell| scenarios.get(&cell.test).is_some_and(|scenario| scenario.external.is_some())) {
            cells = inputs.selection.apply(&cells, Variants::Unknown)?;
        }
        if cells.is_empty() {
            return Err(Refusal::nothing_selected(inputs.selection.explain_nothing(&suite.cells, Variants::Unknown)));
        }
        launch.refuse_unused_flags(&suite.cells, &cells, &scenarios)?;
        for line in inputs.selection.unmatched(&[&suite.cells[..], &cells].concat(), Variants::Unknown) {
            complain("warning", line);
        }
        if let Some(revision) = &args.changed_since {
            let changes = changes::Changes::since(
                revision,
                &suite,
                args.suite.tests_config.as_deref(),
                &inputs,
                launch.options.output_dir(),
            )?;
            cells = changes.affected(&launch.project, &scenarios, cells);
            if cells.is_empty() {
                say!("No cell is affected by the changes since {revision}.");
            }
        }
        let cells = repeated(cells, args.repeat)?;
        let shard = args.shard.filter(|_| !cells.is_empty() || args.changed_since.is_some());
        let origin = Origin {
            suite: args.suite.tests_config.map(|path| path.display().to_string()),
            variables: suite.variables.clone().into_iter().collect(),
            shard: shard.map(|shard| (shard, shard::group(&cells, build_number, shard.total))),
            rerun_of: None,
        };
        let cells = if let Some(shard) = shard { shard::split(cells, shard) } else { cells };
        Ok((launch, Selected { cells, scenarios, suite: Some(suite), origin }))
    }

    /// Rendering is synchronous, so EC2 is asked on a thread with a runtime of its own.
    fn offerings(&self) -> Option<Offerings> {
        let (settings, options, context) = (self.settings.clone(), self.options.clone(), self.context.clone());
        let ask = move |region: &str| {
            let ask =
                || crate::block_on(async { Ok(open_aws(&settings, &options, &context).instance_types(region).await?) });
            let types = std::thread::scope(|scope| scope.spawn(ask).join()).map_err(|_| "the look-up panicked")?;
            let excluded = settings.aws.excluded_zones();
            let offered = |found: shakedown_target::InstanceType| OfferedType {
                nvidia_gpus: if found.gpu_manufacturer.as_deref() == Some("NVIDIA") { found.gpus } else { 0 },
                name: found.name,
                current_generation: found.current_generation,
                zones: found.zones.into_iter().filter(|zone| !excluded.contains(zone)).collect(),
            };
            Ok(types.map_err(|refusal| refusal.message)?.into_iter().map(offered).collect())
        };
        (self.target.kind == TargetKind::Aws).then(|| Arc::new(ask) as Offerings)
    }

    pub async fn list_external_variants(&self, cells: Vec<Cell>, scenarios: &Scenarios) -> Result<Vec<Cell>> {
        let lister = VariantLister::new(&self.project, &self.target, self.options.global_build_number);
        let expand = async |cell: Cell| {
            let external = scenarios.get(&cell.test).and_then(|scenario| scenario.external.as_ref());
            let Some(external) = external.filter(|_| !cell.has_own(EXTERNAL_VARIANT)) else { return Ok(vec![cell]) };
            let listed = lister.expand(external, &cell).await;
            listed.map_err(|fault| format!("{}: {fault}\n{}", cell.test, fault.detail))
        };
        let at_once = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let listed: Vec<_> = stream::iter(cells).map(expand).buffered(at_once).collect().await;
        let (cells, faults): (Vec<_>, Vec<_>) = listed.into_iter().partition_result();
        match faults.is_empty() {
            true => Ok(cells.concat()),
            false => {
                Err(Refusal::new(self.context.secrets.redact(&faults.iter().unique().take(MOST_FAULTS).join("\n\n"))))
            }
        }
    }

    pub async fn check(&self, selected: &Selected, every_cell: bool) -> Report {
        let options = &self.options;
        let checks = shakedown_check::Options {
            failure_level: options.validation_failure_level.unwrap_or_default(),
            suppress: options.suppress_validators.clone(),
            strict: options.strict,
            every_cell,
            lints: every_cell,
            has_stack_role: self.settings.aws.stack_role.is_some(),
            given: Given {
                network: options.existing().contains_key(&StackKey::Vpc),
                bucket: options.bucket_name.is_some() || options.existing().contains_key(&StackKey::Bucket),
                key_pair: options.key_name.is_some() || options.cluster().is_some() || options.kept.is_some(),
                cluster: options.cluster().is_some(),
                stacks: options.existing().keys().map(ToString::to_string).collect(),
            },
            metrics_region: options.wants_metrics().then(|| options.metrics_region().into()),
        };
        let request = Request {
            project: &self.project,
            suite: selected.suite.as_ref(),
            cells: &selected.cells,
            scenarios: &selected.scenarios,
            target: Some(&self.target),
            install: &options.install(),
            options: &checks,
        };
        shakedown_check::check(&request).await
    }

    pub fn history(&self) -> History {
        History::load(self.options.output_dir(), self.target.kind, None)
    }

    pub fn jobs(&self, selected: &Selected, history: &History) -> Vec<Job> {
        let job = |cell: &Cell| match selected.scenarios.get(&cell.test) {
            Some(scenario) => {
                let mut job =
                    Job::new(&self.project, cell.clone(), scenario.clone(), self.target.kind, history.duration(cell));
                job.work.iter_mut().for_each(|work| work.baselines = history.baselines(cell));
                job
            }
            None => Job {
                cell: cell.clone(),
                work: Err(Fault::new(Cause::Input, "its scenario cannot be read: `check` says why")),
            },
        };
        selected.cells.iter().map(job).collect()
    }
}

pub fn repeated(cells: Vec<Cell>, times: Option<NonZeroUsize>) -> Result<Vec<Cell>> {
    let Some(times) = times.map(NonZeroUsize::get).filter(|times| *times > 1) else { return Ok(cells) };
    if cells.len().saturating_mul(times) > 1_000_000 {
        return Err(Refusal::new("`--repeat` takes the run over the limit of 1,000,000 cells"));
    }
    Ok(cells.iter().flat_map(|cell| (1..=times).map(|number| cell.with_label(&format!("repeat{number}")))).collect())
}
