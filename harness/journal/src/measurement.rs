//! A number that a step recorded.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Measurement {
    /// With the items of the loops around it, as in `latency[64]`. It is unique in its attempt.
    pub name: String,
    pub value: f64,
    pub unit: String,
    pub better: Option<Better>,
    pub limit: Option<f64>,
    /// In percent of the baseline.
    pub tolerance: Option<f64>,
    /// The median of the cell's last passing runs, once there are enough.
    pub baseline: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    Lower,
    Higher,
}

impl Measurement {
    /// A number with its unit, and without the digits that only rounding made.
    pub fn show(&self, number: f64) -> String {
        let rounded: f64 = format!("{number:.9e}").parse().unwrap_or(number);
        format!("{rounded} {}", self.unit).trim_end().into()
    }

    /// By how much its value is worse than `other`.
    fn worse_than(&self, other: f64) -> f64 {
        if self.better == Some(Better::Higher) { other - self.value } else { self.value - other }
    }

    pub fn limit_breached(&self) -> Option<String> {
        let limit = self.limit.filter(|limit| self.worse_than(*limit) > 0.0)?;
        Some(format!("{} is {}, beyond its limit of {}", self.name, self.show(self.value), self.show(limit)))
    }

    pub fn tolerance_breached(&self) -> Option<String> {
        let (tolerance, baseline) = self.tolerance.zip(self.baseline)?;
        // A value just at the tolerance must not fail by rounding.
        (self.worse_than(baseline) > baseline.abs() * (tolerance / 100.0 + 1e-12)).then(|| {
            let (value, baseline) = (self.show(self.value), self.show(baseline));
            format!("{} is {value}, over {tolerance}% worse than its baseline of {baseline}", self.name)
        })
    }

    pub fn lacks_a_baseline(&self) -> bool {
        self.tolerance.is_some() && self.baseline.is_none()
    }
}
