//! The options of a run. They are journalled, so that `rerun` and `clean` use them again.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use shakedown_aws::Credential;
use shakedown_check::{Level, Suppression};
use shakedown_engine::StackKey;
use shakedown_input::Period;
use shakedown_journal::TargetKind;
use shakedown_scheduler::Limits;
use shakedown_target::{InstallOptions, Target, refuse_bad_tag};

use crate::launch::KeptCell;
use crate::refusal::{Refusal, Result};
use crate::runs::OUTPUT_DIR;

/// The heading of the flags that only its tests have a use for.
pub const PARALLELCLUSTER: &str = "ParallelCluster";
const LONGEST_SUFFIX: usize = 40;

/// An option that is not given has its type's default, which is how `rerun` tells what to override.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// Where to run: `local`, `emulated` or `aws` [default: local, or `target` in shakedown.toml]
    #[arg(long, help_heading = "Target")]
    pub target: Option<TargetKind>,
    /// The role for a region
    #[arg(long, value_name = "REGION,STS_ENDPOINT,ROLE_ARN,EXTERNAL_ID", help_heading = "Target")]
    pub credential: Vec<Credential>,
    /// An existing EC2 key pair [default: one made for the run]
    #[arg(long, requires = "key_path", help_heading = "Target")]
    pub key_name: Option<String>,
    /// Its private key
    #[arg(long, requires = "key_name", value_name = "FILE", help_heading = "Target")]
    pub key_path: Option<PathBuf>,
    /// Ends the name of every stack and cluster
    #[arg(long, value_name = "SUFFIX", value_parser = suffix, help_heading = "Target")]
    pub stackname_suffix: Option<String>,

    /// A tag for all that the run creates, over those in shakedown.toml
    #[arg(long, value_name = "KEY=VALUE", value_parser = tag, help_heading = "Target")]
    pub tag: Vec<(String, String)>,

    /// Cells at once in each region [default: 8]
    #[arg(short = 'n', long, value_name = "N", help_heading = "Scheduling")]
    pub parallelism: Option<NonZeroUsize>,
    /// One cell at a time in all, in the suite's order, but for reserved cells, which go first
    #[arg(long, help_heading = "Scheduling")]
    pub sequential: bool,
    /// One more attempt for a failed cell
    #[arg(long, help_heading = "Scheduling")]
    pub retry_on_failures: bool,
    /// Stop once this many cells have failed or erred
    #[arg(long, value_name = "N", help_heading = "Scheduling")]
    pub max_failures: Option<NonZeroUsize>,
    /// The run's limit, after which it tears down [default: 24h]
    #[arg(long, value_name = "TIME", help_heading = "Scheduling")]
    pub time_limit: Option<Period>,
    /// Reserve more than a variable's count if that shortens the run
    #[arg(long, help_heading = "Scheduling")]
    pub grow_reservations: bool,

    /// The level of finding that fails: INFO, WARNING or ERROR [default: ERROR]
    #[arg(long, value_name = "LEVEL", help_heading = "Checks")]
    pub validation_failure_level: Option<Level>,
    /// `ALL`, or `type:NAME`
    #[arg(long, num_args = 1.., value_name = "WHICH", help_heading = "Checks")]
    pub suppress_validators: Vec<Suppression>,
    /// Refuse the whole run for a finding that concerns only some cells
    #[arg(long, help_heading = "Checks")]
    pub strict: bool,

    /// Keep every cell's stacks and cluster, until `clean`
    #[arg(long, help_heading = "Keeping and reusing")]
    pub no_delete: bool,
    /// Keep those of the cells that fail
    #[arg(long, help_heading = "Keeping and reusing")]
    pub keep_failed: bool,
    /// Run on this cluster, and on the stacks that were kept with it
    #[arg(long, value_name = "NAME", help_heading = PARALLELCLUSTER)]
    pub cluster: Option<String>,
    /// Use an existing stack in place of the one that scenarios call NAME
    #[arg(long, value_name = "NAME=STACK", value_parser = assignment, help_heading = "Keeping and reusing")]
    pub stack: Vec<(String, String)>,
    /// An existing stack for `network`
    #[arg(long, value_name = "STACK", help_heading = "Keeping and reusing")]
    pub vpc_stack: Option<String>,
    /// As `--stack proxy=STACK`
    #[arg(long, value_name = "STACK", help_heading = PARALLELCLUSTER)]
    pub proxy_stack: Option<String>,
    /// As `--stack api=STACK`
    #[arg(long, value_name = "STACK", help_heading = PARALLELCLUSTER)]
    pub api_stack: Option<String>,
    /// As `--stack storage=STACK`
    #[arg(long, value_name = "STACK", help_heading = PARALLELCLUSTER)]
    pub external_shared_storage_stack_name: Option<String>,
    /// An existing bucket for `bucket` and `files`
    #[arg(long, value_name = "BUCKET", help_heading = "Keeping and reusing")]
    pub bucket_name: Option<String>,

    /// Fills `Image.CustomAmi`
    #[arg(long, value_name = "AMI", help_heading = PARALLELCLUSTER)]
    pub custom_ami: Option<String>,
    /// Fills `DevSettings.Cookbook.ChefCookbook`
    #[arg(long, value_name = "URL", help_heading = PARALLELCLUSTER)]
    pub custom_cookbook_url: Option<String>,
    /// Fills `DevSettings.NodePackage`. The emulated target installs it itself, and also takes a folder, a wheel or an archive
    #[arg(long, value_name = "URL", help_heading = PARALLELCLUSTER)]
    pub custom_node_url: Option<String>,
    /// Fills `OnNodeStart` of the head node and every queue
    #[arg(long, value_name = "URL", help_heading = PARALLELCLUSTER)]
    pub pre_install: Option<String>,
    /// Fills `OnNodeConfigured` likewise
    #[arg(long, value_name = "URL", help_heading = PARALLELCLUSTER)]
    pub post_install: Option<String>,

    /// Where the scenarios are [default: suites]
    #[arg(long, value_name = "DIR", help_heading = "Files and reports")]
    pub tests_root_dir: Option<PathBuf>,
    /// Where runs land [default: reports]
    #[arg(long, value_name = "DIR", help_heading = "Files and reports")]
    pub output_dir: Option<PathBuf>,
    /// Print the steps' output as it comes
    #[arg(long, help_heading = "Files and reports")]
    pub show_output: bool,
    /// Exit 0 although cells were skipped for what the target lacks
    #[arg(long, help_heading = "Files and reports")]
    pub allow_skips: bool,
    /// Take the metrics of the cells that pass as their new baselines, whatever their `tolerance`
    #[arg(long, help_heading = "Files and reports")]
    pub accept_metrics: bool,
    /// `cw` sends metrics to CloudWatch; the others are always written
    #[arg(long, num_args = 1.., value_parser = ["html", "junitxml", "json", "cw"], help_heading = "Files and reports")]
    pub reports: Vec<String>,
    /// Where metrics go [default: us-east-1]
    #[arg(long, value_name = "REGION", help_heading = "Files and reports")]
    pub cw_region: Option<String>,
    /// Their namespace [default: ParallelCluster/IntegrationTests]
    #[arg(long, value_name = "NAMESPACE", help_heading = "Files and reports")]
    pub cw_namespace: Option<String>,
    /// Date them at the start of the day, in UTC
    #[arg(long, help_heading = "Files and reports")]
    pub cw_timestamp_day_start: bool,

    /// The suite's flag, which the external command needs in a rerun too.
    #[arg(skip)]
    pub global_build_number: u64,
    /// The run whose emulator this one uses, because it holds what `--cluster` or `--stack` names.
    #[arg(skip)]
    pub emulator_of: Option<String>,

    /// The kept cell that the run returns to.
    #[arg(skip)]
    #[serde(skip)]
    pub kept: Option<KeptCell>,
    /// For the external command that runs tests with no scenario
    #[arg(last = true, value_name = "ARGUMENT")]
    pub external_arguments: Vec<String>,
}

