//! The forms in which a scenario computes a value, as one.

use shakedown_input::jinja::syntax::{Read, Term};

use crate::random::RANDOM_FUNCTIONS;
use crate::{Data, EvalError, Expr, ParameterValue, Scope, Text, Traced};

#[derive(Clone, Copy)]
pub(super) enum Field<'a> {
    Text(&'a Text),
    Expr(&'a Expr),
    Data(&'a Data),
    Parameter(&'a ParameterValue),
}

impl<'a> From<&'a Expr> for Field<'a> {
    fn from(expr: &'a Expr) -> Self {
        Self::Expr(expr)
    }
}

impl<'a> From<&'a Data> for Field<'a> {
    fn from(data: &'a Data) -> Self {
        Self::Data(data)
    }
}

impl<'a> Field<'a> {
    pub fn evaluate(self, scope: &Scope) -> Result<Traced, EvalError> {
        match self {
            Self::Text(text) => text.evaluate(scope),
            Self::Expr(expr) => expr.evaluate(scope).result,
            Self::Data(data) => data.evaluate(scope),
            Self::Parameter(value) => value.evaluate(scope),
        }
    }

    /// What it reads, and its terms. A text with statements has reads and no terms.
    pub fn parts(self) -> (Vec<Read>, Vec<&'a Term>) {
        let all = |items: &mut dyn Iterator<Item = Self>| {
            let (reads, terms): (Vec<_>, Vec<_>) = items.map(Self::parts).unzip();
            (reads.concat(), terms.concat())
        };
        match self {
            Self::Text(text) | Self::Data(Data::Text(text)) => (text.reads(), text.terms().collect()),
            Self::Expr(expr) => (expr.term.reads(), vec![&expr.term]),
            Self::Data(Data::Expr(expr)) => Self::Expr(expr).parts(),
            Self::Data(Data::Constant(_)) => (vec![], vec![]),
            Self::Data(Data::List(items)) => all(&mut items.iter().map(Self::Data)),
            Self::Data(Data::Map(entries)) => all(&mut entries.values().map(Self::Data)),
            Self::Parameter(value) => all(&mut value.0.iter().map(Self::Text)),
        }
    }
}

impl Data {
    /// Whether it is drawn at random, and so comes out otherwise each time.
    pub fn is_drawn(&self) -> bool {
        Field::Data(self).parts().0.iter().any(|read| RANDOM_FUNCTIONS.contains(&&*read.path[0]))
    }
}
