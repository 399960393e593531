//! Evaluates a step's captures and expectations.

use shakedown_input::Located;
use shakedown_journal::{Fault, Secrets};
use shakedown_scenario::{Evaluation, Expr, Scope, Step};
use shakedown_target::{Phase, Problem, Result};

use crate::coverage::Coverage;
use crate::evaluation::evaluation_fault;

/// Output is shown in at most this many lines and bytes.
const TAIL_LINES: usize = 40;
const TAIL_BYTES: usize = 4000;

/// Returns the captures, if every expectation holds.
pub(super) fn judge(step: &Step, mut view: Scope, secrets: &Secrets, coverage: &mut Coverage) -> Result<Scope> {
    let explain = |mut fault: Fault, expr: &Located<Expr>, evaluation: &Evaluation<'_>| {
        if let Some(name) = step.name.as_ref().and_then(|name| name.as_literal()) {
            fault.summary = format!("{name}: {fault}");
        }
        let values = evaluation.values(secrets);
        fault.detail(if values.is_empty() { values } else { format!("where\n{values}") }).at(&expr.location)
    };
    let mut captured = Scope::default();
    for (name, expr) in &step.capture {
        let evaluation = expr.evaluate(&view);
        let unclear = |error| evaluation_fault(format_args!("cannot capture `{name}: {expr}`"), &error);
        view.bind(name, evaluation.result.clone().map_err(|error| explain(unclear(error), expr, &evaluation))?);
        captured.copy(name, &view);
    }
    for expr in &step.expect {
        let evaluation = expr.evaluate(&view);
        let fault = match evaluation.boolean() {
            Ok(true) => {
                evaluation.result.iter().for_each(|held| coverage.confirmed(held));
                continue;
            }
            Ok(false) => Phase::Evaluating.fault(Problem::WrongAnswer, format!("expected `{expr}`")),
            Err(error) => evaluation_fault(format_args!("cannot evaluate `{expr}`"), &error),
        };
        return Err(explain(fault, expr, &evaluation));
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
