//! A template's parameter, and the values that CloudFormation takes for it.

use std::sync::OnceLock;

use fancy_regex::Regex;
use itertools::Itertools;
use shakedown_input::Location;
use shakedown_input::yaml::{Content, Node};

/// How the ids of each type begin.
const ID_STARTS: [(&str, &str); 6] = [
    ("AWS::EC2::Image::Id", "ami-"),
    ("AWS::EC2::Instance::Id", "i-"),
    ("AWS::EC2::SecurityGroup::Id", "sg-"),
    ("AWS::EC2::Subnet::Id", "subnet-"),
    ("AWS::EC2::Volume::Id", "vol-"),
    ("AWS::EC2::VPC::Id", "vpc-"),
];
/// These mean something else in Rust's patterns than in Java's, which CloudFormation uses.
const READ_OTHERWISE: [&str; 5] = ["--", "~~", r"\<", r"\>", "[:"];

#[derive(Clone, Debug)]
pub struct Parameter {
    pub location: Location,
    /// The text as typed. Without one, the parameter must be given.
    pub default: Option<String>,
    /// Such as `String` or `List<Number>`.
    pub type_name: String,
    /// Whether the value is a secret.
    pub no_echo: bool,
    /// Empty if any value will do. YAML's `Yes` is there as `true` too.
    pub allowed_values: Vec<String>,
    pub min_length: Option<f64>,
    pub max_length: Option<f64>,
    pub min_value: Option<f64>,
    max_value: Option<f64>,
    pattern: Option<String>,
    compiled: OnceLock<Option<Regex>>,
}

impl Parameter {
    pub(crate) fn read(location: Location, body: &Node) -> Self {
        let text = |key| body.get(key).and_then(Node::as_str);
        let number = |key| text(key).and_then(|text| text.parse().ok());
        let allowed = body.get("AllowedValues").map(Node::items).unwrap_or_default();
        let spellings = allowed.iter().flat_map(|value| [boolean(value), value.text()]).flatten();
        Self {
            location,
            type_name: text("Type").unwrap_or_default().into(),
            default: body.get("Default").map(|default| default.text().unwrap_or_default().into()),
            no_echo: text("NoEcho").is_some_and(|is| is.eq_ignore_ascii_case("true")),
            allowed_values: spellings.unique().map(str::to_owned).collect(),
            min_length: number("MinLength"),
            max_length: number("MaxLength"),
            min_value: number("MinValue"),
            max_value: number("MaxValue"),
            pattern: text("AllowedPattern").map(str::to_owned),
            compiled: OnceLock::new(),
        }
    }

    pub fn is_list(&self) -> bool {
        self.type_name == "CommaDelimitedList" || self.type_name.starts_with("List<")
    }

    /// Of its value, or of each item of a list.
    pub fn item_type(&self) -> &str {
        let inner = self.type_name.strip_prefix("List<").and_then(|rest| rest.strip_suffix('>'));
        inner.unwrap_or(if self.is_list() { "String" } else { &self.type_name })
    }

    /// What the value should be and is not, as in "a number".
    pub fn breach(&self, value: &str) -> Option<String> {
        // A rule of a list of texts may be written for the whole of it.
        let whole = self.breach_of_item(value);
        match self.is_list() && (whole.is_some() || self.item_type() != "String") {
            true => value.split(',').find_map(|item| self.breach_of_item(item.trim())),
            false => whole,
        }
    }

    fn breach_of_item(&self, value: &str) -> Option<String> {
        let kind = self.item_type();
        let number = value.trim().parse::<f64>().ok().filter(|number| number.is_finite() && kind == "Number");
        let length = (self.type_name == "String").then(|| value.chars().count() as f64);
        let is_it = |allowed: &String| allowed == value || number.is_some() && allowed.parse().ok() == number;
        let below = |found: Option<f64>, least: Option<f64>| least.filter(|least| found.is_some_and(|it| it < *least));
        let above = |found: Option<f64>, most: Option<f64>| most.filter(|most| found.is_some_and(|it| it > *most));
        let id_start = ID_STARTS.iter().find(|(name, start)| *name == kind && !value.starts_with(start));
        [
            (kind == "Number" && number.is_none()).then(|| "a number".into()),
            id_start.map(|(_, start)| format!("an id that begins with `{start}`")),
            (!self.allowed_values.is_empty() && !self.allowed_values.iter().any(is_it))
                .then(|| format!("one of {}", self.allowed_values.join(", "))),
            below(number, self.min_value).map(|least| format!("at least {least}")),
            above(number, self.max_value).map(|most| format!("at most {most}")),
            below(length, self.min_length).map(|least| format!("at least {least} characters long")),
            above(length, self.max_length).map(|most| format!("at most {most} characters long")),
            self.pattern
                .as_ref()
                .filter(|_| kind == "String" && self.defies_pattern(value))
                .map(|it| format!("a match of {it}")),
        ]
        .into_iter()
        .flatten()
        .next()
    }

    /// A pattern that cannot be read here as CloudFormation would is left to it.
    fn defies_pattern(&self, value: &str) -> bool {
        let compile = || {
            let pattern = self.pattern.as_ref().filter(|it| !READ_OTHERWISE.iter().any(|signs| it.contains(signs)))?;
            Regex::new(&format!("^(?:{pattern})$")).ok()
        };
        self.compiled.get_or_init(compile).as_ref().is_some_and(|regex| matches!(regex.is_match(value), Ok(false)))
    }
}

/// CloudFormation reads YAML 1.1, in which these words without quotes are booleans.
fn boolean(node: &Node) -> Option<&'static str> {
    let Content::Scalar { text, plain: true, .. } = &node.content else { return None };
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some("true"),
        "false" | "no" | "off" => Some("false"),
        _ => None,
    }
}
