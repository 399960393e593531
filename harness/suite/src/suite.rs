//! Loads a suite file: renders it, reads it and multiplies it out.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_input::jinja::{self, Document, Rendered};
use shakedown_input::yaml::Node;
use shakedown_input::{Diagnostic, Located, Location, read_from};

use crate::structure::{self, AXES, DIMENSIONS, Entry, SUITES};
use crate::variables::Variables;
use crate::{Axis, Cell, Inputs, Test, matrix, write};

const COMMON: &str = "common.jinja2";

#[derive(Debug)]
pub struct Suite {
    /// All of them, before any selection.
    pub cells: Vec<Cell>,
    /// The variables that were used, with their values.
    pub variables: IndexMap<String, Value>,
    /// The keys that stand twice in a test or in an entry, each where its value is not used.
    pub overridden: Vec<Located<String>>,
    rendered: Rendered,
    entries: Vec<Entry>,
    owners: matrix::Owners,
}

impl Suite {
    /// Loads a file, or standard input for `-`, whose imports are then relative to the working directory.
    pub fn load(path: &Path, inputs: &Inputs) -> Result<Self, Diagnostic> {
        if path != "-" {
            return Self::from_document(&Document::read(path)?, inputs);
        }
        let name = PathBuf::from("<stdin>");
        let text = read_from(std::io::stdin().lock(), &name)?;
        Self::from_document(&Document { name, text, folder: PathBuf::new() }, inputs)
    }

    /// The suite of one test, with the values of the selection's `-r`, `-i`, `-o` and `-s` as its dimensions.
    ///
    /// `test` is `SUITE/TEST`, `SUITE/FILE.py::TEST`, or the scenario's folder.
    pub fn of_test(test: &str, inputs: &Inputs) -> Result<Self, Diagnostic> {
        let test = parse_test(test).ok_or_else(|| {
            Diagnostic::new(format!("`{test}` is not a test's name"))
                .help("write `SUITE/TEST` or `SUITE/FILE.py::TEST`, or give a suite file with `-c`")
        })?;
        if inputs.selection.regions.is_empty() {
            return Err(Diagnostic::new("a test without a suite file needs a region").help("add `-r us-east-1`"));
        }
        let given = Axis::ALL.map(|axis| (axis.key(), inputs.selection.values(axis)));
        let mut entry: Value = given.into_iter().filter(|(_, values)| !values.is_empty()).collect();
        for (name, values) in
            inputs.selection.axes.iter().cloned().into_group_map_by(|(name, _)| name.clone()).into_iter().sorted()
        {
            let typed = |text: &str| Node::plain(text, &Location::new("", 1, 1)).to_json_as_typed();
            entry[AXES][name] = values.iter().map(|(_, value)| typed(value)).collect();
        }
        let text = write::template(&json!({ SUITES: { &test.suite: { test.key(): { DIMENSIONS: [entry] } } } }));
        Self::from_document(&Document { name: "<command line>".into(), text, folder: PathBuf::new() }, inputs)
    }

    pub fn from_document(document: &Document, inputs: &Inputs) -> Result<Self, Diagnostic> {
        let variables = Arc::new(Variables::new(inputs.clone()));
        let (env, context) = (jinja::environment(), minijinja::Value::from_dyn_object(variables.clone()));
        let rendered = match document.render(&env, &context) {
            Err(_) if variables.missed_common() && document.folder.join(COMMON).is_file() => {
                document.render_after(&format!("{{% import {COMMON:?} as common %}}"), &env, &context)
            }
            result => result,
        }?;
        let structure = structure::read(rendered.parse_yaml()?).map_err(|fault| rendered.trace(fault))?;
        let (cells, owners) = matrix::expand(&structure, &variables).map_err(|fault| rendered.trace(fault))?;
        let traced = |key: Located<String>| Located { location: rendered.origin(&key.location), ..key };
        let overridden = structure.overridden.into_iter().map(traced).collect();
        Ok(Self { cells, variables: variables.used(), overridden, rendered, entries: structure.entries, owners })
    }

    /// The rendered suite.
    pub fn text(&self) -> &str {
        &self.rendered.text
    }

    /// The suite file, and those that it imports or includes.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.rendered.files()
    }

    /// Where a cell's value on an axis was written; for no axis, its test's name.
    pub fn locate(&self, cell: &Cell, axis: Option<Axis>) -> Option<Location> {
        let entry = &self.entries[*self.owners.get(&*cell.base_id())?];
        let value =
            axis.and_then(|axis| entry.axes[axis as usize].iter().find(|it| Some(&*it.value) == cell.value(axis)));
        Some(self.rendered.origin(value.map_or(&entry.test.location, |value| &value.location)))
    }
}

fn parse_test(text: &str) -> Option<Test> {
    let (path, function) = match text.split_once("::") {
        Some(parts) => parts,
        None => text.trim_end_matches("/scenario.yaml").trim_end_matches('/').rsplit_once('/')?,
    };
    let path = path.trim_start_matches("./");
    let path = path.strip_prefix("suites/").unwrap_or(path);
    let (suite, file) = match path.rsplit_once('/') {
        Some((suite, file)) => (suite, format!("{}.py", file.strip_suffix(".py").unwrap_or(file))),
        None if text.contains("::") || function.ends_with(".py") => return None,
        None => (path, String::new()),
    };
    let is_pattern = text.contains(['[', '*', '?']);
    (!is_pattern).then(|| Test { suite: suite.into(), file, function: function.into() })
}
