//! The Jinja environment of scenarios, with the filters and functions that it adds.

use std::error::Error as _;
use std::fmt;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::{Regex, RegexBuilder};
use shakedown_input::{jinja, yaml};
use shakedown_journal::Secrets;

use super::compare::{items, unfit};
use super::strict::finite;
use crate::to_value;

pub(crate) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let plain = jinja::environment();
    let mut env = plain.clone();
    // Enough for some passes over the lines of the longest output.
    env.set_fuel(Some(200_000_000));
    env.set_formatter(move |out, _, value| match value.kind() {
        ValueKind::None => Err(wrong_content("a value that is `none` cannot be printed")),
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => Ok(out.write_str(&plain.empty_state().format(value.clone())?)?),
    });
    env.add_filter("from_json", |text: &str| {
        let parsed = serde_json::from_str::<serde_json::Value>(text);
        parsed.map(to_value).map_err(|error| wrong_content(format!("the text is not JSON: {error}")))
    });
    env.add_filter("from_yaml", |text: &str| {
        let parsed = yaml::parse(text, "text").map(|node| to_value(node.to_json()));
        parsed.map_err(|error| wrong_content(format!("the text is not YAML: {}", error.message)))
    });
    for (name, own) in [
        ("int", Value::from_function(minijinja::filters::int)),
        ("float", Value::from_function(minijinja::filters::float)),
    ] {
        env.add_filter(name, move |state: &mut State, value: Value, rest: Rest<ValueOrKwargs>| {
            number(state, &own, &value, rest.into_values())
        });
    }
    env.add_filter("bool", boolean);
    env.add_filter("fields", fields);
    env.add_filter("find_all", find_all);
    env.add_filter("flatten", flatten);
    env.add_filter("difference", |items: Vec<Value>, others: Vec<Value>| {
        items.into_iter().filter(|item| !others.contains(item)).collect::<Vec<_>>()
    });
    env.add_test("matching", |text: &str, pattern: &str| Ok(regex(pattern)?.is_match(text)));
    env.add_function("dict", dict);
    env
});

/// The function `environ`, which adds what it reads to `secrets`.
pub(crate) fn environ(secrets: Secrets) -> Value {
    Value::from_function(move |name: &str, options: Kwargs| {
        let is_secret = options.get::<Option<Value>>("secret")? != Some(false.into());
        options.assert_all_used()?;
        // Not the error's own text, which shows the value.
        let value = std::env::var(name)
            .map_err(|_| wrong_kind(format!("cannot read `{name}`: it is not set, or is not text")))?;
        if is_secret {
            secrets.add_variable(name, &value);
        }
        Ok::<_, Error>(value)
    })
}

/// Marks an error that another value of the same kind would not have caused.
#[derive(Debug)]
struct AboutContent;

impl fmt::Display for AboutContent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value does not fit")
    }
}

impl std::error::Error for AboutContent {}

pub(super) fn wrong_kind(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason.into())
}

pub(super) fn wrong_content(reason: impl Into<String>) -> Error {
    wrong_kind(reason).with_source(AboutContent)
}

pub(crate) fn is_about_content(error: &Error) -> bool {
    error.kind() == ErrorKind::UndefinedError || error.source().is_some_and(|source| source.is::<AboutContent>())
}

pub fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

pub(crate) fn kind_of(value: &Value) -> &'static str {
    match value.kind() {
        ValueKind::Undefined => "a missing value",
        ValueKind::None => "none",
        ValueKind::Bool => "a boolean",
        ValueKind::Number => "a number",
        ValueKind::String | ValueKind::Bytes => "text",
        ValueKind::Seq | ValueKind::Iterable => "a list",
        ValueKind::Map => "a map",
        _ => "an object",
    }
}

