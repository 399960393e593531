//! A first suite and its scenarios, made from what a user already has.

mod placeholders;
mod taskcat;
mod template;

use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use shakedown_input::{Diagnostic, read_text, yaml};
use shakedown_scenario::without_dots;

pub const SETTINGS: &str = "\
# Every setting is optional. `shakedown schema settings` lists them all.

# `aws` spends money. `--target aws` chooses it for one run.
target = \"emulated\"
";

/// What the scenarios call the stack under test.
const STACK: &str = "main";

pub struct Starter {
    /// The project's, absolute.
    folder: PathBuf,
    suite: String,
    tests: IndexMap<String, NewTest>,
    pub left_to_do: IndexSet<String>,
}

struct NewTest {
    /// An entry of `dimensions`.
    dimensions: Value,
    scenario: Value,
}

impl Starter {
    /// Reads a template or taskcat's configuration, for a project in `folder`.
    pub fn from_file(source: &Path, folder: &Path) -> Result<Self, Diagnostic> {
        let text = read_text(source)?;
        let root = yaml::parse(&text, source)?;
        let mut starter =
            Self { folder: real(folder), suite: String::new(), tests: IndexMap::new(), left_to_do: IndexSet::new() };
        match ["project", "tests", "general"].iter().any(|key| root.get(key).is_some()) {
            true => taskcat::convert(&mut starter, source, &root).map_err(|fault| fault.quoting(&text))?,
            false => template::convert(&mut starter, source, &text)?,
        }
        Ok(starter)
    }

    pub fn suite_path(&self) -> PathBuf {
        format!("configs/{}.yaml", self.suite).into()
    }

    /// By their paths from the project's folder.
    pub fn files(&self) -> Vec<(PathBuf, String)> {
        let text = |value: &Value| yaml::to_string(value).expect("a JSON value can be written");
        let entries = self.tests.iter().map(|(name, test)| (name, json!({ "dimensions": [test.dimensions] })));
        let suite = json!({ "test-suites": { &self.suite: Value::from_iter(entries) } });
        let scenarios =
            self.tests.iter().map(|(name, test)| (self.folder_of(name).join("scenario.yaml"), text(&test.scenario)));
        [(self.suite_path(), text(&suite))].into_iter().chain(scenarios).collect()
    }

    fn folder_of(&self, test: &str) -> PathBuf {
        ["suites", &self.suite, test].iter().collect()
    }

    /// How a test's scenario names a path.
    fn way_from(&self, test: &str, to: &Path) -> String {
        let way = pathdiff::diff_paths(real(to), self.folder.join(self.folder_of(test)));
        literal(&way.unwrap_or_else(|| to.into()).to_string_lossy())
    }
}

/// Without links, as far as the path exists.
fn real(path: &Path) -> PathBuf {
    let path = std::path::absolute(Path::new(".").join(path)).unwrap_or_else(|_| path.into());
    let resolved = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    without_dots(&path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone()))
}

/// A name for a suite or a test.
fn plain_name(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|it| !it.is_empty()).collect();
    if words.is_empty() { "stack".into() } else { words.join("-") }
}

/// Text that a scenario takes as it is.
fn literal(text: &str) -> String {
    match text.ends_with('{') || ["{{", "{%", "{#"].iter().any(|start| text.contains(start)) {
        true => filled(&json!(text).to_string()),
        false => text.into(),
    }
}

fn filled(expression: &str) -> String {
    format!("{{{{ {expression} }}}}")
}

/// A map without the keys that would say nothing.
fn without_empty(mut map: Value) -> Value {
    let is_empty = |value: &Value| [Value::Null, json!({}), json!([]), json!(false)].contains(value);
    map.as_object_mut().into_iter().for_each(|map| map.retain(|_, value| !is_empty(value)));
    map
}
