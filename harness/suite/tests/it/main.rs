mod facts;
mod loading;
mod selection;
mod variables;
mod writing;

use shakedown_input::Diagnostic;
use shakedown_suite::{Cell, Document, Inputs, Suite};

fn load_with(text: &str, inputs: &Inputs) -> Result<Suite, Diagnostic> {
    Suite::from_document(&Document { name: "s.yaml".into(), text: text.into(), folder: "no folder".into() }, inputs)
}

fn load(text: &str) -> Result<Suite, Diagnostic> {
    load_with(text, &Inputs::default())
}

/// A suite whose one test, `s/test_f.py::test_t`, has these entries. The first is on line 5.
fn with_entries(entries: &[&str]) -> String {
    let entries: String = entries.iter().map(|entry| format!("      - {entry}\n")).collect();
    format!("test-suites:\n  s:\n    test_f.py::test_t:\n      dimensions:\n{entries}")
}

fn ids(cells: &[Cell]) -> Vec<&str> {
    cells.iter().map(|cell| cell.id.as_str()).collect()
}

fn strings(values: &[&str]) -> Vec<String> {
    values.iter().map(|value| value.to_string()).collect()
}