/// minijinja's own filters refuse the newline that ends a command's output, read `none` as 0, and take `nan`.
fn number(state: &mut State, own: &Value, value: &Value, rest: Vec<Value>) -> Result<Value, Error> {
    let given = match value.as_str().map(str::trim) {
        Some(text) if text.parse::<f64>().is_ok_and(|number| !number.is_finite()) => "".into(),
        Some(text) => text.into(),
        None if value.is_none() => "".into(),
        None if value.as_object().is_some() && rest.is_empty() => {
            return Err(unfit(value, "a number is made from text"));
        }
        None => value.clone(),
    };
    let refused = |_| wrong_content(format!("{} here is not a number", kind_of(value)));
    own.call(state, &[vec![given], rest].concat()).and_then(finite).map_err(refused)
}

pub(super) fn spelled_boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 4]| words.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    let (yes, no) = (is_one_of(["true", "yes", "on", "1"]), is_one_of(["false", "no", "off", "0"]));
    (yes || no).then_some(yes)
}

/// minijinja's own takes any text that is not empty for true.
fn boolean(value: &Value) -> Result<bool, Error> {
    if value.as_object().is_some() {
        return Ok(value.is_true());
    }
    let unclear = || wrong_content(format!("{} here is not true, false, yes, no, on, off, 1 or 0", kind_of(value)));
    spelled_boolean(&value.to_string()).ok_or_else(unclear)
}

/// As Python's: from a map or from pairs, with named arguments over them.
fn dict(from: Option<Value>, named: Kwargs) -> Result<Value, Error> {
    let mut entries = vec![];
    match from {
        Some(map) if map.kind() == ValueKind::Map => {
            entries.extend(map.as_object().and_then(|map| map.try_iter_pairs()).into_iter().flatten())
        }
        Some(pairs) if is_list(&pairs) => {
            for pair in pairs.try_iter()? {
                let both = is_list(&pair).then(|| items(&pair)).ok_or_else(|| unfit(&pair, "`dict` needs pairs"))??;
                let [key, value] = both.try_into().map_err(|_| wrong_content("`dict` needs two items in each pair"))?;
                entries.push((key, value));
            }
        }
        Some(other) => return Err(unfit(&other, "`dict` needs a map or a list of pairs")),
        None => {}
    }
    for name in named.args() {
        entries.push((name.into(), named.peek(name)?));
    }
    Ok(Value::from_pairs(entries))
}

/// A word without `=` continues the value before it on its line, as in `Reason=Not responding`.
fn fields(text: &str) -> Value {
    let mut fields = IndexMap::<&str, String>::new();
    for line in text.lines() {
        let mut last = None;
        for word in line.split_whitespace() {
            if let Some((key, value)) = word.split_once('=') {
                last = Some(fields.insert_full(key, value.to_owned()).0);
            } else if let Some(last) = last {
                fields[last].extend([" ", word]);
            }
        }
    }
    Value::from_pairs(fields)
}

/// As Python's `re.findall`.
fn find_all(text: &str, pattern: &str) -> Result<Vec<Value>, Error> {
    let found = |found: regex::Captures<'_>| {
        let group = |number| Value::from(found.get(number).map_or("", |part| part.as_str()));
        if found.len() > 2 { (1..found.len()).map(group).collect() } else { group(found.len() - 1) }
    };
    Ok(regex(pattern)?.captures_iter(text).map(found).collect())
}

fn flatten(lists: Vec<Value>) -> Result<Vec<Value>, Error> {
    let mut items = vec![];
    for list in lists {
        if is_list(&list) {
            items.extend(list.try_iter()?);
        } else {
            items.push(list);
        }
    }
    Ok(items)
}

pub(crate) fn regex(pattern: &str) -> Result<Regex, Error> {
    // Jinja reads "\b" as a backspace, and `is not matching` would then hold for any text.
    if pattern.contains('\u{8}') {
        return Err(wrong_kind(r"the pattern holds a backspace: write a word boundary as `\\b`"));
    }
    let built = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    built.map_err(|error| {
        wrong_kind(format!("bad pattern `{pattern}`: {}", error.to_string().lines().last().unwrap_or("")))
    })
}
