//! Evaluates a scenario's fields, and gives a fault where that cannot be done.

use std::time::Duration;

use shakedown_input::Located;
use shakedown_journal::Fault;
use shakedown_scenario::{EvalError, Scope, Text, Wait};
use shakedown_target::{Phase, Problem, Result};

pub(crate) fn render(text: &Located<Text>, scope: &Scope) -> Result<String> {
    text.render(scope).map_err(|error| evaluation_fault("", &error).at(&text.location))
}

pub(crate) fn duration(wait: &Wait, scope: &Scope) -> Result<Duration> {
    wait.evaluate(scope).map_err(|error| evaluation_fault("", &error))
}

/// "WHAT: ERROR", or the error alone.
pub(crate) fn evaluation_fault(what: impl std::fmt::Display, error: &EvalError) -> Fault {
    let problem = match error {
        EvalError::BadScenario(_) => Problem::BadScenario,
        EvalError::BadValue(_) => Problem::WrongAnswer,
    };
    Phase::Evaluating.fault(problem, format!("{what}: {error}").trim_start_matches(": "))
}

/// For a field that is called `what` and stands at `field`.
pub(crate) fn cannot_evaluate<T>(what: impl std::fmt::Display, field: &Located<T>) -> impl Fn(EvalError) -> Fault {
    move |error| evaluation_fault(format_args!("cannot evaluate `{what}`"), &error).at(&field.location)
}
