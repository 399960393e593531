//! The static pass: one walk through a scenario, in the order of a run, with `Unknown` for what only a run can know.
//!
//! When a scenario is loaded, the walk checks its names and finds its needs. For a cell, it evaluates what is known.

mod field;
mod files;
mod names;
mod stacks;
mod stand_ins;
mod steps;

use std::collections::BTreeSet;

use itertools::Itertools;
use shakedown_input::jinja::Rendered;
use shakedown_input::yaml::Node;
use shakedown_input::{Diagnostic, Located, Location};
use shakedown_journal::TargetKind;
use shakedown_suite::Cell;
use shakedown_target::NodeGroup;

use self::field::Field;
use self::names::NameCheck;
pub use self::stacks::Deployment;
use crate::conditions::cannot_evaluate;
use crate::scope::{CELL_NAMES, SET_UP_NAMES};
use crate::{Applies, Expr, Needs, PLACEHOLDER, Project, Scenario, Scope, Source, Traced, to_value};

/// What only the `[external]` commands see.
const EXTERNAL_NAMES: [&str; 9] = [
    "suite_file",
    "key_path",
    "output_dir",
    "suffix",
    "stack_names",
    "variant",
    "test",
    "global_build_number",
    "keep_failed",
];
/// For one cell, step files are followed until this many steps have been seen. They can multiply at each level.
const MAX_STEPS_FOLLOWED: usize = 20_000;

/// What a scenario will do for one cell, as far as that is known before anything is created.
#[derive(Debug, Default)]
pub struct Rehearsal {
    pub problems: Vec<Diagnostic>,
    /// Each creation and update of a stack, in order.
    pub deployments: Vec<Deployment>,
    /// The cluster configurations, at creation and after each update, with placeholders in them.
    pub configs: Vec<(Rendered, Node)>,
}

impl Rehearsal {
    /// The groups of nodes of each cluster configuration.
    pub fn node_groups(&self, project: &Project) -> impl Iterator<Item = Vec<NodeGroup>> {
        self.configs.iter().map(|(_, config)| project.cluster_format.node_groups(&config.to_json()))
    }

    /// Every type that its clusters and its stacks' instances are known to have.
    pub fn instance_types(&self, project: &Project) -> BTreeSet<String> {
        let of_clusters = self.node_groups(project).flatten().flat_map(|group| group.instance_types);
        let of_stacks = self.deployments.iter().flat_map(Deployment::instance_types);
        of_clusters.chain(of_stacks.map(str::to_owned)).filter(|name| !name.contains(PLACEHOLDER)).collect()
    }
}

/// Finds what the scenario needs, and the names in it that could never have a value.
pub(crate) fn check_names(scenario: &Scenario, project: &Project) -> (Needs, Vec<Diagnostic>) {
    let mut pass = Pass::new(scenario, project, Purpose::Names(NameCheck::new(scenario, project).into()));
    pass.bind_unknown(CELL_NAMES);
    for name in &scenario.axes {
        pass.define(name, &Location::new(scenario.folder.join("scenario.yaml"), 1, 1), Traced::unknown());
    }
    for (name, values) in &scenario.variants {
        pass.define(name, &values.location, Traced::unknown());
    }
    pass.walk();
    let Purpose::Names(names) = pass.purpose else { unreachable!("a pass keeps its purpose") };
    let (needs, problems) = names.finish();
    (needs, [problems, pass.found.problems].concat())
}

impl Scenario {
    /// Evaluates what can be for a cell whose variants are applied.
    pub fn rehearse(&self, project: &Project, cell: &Cell, target: TargetKind) -> Rehearsal {
        let mut pass = Pass::new(self, project, Purpose::Cell(cell, target));
        let applies = self.applies(project, cell, target).and_then(|applies| match applies {
            Applies::Yes => self.peak(project, cell, target).map(|_| true),
            _ => Ok(false),
        });
        if pass.take(applies) == Some(true) {
            pass.scope = project.cell_scope(cell, target);
            pass.scope.make_chance_unknown();
            pass.walk();
        }
        // A step file has its mistakes at each use.
        Rehearsal { problems: pass.found.problems.into_iter().unique().collect(), ..pass.found }
    }
}

enum Purpose<'a> {
    Names(Box<NameCheck<'a>>),
    Cell(&'a Cell, TargetKind),
}

struct Pass<'a> {
    scenario: &'a Scenario,
    project: &'a Project,
    purpose: Purpose<'a>,
    /// Every name that may have a value at this place.
    scope: Scope,
    /// The scope when set-up ended, which step files see.
    after_set_up: Scope,
    /// Whether a run surely gets to this place. Only then does what fails here count.
    is_sure: bool,
    /// The configuration and the variables that the cluster may have by now.
    cluster: Option<(String, Scope)>,
    surely_has_cluster: bool,
    after_a_command: bool,
    steps_seen: usize,
    found: Rehearsal,
}

impl<'a> Pass<'a> {
    fn new(scenario: &'a Scenario, project: &'a Project, purpose: Purpose<'a>) -> Self {
        let (scope, after_set_up, cluster, surely_has_cluster, after_a_command, steps_seen, found) = Default::default();
        Self {
            scenario,
            project,
            purpose,
            scope,
            after_set_up,
            is_sure: true,
            cluster,
            surely_has_cluster,
            after_a_command,
            steps_seen,
            found,
        }
    }

