//! What the validators found, and what that means for a run.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use shakedown_input::Diagnostic;
use shakedown_suite::Cell;
use shakedown_target::Fault;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Level {
    Info,
    Warning,
    #[default]
    Error,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Info => "INFO",
            Self::Warning => "WARNING",
            Self::Error => "ERROR",
        })
    }
}

impl FromStr for Level {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut levels = [Self::Info, Self::Warning, Self::Error].into_iter();
        levels.find(|level| level.to_string().eq_ignore_ascii_case(text)).ok_or("use `INFO`, `WARNING` or `ERROR`")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Suppression {
    All,
    Type(String),
}

impl FromStr for Suppression {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.strip_prefix("type:") {
            Some(name) if !name.is_empty() => Ok(Self::Type(name.to_owned())),
            None if text == "ALL" => Ok(Self::All),
            _ => Err("use `ALL` or `type:NAME`"),
        }
    }
}

impl Suppression {
    pub(crate) fn covers(&self, kind: &str) -> bool {
        match self {
            Self::All => true,
            Self::Type(name) => name == kind,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// A finding of this level or above fails.
    pub failure_level: Level,
    pub suppress: Vec<Suppression>,
    /// Any failing finding refuses the whole run, and a URL that cannot be read is an error.
    pub strict: bool,
    /// Looks into the cells that the local target would skip, as AWS would run them. A run has no need to.
    pub every_cell: bool,
    /// Runs cfn-lint, which takes seconds. In a run, CloudFormation itself is the judge.
    pub lints: bool,
    /// Whether the settings give every stack a role.
    pub has_stack_role: bool,
    pub given: Given,
    /// Where metrics go, if the run sends any.
    pub metrics_region: Option<String>,
}

/// What flags give the run, so that it does not make them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Given {
    pub network: bool,
    pub bucket: bool,
    pub key_pair: bool,
    pub cluster: bool,
    /// By the scenarios' names.
    pub stacks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub level: Level,
    /// The validator's type, as `--suppress-validators` names it.
    pub kind: &'static str,
    pub diagnostic: Diagnostic,
    /// The positions of the cells that it concerns, in order. None means the whole run.
    pub cells: Vec<usize>,
}

impl Finding {
    /// The verdict of a cell that this finding ends.
    pub fn fault(&self) -> Fault {
        Diagnostic { message: format!("{}: {}", self.kind, self.diagnostic.message), ..self.diagnostic.clone() }.into()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: {}", self.level, self.kind, self.diagnostic)
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    /// The gravest first.
    pub findings: Vec<Finding>,
    pub(crate) options: Options,
}

impl Report {
    /// The findings at or above the failure level.
    pub fn failing(&self) -> impl DoubleEndedIterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.level >= self.options.failure_level)
    }

    /// Whether no cell may start.
    pub fn refuses_run(&self) -> bool {
        self.failing().any(|finding| self.options.strict || finding.cells.is_empty())
    }

    /// The cells that must end in error, by position, each with its first failing finding.
    pub fn rejected_cells(&self) -> BTreeMap<usize, &Finding> {
        let mut rejected = BTreeMap::new();
        rejected
            .extend(self.failing().rev().flat_map(|finding| finding.cells.iter().map(move |cell| (*cell, finding))));
        rejected
    }

    /// Every finding, each with the cells that it concerns and an empty line after it.
    pub fn render(&self, cells: &[Cell]) -> String {
        let paragraph = |finding: &Finding| match finding.cells.as_slice() {
            [] => format!("{finding}\n\n"),
            [one] => format!("{finding}\n  cell: {}\n\n", cells[*one].id),
            [first, more @ ..] => format!("{finding}\n  cells: {} and {} more\n\n", cells[*first].id, more.len()),
        };
        self.findings.iter().map(paragraph).collect()
    }
}

/// What a probe found, if anything.
pub(crate) type Verdict = Option<(Level, Diagnostic)>;
