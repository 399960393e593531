//! What a scenario says of a cell by the suite's values alone: whether it applies, and how large it gets.

use std::collections::BTreeMap;
use std::fmt;

use shakedown_input::{Diagnostic, Located};
use shakedown_journal::TargetKind;
use shakedown_suite::Cell;

use crate::{EvalError, Expr, Project, Scenario, Scope};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Applies {
    Yes,
    /// With the reason.
    No(String),
    /// It would apply on a target that has more.
    NotOnThisTarget(String),
}

impl Project {
    pub(crate) fn cell_scope(&self, cell: &Cell, target: TargetKind) -> Scope {
        Scope::of_cell(cell, cell.place.regions().first().unwrap_or(&""), target, self)
    }
}

impl Scenario {
    pub fn applies(&self, project: &Project, cell: &Cell, target: TargetKind) -> Result<Applies, Diagnostic> {
        let Some(requires) = &self.requires else { return Ok(Applies::Yes) };
        let on = |target| holds(requires, &project.cell_scope(cell, target));
        if on(target)? {
            return Ok(Applies::Yes);
        }
        let (reason, mut is_lacking) = (format!("the scenario requires {requires}"), false);
        for richer in richer_than(target) {
            is_lacking |= on(*richer)?;
        }
        Ok(if is_lacking { Applies::NotOnThisTarget(reason) } else { Applies::No(reason) })
    }

    /// The most instances that the cell runs at once, by type, if the scenario or the settings say.
    pub fn peak(
        &self,
        project: &Project,
        cell: &Cell,
        target: TargetKind,
    ) -> Result<Option<BTreeMap<String, u32>>, Diagnostic> {
        let Some(peak) = &self.peak_instances else { return Ok(None) };
        let scope = project.cell_scope(cell, target);
        let wrong = |why: &dyn fmt::Display| Diagnostic::new(format!("bad `peak_instances`: {why}")).at(&peak.location);
        let reserved = cell.place.reservation().and_then(|request| request.parts.first());
        let own = cell.instance.as_deref().or(reserved.map(|part| &*part.instance_type)).unwrap_or("unknown");
        let mut counts = BTreeMap::<String, u32>::new();
        for (instance, count) in &peak.0 {
            let instance = instance.as_ref().map_or(Ok(own.to_owned()), |text| text.render(&scope));
            let count = count.evaluate(&scope).map_err(|error| wrong(&error))?;
            let count = count
                .value
                .to_string()
                .parse::<u16>()
                .map_err(|_| wrong(&format!("`{}` is not a count", count.value)))?;
            *counts.entry(instance.map_err(|error| wrong(&error))?).or_default() += u32::from(count);
        }
        Ok(Some(counts))
    }
}

/// The value of a condition that must have one.
pub fn holds(condition: &Located<Expr>, scope: &Scope) -> Result<bool, Diagnostic> {
    condition.evaluate(scope).boolean().map_err(cannot_evaluate(condition))
}

/// Whether the target may be the reason why a condition is false.
pub fn may_hold_elsewhere(condition: &Expr, scope: &Scope, target: TargetKind) -> bool {
    richer_than(target).iter().any(|richer| condition.evaluate(&scope.on(*richer)).decision() != Ok(Some(false)))
}

fn richer_than(target: TargetKind) -> &'static [TargetKind] {
    match target {
        TargetKind::Local => &[TargetKind::Emulated, TargetKind::Aws],
        TargetKind::Emulated => &[TargetKind::Aws],
        TargetKind::Aws => &[],
    }
}

pub(crate) fn cannot_evaluate(condition: &Located<Expr>) -> impl Fn(EvalError) -> Diagnostic {
    move |error| Diagnostic::new(format!("cannot evaluate `{condition}`: {error}")).at(&condition.location)
}
