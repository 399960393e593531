//! Filters, tests and methods that refuse what Jinja's would take for false, empty or text.

use itertools::Itertools;
use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, State, Value};

use super::compare::{alike, contains, equal, items, needle, order, unfit};
use super::environment::{is_list, spelled_boolean, wrong_content, wrong_kind};
use crate::value::plain;

const FOR_TEXT: [&str; 13] = [
    "lower",
    "upper",
    "title",
    "capitalize",
    "trim",
    "replace",
    "split",
    "lines",
    "indent",
    "from_json",
    "from_yaml",
    "fields",
    "find_all",
];
/// Jinja's take a text for the list of its letters.
const FOR_LISTS: [&str; 18] = [
    "select",
    "reject",
    "selectattr",
    "rejectattr",
    "map",
    "sum",
    "min",
    "max",
    "sort",
    "unique",
    "join",
    "flatten",
    "difference",
    "groupby",
    "batch",
    "slice",
    "zip",
    "chain",
];
const FOR_NONE_TOO: [&str; 6] = ["default", "d", "tojson", "pprint", "int", "float"];

/// Whether a value counts as true.
pub(super) fn truth(value: &Value) -> Result<bool, Error> {
    match value.as_str() {
        Some(text) if spelled_boolean(text) == Some(false) => {
            Err(wrong_kind(format!("the text {:?} would count as true: use `| bool`", text.trim())))
        }
        _ => Ok(value.is_true()),
    }
}

/// Every comparison with `nan` is an accident.
pub(super) fn finite(value: Value) -> Result<Value, Error> {
    match value.is_number() && f64::try_from(value.clone()).is_ok_and(|number| !number.is_finite()) {
        true => Err(wrong_content(format!("{value} is not a number"))),
        false => Ok(value),
    }
}

/// `values` are the subject and the arguments.
pub(super) fn filter(state: &mut State<'_, '_>, name: &str, values: &[Value]) -> Result<Value, Error> {
    let (subject, arguments) = (&values[0], &values[1..]);
    let is_collection = is_list(subject) || subject.kind() == ValueKind::Map;
    if FOR_TEXT.contains(&name) && is_collection {
        return Err(unfit(subject, &format!("`{name}` needs text")));
    } else if FOR_LISTS.contains(&name) && !is_collection {
        return Err(unfit(subject, &format!("`{name}` needs a list")));
    } else if subject.is_none() && !FOR_NONE_TOO.contains(&name) {
        return Err(unfit(subject, &format!("`{name}` needs a value")));
    }
    let named = arguments.last().and_then(|last| Kwargs::try_from(last.clone()).ok());
    let option =
        |name: &str| named.as_ref().and_then(|named| named.peek::<Value>(name).ok()).filter(|it| !it.is_undefined());
    let positional = |position| arguments.get(position).filter(|it: &&Value| !it.is_kwargs()).cloned();
    match name {
        "select" | "reject" => return select(state, name == "select", subject, None, arguments),
        "selectattr" | "rejectattr" => {
            let (key, test) = arguments.split_first().ok_or_else(|| wrong_kind(format!("`{name}` needs a key")))?;
            return select(state, name == "selectattr", subject, Some(key), test);
        }
        "map" if option("attribute").is_none() && !arguments.is_empty() => {
            let name = arguments[0].to_string();
            let mut apply = |item| filter(state, &name, &[&[item], &arguments[1..]].concat()).and_then(finite);
            return items(subject)?.into_iter().map(|item| apply(item).and_then(present)).collect();
        }
        "difference" => {
            let others = positional(0).filter(is_list).ok_or_else(|| wrong_kind("`difference` needs a second list"))?;
            let lacking = |item: Value| Ok((!contains(&plain(&others), &plain(&item))?).then_some(item));
            return items(subject)?.into_iter().map(lacking).filter_map(Result::transpose).collect();
        }
        "tojson" | "bool" | "int" => return state.apply_filter(name, &values.iter().map(plain).collect_vec()),
        "string" if !subject.is_number() => return state.format(subject.clone()).map(Value::from),
        "map" | "sum" | "min" | "max" | "sort" | "unique" | "join" | "groupby" if option("default").is_none() => {
            let key = option("attribute").or(match name {
                "sum" | "groupby" => positional(0),
                "join" => positional(1),
                _ => None,
            });
            let keys =
                key.iter().flat_map(|keys| keys.to_string().split(',').map(|key| key.trim().into()).collect_vec());
            for key in keys.map(Some).pad_using(1, |_| None) {
                let used: Vec<_> = items(subject)?.iter().map(|item| present_at(item, key.as_ref())).try_collect()?;
                check_items(name, &used)?;
            }
        }
        _ => {}
    }
    state.apply_filter(name, values)
}