/// The options that mean something only on AWS.
const AWS_ONLY: [&str; 16] = [
    "credential",
    "key_name",
    "grow_reservations",
    "vpc_stack",
    "proxy_stack",
    "api_stack",
    "external_shared_storage_stack_name",
    "bucket_name",
    "custom_ami",
    "custom_cookbook_url",
    "custom_node_url",
    "pre_install",
    "post_install",
    "cw_region",
    "cw_namespace",
    "cw_timestamp_day_start",
];

/// Those of them that the emulated target has a use for too.
const EMULATED_TOO: [&str; 5] =
    ["vpc_stack", "proxy_stack", "api_stack", "external_shared_storage_stack_name", "custom_node_url"];

/// The old runner's flags that the external command needs as much as we do.
const FORWARDED: [&str; 11] = [
    "no_delete",
    "cluster",
    "proxy_stack",
    "api_stack",
    "external_shared_storage_stack_name",
    "custom_ami",
    "custom_cookbook_url",
    "custom_node_url",
    "pre_install",
    "post_install",
    "show_output",
];

impl RunOptions {
    /// The options that were given, by their fields' names.
    pub fn given(&self) -> serde_json::Map<String, Value> {
        let json = |options: &Self| {
            if let Ok(Value::Object(map)) = serde_json::to_value(options) { map } else { Default::default() }
        };
        let unset = json(&Self::default());
        json(self).into_iter().filter(|(name, value)| unset.get(name) != Some(value)).collect()
    }

    /// These options over those that a journal holds.
    pub fn over(&self, recorded: &Value) -> Result<Self> {
        let mut all = recorded.as_object().cloned().unwrap_or_default();
        all.extend(self.given());
        serde_json::from_value(all.into())
            .map_err(|error| Refusal::new(format!("cannot read the run's options: {error}")))
    }

