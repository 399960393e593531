//! What the static pass finds that is the same for every cell: names that could never have a value, and needs.

use std::collections::{BTreeSet, HashSet};

use shakedown_input::jinja::syntax::{Path, Read, Words, is_name};
use shakedown_input::{Diagnostic, Located, Location, OneOrMany};

use super::field::Field;
use super::files::{FileReaders, absence};
use crate::declaration::Vars;
use crate::expression::secret_variables;
use crate::scope::{CELL_NAMES, CLUSTER_NAMES, COMMAND_NAMES, FAILURE_NAMES, SET_UP_NAMES, function_names};
use crate::{
    Cluster, Data, ExpectedFailure, Expr, Failing, FileEntry, Needs, Project, Scenario, Scope, Script, Share,
    SiteFacts, Stack, StackNeeds, StepFile, Text, to_value,
};

const STACK_INFO: [&str; 3] = ["name", "id", "resources"];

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
    file_readers: FileReaders,
    /// The step that is being checked, if a command may have run before it.
    pub step_after_a_command: Option<Location>,
    /// What the path of a file sees, when set-up uploads it.
    pub before_set_up: Scope,
}

impl<'a> NameCheck<'a> {
    pub fn new(scenario: &'a Scenario, project: &'a Project) -> Self {
        let mut site = Scope::default();
        site.extend(&to_value(SiteFacts::default()));
        let built_in = [&CELL_NAMES[..], &SET_UP_NAMES, &CLUSTER_NAMES, &COMMAND_NAMES, &["result"]].concat();
        let built_in = built_in.into_iter().chain(site.names()).map(str::to_owned).collect();
        let (needs, problems, read_by_stack, checked, unread) = Default::default();
        let (file_readers, step_after_a_command, before_set_up) = Default::default();
        Self {
            scenario,
            project,
            needs,
            problems,
            built_in,
            read_by_stack,
            checked,
            unread,
            file_readers,
            step_after_a_command,
            before_set_up,
        }
    }

    pub fn finish(mut self) -> (Needs, Vec<Diagnostic>) {
        let (scenario, scope) = (self.scenario, self.before_set_up.clone());
        std::mem::take(&mut self.file_readers).finish(&mut self.needs);
        for (name, entry) in &scenario.files {
            if !self.needs.late_files.contains(name) {
                self.field(Field::Text(&entry.path), &scope, &entry.location);
                self.problems.extend(entry.path.as_literal().and_then(|path| absence(scenario, entry, path)));
            }
        }
        let waits = self.needs.stacks.iter().map(|(name, needs)| (name.clone(), needs.stacks.clone()));
        if self.problems.is_empty() {
            self.problems.extend(scenario.sorted(waits.collect()).err());
        }
        self.needs.add_implied(scenario, self.project);
        (self.needs, self.problems)
    }

    /// Any word of a Jinja file may be the name of one of the `files`.
    pub fn template(&mut self, name: &str, scope: &Scope) {
        let words = Words::of(&self.scenario.configs[name].text);
        let is_named = |file: &&String| words.names.contains(file) || words.texts.contains(file);
        for file in self.scenario.files.keys().filter(|file| words.has_any(&["files"]) && is_named(file)) {
            self.file(file, scope);
        }
    }

    fn file(&mut self, name: &str, scope: &Scope) {
        let (scenario, step) = (self.scenario, self.step_after_a_command.clone());
        self.file_readers.add(scenario, name, step.as_ref(), self.read_by_stack.is_some());
        let entry = &scenario.files[name];
        if step.is_some() && !entry.path.reads().iter().any(|read| ["files", "bucket"].contains(&&*read.path[0])) {
            self.field(Field::Text(&entry.path), scope, &entry.location);
        }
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
            // A stack that is given the bucket may look for any of the files there.
            let (first, key) = (read.path[0].as_str(), read.path.get(1));
            let reads_all = first == "files" && key.is_none() || first == "bucket" && self.read_by_stack.is_some();
            for file in self.scenario.files.keys().filter(|file| reads_all || first == "files" && key == Some(file)) {
                self.file(file, scope);
            }
            self.needs.stack_resources |= first == "stack_info" && read.path.get(2).is_none_or(|it| it == "resources");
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
            ("stacks" | "failures" | "stack_info", [stack, ..]) if !self.is_there(stack) => Some(self.no_stack(stack)),
            ("stack_info", [_, key, ..]) if !STACK_INFO.contains(&key.as_str()) => {
                Some(Diagnostic::new(format!("a stack has `{}`, and no `{key}`", STACK_INFO.join("`, `"))))
            }
            ("stacks", [stack, output, ..]) if !scenario.given_templates.contains(stack) => {
                let template = scenario.templates.get(stack).filter(|it| !it.declares.may_have_more_outputs)?;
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
                ("files", file) => {
                    needs.bucket = true;
                    reads_files |=
                        !file.and_then(|file| self.scenario.files.get(file)).is_some_and(|it| self.is_shared(it));
                }
                ("stacks" | "failures" | "stack_info", Some(other)) if self.is_there(other) => {
                    needs.stacks.insert(other.clone());
                }
                _ => {}
            }
        }
        for other in &stack.depends_on {
            match self.is_there(other) {
                true => drop(needs.stacks.insert(other.value.clone())),
                false => self.problems.push(self.no_stack(other).at(&other.location)),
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

    pub fn end_stack_update(&mut self) {
        self.read_by_stack = None;
    }

    /// Whether the file goes up once for all the cells of a region.
    fn is_shared(&self, entry: &FileEntry) -> bool {
        let is_a_folder = entry.path.as_literal().is_some_and(|path| self.scenario.folder.join(path).is_dir());
        is_a_folder || entry.zip || entry.key.is_some()
    }

    pub fn own_stack(&mut self, name: &Located<String>) {
        match self.scenario.stacks.get(&name.value).filter(|_| self.is_there(name)) {
            None => self.problems.push(self.no_stack(name).at(&name.location)),
            Some(stack) if stack.share != Share::Cell => {
                self.problem(format!("the stack `{name}` is shared, so one cell cannot change it"), &name.location);
            }
            Some(_) => {}
        }
    }

    /// Whether set-up or an earlier step makes the stack.
    fn is_there(&self, stack: &str) -> bool {
        let is_of_set_up = self.scenario.stacks.contains_key(stack) && !self.scenario.made_by_steps.contains(stack);
        is_of_set_up || self.needs.stacks.contains_key(stack)
    }

    fn no_stack(&self, name: &str) -> Diagnostic {
        match self.scenario.stacks.contains_key(name) {
            true => Diagnostic::new(format!("the stack `{name}` is not there until its `create_stack` step")),
            false => Diagnostic::new(format!("there is no stack `{name}`")).suggest(name, self.scenario.stacks.keys()),
        }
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
