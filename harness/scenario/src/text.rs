//! Fields in which `{{ }}` is filled in.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use indexmap::IndexMap;
use minijinja::Value;
use minijinja::machinery::{ast, parse};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use shakedown_input::{Period, jinja};

use crate::expression::refuse_unknown_filters;
use crate::filters::ENVIRONMENT;
use crate::guard::Path;
use crate::{Expr, Scope, Trouble, to_value};

/// Text as it was typed, with Jinja in it.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Text {
    source: String,
    paths: Vec<Path>,
}

impl Text {
    pub fn render(&self, scope: &Scope) -> Result<String, Trouble> {
        match self.as_literal() {
            Some(text) => Ok(text.to_owned()),
            None => ENVIRONMENT.render_str(&self.source, scope.to_value()).map_err(|error| {
                Trouble::Unfit(format!("cannot fill in `{}`: {}", self.source.trim(), jinja::reason(&error)))
            }),
        }
    }

    /// The text, if it has no Jinja.
    pub fn as_literal(&self) -> Option<&str> {
        (!self.source.contains("{{") && !self.source.contains("{%")).then_some(&self.source)
    }

    pub(crate) fn paths(&self) -> &[Path] {
        &self.paths
    }

    /// Whether it may cope with a name that is not defined.
    pub(crate) fn asks(&self) -> bool {
        self.source.contains("default") || self.source.contains("defined")
    }
}

impl TryFrom<String> for Text {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        let mut text = Self { source, paths: vec![] };
        if text.as_literal().is_none() {
            refuse_unknown_filters(&text.source, false)?;
            let template = ENVIRONMENT.template_from_str(&text.source).map_err(|error| jinja::reason(&error))?;
            let names = template.undeclared_variables(true);
            text.paths = names.iter().map(|name| name.split('.').map(str::to_owned).collect()).collect();
            text.paths.sort();
        }
        Ok(text)
    }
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

/// A length of time such as `10s` or `13m`, in which `{{ }}` is filled in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "String")]
pub struct Wait(pub(crate) Text);

impl Wait {
    pub fn evaluate(&self, scope: &Scope) -> Result<Duration, Trouble> {
        let period = self.0.render(scope)?.parse::<Period>();
        period.map(Into::into).map_err(|fault| Trouble::Unsound(fault.message))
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
#[serde(try_from = "serde_json::Value")]
#[schemars(with = "serde_json::Value")]
pub enum Data {
    Constant(Value),
    Text(Text),
    Expr(Box<Expr>),
    List(Vec<Data>),
    Map(IndexMap<String, Data>),
}

impl Data {
    pub fn evaluate(&self, scope: &Scope) -> Result<Value, Trouble> {
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Text(text) => text.render(scope)?.into(),
            Self::Expr(expr) => expr.evaluate(scope).result?,
            Self::List(items) => items.iter().map(|item| item.evaluate(scope)).collect::<Result<Vec<_>, _>>()?.into(),
            Self::Map(entries) => {
                let entries = entries.iter().map(|(key, value)| Ok((key, value.evaluate(scope)?)));
                Value::from_pairs(entries.collect::<Result<Vec<_>, _>>()?)
            }
        })
    }
}

impl TryFrom<serde_json::Value> for Data {
    type Error = String;

    fn try_from(json: serde_json::Value) -> Result<Self, String> {
        use serde_json::Value::{Array, Object, String as Str};
        Ok(match json {
            Array(items) => Self::List(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?),
            Object(entries) => {
                let entries = entries.into_iter().map(|(key, value)| Ok((key, value.try_into()?)));
                Self::Map(entries.collect::<Result<_, String>>()?)
            }
            Str(source) => {
                let text = Text::try_from(source)?;
                if let Ok(ast::Stmt::Template(template)) = parse(text.source.trim(), "", ENVIRONMENT.syntax().clone())
                    && let [ast::Stmt::EmitExpr(only)] = &template.children[..]
                {
                    return Ok(Self::Expr(Expr::of(&text.source, &only.expr)?.into()));
                }
                Self::Text(text)
            }
            constant => Self::Constant(to_value(constant)),
        })
    }
}
