//! Evaluates a step's captures and expectations.

use shakedown_input::Located;
use shakedown_journal::{Cause, Fault, Secrets};
use shakedown_scenario::{Evaluation, Expr, Scope, Step};
use shakedown_target::Result;

use super::blame;

/// Output is shown in at most this many lines and bytes.
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 4000;

/// Returns the captures, if every expectation holds.
pub(super) fn judge(step: &Step, mut view: Scope, secrets: &Secrets) -> Result<Scope> {
    let refute = |cause, summary: String, expr: &Located<Expr>, evaluation: &Evaluation<'_>| {
        let named = step.name.as_ref().and_then(|name| name.as_literal());
        let summary = named.map_or(summary.clone(), |name| format!("{name}: {summary}"));
        let values = evaluation.values(secrets);
        Fault::new(cause, summary)
            .detail(if values.is_empty() { values } else { format!("where\n{values}") })
            .at(&expr.location)
    };
    let mut captured = Scope::default();
    for (name, expr) in &step.capture {
        let evaluation = expr.evaluate(&view);
        match &evaluation.result {
            Ok(value) => view.set(name, value),
            Err(trouble) => {
                return Err(refute(
                    blame(trouble),
                    format!("cannot capture `{name}: {expr}`: {trouble}"),
                    expr,
                    &evaluation,
                ));
            }
        }
        captured.copy(name, &view);
    }
    for expr in &step.expect {
        let evaluation = expr.evaluate(&view);
        match evaluation.boolean() {
            Ok(true) => {}
            Ok(false) => return Err(refute(Cause::Step, format!("expected `{expr}`"), expr, &evaluation)),
            Err(trouble) => {
                return Err(refute(blame(&trouble), format!("cannot evaluate `{expr}`: {trouble}"), expr, &evaluation));
            }
        }
    }
    Ok(captured)
}

/// The end of an output under a heading, or nothing if it is blank. Secrets go first: half of one would not be found.
pub(super) fn tail(heading: &str, text: &str, secrets: &Secrets) -> String {
    let text = secrets.redact(text[text.floor_char_boundary(text.len().saturating_sub(16 * TAIL_BYTES))..].trim_end());
    let by_lines = text.rmatch_indices('\n').nth(TAIL_LINES - 1).map_or(0, |(at, _)| at + 1);
    let start = by_lines.max(text.ceil_char_boundary(text.len().saturating_sub(TAIL_BYTES)));
    match start {
        _ if text.is_empty() => text,
        0 => format!("{heading}:\n{text}"),
        _ => format!("the end of {heading}:\n{}", &text[start..]),
    }
}
