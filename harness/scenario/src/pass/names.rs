//! What the static pass finds that is the same for every cell: names that could never have a value, and needs.

use std::collections::{BTreeSet, HashSet};

use shakedown_input::jinja::syntax::{Path, Read, is_name};
use shakedown_input::{Diagnostic, Located, Location, OneOrMany};

use super::field::Field;
use crate::declaration::Vars;
use crate::expression::secret_variables;
use crate::scope::{CELL_NAMES, CLUSTER_NAMES, COMMAND_NAMES, FAILURE_NAMES, SET_UP_NAMES, function_names};
use crate::{
    Cluster, Data, ExpectedFailure, Expr, Failing, Needs, Project, Scenario, Scope, Script, Share, SiteFacts, Stack,
    StackNeeds, StackUpdate, StepFile, Text, to_value,
};

pub(super) struct NameCheck<'a> {
    scenario: &'a Scenario,
    project: &'a Project,
    needs: Needs,
    problems: Vec<Diagnostic>,
    built_in: BTreeSet<String>,
    /// What has been read since the stack that is being checked began.
    read_by_stack: Option<Vec<Path>>,
    /// Step files, by their first step.
    checked: HashSet<Location>,
    /// The failures that are expected with no reason, and that no `expect` has read yet.
    unread: Vec<(Failing, Location)>,
}

impl<'a> NameCheck<'a> {
    pub fn new(scenario: &'a Scenario, project: &'a Project) -> Self {
        let mut site = Scope::default();
        site.extend(&to_value(SiteFacts::default()));
        let built_in = [&CELL_NAMES[..], &SET_UP_NAMES, &CLUSTER_NAMES, &COMMAND_NAMES, &["result"]].concat();
        let built_in = built_in.into_iter().chain(site.names()).map(str::to_owned).collect();
        let (needs, problems, read_by_stack, checked, unread) = Default::default();
        Self { scenario, project, needs, problems, built_in, read_by_stack, checked, unread }
    }

    pub fn finish(mut self) -> (Needs, Vec<Diagnostic>) {
        self.problems.extend(self.needs.order_stacks(self.scenario).err());
        self.needs.add_implied(self.scenario, self.project);
        (self.needs, self.problems)
    }

    /// Gives what the field reads of expected failures, itself or through captures and parameters.
    pub fn field(&mut self, field: Field<'_>, scope: &Scope, at: &Location) -> BTreeSet<Path> {
        let (reads, terms) = field.parts();
        // Now, since a step may print a variable that it inherits before another step reads it.
        for name in terms.into_iter().flat_map(secret_variables) {
            std::env::var(name).into_iter().for_each(|value| self.project.secrets.add_variable(name, &value));
        }
        let mut basis = BTreeSet::new();
        for read in reads {
            self.needs.add_name(&read.path[0]);
            self.read_by_stack.iter_mut().for_each(|paths| paths.push(read.path.clone()));
            let Read { path, optional: false } = read else { continue };
            self.problems.extend(self.missing(&path, scope).map(|problem| problem.at(at)));
            match FAILURE_NAMES.contains(&path[0].as_str()) {
                true => drop(basis.insert(path)),
                false => basis.extend(scope.traced(&path[0]).into_iter().flat_map(|value| value.basis.clone())),
            }
        }
        basis
    }

    /// Why nothing can ever be at this path.
    fn missing(&self, path: &[String], scope: &Scope) -> Option<Diagnostic> {
        let (name, scenario) = (&path[0], self.scenario);
        match (name.as_str(), &path[1..]) {
            _ if !scope.knows(name) => {
                let when = if self.built_in.contains(name) { " here" } else { "" };
                let known: BTreeSet<_> = scope.names().chain(function_names()).collect();
                Some(Diagnostic::new(format!("`{name}` is not defined{when}")).suggest(name, &known))
            }
            ("files", [file, ..]) if !scenario.files.contains_key(file) => {
                let problem = Diagnostic::new(format!("there is no file `{file}` in `files`"));
                Some(problem.suggest(file, scenario.files.keys()))
            }
            ("stacks" | "failures", [stack, ..]) if !scenario.stacks.contains_key(stack) => Some(self.no_stack(stack)),
            ("stacks", [stack, output, ..]) => {
                let template = scenario.templates.get(stack)?;
                let declared = &template.declares;
                // The target adds facts about file systems, which the template does not declare.
                let is_storage = |kind: &str| kind.starts_with("AWS::EFS::") || kind.starts_with("AWS::FSx::");
                let has_facts = declared.resources.values().any(|resource| is_storage(&resource.type_name));
                (!declared.outputs.contains_key(output) && !has_facts).then(|| {
                    let problem = Diagnostic::new(format!("{} has no output `{output}`", template.path.display()));
                    problem.suggest(output, declared.outputs.keys())
                })
            }
            _ => None,
        }
    }

    pub fn new_name(&mut self, name: &str, at: &Location) {
        if self.built_in.contains(name) || !is_name(name) {
            self.problem(format!("`{name}` is taken, or is not a name: choose another"), at);
        }
    }

    pub fn named_node(&mut self, name: &str, hops: &Located<OneOrMany<Located<Text>>>) {
        if hops.is_empty() || ["head", "compute", "login", "runner"].contains(&name) {
            self.problem(format!("the node `{name}` needs an address, and a name that is not a role"), &hops.location);
        }
    }

