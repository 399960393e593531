//! Refuses flags that name nothing in the run. They would be ignored, and the run would test something else.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use shakedown_check::Scenarios;
use shakedown_engine::StackKey;
use shakedown_input::Diagnostic;
use shakedown_scenario::Scenario;
use shakedown_suite::Cell;

use super::Launch;
use crate::refusal::{Refusal, Result};

impl Launch {
    /// `suite` has all the cells, so that one command line serves for any selection of them.
    pub fn refuse_unused_flags(&self, suite: &[Cell], selected: &[Cell], scenarios: &Scenarios) -> Result<()> {
        let options = &self.options;
        if let Some(name) = options.stack.iter().map(|(name, _)| name).duplicates().next() {
            return Err(Refusal::new(format!("`--stack {name}=...` is given twice")));
        }
        if !options.stack.is_empty() {
            let load = |cell: &Cell| Scenario::load(&self.project, cell).ok().map(Arc::new);
            let tests = suite.iter().unique_by(|cell| &cell.test);
            let all = tests.filter_map(|cell| scenarios.get(&cell.test).cloned().or_else(|| load(cell)));
            let mut known: BTreeSet<_> =
                all.flat_map(|scenario| scenario.stacks.keys().cloned().collect_vec()).collect();
            known.extend([StackKey::Vpc, StackKey::Bucket].map(|key| key.to_string()));
            if let Some((name, _)) = options.stack.iter().find(|(name, _)| !known.contains(name)) {
                let unknown = Diagnostic::new(format!("`--stack {name}=...`: no scenario has a stack `{name}`"));
                return Err(unknown.suggest(name, &known).into());
            }
        }
        let is_known = |region: &str| {
            self.project.facts.is_region(region) || suite.iter().any(|cell| cell.place.regions().contains(&region))
        };
        if let Some(region) = options.credential.iter().map(|it| &it.region).find(|region| !is_known(region)) {
            let unknown = Diagnostic::new(format!("`--credential {region},...`: there is no region `{region}`"));
            return Err(unknown.suggest(region, self.project.facts.regions()).into());
        }
        let takes_a_cluster =
            |cell: &Cell| scenarios.get(&cell.test).is_none_or(|it| it.needs.cluster || it.external.is_some());
        match options.cluster.is_some() && !selected.iter().any(takes_a_cluster) {
            true => Err(Refusal::new("`--cluster` is given, but no selected cell has a cluster")),
            false => Ok(()),
        }
    }
}
