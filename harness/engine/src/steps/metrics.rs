//! Takes a step's numbers, and judges them.

use shakedown_input::{Located, Location};
use shakedown_journal::{Fault, Measurement};
use shakedown_scenario::{EvalError, Source, Step, Traced};
use shakedown_target::{Phase, Problem, Result};

use super::{Frame, StepRunner};
use crate::evaluation::evaluation_fault;

impl StepRunner<'_> {
    /// Records each, even after one that fails.
    pub(super) fn measure(&mut self, step: &Located<Step>, frame: &Frame) -> Result<()> {
        if step.metrics.is_empty() {
            return Ok(());
        }
        let (attempt, view, mut faults) = (self.attempt, self.view(frame), vec![]);
        let accepts = attempt.engine.journal.with_run(|run| run.info.policy.accepts_metrics);
        for (key, metric) in &step.metrics {
            let name = self
                .recorder
                .new_metric_name(frame.items.iter().fold(key.clone(), |name, item| format!("{name}[{item}]")));
            let limit = metric.limit.as_ref().map(|limit| number(&name, limit.evaluate(&view), &limit.location));
            let measurement = Measurement {
                value: number(&name, metric.value.evaluate(&view).result, &metric.value.location)?,
                unit: metric.unit.clone(),
                better: metric.better,
                limit: limit.transpose()?,
                tolerance: metric.tolerance.map(|percentage| percentage.0),
                baseline: attempt.baseline(&name, &metric.unit),
                name,
            };
            let failed = |summary| Phase::Evaluating.fault(Problem::WrongAnswer, summary).at(&metric.value.location);
            let drifted = measurement.tolerance_breached().filter(|_| !accepts).map(failed);
            let help = "help: if this is the new level, run the cell with `--accept-metrics`";
            faults.extend(measurement.limit_breached().map(failed).or(drifted.map(|fault| fault.detail(help))));
            self.recorder.add_metric(measurement);
        }
        faults.into_iter().reduce(Fault::and).map_or(Ok(()), Err)
    }
}

fn number(metric: &str, evaluated: Result<Traced, EvalError>, at: &Location) -> Result<f64> {
    let parse = |Traced { value, source, .. }| {
        let text = value.to_string();
        let wrong = if source >= Source::Output { EvalError::BadValue } else { EvalError::BadScenario };
        let not_a_number = || wrong(format!("`{}` is not a number", text.trim().lines().next().unwrap_or_default()));
        text.trim().parse::<f64>().ok().filter(|number| number.is_finite()).ok_or_else(not_a_number)
    };
    evaluated
        .and_then(parse)
        .map_err(|error| evaluation_fault(format_args!("cannot measure `{metric}`"), &error).at(at))
}
