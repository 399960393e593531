//! Reads the tests and their dimensions out of a rendered suite.

use std::collections::HashMap;
use std::path::{Component, Path};
use std::sync::Arc;

use indexmap::IndexMap;
use serde_json::Value;
use shakedown_input::yaml::{Content, Node};
use shakedown_input::{Diagnostic, Located, jinja, nearest};

use crate::{Axis, Test, reservation};

pub(crate) const SUITES: &str = "test-suites";
/// Maps a reservation variable to what it stood for on the day when the file was written.
pub(crate) const PINNED_RESERVATIONS: &str = "pinned-reservations";
pub(crate) const TEST_CONFIG: &str = "test-config";
pub(crate) const DIMENSIONS: &str = "dimensions";
pub(crate) const BENCHMARKS: &str = "benchmarks";
pub(crate) const AXES: &str = "axes";
/// Reports and `-E` have their own use for these.
const TAKEN_NAMES: [&str; 10] =
    ["all", "feature", "id", "instance", "os", "region", "scheduler", "suite", "target", "test"];

/// A name is copied into the id of each of its cells, of which there may be a million.
const MAX_NAME: usize = 200;
const MAX_RESERVATION_NAME: usize = 2000;

type Values = Box<[Located<Arc<str>>]>;

/// One entry of a test's `dimensions`. Its locations are in the rendered text.
#[derive(Debug)]
pub(crate) struct Entry {
    pub test: Located<Arc<Test>>,
    /// Which time this is that the test stands in the suite, counted from 0.
    pub occurrence: usize,
    pub test_config: Option<Arc<Value>>,
    pub benchmarks: Option<Arc<Value>>,
    /// In the order of [`Axis::ALL`]. An axis that is left out is empty.
    pub axes: [Values; 4],
    pub own_axes: Vec<(String, Vec<Value>)>,
}

pub(crate) struct Structure {
    pub entries: Vec<Entry>,
    pub pins: HashMap<String, String>,
    /// The keys that stand twice in a test or in an entry, each where its value is not used.
    pub overridden: Vec<Located<String>>,
}

/// The tree is taken apart as it is read, so that a large suite is never in memory twice.
pub(crate) fn read(root: Node) -> Result<Structure, Diagnostic> {
    let pins = root.get(PINNED_RESERVATIONS).map(Node::deserialize).transpose()?.unwrap_or_default();
    let mut tests = IndexMap::<_, Vec<_>>::new();
    for block in blocks(root)? {
        for (suite, body) in into_entries(block, "`test-suites:`, with a map of suites under it")? {
            for (key, body) in into_entries(body, &format!("a map of the tests of {}", suite.describe()))? {
                let bodies = tests.entry(test(&suite, &key)?).or_default();
                bodies.reserve_exact(1);
                bodies.push((key.location, body));
            }
        }
    }

    let mut structure = Structure { entries: vec![], pins, overridden: vec![] };
    for (test, bodies) in tests {
        let test = Arc::new(test);
        for (occurrence, (location, body)) in bodies.into_iter().enumerate() {
            let test = Located { value: test.clone(), location };
            read_test(&test, occurrence, body, &mut structure).map_err(|fault| within(&test, fault))?;
        }
    }
    Ok(structure)
}

/// The value of each `test-suites`; or the root itself, in a fragment such as one pasted from a pull request.
fn blocks(root: Node) -> Result<Vec<Node>, Diagnostic> {
    if root.get(SUITES).is_some() {
        return Ok(into_values(root, SUITES).collect());
    }
    if let Some((name, key, _)) = root.entries().find(|(name, ..)| nearest(name, [SUITES]).is_some()) {
        return Err(unknown_key(name, key, &[SUITES]));
    }
    Ok(vec![root])
}

pub(crate) fn within(test: &Test, fault: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{test}: {}", fault.message), ..fault }
}

/// The entries of a map, which is null if they are all commented out.
fn into_entries(node: Node, what: &str) -> Result<Vec<(Node, Node)>, Diagnostic> {
    match node.content {
        Content::Map(entries) => Ok(entries.into()),
        _ if node.is_null() => Ok(Vec::new()),
        _ => Err(node.expected(what)),
    }
}

fn into_values(map: Node, name: &str) -> impl DoubleEndedIterator<Item = Node> {
    let entries = into_entries(map, "a map").unwrap_or_default().into_iter();
    entries.filter(move |(key, _)| key.as_str() == Some(name)).map(|(_, value)| value)
}

fn unknown_key(name: &str, key: &Node, known: &[&str]) -> Diagnostic {
    let fault = Diagnostic::new(format!("unknown key `{name}`")).at(&key.location);
    fault.help(format!("the keys here are `{}`", known.join("`, `"))).suggest(name, known)
}

fn refuse_other_keys(node: &Node, known: &[&str]) -> Result<(), Diagnostic> {
    if node.as_map().is_none() && !node.is_null() {
        return Err(node.expected(format_args!("a map of `{}`", known.join("`, `"))));
    }
    let mut entries = node.entries();
    entries.find(|(name, ..)| !known.contains(name)).map_or(Ok(()), |(name, key, _)| Err(unknown_key(name, key, known)))
}

fn is_name(text: &str, limit: usize) -> bool {
    text.len() <= limit && !text.trim().is_empty() && !text.contains(char::is_control)
}

/// The parts of a test's name are folders below `suites/`, and must not lead out of it.
fn is_folder(text: &str) -> bool {
    is_name(text, MAX_NAME) && Path::new(text).components().all(|it| matches!(it, Component::Normal(_)))
}

