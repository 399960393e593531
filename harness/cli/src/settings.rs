//! `shakedown.toml`.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use jiff::civil::Date;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_aws::AwsSettings;
use shakedown_emulated::EmulatedSettings;
use shakedown_input::yaml::{Content, Node};
use shakedown_input::{Diagnostic, Located, Location, read_text};
use shakedown_journal::TargetKind;
use shakedown_local::LocalSettings;
use shakedown_pcluster::ParallelCluster;
use shakedown_scenario::{External, Peak, Project};
use shakedown_suite::Facts;
use shakedown_target::refuse_bad_tag;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub const FILE_NAME: &str = "shakedown.toml";
/// AWS allows 50 on a resource, and the run adds its own.
const MOST_TAGS: usize = 45;

/// A project's settings. All are optional.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(title = "shakedown.toml")]
pub struct Settings {
    /// The default of `--target`.
    pub target: TargetKind,
    /// Who may open SSH to what a run creates on AWS. The default is the runner's own address.
    pub ssh_allowed_cidr: Option<Cidr>,
    /// For all that a run creates.
    #[schemars(with = "BTreeMap<String, String>")]
    tags: IndexMap<Located<String>, String>,
    /// Who looks after which cells, by a name or a glob. The first match overrides the scenario's `owner`.
    pub owners: IndexMap<String, String>,
    /// Known failures, which do not turn a run red.
    pub quarantine: Vec<QuarantineEntry>,
    /// Dollars an hour by instance type.
    pub prices: BTreeMap<String, f64>,
    /// By a test's name or a glob. It overrides the scenario's.
    #[schemars(with = "IndexMap<String, Peak>")]
    pub peak_instances: IndexMap<Located<String>, Located<Peak>>,
    pub facts: Facts,
    pub aws: AwsSettings,
    pub local: LocalSettings,
    pub emulated: EmulatedSettings,
    pub external: Option<Located<External>>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct QuarantineEntry {
    /// An id, a name or a glob, as on the command line.
    pub cells: String,
    /// A regular expression that must match in the failure's first line or in its output.
    #[schemars(with = "String")]
    pub matching: FailurePattern,
    /// Where the fault is followed up.
    pub ticket: String,
    /// Its last day, in UTC.
    #[schemars(with = "String")]
    pub until: Date,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct FailurePattern(pub Regex);

impl TryFrom<String> for FailurePattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let pattern =
            RegexBuilder::new(&text).multi_line(true).crlf(true).build().map_err(|error| error.to_string())?;
        match pattern.is_match("") {
            true => Err(format!("`{text}` matches empty text, so it would excuse any failure")),
            false => Ok(Self(pattern)),
        }
    }
}

/// An IPv4 block, such as `192.0.2.0/24`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Cidr(pub String);

impl TryFrom<String> for Cidr {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let fits = |(address, bits): (&str, &str)| {
            address.parse::<Ipv4Addr>().is_ok() && bits.parse::<u8>().is_ok_and(|bits| bits <= 32)
        };
        if text.split_once('/').is_some_and(fits) {
            Ok(Self(text))
        } else {
            Err(format!("`{text}` is not a CIDR block such as `192.0.2.0/24`"))
        }
    }
}

impl Settings {
    /// Those of the working directory.
    pub fn load() -> Result<Self, Diagnostic> {
        if !Path::new(FILE_NAME).exists() {
            return Ok(Self::default());
        }
        let text = read_text(FILE_NAME)?;
        let table = DeTable::parse(&text).map_err(|error| {
            let location = Location::of_offset(FILE_NAME, &text, error.span().map_or(0, |span| span.start));
            Diagnostic::new(error.message()).at(&location).quoting(&text)
        })?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        node(&root, &text).deserialize().map_err(|fault| fault.quoting(&text))
    }

    /// Those of the settings, and over them those of `--tag`.
    pub fn user_tags(&self, flags: &[(String, String)]) -> Result<BTreeMap<String, String>, Diagnostic> {
        let checked = |(key, value): (&Located<String>, &String)| {
            refuse_bad_tag(key, value).map_err(|why| Diagnostic::new(why).at(&key.location))?;
            Ok((key.value.clone(), value.clone()))
        };
        let tags: BTreeMap<_, _> =
            self.tags.iter().map(checked).chain(flags.iter().cloned().map(Ok)).collect::<Result<_, _>>()?;
        let too_many = || Diagnostic::new(format!("a run takes at most {MOST_TAGS} tags of yours"));
        Some(tags).filter(|tags| tags.len() <= MOST_TAGS).ok_or_else(too_many)
    }

    /// The project in the working directory. `suites` is `--tests-root-dir`.
    pub fn project(&self, suites: Option<PathBuf>) -> Result<Project, Diagnostic> {
        let peaks = self.peak_instances.iter().map(|(glob, peak)| match globset::Glob::new(glob) {
            Ok(glob) => Ok((glob.compile_matcher(), peak.clone())),
            Err(error) => Err(Diagnostic::new(error.to_string()).at(&glob.location)),
        });
        let project = Project::new(Path::new(""), &ParallelCluster);
        Ok(Project {
            suites: suites.unwrap_or(project.suites),
            facts: self.facts.clone(),
            peaks: peaks.collect::<Result<_, _>>()?,
            external: self.external.clone(),
            ..project
        })
    }
}

/// As a YAML tree, so that a stack is declared here just as in a scenario, with the same errors and places.
fn node(value: &Spanned<DeValue<'_>>, text: &str) -> Node {
    let at = |offset, content| Node { location: Location::of_offset(FILE_NAME, text, offset), tag: None, content };
    let quoted = |text: &str| Content::Scalar { text: text.into(), plain: false, folded: false };
    let content = match value.get_ref() {
        DeValue::String(string) => quoted(string),
        DeValue::Array(items) => Content::List(items.iter().map(|item| node(item, text)).collect()),
        DeValue::Table(table) => {
            let mut entries: Vec<_> = table.iter().collect();
            entries.sort_by_key(|(key, _)| key.span().start);
            let entry = |(key, value): (&Spanned<std::borrow::Cow<'_, str>>, _)| {
                (at(key.span().start, quoted(key.get_ref())), node(value, text))
            };
            Content::Map(entries.into_iter().map(entry).collect())
        }
        _ => Content::Scalar { text: text[value.span()].replace('_', "").into(), plain: true, folded: false },
    };
    at(value.span().start, content)
}
