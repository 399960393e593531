//! taskcat's `$[taskcat_*]` values, as the expressions of a scenario.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::{filled, literal};

/// taskcat takes any word before the first `_`.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\[[A-Za-z]+_([A-Za-z-]+)(?:_([^\]]*))?\]").expect("the pattern is valid"));

/// Converts the parameters of one test.
pub(super) struct Placeholders<'a> {
    project: &'a str,
    test: &'a str,
    /// The items of each parameter, as they are written.
    written: &'a IndexMap<String, Vec<String>>,
    converted: IndexMap<String, String>,
    /// Values drawn at random, so that a parameter which copies another gets the same.
    pub vars: Map<String, Value>,
    /// They look up values before the stack is made.
    pub steps: Vec<Value>,
    pub unconverted: Vec<String>,
}

pub(super) fn is_in(text: &str) -> bool {
    PLACEHOLDER.is_match(text)
}

impl<'a> Placeholders<'a> {
    pub fn new(project: &'a str, test: &'a str, written: &'a IndexMap<String, Vec<String>>) -> Self {
        Self {
            project,
            test,
            written,
            converted: IndexMap::new(),
            vars: Map::new(),
            steps: vec![],
            unconverted: vec![],
        }
    }

    /// The text for a parameter.
    pub fn convert(&mut self, name: &str) -> String {
        if let Some(done) = self.converted.get(name) {
            return done.clone();
        }
        // It ends a circle of parameters that copy each other.
        self.converted.insert(name.into(), String::new());
        let written = self.written[name].join(",");
        let (mut text, mut end) = (String::new(), 0);
        for found in PLACEHOLDER.captures_iter(&written) {
            let (whole, argument) = (found.get_match(), found.get(2).map_or("", |it| it.as_str()));
            text += &literal(&written[end..whole.start()]);
            text += &self.replacement(&found[1].to_lowercase(), argument).unwrap_or_else(|| {
                self.unconverted.push(format!("`{}` in the parameter `{name}`", whole.as_str()));
                // `check` refuses the name, so that the text is never deployed.
                filled(&format!("replace_{}", found[1].replace('-', "_")))
            });
            end = whole.end();
        }
        text += &literal(&written[end..]);
        self.converted.insert(name.into(), text.clone());
        text
    }

    fn replacement(&mut self, word: &str, argument: &str) -> Option<String> {
        let number = argument.trim_end_matches(char::is_alphabetic).parse::<usize>().ok().filter(|it| *it > 0);
        let expression = match (word, argument.to_lowercase().as_str()) {
            ("project", "name") => return Some(literal(self.project)),
            ("test", "name") => return Some(literal(self.test)),
            ("getval", _) => return self.written.contains_key(argument).then(|| self.convert(argument)),
            ("current", "region") => "region".into(),
            ("autobucket", "") => "bucket.name".into(),
            ("getkeypair", "") => "key_name".into(),
            ("genaz" | "getaz", _) => format!("zones[:{}]", number?),
            ("gensingleaz" | "getsingleaz", _) => format!("zones[{}]", number? - 1),
            ("genuuid" | "genguid", "") => self.drawn("uuid()"),
            ("random-string", "") => self.drawn("(random_password(400) | find_all('[a-z]') | join)[:20]"),
            ("random-numbers", "") => self.drawn("(random_password(400) | find_all('[0-9]') | join)[:20]"),
            ("genpass" | "genpassword", kind) => {
                let special = if kind.ends_with('s') { ", special='!#$&*:[=]-_%@+'" } else { "" };
                self.drawn(&format!("random_password({}{special})", number?))
            }
            ("ssm", _) => self.looked_up(argument),
            _ => return None,
        };
        Some(filled(&expression))
    }

    fn drawn(&mut self, expression: &str) -> String {
        let name = format!("random_{}", self.vars.len() + 1);
        self.vars.insert(name.clone(), filled(expression).into());
        name
    }

    fn looked_up(&mut self, parameter: &str) -> String {
        let name = format!("ssm_{}", self.steps.len() + 1);
        self.steps.push(json!({
            "name": literal(&format!("read {parameter}")),
            "env": { "NAME": literal(parameter) },
            "run": r#"aws ssm get-parameter --name "$NAME" --output json"#,
            "capture": { &name: "(stdout | from_json).Parameter.Value" },
        }));
        name
    }
}