    fn walk(&mut self) {
        let scenario = self.scenario;
        self.set_up();
        self.after_set_up = self.scope.clone();
        self.steps(&scenario.steps);
        self.check(|names, _| names.refuse_unread(|_| true));
        for steps in [&scenario.on_failure, &scenario.finally] {
            self.surely_has_cluster = false;
            self.scope.forget_output();
            self.steps(steps);
        }
        self.check(|names, _| names.refuse_unread(|_| true));
        if let Some(external) = &scenario.external {
            self.bind_unknown(EXTERNAL_NAMES);
            for command in [&external.command].into_iter().chain(&external.variants_command) {
                self.read(Field::Data(command), &command.location);
            }
        }
    }

    fn set_up(&mut self) {
        let scenario = self.scenario;
        scenario.requires.iter().for_each(|requires| drop(self.read(Field::Expr(requires), &requires.location)));
        if let Some(peak) = &scenario.peak_instances {
            for (instance, count) in &peak.0 {
                instance.iter().for_each(|instance| drop(self.read(Field::Text(instance), &peak.location)));
                self.read(Field::Data(count), &peak.location);
            }
        }
        self.bind_site_facts();
        for (name, data) in &scenario.vars {
            let value = self.value_of(name, data);
            self.define(name, &data.location, value);
        }
        self.files_of_set_up();
        let stacks = scenario.stacks.iter().filter(|(name, _)| !scenario.made_by_steps.contains(*name));
        let stacks: Vec<_> = stacks.map(|(name, stack)| (name.as_str(), self.is_wanted(stack))).collect();
        self.bind_unknown(SET_UP_NAMES);
        if let Purpose::Cell(..) = self.purpose {
            self.scope.bind("network", Traced::new(self.project.network_stand_in().to_map().value, Source::Unknown));
        }
        self.stacks_of_set_up(&stacks);
        for (name, hops) in &scenario.nodes {
            self.check(|names, _| names.named_node(name, hops));
            hops.iter().for_each(|hop| drop(self.value(Field::Text(hop), &hop.location)));
        }
        scenario.cluster.iter().for_each(|cluster| self.create_cluster(cluster));
    }

    fn bind_site_facts(&mut self) {
        let (facts, region) = match self.purpose {
            Purpose::Names(_) => Default::default(),
            Purpose::Cell(cell, target) => {
                (stand_ins::site_facts(self.project, cell, target), stand_ins::region_facts(self.project, cell))
            }
        };
        self.scope.offer(&region, Source::Unknown);
        let mut site = Scope::default();
        site.extend(&to_value(facts));
        for (name, value) in site.names().filter_map(|name| Some((name, site.get(name)?))) {
            self.scope.bind(name, Traced::new(value, if value.is_none() { Source::Written } else { Source::Unknown }));
        }
    }

    /// Walks what a condition guards. `None` is a condition that only a run can decide.
    fn under(&mut self, holds: Option<bool>, walk: impl FnOnce(&mut Self)) {
        if holds != Some(false) {
            let outer = self.is_sure;
            self.is_sure &= holds.is_some();
            walk(self);
            self.is_sure = outer;
        }
    }

    /// Checks the names that a field reads, without evaluating it.
    fn read(&mut self, field: Field<'_>, at: &Location) -> Traced {
        let basis = self.check(|names, scope| names.field(field, scope, at));
        Traced { basis: basis.unwrap_or_default(), ..Traced::unknown() }
    }

    fn value(&mut self, field: Field<'_>, at: &Location) -> Traced {
        self.value_or(field, at, |error| error)
    }

    /// The value of a variable, a parameter or a capture.
    fn value_of<'f, T>(&mut self, name: &str, field: &'f Located<T>) -> Traced
    where
        Field<'f>: From<&'f T>,
    {
        self.value_or((&field.value).into(), &field.location, |error| format!("cannot evaluate `{name}`: {error}"))
    }

    fn value_or(&mut self, field: Field<'_>, at: &Location, message: impl FnOnce(String) -> String) -> Traced {
        if let Purpose::Names(_) = self.purpose {
            return self.read(field, at);
        }
        let value = field.evaluate(&self.scope).map_err(|error| Diagnostic::new(message(error.to_string())).at(at));
        self.take(value).unwrap_or_else(Traced::unknown)
    }

    /// `None` if only a run can know.
    fn decide(&mut self, condition: &Located<Expr>) -> Option<bool> {
        if let Purpose::Names(_) = self.purpose {
            self.read(Field::Expr(condition), &condition.location);
            return None;
        }
        self.take(condition.evaluate(&self.scope).decision().map_err(cannot_evaluate(condition)))?
    }

    fn take<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|problem| self.found.problems.extend(self.is_sure.then_some(problem))).ok()
    }

    /// Gives a value to a name that the author chose.
    fn define(&mut self, name: &str, at: &Location, value: Traced) {
        self.check(|names, _| names.new_name(name, at));
        self.scope.bind(name, value);
    }

    fn bind_unknown<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        names.into_iter().for_each(|name| self.scope.bind(name, Traced::unknown()));
    }

    /// Does what is the same for every cell, and so is done only when the scenario is loaded.
    fn check<T>(&mut self, check: impl FnOnce(&mut NameCheck<'a>, &Scope) -> T) -> Option<T> {
        let Purpose::Names(names) = &mut self.purpose else { return None };
        Some(check(names, &self.scope))
    }
}
