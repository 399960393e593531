//! Comparisons that refuse values of different kinds, at any depth. In Jinja, `"5" > 100` and `["0"] != [0]` hold.

use std::cmp::Ordering;

use minijinja::value::ValueKind;
use minijinja::{Error, Value};

use super::environment::{is_list, kind_of, wrong_content, wrong_kind};

/// `none` equals only itself, and may be compared with anything.
pub(super) fn equal(left: &Value, right: &Value) -> Result<bool, Error> {
    if left.is_none() || right.is_none() {
        return Ok(left.is_none() == right.is_none());
    }
    alike(left, right)?;
    if is_list(left) {
        let [left, right] = [items(left)?, items(right)?];
        let pairs = left.iter().zip(&right).map(|(left, right)| equal(left, right));
        return Ok(pairs.collect::<Result<Vec<_>, _>>()?.iter().all(|same| *same) && left.len() == right.len());
    }
    if left.kind() == ValueKind::Map {
        let mut same = left.len() == right.len();
        for key in left.try_iter()? {
            same &= contains(right, &key)? && equal(&left.get_item(&key)?, &right.get_item(&key)?)?;
        }
        return Ok(same);
    }
    Ok(left == right)
}

pub(super) fn order(left: &Value, right: &Value) -> Result<Ordering, Error> {
    alike(left, right)?;
    if let Some((left, right)) = left.as_str().zip(right.as_str())
        && sort_as_numbers(left, right)
    {
        return Err(wrong_kind("cannot order numbers that are text, where \"9\" comes after \"10\": use `| int`"));
    }
    if is_list(left) {
        let [left, right] = [items(left)?, items(right)?];
        let mut orders = left.iter().zip(&right).map(|(left, right)| order(left, right));
        return orders.find(|order| !matches!(order, Ok(Ordering::Equal))).unwrap_or(Ok(left.len().cmp(&right.len())));
    }
    match left.kind() {
        ValueKind::Number | ValueKind::String | ValueKind::Bool => Ok(left.cmp(right)),
        ValueKind::None => Err(wrong_content("none has no order")),
        _ => Err(wrong_kind(format!("{} has no order", kind_of(left)))),
    }
}

/// Whether a person would order two texts by the numbers in them, and maybe not as their letters do.
fn sort_as_numbers(left: &str, right: &str) -> bool {
    let same = left.bytes().zip(right.bytes()).take_while(|(left, right)| left == right).count();
    let digits_before = left.as_bytes()[..same].iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
    let [one, other] = [left, right]
        .map(|text| digits_before + text.as_bytes()[same..].iter().take_while(|byte| byte.is_ascii_digit()).count());
    [left, right].iter().all(|text| text.trim().parse::<f64>().is_ok()) || one != other && one.min(other) > 0
}

pub(super) fn contains(container: &Value, item: &Value) -> Result<bool, Error> {
    if let Some(text) = container.as_str() {
        return Ok(text.contains(&needle(item)?));
    }
    if container.kind() == ValueKind::Map && !container.get_item(item)?.is_undefined() {
        return Ok(true);
    }
    if !is_list(container) && container.kind() != ValueKind::Map {
        return Err(unfit(container, "`in` needs text, a list or a map"));
    }
    let mut answer = Ok(false);
    for other in container.try_iter()? {
        match equal(item, &other) {
            Ok(true) => return Ok(true),
            Ok(false) => {}
            unlike => answer = unlike,
        }
    }
    answer
}

/// What is looked for in a text.
pub(super) fn needle(item: &Value) -> Result<String, Error> {
    match item.kind() {
        ValueKind::String if item.len() == Some(0) => {
            Err(wrong_content("what is looked for is empty, so any text has it"))
        }
        ValueKind::String | ValueKind::Number => Ok(item.to_string()),
        _ => Err(unfit(item, "only text can be looked for in text")),
    }
}

/// An error for a value of the wrong kind. Any answer may turn out to be `none`, so that is a matter of content.
pub(super) fn unfit(value: &Value, wanted: &str) -> Error {
    let reason = format!("{wanted}, not {}", kind_of(value));
    if value.is_none() || value.is_undefined() { wrong_content(reason) } else { wrong_kind(reason) }
}

pub(super) fn items(list: &Value) -> Result<Vec<Value>, Error> {
    list.try_iter()?.checked().collect()
}

pub(super) fn alike(left: &Value, right: &Value) -> Result<(), Error> {
    let is_absent = |value: &Value| value.is_none() || value.is_undefined();
    match (kind_of(left), kind_of(right)) {
        (one, other) if one == other && !left.is_undefined() => Ok(()),
        (one, other) if is_absent(left) || is_absent(right) => {
            Err(wrong_content(format!("cannot compare {one} with {other}")))
        }
        ("text", "a number") | ("a number", "text") => {
            Err(wrong_kind("cannot compare text with a number: use `| int`"))
        }
        (one, other) => Err(wrong_kind(format!("cannot compare {one} with {other}"))),
    }
}
