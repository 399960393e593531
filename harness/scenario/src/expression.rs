//! Expressions: `if`, `requires`, `expect`, `for_each` and captures.

use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use itertools::Itertools;
use minijinja::machinery::{Token, ast, parse_expr, tokenize};
use minijinja::value::ValueKind;
use minijinja::{ErrorKind, Value};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::jinja;
use shakedown_journal::Secrets;

use crate::Scope;
use crate::filters::{self, ENVIRONMENT, invalid, kind_of};
use crate::guard::{Guarded, Path, SEE};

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
    guarded: Guarded,
}

/// Why an expression or a text has no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// It is wrong whatever the thing under test does: a name is undefined, or a condition is no boolean.
    Unsound(String),
    /// The values did not fit it: a key is missing, or output cannot be parsed.
    Unfit(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Unsound(reason) | Self::Unfit(reason)) = self;
        f.write_str(reason)
    }
}

pub struct Evaluation<'a> {
    pub result: Result<Value, Trouble>,
    parts: &'a [String],
    seen: Vec<(usize, Value)>,
}

impl Evaluation<'_> {
    pub fn boolean(&self) -> Result<bool, Trouble> {
        match self.result.clone()? {
            value if value.kind() == ValueKind::Bool => Ok(value.is_true()),
            value => Err(Trouble::Unsound(format!("it yields {}, not a boolean", kind_of(&value)))),
        }
    }

    /// `part = value` for each part that was computed, a line each.
    pub fn values(&self, secrets: &Secrets) -> String {
        let known = self.seen.iter().filter(|(_, value)| !value.is_undefined() && value.kind() != ValueKind::Plain);
        let line = |(part, value): &(usize, Value)| {
            let mut shown = secrets.redact(&serde_json::to_string(value).unwrap_or_else(|_| value.to_string()));
            shown = TERMINAL_CODE.replace_all(&shown, "␛").into_owned();
            if let Some((cut, _)) = shown.char_indices().nth(SHOWN) {
                shown.replace_range(cut.., "…");
            }
            format!("  {} = {shown}", self.parts[*part])
        };
        known.map(line).unique().join("\n")
    }
}

impl Expr {
    pub(crate) fn of(source: &str, parsed: &ast::Expr<'_>) -> Result<Self, String> {
        let guarded = Guarded::new(parsed);
        for pattern in &guarded.patterns {
            filters::regex(pattern).map_err(|error| jinja::reason(&error))?;
        }
        Ok(Self { source: source.split_whitespace().join(" "), guarded })
    }

    pub fn evaluate(&self, scope: &Scope) -> Evaluation<'_> {
        let seen = Arc::new(Mutex::new(vec![]));
        let see = Value::from_function({
            let seen = seen.clone();
            move |part: usize, value: Value| {
                seen.lock().unwrap_or_else(PoisonError::into_inner).push((part, value.clone()));
                let holes =
                    kind_of(&value) == "a list" && value.len().is_some() && value.try_iter()?.any(|v| v.is_undefined());
                match () {
                    () if value.is_undefined() => Err(ErrorKind::UndefinedError.into()),
                    () if holes => Err(invalid("an item of a list is missing")),
                    () => Ok(value),
                }
            }
        });
        let context = scope.with(SEE, see).to_value();
        let result = ENVIRONMENT.compile_expression(&self.guarded.code).and_then(|code| code.eval(context));
        let seen = std::mem::take(&mut *seen.lock().unwrap_or_else(PoisonError::into_inner));
        let parts = &self.guarded.parts;
        let result = result.map_err(|error| match seen.last() {
            Some((part, value)) if value.is_undefined() => {
                let (part, reason) = (&parts[*part], format!("`{}` is not defined", parts[*part]));
                if is_name(part) { Trouble::Unsound(reason) } else { Trouble::Unfit(reason) }
            }
            _ => Trouble::Unfit(jinja::reason(&error)),
        });
        Evaluation { result, parts, seen }
    }

    /// Whether it reads the value at this path, or one that holds it.
    pub fn reads(&self, path: &[&str]) -> bool {
        self.guarded.paths.iter().any(|own| own.iter().zip(path).all(|(own, key)| own == key))
    }

    pub(crate) fn paths(&self) -> &[Path] {
        &self.guarded.paths
    }

    /// Whether the expression asks if this path, or one that leads to it, is defined.
    pub(crate) fn asks_for(&self, path: &[String]) -> bool {
        self.guarded.optional.iter().any(|optional| path.starts_with(optional))
    }
}

impl TryFrom<String> for Expr {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let parsed = parse_expr(&source).map_err(|error| match source.contains("{{") {
            true => "an expression is written without `{{ }}`".to_owned(),
            false => jinja::reason(&error),
        })?;
        let braces = |text: &str| text.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
        for token in tokens(&source, true) {
            // Inside quotes it would be compared as it stands, and `"{{ job }}" not in stdout` would always hold.
            if matches!(&token, Token::Str(text) if braces(text))
                || matches!(&token, Token::String(text) if braces(text))
            {
                return Err(
                    "`{{ }}` is not filled in inside an expression: use the name itself, and `~` to join".into()
                );
            }
        }
        refuse_unknown_filters(&source, true)?;
        Self::of(&source, &parsed)
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(crate) fn tokens(source: &str, is_expression: bool) -> impl Iterator<Item = Token<'_>> {
    tokenize(source, is_expression, ENVIRONMENT.syntax().clone()).map_while(Result::ok).map(|(token, _)| token)
}

/// minijinja looks a filter up only when it runs, which may be an hour into a cell.
pub(crate) fn refuse_unknown_filters(source: &str, is_expression: bool) -> Result<(), String> {
    let tokens = tokens(source, is_expression).filter(|token| !matches!(token, Token::Ident("not"))).collect_vec();
    for pair in tokens.windows(2) {
        let (kind, name) = match pair {
            [Token::Pipe, Token::Ident(name)] => ("filter", *name),
            [Token::Ident("is"), Token::Ident(name)] => ("test", *name),
            _ => continue,
        };
        if !ENVIRONMENT.empty_state().perform_test(kind, &[name.into()]).unwrap_or(false) {
            return Err(format!("there is no {kind} `{name}`"));
        }
    }
    Ok(())
}
