//! The order in which set-up makes stacks.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_cloudformation::Links;
use shakedown_input::Diagnostic;

use crate::{Project, Scenario, Scope, Share, Source, StackTemplate};

/// Stacks by name, each with those that it waits for.
pub type Waits = IndexMap<String, BTreeSet<String>>;

impl Scenario {
    /// Orders the stacks that a cell wants by their outputs, their exports and `depends_on`.
    pub fn order_stacks(&self, project: &Project, wanted: &[&str], scope: &Scope) -> Result<Waits, Diagnostic> {
        let declared = |name: &str| self.needs.stacks[name].stacks.iter().filter(|it| wanted.contains(&it.as_str()));
        let mut waits: Waits = wanted.iter().map(|&name| (name.into(), declared(name).cloned().collect())).collect();
        let template = |name: &str| {
            let field = &self.stacks[name].template;
            self.choose_template(project, (field, &field.render(scope).ok()?), scope, None).ok()?.file().cloned()
        };
        let templates =
            wanted.iter().filter(|_| wanted.len() > 1).filter_map(|&it| Some((it, template(it)?))).collect_vec();
        if templates.iter().any(|(_, template)| template.may_import()) {
            let links =
                templates.iter().map(|(name, template)| (*name, self.links(name, template, scope))).collect_vec();
            for ((name, own), (other, theirs)) in links.iter().cartesian_product(&links) {
                // A template may export a name or import it, as a condition decides.
                let Some(export) = own.imports.intersection(&theirs.exports).find(|it| !own.exports.contains(*it))
                else {
                    continue;
                };
                if self.stacks[*name].share != Share::Cell && self.stacks[*other].share == Share::Cell {
                    let message =
                        format!("the shared stack `{name}` imports `{export}` of `{other}`, which goes with its cell");
                    return Err(Diagnostic::new(message).at(&self.stacks[*name].location));
                }
                waits[*name].insert((*other).into());
            }
        }
        self.sorted(waits)
    }

    /// A parameter that is not known yet stands for itself: two that are written alike will have one value.
    fn links(&self, name: &str, template: &StackTemplate, scope: &Scope) -> Links {
        let mut given = BTreeMap::from([("AWS::StackName".into(), format!("the stack {name}"))]);
        for (pseudo, own) in
            [("AWS::Region", "region"), ("AWS::Partition", "partition"), ("AWS::AccountId", "account_id")]
        {
            given.insert(pseudo.into(), scope.get(own).map(ToString::to_string).unwrap_or_default());
        }
        for (key, written) in &self.stacks[name].parameters {
            let known = written.evaluate(scope).ok().filter(|value| value.source != Source::Unknown);
            given.insert(key.clone(), known.map_or_else(|| written.to_string(), |known| known.value.to_string()));
        }
        template.links(given)
    }

    /// Each stack after those that it waits for.
    pub(crate) fn sorted(&self, mut waiting: Waits) -> Result<Waits, Diagnostic> {
        let mut sorted = Waits::new();
        while let Some(ready) = waiting.values().position(|after| after.iter().all(|name| sorted.contains_key(name))) {
            sorted.extend(waiting.shift_remove_index(ready));
        }
        let Some((first, _)) = waiting.first() else { return Ok(sorted) };
        let message = format!("the stacks `{}` wait for each other: a cycle", waiting.keys().join("`, `"));
        Err(Diagnostic::new(message).at(&self.stacks[first].location))
    }
}
