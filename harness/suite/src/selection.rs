//! Chooses among cells.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;
use minijinja::value::Serde;
use minijinja::{UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use shakedown_input::{Diagnostic, jinja, nearest};

use crate::pattern::Pattern;
use crate::{Axis, Cell, Place, ReservationRequest};

/// A cell must pass each part that is not empty, by matching any of its values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// Regions, zone ids, reservation variables, or `reserved`.
    pub regions: Vec<String>,
    pub instances: Vec<String>,
    pub oss: Vec<String>,
    pub schedulers: Vec<String>,
    /// The name of an axis or a variant, and a value. Each name is a part of its own.
    pub axes: Vec<(String, String)>,
    /// `not NAME` excludes.
    pub features: Vec<String>,
    /// Ids, globs, and names of tests, files or suites.
    pub patterns: Vec<String>,
    /// A Jinja expression.
    pub expression: Option<String>,
}

/// How far the cells' variants have come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variants {
    /// Some scenarios could not be read. The id of a variant selects its cell.
    Unknown,
    /// They come next, and then a second pass. This one keeps every cell that may have a selected variant.
    Pending,
    Applied,
}

/// What an expression sees, beside the axes and the variants.
const NAMES: [&str; 12] = [
    "id",
    "test",
    "suite",
    "feature",
    "region",
    "az_id",
    "reservation",
    "instance",
    "os",
    "scheduler",
    "test_config",
    "benchmarks",
];

fn value(cell: &Cell, name: &str) -> Value {
    let json =
        |value: Option<&serde_json::Value>| Serde(value.cloned().map(shakedown_input::yaml::without_spelling)).into();
    match name {
        "id" => cell.id.as_str().into(),
        "test" => cell.test.to_string().into(),
        "suite" => cell.test.suite.as_str().into(),
        "feature" => cell.test.feature().into(),
        "region" => cell.place.region().into(),
        "az_id" => cell.place.zone().into(),
        "reservation" => cell.place.reservation().map(|request| request.variable.as_str()).into(),
        "instance" => cell.instance.clone().into(),
        "os" => cell.os.clone().into(),
        "scheduler" => cell.scheduler.clone().into(),
        "test_config" => json(cell.test_config.as_deref()),
        "benchmarks" => json(cell.benchmarks.as_deref()),
        _ => json(cell.own_values().find(|(own, _)| *own == name).map(|(_, value)| value)),
    }
}

impl Selection {
    pub fn values(&self, axis: Axis) -> &[String] {
        match axis {
            Axis::Regions => &self.regions,
            Axis::Instances => &self.instances,
            Axis::Oss => &self.oss,
            Axis::Schedulers => &self.schedulers,
        }
    }

    /// The selected cells, in order. A reserved one then looks only in those of its regions that are named.
    pub fn apply(&self, cells: &[Cell], variants: Variants) -> Result<Vec<Cell>, Diagnostic> {
        let patterns: Vec<_> = self.patterns.iter().map(|text| Pattern::new(text, cells, variants)).collect();
        let passes = |cell: &&Cell| {
            Axis::ALL.into_iter().all(|axis| any(self.values(axis), |value| has(cell, axis, value)))
                && self.has_own_values(cell, variants)
                && self.has_feature(cell)
                && any(&patterns, |pattern| pattern.selects(cell))
        };
        let mut selected: Vec<_> = cells.iter().filter(passes).collect();
        if let Some(expression) = &self.expression {
            selected = satisfying(expression, selected, variants)?;
        }
        let mut narrowed = HashMap::new();
        let narrow = |cell: &Cell| match &cell.place {
            Place::Reserved(request) => {
                let request = narrowed.entry(request.clone()).or_insert_with(|| Arc::new(self.narrow(request)));
                Cell { place: Place::Reserved(request.clone()), ..cell.clone() }
            }
            _ => cell.clone(),
        };
        Ok(selected.into_iter().map(narrow).collect())
    }

