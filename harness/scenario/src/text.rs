//! Fields in which `{{ }}` is filled in.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use minijinja::Value;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use shakedown_input::jinja::syntax::{Read, Segment, TAKE_MISSING, Term, Words, refuse_unknown_filters, segments};
use shakedown_input::yaml::{self, AsTyped};
use shakedown_input::{OneOrMany, Period, jinja};

use crate::expression::{ENVIRONMENT, Lists, is_about_content, print, refuse_bad_patterns};
use crate::{EvalError, Expr, Scope, Source, Traced, as_typed};

/// Text as it was typed, with Jinja in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Text {
    source: String,
    form: Form,
}

#[derive(Clone, Debug)]
enum Form {
    Literal,
    Segments(Vec<Segment>),
    /// It has statements such as `{% for %}`, so minijinja renders it.
    Template(Vec<Read>),
}

impl Text {
    pub fn render(&self, scope: &Scope) -> Result<String, EvalError> {
        self.evaluate(scope).map(|text| text.value.to_string())
    }

    pub(crate) fn evaluate(&self, scope: &Scope) -> Result<Traced, EvalError> {
        self.fill(scope, Lists::InBrackets)
    }

    fn fill(&self, scope: &Scope, lists: Lists) -> Result<Traced, EvalError> {
        let filled = match &self.form {
            Form::Literal => Ok(Value::from(&self.source).into()),
            Form::Segments(segments) => {
                let fill = |segment: &Segment| match segment {
                    Segment::Plain(text) => Ok(Value::from(text).into()),
                    Segment::Filled(term) => print(term, scope, lists),
                };
                segments.iter().map(fill).collect::<Result<Vec<_>, _>>().map(|parts| Traced {
                    value: parts.iter().map(|part| part.value.to_string()).collect::<String>().into(),
                    ..Traced::of_all(&parts)
                })
            }
            Form::Template(reads) => self.render_template(reads, scope),
        };
        filled.map_err(|error| error.reworded(|reason| format!("cannot fill in `{}`: {reason}", self.source.trim())))
    }

    fn render_template(&self, reads: &[Read], scope: &Scope) -> Result<Traced, EvalError> {
        let read: Vec<_> = reads.iter().filter_map(|read| scope.read(&read.path[0]).ok()).collect();
        let all = Traced::of_all(&read);
        match ENVIRONMENT.render_str(&self.source, scope.to_context(Default::default())) {
            Ok(text) => Ok(Traced { value: text.into(), ..all.of_one_kind() }),
            Err(_) if all.source == Source::Unknown => Ok(all.standing_for(None)),
            Err(error) if is_about_content(&error) => Err(all.source.wrong_content(jinja::reason(&error))),
            Err(error) => Err(all.source.wrong_kind(jinja::reason(&error))),
        }
    }

    /// The text, if it has no Jinja.
    pub fn as_literal(&self) -> Option<&str> {
        matches!(self.form, Form::Literal).then_some(&self.source)
    }

    pub(crate) fn reads(&self) -> Vec<Read> {
        match &self.form {
            Form::Template(reads) => reads.clone(),
            _ => self.terms().flat_map(Term::reads).collect(),
        }
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = &Term> {
        let segments = if let Form::Segments(segments) = &self.form { &segments[..] } else { &[] };
        segments.iter().filter_map(|segment| if let Segment::Filled(term) = segment { Some(term) } else { None })
    }
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if !source.contains("{{") && !source.contains("{%") {
            return Ok(Self { source, form: Form::Literal });
        }
        let form = match segments(&ENVIRONMENT, &source)? {
            Some(segments) => Form::Segments(segments),
            None => Form::Template(template_reads(&source)?),
        };
        let text = Self { source, form };
        text.terms().try_for_each(refuse_bad_patterns)?;
        Ok(text)
    }
}

fn template_reads(source: &str) -> Result<Vec<Read>, String> {
    refuse_unknown_filters(&ENVIRONMENT, source)?;
    let template = ENVIRONMENT.template_from_str(source).map_err(|error| jinja::reason(&error))?;
    let words = Words::of(source);
    let mut reads = vec![];
    for dotted in std::collections::BTreeSet::from_iter(template.undeclared_variables(true)) {
        // minijinja reports a method as it does a key.
        let keys = dotted.split('.').enumerate();
        let keys =
            keys.take_while(|(position, key)| *position == 0 || !["get", "items", "keys", "values"].contains(key));
        let path: Vec<_> = keys.map(|(_, key)| key.to_owned()).collect();
        // It does not report the key of `stacks["a-b"]`, which may be any of the quoted texts.
        if let [name] = &path[..] {
            reads.extend(words.texts.iter().map(|key| Read { path: vec![name.clone(), key.clone()], optional: true }));
        }
        reads.push(Read { path, optional: words.has_any(&TAKE_MISSING) });
    }
    Ok(reads)
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "description": "Text in which {{ }} is filled in.", "type": ["string", "number", "boolean"] })
    }
}