    pub fn script(&mut self, script: &Script, scope: &Scope, at: &Location) {
        self.problems.extend(script.unfilled(|name| scope.knows(name)).map(|problem| problem.at(at)));
    }

    pub fn begin_stack(&mut self) {
        self.read_by_stack = Some(vec![]);
    }

    pub fn end_stack(&mut self, name: &str, stack: &Located<Stack>) {
        let (mut needs, mut reads_files, stacks) = (StackNeeds::default(), false, &self.scenario.stacks);
        for path in self.read_by_stack.take().unwrap_or_default() {
            match (path[0].as_str(), path.get(1)) {
                ("network", _) => needs.network = true,
                ("bucket", _) => needs.bucket = true,
                ("files", _) => (needs.bucket, reads_files) = (true, true),
                ("stacks" | "failures", Some(other)) if stacks.contains_key(other) => {
                    needs.stacks.insert(other.clone());
                }
                _ => {}
            }
        }
        if stack.share != Share::Cell {
            let (own, at) = (needs.stacks.iter().find(|other| stacks[*other].share == Share::Cell), &stack.location);
            if let Some(own) = own.map(String::as_str).or(reads_files.then_some("files")) {
                self.problem(format!("the shared stack `{name}` uses `{own}`, which goes with its cell"), at);
            }
            if stack.expect_failure.is_expected() {
                self.problem(format!("the stack `{name}` cannot be both shared and expected to fail"), at);
            }
        }
        self.needs.stacks.insert(name.into(), needs);
    }

    pub fn own_stack(&mut self, name: &Located<String>) {
        match self.scenario.stacks.get(&name.value) {
            None => self.problems.push(self.no_stack(name).at(&name.location)),
            Some(stack) if stack.share != Share::Cell => {
                self.problem(format!("the stack `{name}` is shared, so one cell cannot change it"), &name.location);
            }
            Some(_) => {}
        }
    }

    pub fn stack_update(&mut self, update: &StackUpdate) {
        let needs = self.needs.stacks.get_mut(&update.name.value);
        if let Some(needs) = needs.filter(|_| !update.expect_failure.is_expected()) {
            let given = update.parameters.iter().map(|(key, text)| (key.clone(), text.location.clone()));
            needs.updated_parameters.extend(given);
        }
    }

    fn no_stack(&self, name: &str) -> Diagnostic {
        Diagnostic::new(format!("there is no stack `{name}`")).suggest(name, self.scenario.stacks.keys())
    }

    pub fn new_cluster(&mut self, cluster: &Located<Cluster>) {
        if cluster.expect_failure.is_expected() && cluster.wait == Some(false) {
            self.problem("a failure cannot be expected without waiting for it".into(), &cluster.location);
        }
        self.needs.cluster = true;
    }

    pub fn existing_cluster(&mut self, at: &Location) {
        if !self.needs.cluster {
            self.problem("there is no cluster by this step".into(), at);
        }
    }

    /// Whether the file's steps are to be checked. Once is enough, unless a failure waits to be read.
    pub fn begin_step_file(&mut self, name: &Located<String>, file: &StepFile, with: &Vars) -> bool {
        for (key, data) in with.iter().filter(|(key, _)| !file.parameters.contains_key(*key)) {
            let problem = Diagnostic::new(format!("`{name}` has no parameter `{key}`")).at(&data.location);
            self.problems.push(problem.suggest(key, file.parameters.keys()));
        }
        for (key, default) in &file.parameters {
            if matches!(&default.value, Data::Constant(value) if value.is_none()) && !with.contains_key(key) {
                self.problem(format!("`{name}` needs the parameter `{key}`"), &name.location);
            }
        }
        let Some(first) = file.steps.first() else {
            self.problem(format!("`{name}` has no steps"), &name.location);
            return false;
        };
        self.checked.insert(first.location.clone()) || !self.unread.is_empty()
    }

    /// A file that leaves a failure to be read does so at each use.
    pub fn end_step_file(&mut self, file: &StepFile) {
        if !self.unread.is_empty() {
            self.checked.remove(&file.steps[0].location);
        }
    }

    /// Notes a creation or an update, which takes the place of an earlier failure of the same thing.
    pub fn outcome(&mut self, expected: &ExpectedFailure, failing: Failing, at: &Location) {
        self.refuse_unread(|earlier| *earlier == failing);
        self.unread.extend(matches!(expected, ExpectedFailure::JudgedLater).then(|| (failing, at.clone())));
    }

    pub fn expectation(&mut self, expect: &Located<Expr>, scope: &Scope) {
        let (basis, format) = (self.field(Field::Expr(expect), scope, &expect.location), self.project.cluster_format);
        self.unread.retain(|(failing, _)| !basis.iter().any(|path| failing.is_told_by(path, format)));
    }

    pub fn refuse_unread(&mut self, which: impl Fn(&Failing) -> bool) {
        for (failing, at) in self.unread.extract_if(.., |(failing, _)| which(failing)) {
            let problem = Diagnostic::new("`expect_failure: true` would pass on any failure, even one of AWS's own");
            let help =
                format!("write `expect_failure: PATTERN` with the reason, or read {failing} in a later `expect`");
            self.problems.push(problem.at(&at).help(help));
        }
    }

    fn problem(&mut self, message: String, at: &Location) {
        self.problems.push(Diagnostic::new(message).at(at));
    }
}
