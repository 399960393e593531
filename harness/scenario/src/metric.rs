//! An entry of a step's `metrics`.

use schemars::JsonSchema;
use serde::Deserialize;
use shakedown_input::Located;
use shakedown_journal::Better;

use crate::{Data, Expr};

/// A number to record, and perhaps to judge.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    pub value: Located<Expr>,
    #[serde(default)]
    pub unit: String,
    /// `limit` and `tolerance` need it.
    pub better: Option<Better>,
    /// A worse value fails the cell.
    pub limit: Option<Located<Data>>,
    /// How much worse than in the cell's last passing runs the value may be, such as `10%`.
    pub tolerance: Option<Percentage>,
}

impl Metric {
    pub fn is_judged(&self) -> bool {
        self.limit.is_some() || self.tolerance.is_some()
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Percentage(pub f64);

impl TryFrom<String> for Percentage {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let number = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
        number
            .filter(|it| it.is_finite() && *it >= 0.0)
            .map(Self)
            .ok_or(format!("`{text}` is not a percentage such as `10%`"))
    }
}