    fn has_own_values(&self, cell: &Cell, variants: Variants) -> bool {
        self.axes.iter().all(|(name, _)| match cell.own_labels().find(|(own, _)| own == name) {
            Some((_, label)) => self.axes.iter().any(|(other, value)| other == name && *value == label),
            None => variants == Variants::Pending,
        })
    }

    fn has_feature(&self, cell: &Cell) -> bool {
        let feature = cell.test.feature();
        let mut wanted = self.features.iter().filter(|name| excluded(name).is_none()).peekable();
        (wanted.peek().is_none() || wanted.any(|name| name == feature))
            && !self.features.iter().any(|name| excluded(name) == Some(feature))
    }

    fn narrow(&self, request: &ReservationRequest) -> ReservationRequest {
        let named: Vec<_> = request.regions.iter().filter(|region| self.regions.contains(region)).cloned().collect();
        ReservationRequest {
            regions: if named.is_empty() { request.regions.clone() } else { named },
            ..request.clone()
        }
    }

    /// One line for each value that none of `cells` has, which is most often a typo.
    pub fn unmatched(&self, cells: &[Cell], variants: Variants) -> Vec<String> {
        let line = |flag: &str, value: &str, existing: BTreeSet<&str>| {
            let hint = nearest(value, existing).map(|near| format!("; did you mean `{near}`?"));
            format!("no cell matches `{flag}{value}`{}", hint.unwrap_or_default())
        };
        let mut lines = Vec::new();
        for axis in Axis::ALL {
            let unmatched = self.values(axis).iter().filter(|value| !cells.iter().any(|cell| has(cell, axis, value)));
            lines.extend(unmatched.map(|value| line(&format!("--{} ", axis.key()), value, existing(cells, axis))));
        }
        for wanted in self.axes.iter().map(|(name, value)| format!("{name}={value}")) {
            let known = own_values(cells);
            lines.extend(
                (!known.contains(&wanted))
                    .then(|| line("--axis ", &wanted, known.iter().map(String::as_str).collect())),
            );
        }
        let features = || cells.iter().map(|cell| cell.test.feature());
        let names = self.features.iter().map(|name| excluded(name).unwrap_or(name));
        let unmatched = names.filter(|name| !features().contains(name));
        lines.extend(unmatched.map(|name| line("--features ", name, features().collect())));
        for text in &self.patterns {
            let pattern = Pattern::new(text, cells, variants);
            if !cells.iter().any(|cell| pattern.selects(cell)) {
                let tests: BTreeSet<_> = cells.iter().map(|cell| &cell.test).collect();
                let names: Vec<_> = tests.iter().flat_map(|test| [test.to_string(), test.function.clone()]).collect();
                let test = text.split('[').next().unwrap_or(text);
                let ids = cells.iter().map(|cell| cell.id.as_str()).filter(|id| id.starts_with(test)).take(1000);
                lines.push(line("", text, names.iter().map(String::as_str).chain(ids).collect()));
            }
        }
        lines
    }

    /// Says that none of `cells` is selected, and which values they have.
    pub fn explain_nothing(&self, cells: &[Cell], variants: Variants) -> String {
        const SHOWN: usize = 60;
        if cells.is_empty() {
            return "nothing is selected: there are no cells".into();
        }
        let mut lines = vec![format!("nothing is selected among {} cells", cells.len())];
        lines.extend(self.unmatched(cells, variants));
        let tests: Vec<_> = cells.iter().map(|cell| &cell.test).unique().map(ToString::to_string).collect();
        let mut lists = Axis::ALL.map(|axis| (axis.key(), existing(cells, axis))).to_vec();
        let own = own_values(cells);
        lists.push(("axes", own.iter().map(String::as_str).collect()));
        lists.push(("features", cells.iter().map(|cell| cell.test.feature()).collect()));
        lists.extend((!self.patterns.is_empty()).then(|| ("tests", tests.iter().map(String::as_str).collect())));
        for (name, values) in lists.into_iter().filter(|(_, values)| !values.is_empty()) {
            let more = (values.len() > SHOWN).then(|| format!(" and {} more", values.len() - SHOWN));
            lines.push(format!("{name}: {}{}", values.iter().take(SHOWN).join(", "), more.unwrap_or_default()));
        }
        lines.join("\n  ")
    }
}

