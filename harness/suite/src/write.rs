//! Writes cells back as a suite file.

use std::collections::HashSet;

use serde_json::{Map, Value, json};
use shakedown_input::yaml;

use crate::structure::{BENCHMARKS, DIMENSIONS, PINS, SUITES, TEST_CONFIG};
use crate::{Axis, Cell, reservation};

/// A suite file that loads to these cells on any day. The variants of one cell come back as that cell.
pub fn suite_file<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> String {
    let (mut suites, mut pins, mut seen) = (json!({}), Map::new(), HashSet::new());
    for cell in cells.into_iter().filter(|cell| seen.insert(cell.base_id())) {
        let test = &mut suites[&cell.test.suite][format!("{}::{}", cell.test.file, cell.test.function)];
        if test.is_null() {
            if let Some(config) = &cell.test_config {
                test[TEST_CONFIG] = Value::clone(config);
            }
            test[DIMENSIONS] = json!([]);
        }
        let mut entry: Value = Axis::ALL.iter().filter_map(|&axis| Some((axis.key(), [cell.value(axis)?]))).collect();
        if let Some(benchmarks) = &cell.benchmarks {
            entry[BENCHMARKS] = Value::clone(benchmarks);
        }
        if let Value::Array(entries) = &mut test[DIMENSIONS] {
            entries.push(entry);
        }
        if let Some(request) = cell.place.reservation() {
            pins.entry(&request.variable).or_insert_with(|| reservation::pinned_name(&request.parts).into());
        }
    }
    let mut root = json!({ SUITES: suites });
    if !pins.is_empty() {
        root[PINS] = pins.into();
    }
    template(&root)
}

/// YAML that Jinja leaves as it is.
pub(crate) fn template(value: &Value) -> String {
    let text = yaml::to_string(value).expect("a JSON value can be written");
    // These pairs occur only inside double quotes, where YAML reads the escape.
    text.replace("{{", r"\x7b\x7b").replace("{%", r"\x7b%").replace("{#", r"\x7b#")
}