    /// Such an option most often means that `--target aws` was forgotten, and a local pass would be mistaken for a real one.
    pub fn refuse_foreign(&self, target: TargetKind, reserve_in: bool) -> Result<()> {
        if target == TargetKind::Aws {
            return Ok(());
        }
        let (given, is_used) = (self.given(), |name| target == TargetKind::Emulated && EMULATED_TOO.contains(&name));
        let flags = AWS_ONLY.into_iter().filter(|name| given.contains_key(*name) && !is_used(name)).map(flag);
        let others = [(self.wants_metrics(), "--reports cw"), (reserve_in, "--reserve-in")];
        match flags.chain(others.into_iter().filter(|(given, _)| *given).map(|(_, flag)| flag.to_owned())).next() {
            Some(flag) => {
                Err(Refusal::new(format!("`{flag}` means nothing on the {target} target: add `--target aws`")))
            }
            None => Ok(()),
        }
    }

    pub fn wants_metrics(&self) -> bool {
        self.reports.iter().any(|report| report == "cw")
    }

    pub fn metrics_region(&self) -> &str {
        self.cw_region.as_deref().unwrap_or("us-east-1")
    }

    pub fn output_dir(&self) -> &Path {
        self.output_dir.as_deref().unwrap_or(OUTPUT_DIR.as_ref())
    }

    pub fn install(&self) -> InstallOptions {
        InstallOptions {
            custom_ami: self.custom_ami.clone(),
            cookbook_url: self.custom_cookbook_url.clone(),
            node_url: self.custom_node_url.clone().filter(|_| self.target != Some(TargetKind::Emulated)),
            pre_install: self.pre_install.clone(),
            post_install: self.post_install.clone(),
        }
    }

    pub fn limits(&self, target: &Target) -> Limits {
        Limits {
            per_region: self.parallelism.map_or(Limits::default().per_region, NonZeroUsize::get),
            // Cells would disturb each other on one cluster.
            sequential: self.sequential || self.cluster().is_some(),
            clusters: target.clusters.cluster_limit(),
            reserves: target.reservations.is_some() && self.cluster().is_none(),
            grow_reservations: self.grow_reservations,
            retry_failures: self.retry_on_failures,
            max_failures: self.max_failures.map(NonZeroUsize::get),
        }
    }

    /// The one that a flag names, or that was kept.
    pub fn cluster(&self) -> Option<&String> {
        self.cluster.as_ref().or_else(|| self.kept.as_ref()?.kept.cluster.as_ref())
    }

    /// The stacks that were kept, or that flags name, in place of the scenarios'.
    pub fn existing(&self) -> BTreeMap<StackKey, String> {
        let named = [
            (StackKey::Vpc, &self.vpc_stack),
            ("vpc".into(), &self.vpc_stack),
            ("proxy".into(), &self.proxy_stack),
            ("api".into(), &self.api_stack),
            ("storage".into(), &self.external_shared_storage_stack_name),
        ];
        let named = named.into_iter().filter_map(|(key, stack)| Some((key, stack.clone()?)));
        let keyed = |(name, stack): (&String, &String)| (name.as_str().into(), stack.clone());
        let kept = self.kept.iter().flat_map(|cell| &cell.kept.stacks).map(keyed);
        kept.chain(named).chain(self.stack.iter().map(|(name, stack)| keyed((name, stack)))).collect()
    }

    /// What the external command gets after its own arguments.
    pub fn forwarded(&self) -> Vec<String> {
        let given = self.given();
        let mut arguments = vec![];
        for (name, value) in FORWARDED.into_iter().filter_map(|name| Some((name, given.get(name)?))) {
            arguments.extend([flag(name)].into_iter().chain(value.as_str().map(str::to_owned)));
        }
        for Credential { region, sts_endpoint, role, external_id } in self.credential.iter().cloned() {
            let parts = [region, sts_endpoint.unwrap_or_default(), role, external_id.unwrap_or_default()];
            arguments.extend(["--credential".into(), parts.join(",")]);
        }
        arguments.into_iter().chain(self.external_arguments.iter().cloned()).collect()
    }
}

fn flag(field: &str) -> String {
    format!("--{}", field.replace('_', "-"))
}

pub fn assignment(text: &str) -> std::result::Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("it has no `=`")
}

fn tag(text: &str) -> std::result::Result<(String, String), String> {
    let (key, value) = assignment(text)?;
    refuse_bad_tag(&key, &value).map(|()| (key, value))
}

/// A cluster's whole name may have 60 characters.
fn suffix(text: &str) -> std::result::Result<String, String> {
    let fits = text.len() <= LONGEST_SUFFIX && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    fits.then(|| text.to_owned()).ok_or_else(|| format!("use at most {} letters, digits and hyphens", LONGEST_SUFFIX))
}
