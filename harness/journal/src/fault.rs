//! How a cell ends, and why.

use std::fmt;

use serde::{Deserialize, Serialize};
use shakedown_input::Diagnostic;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    /// Passed after an attempt that failed.
    Flaky,
    /// The thing under test is wrong.
    Failed,
    /// It could not be tested.
    Error,
    Skipped,
    /// It failed in a way that the settings excuse.
    Quarantined,
    /// Its run is live, and it has no verdict yet. No journal has this.
    #[serde(skip_deserializing)]
    Running,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "passed",
            Self::Flaky => "flaky",
            Self::Failed => "failed",
            Self::Error => "error",
            Self::Skipped => "skipped",
            Self::Quarantined => "quarantined",
            Self::Running => "running",
        })
    }
}

/// The kind of a fault, which decides the outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A command or an `expect`.
    Step,
    /// The cell's own stack was refused or did not come up.
    Stack,
    /// The cell's own cluster was refused or did not come up.
    Cluster,
    /// A step or a cell outran its time limit.
    Timeout,
    Capacity,
    Quota,
    /// A stack that several cells share, or one given by flag.
    SharedStack,
    /// A node could not be reached, or the connection was lost.
    Connection,
    /// AWS, podman or this machine did not do as asked.
    Infrastructure,
    /// The scenario or the suite is wrong.
    Input,
    /// A signal, a crash, the run's time limit or `--max-failures`.
    Interrupted,
    /// The scenario does not apply to the cell.
    NotApplicable,
    /// The target lacks something that the cell needs.
    Lacking,
}

impl Cause {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Step | Self::Stack | Self::Cluster | Self::Timeout => Outcome::Failed,
            Self::Capacity
            | Self::Quota
            | Self::SharedStack
            | Self::Connection
            | Self::Infrastructure
            | Self::Input
            | Self::Interrupted => Outcome::Error,
            Self::NotApplicable | Self::Lacking => Outcome::Skipped,
        }
    }
}

/// Why something did not succeed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{summary}")]
pub struct Fault {
    pub cause: Cause,
    /// One line.
    pub summary: String,
    /// Values, output and events, on as many lines as they need.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub detail: String,
    /// `file:line` of the step or declaration.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// Whether it may pass by itself, so that another attempt is worth making.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub transient: bool,
    #[serde(flatten)]
    pub more: Box<MoreOfFault>,
}

/// What few faults have. It is apart, since a fault is passed by value everywhere.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MoreOfFault {
    /// The failed command's standard output and error. The journal has their last lines.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<String>,
    /// The attempt's later faults.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub also: Vec<Fault>,
    /// That of the quarantine which covers it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ticket: Option<String>,
}

impl Fault {
    pub fn new(cause: Cause, summary: impl Into<String>) -> Self {
        Self {
            cause,
            summary: summary.into(),
            detail: String::new(),
            location: None,
            transient: false,
            more: Box::default(),
        }
    }

    /// "cannot ACTION: ERROR", blamed on the infrastructure.
    pub fn cannot(action: impl fmt::Display, error: impl fmt::Display) -> Self {
        Self::new(Cause::Infrastructure, format!("cannot {action}: {error}"))
    }

    /// Adds a paragraph to the detail.
    pub fn detail(mut self, detail: impl AsRef<str>) -> Self {
        if !self.detail.is_empty() && !detail.as_ref().is_empty() {
            self.detail.push('\n');
        }
        self.detail.push_str(detail.as_ref());
        self
    }

    /// Sets the location, unless a nearer one is known.
    pub fn at(mut self, location: impl fmt::Display) -> Self {
        self.location.get_or_insert_with(|| location.to_string());
        self
    }

    /// Adds a later fault of the same attempt.
    pub fn and(mut self, mut later: Self) -> Self {
        let its_own = std::mem::take(&mut later.more.also);
        self.more.also.extend([later].into_iter().chain(its_own));
        self
    }

    /// Itself, and the later ones.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.more.also)
    }

    pub fn outcome(&self) -> Outcome {
        if self.more.ticket.is_some() { Outcome::Quarantined } else { self.cause.outcome() }
    }
}

/// Something in a user's file is wrong.
impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        let detail = diagnostic.excerpt.into_iter().chain(diagnostic.help.map(|help| format!("help: {help}")));
        let fault = detail.fold(Self::new(Cause::Input, diagnostic.message), Self::detail);
        Self { location: diagnostic.location.map(|location| location.to_string()), ..fault }
    }
}