fn check_items(filter: &str, used: &[Value]) -> Result<(), Error> {
    let mut pairs = used.iter().map(plain).tuple_windows();
    match filter {
        "min" | "max" => {
            // One text alone shows that the next answer's will be ordered by their letters.
            used.iter().filter(|item| item.as_str().is_some()).try_for_each(|item| order(item, item).map(drop))?;
            pairs.try_for_each(|(left, right)| order(&left, &right).map(drop))
        }
        "sort" => pairs.try_for_each(|(left, right)| alike(&left, &right)),
        "unique" => pairs.try_for_each(|(left, right)| equal(&left, &right).map(drop)),
        "sum" => {
            used.iter().find(|item| !item.is_number()).map_or(Ok(()), |item| Err(unfit(item, "`sum` needs numbers")))
        }
        "join" => {
            used.iter().find(|item| item.is_none()).map_or(Ok(()), |item| Err(unfit(item, "`join` needs values")))
        }
        _ => Ok(()),
    }
}

/// `test` is the name of a test and its arguments, or empty to ask whether the item is true.
fn select(
    state: &mut State<'_, '_>,
    wanted: bool,
    list: &Value,
    key: Option<&Value>,
    test: &[Value],
) -> Result<Value, Error> {
    let name = test.first().map(Value::to_string);
    let mut keeps = |item: &Value| match name.as_deref() {
        None => truth(&present_at(item, key)?),
        Some(name @ ("defined" | "undefined")) => state.perform_test(name, &[at(item, key)]),
        Some(name) => self::test(state, name, &[&[present_at(item, key)?], &test[1..]].concat()),
    };
    let kept = items(list)?.into_iter().map(|item| Ok((keeps(&item)? == wanted).then_some(item)));
    kept.filter_map(Result::transpose).collect()
}

/// What an item has under a key such as `a.0.b`.
fn at(item: &Value, key: Option<&Value>) -> Value {
    let step = |owner: Value, key: &str| {
        owner.get_item(&key.parse::<i64>().map_or_else(|_| key.into(), Value::from)).unwrap_or_default()
    };
    key.map_or_else(|| item.clone(), |key| key.to_string().split('.').fold(item.clone(), step))
}

fn present_at(item: &Value, key: Option<&Value>) -> Result<Value, Error> {
    present(at(item, key))
        .map_err(|error| key.map_or(error, |key| wrong_content(format!("`{key}` is missing in an item"))))
}

fn present(value: Value) -> Result<Value, Error> {
    if value.is_undefined() { Err(wrong_content("an item of a list is missing")) } else { Ok(value) }
}

pub(super) fn test(state: &mut State<'_, '_>, name: &str, values: &[Value]) -> Result<bool, Error> {
    let values = values.iter().map(plain).collect_vec();
    let need =
        |fits: bool, kind: &str| if fits { Ok(()) } else { Err(unfit(&values[0], &format!("`{name}` needs {kind}"))) };
    match (name, &values[..]) {
        ("==" | "eq" | "equalto", [left, right]) => return equal(left, right),
        ("!=" | "ne", [left, right]) => return equal(left, right).map(|same| !same),
        ("<" | "lt" | "lessthan", [left, right]) => return Ok(order(left, right)?.is_lt()),
        ("<=" | "le", [left, right]) => return Ok(order(left, right)?.is_le()),
        (">" | "gt" | "greaterthan", [left, right]) => return Ok(order(left, right)?.is_gt()),
        (">=" | "ge", [left, right]) => return Ok(order(left, right)?.is_ge()),
        ("in", [item, container]) => return contains(container, item),
        ("odd" | "even" | "divisibleby", _) => need(values.iter().all(Value::is_integer), "a whole number")?,
        ("true" | "false", [subject]) => {
            need(matches!(subject.kind(), ValueKind::Bool | ValueKind::None), "a boolean")?
        }
        ("startingwith" | "endingwith" | "matching" | "lower" | "upper", [subject, sought @ ..]) => {
            need(subject.as_str().is_some(), "text")?;
            sought.iter().try_for_each(|sought| needle(sought).map(drop))?;
        }
        _ => {}
    }
    state.perform_test(name, &values)
}

pub(super) fn method(state: &mut State<'_, '_>, name: &str, values: &[Value]) -> Result<Value, Error> {
    let (subject, arguments) = (&values[0], &values[1..]);
    match (name, arguments) {
        _ if subject.is_none() => return Err(wrong_content(format!("none has no method `{name}`"))),
        ("startswith" | "endswith" | "find" | "rfind" | "count", [sought])
            if subject.as_str().and(sought.as_str()).is_some() =>
        {
            needle(sought)?;
        }
        ("count", [sought]) if is_list(subject) => drop(contains(subject, sought)?),
        _ => {}
    }
    subject.call_method(state, name, arguments)
}