fn test(suite_key: &Node, key: &Node) -> Result<Test, Diagnostic> {
    let [suite, name] = [suite_key, key].map(|key| key.as_str().unwrap_or_default());
    if !is_folder(suite) || suite.contains("::") {
        return Err(suite_key.expected("a suite's name").help("tests stand under `test-suites:` and a suite's name"));
    }
    let (file, function) = name.split_once("::").unwrap_or(("", name));
    let test = Test { suite: suite.into(), file: file.into(), function: function.into() };
    let is_plain = !name.contains([':', '/', '[']) && !name.ends_with(".py") && name != DIMENSIONS;
    if is_folder(function) && (is_plain || is_folder(test.module())) {
        Ok(test)
    } else {
        Err(key.expected(format_args!("a test of `{suite}`, written as `NAME` or `FILE.py::TEST`")))
    }
}

fn read_test(
    test: &Located<Arc<Test>>,
    occurrence: usize,
    body: Node,
    found: &mut Structure,
) -> Result<(), Diagnostic> {
    refuse_other_keys(&body, &[DIMENSIONS, TEST_CONFIG])?;
    found.overridden.extend(overridden(&body));
    let test_config = handed_over(&body, TEST_CONFIG);
    list(&body, DIMENSIONS)?.ok_or_else(|| Diagnostic::new("`dimensions` is missing").at(&test.location))?;
    let Some(Content::List(entries)) = into_values(body, DIMENSIONS).next_back().map(|list| list.content) else {
        return Ok(());
    };
    let [regions, instances, oss, schedulers] = Axis::ALL.map(Axis::key);
    for entry in entries {
        let entry = &entry;
        refuse_other_keys(entry, &[regions, instances, oss, schedulers, AXES, BENCHMARKS])?;
        let axes =
            [values(entry, regions)?, values(entry, instances)?, values(entry, oss)?, values(entry, schedulers)?];
        if axes[0].is_empty() {
            return Err(Diagnostic::new("`regions` is missing").at(&entry.location));
        }
        let benchmarks = handed_over(entry, BENCHMARKS);
        found.overridden.extend(overridden(entry));
        let (test, test_config) = (test.clone(), test_config.clone());
        found.entries.push(Entry { test, occurrence, test_config, benchmarks, axes, own_axes: own_axes(entry)? });
    }
    Ok(())
}

fn own_axes(entry: &Node) -> Result<Vec<(String, Vec<Value>)>, Diagnostic> {
    let Some(axes) = entry.get(AXES) else { return Ok(vec![]) };
    axes.as_map().ok_or_else(|| axes.expected(format_args!("a map of lists under `{AXES}`")))?;
    axes.refuse_repeated_keys()?;
    let axis = |(name, key, _): (&str, &Node, _)| {
        if !jinja::syntax::is_name(name) || TAKEN_NAMES.contains(&name) {
            return Err(
                Diagnostic::new(format!("`{name}` is taken, or is not a name: choose another")).at(&key.location)
            );
        }
        let value =
            |item: &Node| match item.descendants().all(|it| it.tag.is_none() && it.text().is_none_or(fits_an_id)) {
                true => Ok(item.to_json_as_typed()),
                false => {
                    Err(item.expected(format_args!("a value of at most {MAX_NAME} printable characters, with no tag")))
                }
            };
        Ok((name.to_owned(), list(axes, name)?.unwrap_or_default().iter().map(value).collect::<Result<_, _>>()?))
    };
    axes.entries().map(axis).collect()
}

fn fits_an_id(text: &str) -> bool {
    text.len() <= MAX_NAME && !text.contains(char::is_control)
}

/// The keys of a map that stand again further down with another value. The later one counts, as in the pytest runner.
fn overridden(map: &Node) -> impl Iterator<Item = Located<String>> {
    let is_lost = |name, value: &Node| {
        map.get(name).is_some_and(|last| !std::ptr::eq(last, value) && last.to_json() != value.to_json())
    };
    let lost = map.entries().filter(move |(name, _, value)| is_lost(name, value));
    lost.map(|(name, key, _)| Located { value: name.to_owned(), location: key.location.clone() })
}

fn handed_over(map: &Node, key: &str) -> Option<Arc<Value>> {
    map.get(key).filter(|value| !value.is_null()).map(|value| Arc::new(value.to_json_as_typed()))
}

fn list<'a>(map: &'a Node, name: &str) -> Result<Option<&'a [Node]>, Diagnostic> {
    let Some((_, key, value)) = map.entries().rfind(|(key, ..)| *key == name) else { return Ok(None) };
    match value.as_list() {
        Some(items @ [_, ..]) => Ok(Some(items)),
        None if !value.is_null() => {
            let help = value.as_str().map_or("start each entry with `- `".into(), |text| format!("write `[{text}]`"));
            Err(value.expected(format_args!("a list under `{name}`")).help(help))
        }
        _ => Err(Diagnostic::new(format!("`{name}` is empty, so no cell would run")).at(&key.location)),
    }
}

fn values(entry: &Node, key: &str) -> Result<Values, Diagnostic> {
    let limit = |text: &str| {
        if key == Axis::Regions.key() && reservation::is_meant(text) { MAX_RESERVATION_NAME } else { MAX_NAME }
    };
    let read = |item: &Node| match &item.content {
        Content::Scalar { text, .. } if !item.is_null() && is_name(text, limit(text)) && item.tag.is_none() => {
            Ok(Located { value: text.clone(), location: item.location.clone() })
        }
        _ if item.as_list().is_some() => {
            Err(item.expected(format_args!("a name in `{key}`")).help("a variable that is a list needs no brackets"))
        }
        _ => Err(item.expected(format_args!("a name in `{key}`, of 1 to {MAX_NAME} printable characters and no tag"))),
    };
    let items = list(entry, key)?.unwrap_or_default();
    let mut values = Vec::with_capacity(items.len());
    for item in items {
        values.push(read(item)?);
    }
    Ok(values.into())
}