fn any<T>(values: &[T], matches: impl Fn(&T) -> bool) -> bool {
    values.is_empty() || values.iter().any(matches)
}

fn excluded(feature: &str) -> Option<&str> {
    feature.strip_prefix("not ").map(str::trim)
}

fn has(cell: &Cell, axis: Axis, value: &str) -> bool {
    let place = &cell.place;
    let is_candidate =
        || place.reservation().is_some_and(|request| request.regions.iter().any(|region| region == value));
    cell.value(axis) == Some(value) || axis == Axis::Regions && (place.label() == value || is_candidate())
}

fn existing(cells: &[Cell], axis: Axis) -> BTreeSet<&str> {
    match axis {
        Axis::Regions => {
            cells.iter().flat_map(|cell| [Some(cell.place.label()), cell.place.zone()]).flatten().collect()
        }
        _ => cells.iter().filter_map(|cell| cell.value(axis)).collect(),
    }
}

/// Each as `NAME=VALUE`.
fn own_values(cells: &[Cell]) -> BTreeSet<String> {
    cells.iter().flat_map(Cell::own_labels).map(|(name, label)| format!("{name}={label}")).collect()
}

fn satisfying<'a>(text: &str, cells: Vec<&'a Cell>, variants: Variants) -> Result<Vec<&'a Cell>, Diagnostic> {
    let fault = |cause: String| Diagnostic::new(format!("cannot evaluate `-E {text}`: {cause}"));
    let mut env = jinja::environment();
    env.set_undefined_behavior(UndefinedBehavior::Strict);
    let expression = env.compile_expression_owned(text.to_owned()).map_err(|error| {
        let fault = fault(jinja::reason(&error));
        if text.contains("{{") { fault.help("an expression needs no `{{ }}`") } else { fault }
    })?;
    let names = expression.undeclared_variables(false).into_iter();
    let names: Vec<_> = names.filter(|name| env.globals().all(|(global, _)| global != name)).sorted().collect();
    let variant_names = cells.iter().flat_map(|cell| cell.axes().chain(&cell.variant)).map(|(name, _)| name.as_str());
    let known: Vec<_> = NAMES.into_iter().chain(variant_names).unique().collect();
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(_) if variants == Variants::Pending => return Ok(cells),
        Some(name) => {
            let fault = fault(format!("`{name}` is not defined")).help(format!("the names are {}", known.join(", ")));
            return Err(fault.suggest(name, known));
        }
        None => {}
    }
    // An id gains its variants' labels.
    if variants == Variants::Pending && names.iter().any(|name| name == "id") {
        return Ok(cells);
    }

    let mut selected = Vec::new();
    for cell in cells {
        let context = Value::from_pairs(names.iter().map(|name| (name.as_str(), value(cell, name))));
        match expression.eval(&context) {
            Ok(result) if result.kind() == minijinja::value::ValueKind::Bool => {
                selected.extend(result.is_true().then_some(cell))
            }
            Ok(result) => return Err(fault(format!("it gives {result:?} for {}, not true or false", cell.id))),
            Err(error) => {
                let fault = fault(format!("{} for {}", jinja::reason(&error), cell.id));
                return Err(match names.iter().find(|name| value(cell, name).is_none()) {
                    Some(name) => fault.help(format!("this cell has no `{name}`: start with `{name} is not none and`")),
                    None => fault,
                });
            }
        }
    }
    Ok(selected)
}
