//! YAML joins the lines of any text that is not written under `|`. In a script, that makes one command of two.

use granit_parser::ScalarStyle;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

pub(super) const SCRIPT: &str = "$shakedown::Script";

/// Text that is refused if YAML joined its commands.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(transparent)]
pub struct Script(pub String);

impl<'de> Deserialize<'de> for Script {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        super::wrappers::text_named(SCRIPT, deserializer).map(Self)
    }
}

/// `source` is a scalar as it stands in the file, and `value` what YAML made of it.
pub(super) fn joins_commands(style: ScalarStyle, source: &str, value: &str) -> bool {
    if style.is_literal() || !source.contains('\n') {
        return false;
    }
    let lines: Vec<_> = source.lines().map(str::trim).collect();
    let mut neighbours = lines.windows(2).filter(|pair| !pair[0].is_empty() && !pair[1].is_empty());
    if !style.is_folded() {
        return neighbours.any(|pair| !(style.is_double_quoted() && pair[0].ends_with('\\')));
    }
    // `>` asks for folding, which is how one long command is often written.
    let goes_on = |before: &str, after: &str| before.ends_with(['|', '&', ';']) || after.starts_with(['-', '|', '&']);
    neighbours.any(|pair| value.contains(&pair.join(" ")) && (!goes_on(pair[0], pair[1]) || pair[0].contains(" #")))
}