/// The value of a stack's parameter. A list, written out or from `{{ }}`, is joined by commas.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ParameterValue(pub(crate) OneOrMany<Text>);

impl ParameterValue {
    pub fn evaluate(&self, scope: &Scope) -> Result<Traced, EvalError> {
        let items = self.0.iter().map(|text| text.fill(scope, Lists::JoinedByCommas)).collect::<Result<Vec<_>, _>>()?;
        Ok(Traced { value: items.iter().map(|item| &item.value).join(",").into(), ..Traced::of_all(&items) })
    }
}

impl fmt::Display for ParameterValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().format(",").fmt(f)
    }
}

/// A length of time such as `10s` or `13m`, in which `{{ }}` is filled in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "String")]
pub struct Wait(pub(crate) Text);

impl Wait {
    pub fn evaluate(&self, scope: &Scope) -> Result<Duration, EvalError> {
        let period = self.0.render(scope)?.parse::<Period>();
        period.map(Into::into).map_err(|fault| EvalError::BadScenario(fault.message))
    }
}

impl TryFrom<Text> for Wait {
    type Error = String;

    fn try_from(text: Text) -> Result<Self, String> {
        text.as_literal().map(str::parse::<Period>).transpose().map_err(|fault| fault.message)?;
        Ok(Self(text))
    }
}

/// Any YAML value, with Jinja in its texts. A text that is just one `{{ }}` keeps its value's type.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "AsTyped")]
#[schemars(with = "serde_json::Value")]
pub enum Data {
    Constant(Value),
    Text(Text),
    Expr(Box<Expr>),
    List(Vec<Data>),
    Map(IndexMap<String, Data>),
}

impl Data {
    /// The texts in a list that have no Jinja.
    pub fn literals(&self) -> impl Iterator<Item = &str> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        items.iter().filter_map(|item| if let Self::Text(text) = item { text.as_literal() } else { None })
    }

    pub fn evaluate(&self, scope: &Scope) -> Result<Traced, EvalError> {
        let all = |items: &mut dyn Iterator<Item = &Self>| {
            items.map(|item| item.evaluate(scope)).collect::<Result<Vec<_>, _>>()
        };
        let values = |parts: &[Traced]| parts.iter().map(|part| part.value.clone()).collect::<Vec<_>>();
        Ok(match self {
            Self::Constant(value) => value.clone().into(),
            Self::Text(text) => text.evaluate(scope)?,
            Self::Expr(expr) => expr.evaluate(scope).result?,
            Self::List(items) => {
                let items = all(&mut items.iter())?;
                Traced { value: values(&items).into(), ..Traced::of_all(&items) }
            }
            Self::Map(entries) => {
                let parts = all(&mut entries.values())?;
                Traced { value: Value::from_pairs(entries.keys().zip(values(&parts))), ..Traced::of_all(&parts) }
            }
        })
    }
}

impl TryFrom<AsTyped> for Data {
    type Error = String;

    fn try_from(AsTyped(json): AsTyped) -> Result<Self, String> {
        use serde_json::Value::{Array, Object, String as Str};
        let inner = |json| Self::try_from(AsTyped(json));
        let spelled = yaml::spelling(&json).is_some();
        Ok(match json {
            Array(items) => Self::List(items.into_iter().map(inner).collect::<Result<_, _>>()?),
            Object(entries) if !spelled => {
                let entries = entries.into_iter().map(|(key, value)| Ok((key, inner(value)?)));
                Self::Map(entries.collect::<Result<_, String>>()?)
            }
            Str(source) if source.contains("{{") => match Expr::in_braces(&source)? {
                Some(expr) => Self::Expr(expr.into()),
                None => Self::Text(source.try_into()?),
            },
            Str(source) => Self::Text(source.try_into()?),
            constant => Self::Constant(as_typed(&constant)),
        })
    }
}
