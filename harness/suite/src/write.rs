//! Writes cells back as a suite file.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::{Map, Value, json};
use shakedown_input::yaml;

use crate::structure::{AXES, BENCHMARKS, DIMENSIONS, PINNED_RESERVATIONS, SUITES, TEST_CONFIG};
use crate::{Axis, Cell, reservation};

/// A suite file that loads to these cells on any day. Their variants become axes.
pub fn suite_file<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> String {
    write(cells, true)
}

/// The pytest runner refuses a file that has axes.
pub fn suite_file_for_pytest(cell: &Cell) -> String {
    write([cell], false)
}

fn write<'a>(cells: impl IntoIterator<Item = &'a Cell>, with_axes: bool) -> String {
    let (mut suites, mut pins, mut seen) = (IndexMap::<_, IndexMap<_, Vec<_>>>::new(), Map::new(), HashSet::new());
    for cell in cells.into_iter().filter(|cell| seen.insert((cell.base_id(), Vec::from_iter(cell.variant.values())))) {
        let mut entry: Value = Axis::ALL.iter().filter_map(|&axis| Some((axis.key(), [cell.value(axis)?]))).collect();
        for (name, value) in cell.axes().chain(&cell.variant).filter(|_| with_axes) {
            entry[AXES][name] = json!([value]);
        }
        if let Some(benchmarks) = &cell.benchmarks {
            entry[BENCHMARKS] = Value::clone(benchmarks);
        }
        suites.entry(&cell.test.suite).or_default().entry((&cell.test, &cell.test_config)).or_default().push(entry);
        if let Some(request) = cell.place.reservation() {
            pins.entry(&request.variable).or_insert_with(|| reservation::pinned_name(&request.parts).into());
        }
    }
    // Written piece by piece, since a test stands once for each of its configurations, and a map has a key only once.
    let indented = |value: Value, by: usize| -> String {
        template(&value).lines().map(|line| format!("{:by$}{line}\n", "")).collect()
    };
    let mut text = format!("{SUITES}:{}\n", if suites.is_empty() { " {}" } else { "" });
    for (suite, tests) in suites {
        text += &indented(json!({ suite: null }), 2).replace(": null\n", ":\n");
        for ((test, config), entries) in tests {
            let config = config.iter().map(|config| (TEST_CONFIG, Value::clone(config)));
            let body: Value = config.chain([(DIMENSIONS, entries.into())]).collect();
            text += &indented(json!({ test.key(): body }), 4);
        }
    }
    if !pins.is_empty() {
        text += &template(&json!({ PINNED_RESERVATIONS: pins }));
    }
    text
}

/// YAML that Jinja leaves as it is.
pub(crate) fn template(value: &Value) -> String {
    let text = yaml::to_string(value).expect("a JSON value can be written");
    // These pairs occur only inside double quotes, where YAML reads the escape.
    text.replace("{{", r"\x7b\x7b").replace("{%", r"\x7b%").replace("{#", r"\x7b#")
}
