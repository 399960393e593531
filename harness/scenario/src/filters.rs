//! The Jinja environment of scenarios.

use std::cmp::Ordering;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};
use regex::{Regex, RegexBuilder};
use shakedown_input::{jinja, yaml};

use crate::to_value;

pub(crate) static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let plain = jinja::environment();
    let mut env = plain.clone();
    // Enough for some passes over the lines of the longest output.
    env.set_fuel(Some(200_000_000));
    env.set_formatter(move |out, _, value| match value.kind() {
        ValueKind::None => Err(invalid("a value that is `none` cannot be printed")),
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => Ok(out.write_str(&plain.empty_state().format(value.clone())?)?),
    });
    env.add_filter("from_json", |text: &str| {
        let parsed = serde_json::from_str::<serde_json::Value>(text);
        parsed.map(to_value).map_err(|error| invalid(format!("the text is not JSON: {error}")))
    });
    env.add_filter("from_yaml", |text: &str| {
        let parsed = yaml::parse(text, "text").map(|node| to_value(node.to_json()));
        parsed.map_err(|error| invalid(format!("the text is not YAML: {}", error.message)))
    });
    env.add_function("environ", |name: &str| {
        std::env::var(name).map_err(|error| invalid(format!("cannot read `{name}`: {error}")))
    });
    // minijinja's own refuse the newline that ends a command's output, and read `none` as 0.
    for (name, own) in [
        ("int", Value::from_function(minijinja::filters::int)),
        ("float", Value::from_function(minijinja::filters::float)),
    ] {
        env.add_filter(name, move |state: &mut State, value: Value, rest: Rest<ValueOrKwargs>| {
            let rest = rest.into_values();
            let trimmed = value.as_str().map_or_else(|| value.clone(), |text| text.trim().into());
            let unfit = || invalid(format!("{} here is not a number", kind_of(&value)));
            if value.is_none() && rest.is_empty() {
                return Err(unfit());
            }
            own.call(state, &[vec![trimmed], rest].concat()).map_err(|_| unfit())
        });
    }
    env.add_filter("fields", fields);
    env.add_filter("find_all", find_all);
    env.add_filter("flatten", flatten);
    env.add_filter("difference", |items: Vec<Value>, others: Vec<Value>| {
        items.into_iter().filter(|item| !others.contains(item)).collect::<Vec<_>>()
    });
    env.add_test("matching", |text: &str, pattern: &str| Ok(regex(pattern)?.is_match(text)));
    env.add_test("in", is_in);
    for name in ["eq", "equalto", "=="] {
        env.add_test(name, |left: &Value, right: &Value| equal(left, right));
    }
    for name in ["ne", "!="] {
        env.add_test(name, |left: &Value, right: &Value| equal(left, right).map(|equal| !equal));
    }
    type Holds = fn(Ordering) -> bool;
    let orderings: [(&[&'static str], Holds); 4] = [
        (&["lt", "lessthan", "<"], Ordering::is_lt),
        (&["le", "<="], Ordering::is_le),
        (&["gt", "greaterthan", ">"], Ordering::is_gt),
        (&["ge", ">="], Ordering::is_ge),
    ];
    for (names, holds) in orderings {
        for &name in names {
            env.add_test(name, move |left: &Value, right: &Value| alike(left, right).map(|()| holds(left.cmp(right))));
        }
    }
    env
});

pub(crate) fn invalid(reason: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, reason.into())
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

/// minijinja orders values of different kinds by kind, so that `stdout > 100` and `stdout != 0` would always hold.
fn alike(left: &Value, right: &Value) -> Result<(), Error> {
    match (kind_of(left), kind_of(right)) {
        (one, other) if one == other && !left.is_undefined() => Ok(()),
        ("text", "a number") | ("a number", "text") => Err(invalid("cannot compare text with a number: use `| int`")),
        (one, other) => Err(invalid(format!("cannot compare {one} with {other}"))),
    }
}

fn equal(left: &Value, right: &Value) -> Result<bool, Error> {
    let one_is_none = left.is_none() && !right.is_undefined() || right.is_none() && !left.is_undefined();
    if !one_is_none {
        alike(left, right)?;
    }
    Ok(left == right)
}

fn is_in(state: &mut State, item: &Value, container: &Value) -> Result<bool, Error> {
    if kind_of(container) == "a list" {
        let mut comparisons = container.try_iter()?.map(|other| equal(item, &other));
        if let Some(Err(unlike)) = comparisons.next()
            && comparisons.all(|comparison| comparison.is_err())
        {
            return Err(unlike);
        }
    }
    Value::from_function(minijinja::tests::is_in).call(state, &[item.clone(), container.clone()]).map(|is| is.is_true())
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

fn find_all(text: &str, pattern: &str) -> Result<Vec<String>, Error> {
    let regex = regex(pattern)?;
    let group = usize::from(regex.captures_len() == 2);
    Ok(regex.captures_iter(text).map(|found| found.get(group).map_or("", |part| part.as_str()).to_owned()).collect())
}

fn flatten(lists: Vec<Value>) -> Result<Vec<Value>, Error> {
    let mut items = vec![];
    for list in lists {
        if kind_of(&list) == "a list" {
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
        return Err(invalid(r"the pattern holds a backspace: write a word boundary as `\\b`"));
    }
    let built = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    built.map_err(|error| {
        invalid(format!("bad pattern `{pattern}`: {}", error.to_string().lines().last().unwrap_or("")))
    })
}
