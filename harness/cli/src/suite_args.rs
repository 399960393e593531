//! The flags that say how a suite renders and which of its cells are meant. Most are the pytest runner's.

use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;
use shakedown_input::Diagnostic;
use shakedown_journal::TargetKind;
use shakedown_suite::{
    Facts, Inputs, Offerings, Selection, Suite, parse_assignment, read_instance_types_map, rotation_seed,
};

use crate::options::{PARALLELCLUSTER, assignment};
use crate::refusal::complain;

const SUITE: &str = "Suite";
const SELECTION: &str = "Selection";

#[derive(Clone, clap::Args)]
pub struct SuiteArgs {
    /// The suite file, or `-` for standard input. Without it, name one test and give its dimensions with -r -i -o -s
    #[arg(short = 'c', long, value_name = "FILE", help_heading = SUITE)]
    pub tests_config: Option<PathBuf>,
    /// Sets or overrides a variable of the suite
    #[arg(long = "var", value_name = "NAME=VALUE", value_parser = parse_assignment, help_heading = SUITE)]
    variables: Vec<(String, Value)>,
    /// Seeds the rotating variables; with 0, the day does
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = SUITE)]
    pub global_build_number: u64,
    /// Narrows the OSes that rotate for x86
    #[arg(long, value_name = "OS", num_args = 0.., help_heading = PARALLELCLUSTER)]
    available_amis_oss_x86: Vec<String>,
    /// Narrows the OSes that rotate for Arm
    #[arg(long, value_name = "OS", num_args = 0.., help_heading = PARALLELCLUSTER)]
    available_amis_oss_arm: Vec<String>,
    /// A JSON map of logical names to instance types
    #[arg(long, value_name = "FILE", help_heading = PARALLELCLUSTER)]
    instance_types_data: Option<PathBuf>,
    /// The regions in which to look for capacity to reserve, in order
    #[arg(long, value_name = "REGION", num_args = 1.., help_heading = SUITE)]
    pub reserve_in: Vec<String>,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Clone, clap::Args)]
pub struct SelectionArgs {
    /// Ids of cells, names of tests, files or suites, or globs. Put them before a flag that takes several values
    #[arg(value_name = "CELL", help_heading = SELECTION)]
    patterns: Vec<String>,
    /// Regions or zone ids; `reserved` for the cells that have a reservation
    #[arg(short, long, value_name = "REGION", num_args = 1.., help_heading = SELECTION)]
    regions: Vec<String>,
    /// Instance types
    #[arg(short, long, value_name = "TYPE", num_args = 1.., help_heading = SELECTION)]
    instances: Vec<String>,
    /// Operating systems
    #[arg(short, long, value_name = "OS", num_args = 1.., help_heading = SELECTION)]
    oss: Vec<String>,
    /// Schedulers
    #[arg(short, long, value_name = "SCHEDULER", num_args = 1.., help_heading = SELECTION)]
    schedulers: Vec<String>,
    /// A value of one of the tests' own axes or variants
    #[arg(long = "axis", value_name = "NAME=VALUE", value_parser = assignment, help_heading = SELECTION)]
    axes: Vec<(String, String)>,
    /// Test files, without `test_` and `.py`; "not NAME" excludes one
    #[arg(short, long, value_name = "NAME", num_args = 1.., help_heading = SELECTION)]
    features: Vec<String>,
    /// The cells for which a Jinja expression is true, such as 'os == "rhel9" and az_id is none'
    #[arg(short = 'E', long, value_name = "JINJA", help_heading = SELECTION)]
    expression: Option<String>,
}

impl SelectionArgs {
    pub fn selection(&self) -> Selection {
        let Self { patterns, regions, instances, oss, schedulers, axes, features, expression } = self.clone();
        Selection { regions, instances, oss, schedulers, axes, features, patterns, expression }
    }
}

impl SuiteArgs {
    pub fn inputs(
        &self,
        facts: &Facts,
        target: TargetKind,
        offerings: Option<Offerings>,
    ) -> Result<Inputs, Diagnostic> {
        let mut selection = self.selection.selection();
        // Without a suite file, the first names the test in place of selecting it.
        if self.tests_config.is_none() && !selection.patterns.is_empty() {
            selection.patterns.remove(0);
        }
        let instance_types_map = self.instance_types_data.as_deref().map(read_instance_types_map).transpose()?;
        Ok(Inputs {
            facts: facts.clone(),
            seed: rotation_seed(self.global_build_number, Timestamp::now()),
            overrides: self.variables.iter().cloned().collect(),
            target: target.to_string(),
            available_x86: self.available_amis_oss_x86.clone(),
            available_arm: self.available_amis_oss_arm.clone(),
            instance_types_map: instance_types_map.unwrap_or_default(),
            reserve_in: self.reserve_in.clone(),
            selection,
            offerings,
        })
    }

    pub fn load(&self, inputs: &Inputs) -> Result<Suite, Diagnostic> {
        let suite = match (&self.tests_config, self.selection.patterns.as_slice()) {
            (Some(path), _) => Suite::load(path, inputs)?,
            (None, [test]) => Suite::of_test(test, inputs)?,
            (None, _) => {
                let help = "give a suite file with `-c FILE`, or one test and then its dimensions: `TEST -r REGION`";
                return Err(Diagnostic::new("there is no suite").help(help));
            }
        };
        for name in inputs.overrides.keys().filter(|name| !suite.variables.contains_key(*name)) {
            let unused = Diagnostic::new(format!(
                "`--var {name}` changes nothing: the suite does not use it, or sets it itself"
            ));
            complain("warning", unused.suggest(name, suite.variables.keys()));
        }
        Ok(suite)
    }
}
