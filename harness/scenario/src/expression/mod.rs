//! Expressions: `if`, `requires`, `expect`, `for_each` and captures.
//!
//! They are Jinja's, with minijinja's filters, but evaluated here: strictly, and with a record of where each value
//! came from.

mod compare;
mod environment;
mod evaluate;
mod strict;

use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use minijinja::Value;
use minijinja::value::ValueKind;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::jinja;
use shakedown_input::jinja::syntax::{self, Form, Operation, Term};
use shakedown_journal::Secrets;

pub use self::environment::is_list;
pub(crate) use self::environment::{ENVIRONMENT, environ, is_about_content, kind_of, regex};
pub(crate) use self::evaluate::{Lists, print};
use crate::value::plain;
use crate::{Scope, Source, Traced};

/// A value is shown in at most this many characters.
const SHOWN: usize = 300;

/// A colour code or the like, as JSON writes it. A sign stands in for it, since it may be why a comparison failed.
static TERMINAL_CODE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\\u001b(\[[0-?]*[ -/]*[@-~])?").expect("it is valid"));

/// A Jinja expression, without `{{ }}`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Expr {
    source: String,
    pub(crate) term: Term,
}

/// Why an expression or a text has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvalError {
    /// No answer of the thing under test could have made it valid: a name is undefined, or text meets a number.
    BadScenario(String),
    /// What the thing under test gave does not fit it: a key is missing, or output cannot be parsed.
    BadValue(String),
}

impl EvalError {
    pub(crate) fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        match self {
            Self::BadScenario(reason) => Self::BadScenario(reword(reason)),
            Self::BadValue(reason) => Self::BadValue(reword(reason)),
        }
    }
}

impl fmt::Display for EvalError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::BadScenario(reason) | Self::BadValue(reason)) = self;
        f.write_str(reason)
    }
}

pub struct Evaluation<'a> {
    pub result: Result<Traced, EvalError>,
    seen: Vec<(&'a Term, Value)>,
}

impl Evaluation<'_> {
    /// `None` if only a run can know.
    pub fn decision(&self) -> Result<Option<bool>, EvalError> {
        let result = self.result.clone()?;
        match plain(&result.value) {
            _ if result.source == Source::Unknown => Ok(None),
            value if value.kind() == ValueKind::Bool => Ok(Some(value.is_true())),
            value => Err(result.source.wrong_kind(format!("it yields {}, not a boolean", kind_of(&value)))),
        }
    }

    pub fn boolean(&self) -> Result<bool, EvalError> {
        self.decision()?.ok_or_else(|| EvalError::BadScenario("it cannot be known here".into()))
    }

    /// The items of a list, or the keys of a map.
    pub fn items(&self) -> Result<Vec<Traced>, EvalError> {
        let all = self.result.clone()?;
        let items = all.value.try_iter().ok().filter(|_| all.value.as_object().is_some());
        let wrong = || all.source.wrong_kind(format!("it yields {}, not a list", kind_of(&all.value)));
        Ok(items.ok_or_else(wrong)?.map(|value| Traced { value, ..all.clone() }).collect())
    }

    /// `part = value` for each part that was computed, a line each.
    pub fn values(&self, secrets: &Secrets) -> String {
        let known = self.seen.iter().map(|(part, value)| (part, plain(value)));
        let known = known.filter(|(_, value)| !value.is_undefined() && value.kind() != ValueKind::Plain);
        let line = |(part, value): (&&Term, Value)| {
            let mut shown = secrets.redact(&serde_json::to_string(&value).unwrap_or_else(|_| value.to_string()));
            shown = TERMINAL_CODE.replace_all(&shown, "␛").into_owned();
            if let Some((cut, _)) = shown.char_indices().nth(SHOWN) {
                shown.replace_range(cut.., "…");
            }
            format!("  {part} = {shown}")
        };
        known.map(line).unique().join("\n")
    }
}

impl Expr {
    fn new(source: &str, term: Term) -> Result<Self, String> {
        refuse_bad_patterns(&term)?;
        Ok(Self { source: source.split_whitespace().join(" "), term })
    }

    /// The expression in a text that is just one `{{ }}`.
    pub(crate) fn in_braces(source: &str) -> Result<Option<Self>, String> {
        syntax::only_expression(&ENVIRONMENT, source)?.map(|term| Self::new(source, term)).transpose()
    }

    pub fn evaluate(&self, scope: &Scope) -> Evaluation<'_> {
        evaluate::evaluate(&self.term, scope)
    }

    /// Whether it reads the value at this path, or one that holds it.
    pub fn reads(&self, path: &[&str]) -> bool {
        self.term.reads().iter().any(|read| read.path.iter().zip(path).all(|(own, key)| own == key))
    }
}

/// Compiles the constant regular expressions of a term.
pub(crate) fn refuse_bad_patterns(term: &Term) -> Result<(), String> {
    let mut patterns = term.parts().into_iter().filter_map(|part| match &part.form {
        Form::Apply(Operation::Filter(name) | Operation::Test(name), operands)
            if name == "matching" || name == "find_all" =>
        {
            operands.get(1)?.as_constant()?.as_str()
        }
        _ => None,
    });
    patterns.try_for_each(|pattern| regex(pattern).map(drop).map_err(|error| jinja::reason(&error)))
}

/// The environment variables that a term surely reads as secrets.
pub(crate) fn secret_variables(term: &Term) -> impl Iterator<Item = &str> {
    term.parts().into_iter().filter_map(|part| match &part.form {
        Form::Apply(Operation::Call, operands) => match &operands[..] {
            [Term { form: Form::Name(function) }, name] if function == "environ" => name.as_constant()?.as_str(),
            _ => None,
        },
        _ => None,
    })
}

impl TryFrom<String> for Expr {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        Self::new(&source, syntax::expression(&ENVIRONMENT, &source)?)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
