//! Finds the names in a scenario that could never have a value, and notes which ones it uses.

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexMap;
use shakedown_input::{Diagnostic, Located, Location};

use crate::expression::{ENVIRONMENT, Path, Read, Term, is_name};
use crate::scope::{CELL_NAMES, CLUSTER_NAMES, COMMAND_NAMES, SET_UP_NAMES};
use crate::{
    Action, Cluster, Data, ExpectedFailure, Expr, Failing, Needs, Project, Render, Scenario, Scope, Share, SiteFacts,
    Step, Text, to_value,
};

/// What only the `[external]` commands see.
const EXTERNAL_NAMES: [&str; 7] = ["suite_file", "key_path", "output_dir", "suffix", "stack_names", "variant", "test"];

type Names = BTreeSet<String>;

pub(crate) fn check(scenario: &Scenario, project: &Project) -> (Needs, Vec<Diagnostic>) {
    let mut checker = Checker {
        scenario,
        project,
        needs: Needs::default(),
        problems: vec![],
        known: ENVIRONMENT.globals().map(|(name, _)| name).chain(["environ"]).map(str::to_owned).collect(),
        set_up: Names::new(),
        built_in: Names::new(),
        stacks_used: Names::new(),
        checked: HashSet::new(),
        unread: vec![],
        read: vec![],
        basis: HashMap::new(),
    };
    checker.scenario();
    checker.problems.extend(checker.needs.order_stacks(scenario).err());
    checker.needs.add_implied(scenario, project);
    (checker.needs, checker.problems)
}

struct Checker<'a> {
    scenario: &'a Scenario,
    project: &'a Project,
    needs: Needs,
    problems: Vec<Diagnostic>,
    /// The names that may have a value at the place being checked.
    known: Names,
    /// Those that had one when set-up ended, which step files see.
    set_up: Names,
    built_in: Names,
    stacks_used: Names,
    /// Step files, by their first step.
    checked: HashSet<Location>,
    /// The failures that are expected with no reason, and that no `expect` has read yet.
    unread: Vec<(Failing, Location)>,
    /// What has been read so far, in order.
    read: Vec<Path>,
    /// For a capture or a parameter, what it is computed from.
    basis: HashMap<String, Vec<Path>>,
}

impl Checker<'_> {
    fn scenario(&mut self) {
        let scenario = self.scenario;
        let mut site = Scope::default();
        site.extend(&to_value(SiteFacts::default()));
        let all =
            CELL_NAMES.into_iter().chain(SET_UP_NAMES).chain(CLUSTER_NAMES).chain(COMMAND_NAMES).chain(["result"]);
        self.built_in = all.chain(site.names()).map(str::to_owned).collect();

        self.know(CELL_NAMES);
        scenario.variants.iter().for_each(|(name, values)| self.define(name, &values.location));
        scenario.requires.iter().for_each(|requires| self.expr(requires));
        if let Some(peak) = &scenario.peak_instances {
            for (instance, count) in &peak.0 {
                instance.iter().for_each(|instance| self.text_at(instance, &peak.location));
                self.data_at(count, &peak.location);
            }
        }
        self.know(site.names());
        for (name, data) in &scenario.vars {
            self.data_at(data, &data.location);
            self.define(name, &data.location);
        }
        scenario.stacks.values().flat_map(|stack| &stack.condition).for_each(|condition| self.expr(condition));
        self.know(SET_UP_NAMES);
        self.stacks();
        for (name, hops) in &scenario.nodes {
            if hops.is_empty() || ["head", "compute", "login", "runner"].contains(&name.as_str()) {
                self.problem(
                    format!("the node `{name}` needs an address, and a name that is not a role"),
                    &hops.location,
                );
            }
            hops.iter().for_each(|hop| self.text(hop));
        }
        scenario.cluster.iter().for_each(|cluster| self.create_cluster(cluster));
        self.set_up = self.known.clone();
        self.steps(&scenario.steps);
        self.refuse_unread(|_| true);
        for steps in [&scenario.on_failure, &scenario.finally] {
            self.forget_output();
            self.steps(steps);
        }
        self.refuse_unread(|_| true);
        if let Some(external) = &scenario.external {
            self.know(EXTERNAL_NAMES);
            for command in [&external.command].into_iter().chain(&external.variants_command) {
                self.data_at(command, &command.location);
            }
        }
    }

    fn stacks(&mut self) {
        for (name, stack) in &self.scenario.stacks {
            let outer = std::mem::take(&mut self.needs.names);
            self.stacks_used.clear();
            self.text(&stack.template);
            stack.parameters.values().for_each(|value| self.text(value));
            self.expected(&stack.expect_failure, Failing::Stack(name.clone()), &stack.location);
            let used = std::mem::replace(&mut self.needs.names, outer);
            self.needs.names.extend(used.iter().cloned());
            let after = std::mem::take(&mut self.stacks_used);
            if stack.share != Share::Cell {
                let own = after.iter().find(|other| self.scenario.stacks[*other].share == Share::Cell);
                if let Some(own) = own.map(String::as_str).or(used.contains("files").then_some("files")) {
                    self.problem(
                        format!("the shared stack `{name}` uses `{own}`, which goes with its cell"),
                        &stack.location,
                    );
                }
                if stack.expect_failure.is_expected() {
                    self.problem(
                        format!("the stack `{name}` cannot be both shared and expected to fail"),
                        &stack.location,
                    );
                }
            }
            self.needs.stacks.insert(name.clone(), (after, used));
        }
    }

    fn steps(&mut self, steps: &[Located<Step>]) {
        for step in steps {
            step.condition.iter().for_each(|condition| self.expr(condition));
            let before = self.known.clone();
            if let Some((item, list)) = &step.each {
                let basis = self.basis_of(|checker| checker.expr(list));
                self.define(item, &list.location);
                self.basis.insert(item.clone(), basis);
            }
            step.name.iter().chain(&step.node).chain(step.env.values()).for_each(|text| self.text(text));
            step.waits().for_each(|wait| self.text_at(&wait.0, &step.location));
            self.action(step);
            for (name, expr) in &step.capture {
                let basis = self.basis_of(|checker| checker.expr(expr));
                self.define(name, &expr.location);
                self.basis.insert(name.clone(), basis);
            }
            let judged = self.basis_of(|checker| step.expect.iter().for_each(|expect| checker.expr(expect)));
            self.unread.retain(|(failing, _)| !judged.iter().any(|path| failing.is_told_by(path)));
            if let Some((item, _)) = step.each.as_ref().filter(|(item, _)| !before.contains(item)) {
                self.known.remove(item);
            }
        }
    }

    fn action(&mut self, step: &Located<Step>) {
        for script in step.undo.iter().chain(if let Action::Run(script) = &step.action { Some(script) } else { None }) {
            self.problems.extend(script.unfilled(&self.known).map(|fault| fault.at(&step.location)));
        }
        let mut gives: &[&str] = &[];
        match &step.action {
            Action::Judge => return,
            Action::Steps(steps) => return self.steps(steps),
            Action::Run(_) => gives = &COMMAND_NAMES,
            Action::Use { file, with } => {
                let basis = self.use_file(file, with);
                self.forget_output();
                self.know(["result"]);
                return drop(self.basis.insert("result".into(), basis));
            }
            Action::Upload(files) => files.values().for_each(|path| self.text(path)),
            Action::Collect(globs) => globs.iter().for_each(|glob| self.text(glob)),
            Action::Reboot { .. } | Action::Reconnect => {}
            Action::CreateCluster(cluster) => self.create_cluster(cluster),
            Action::UpdateCluster(update) => {
                self.vars(&update.vars);
                self.expected(&update.expect_failure, Failing::Cluster, &step.location);
                self.need_cluster(&step.location);
            }
            Action::DescribeCluster => self.need_cluster(&step.location),
            Action::ListNodes(role) => {
                self.text(role);
                gives = &["result"];
            }
            Action::RenderCluster { vars, .. } | Action::Render(Render { vars, .. }) => {
                self.vars(vars);
                gives = &["result"];
            }
            Action::UpdateStack(update) => {
                update.parameters.values().for_each(|value| self.text(value));
                self.own_stack(&update.name);
                self.expected(&update.expect_failure, Failing::Stack(update.name.value.clone()), &step.location);
            }
            Action::DeleteStack(name) => self.own_stack(name),
            Action::Http(http) => {
                let signing = http.sign.iter().flat_map(|sign| [&sign.service].into_iter().chain(&sign.role));
                let texts = [&http.url].into_iter().chain(&http.method).chain(http.headers.values()).chain(signing);
                texts.for_each(|text| self.text(text));
                http.body.iter().for_each(|body| self.data_at(body, &body.location));
                gives = &["result"];
            }
        }
        self.forget_output();
        self.know(gives.iter().copied());
    }

    /// Returns what its results are computed from.
    fn use_file(&mut self, name: &Located<String>, with: &IndexMap<String, Located<Data>>) -> Vec<Path> {
        let (file, mut given) = (self.scenario.step_file(name), HashMap::new());
        for (key, data) in with {
            given.insert(key.clone(), self.basis_of(|checker| checker.data_at(data, &data.location)));
            if !file.parameters.contains_key(key) {
                let fault = Diagnostic::new(format!("`{name}` has no parameter `{key}`")).at(&data.location);
                self.problems.push(fault.suggest(key, file.parameters.keys()));
            }
        }
        for (key, default) in &file.parameters {
            if matches!(&default.value, Data::Constant(value) if value.is_none()) && !with.contains_key(key) {
                self.problem(format!("`{name}` needs the parameter `{key}`"), &name.location);
            }
        }
        let Some(first) = file.steps.first() else {
            self.problem(format!("`{name}` has no steps"), &name.location);
            return vec![];
        };
        let mut results = vec![];
        // Once is enough, unless a failure waits to be read before it or after it.
        if self.checked.insert(first.location.clone()) || !self.unread.is_empty() {
            let caller = (std::mem::replace(&mut self.known, self.set_up.clone()), std::mem::take(&mut self.basis));
            self.know(CLUSTER_NAMES.into_iter().filter(|name| caller.0.contains(*name)));
            for (key, default) in &file.parameters {
                self.data_at(default, &default.location);
                self.define(key, &default.location);
            }
            self.basis = given;
            self.steps(&file.steps);
            results = self.basis_of(|checker| file.results.values().for_each(|result| checker.expr(result)));
            (self.known, self.basis) = caller;
        }
        if !self.unread.is_empty() {
            self.checked.remove(&first.location);
        }
        if self.needs.cluster {
            self.know(CLUSTER_NAMES);
        }
        results
    }

    fn expected(&mut self, expected: &ExpectedFailure, failing: Failing, at: &Location) {
        // What comes now takes the place of the earlier failure.
        self.refuse_unread(|earlier| *earlier == failing);
        match expected {
            ExpectedFailure::No => {}
            ExpectedFailure::JudgedLater => self.unread.push((failing, at.clone())),
            ExpectedFailure::Matching(pattern) => self.text_at(pattern, at),
        }
    }

    fn refuse_unread(&mut self, which: impl Fn(&Failing) -> bool) {
        for (failing, at) in self.unread.extract_if(.., |(failing, _)| which(failing)) {
            let fault = Diagnostic::new("`expect_failure: true` would pass on any failure, even one of AWS's own");
            let help =
                format!("write `expect_failure: PATTERN` with the reason, or read {failing} in a later `expect`");
            self.problems.push(fault.at(&at).help(help));
        }
    }

    /// What `check` reads, itself or through captures.
    fn basis_of(&mut self, check: impl FnOnce(&mut Self)) -> Vec<Path> {
        self.read.clear();
        check(self);
        let through = |path: &Path| self.basis.get(&path[0]).cloned().unwrap_or_else(|| vec![path.clone()]);
        self.read.iter().flat_map(through).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn create_cluster(&mut self, cluster: &Located<Cluster>) {
        self.vars(&cluster.vars);
        cluster.bastion.iter().for_each(|bastion| self.text(bastion));
        self.expected(&cluster.expect_failure, Failing::Cluster, &cluster.location);
        if cluster.expect_failure.is_expected() && cluster.wait == Some(false) {
            self.problem("a failure cannot be expected without waiting for it".into(), &cluster.location);
        }
        self.needs.cluster = true;
        self.know(CLUSTER_NAMES);
    }

    fn need_cluster(&mut self, at: &Location) {
        if !self.needs.cluster {
            self.problem("there is no cluster by this step".into(), at);
        }
    }

    fn own_stack(&mut self, name: &Located<String>) {
        if self.stack(name, &name.location) && self.scenario.stacks[&name.value].share != Share::Cell {
            self.problem(format!("the stack `{name}` is shared, so one cell cannot change it"), &name.location);
        }
    }

    fn stack(&mut self, name: &str, at: &Location) -> bool {
        let exists = self.scenario.stacks.contains_key(name);
        if !exists {
            let fault = Diagnostic::new(format!("there is no stack `{name}`")).at(at);
            self.problems.push(fault.suggest(name, self.scenario.stacks.keys()));
        }
        exists
    }

    fn vars(&mut self, vars: &IndexMap<String, Located<Data>>) {
        let outer = self.known.clone();
        for (name, data) in vars {
            self.data_at(data, &data.location);
            self.known.insert(name.clone());
        }
        self.known = outer;
    }

    fn data_at(&mut self, data: &Data, at: &Location) {
        match data {
            Data::Constant(_) => {}
            Data::Text(text) => self.text_at(text, at),
            Data::Expr(expr) => self.expr_at(expr, at),
            Data::List(items) => items.iter().for_each(|item| self.data_at(item, at)),
            Data::Map(entries) => entries.values().for_each(|value| self.data_at(value, at)),
        }
    }

    fn text(&mut self, text: &Located<Text>) {
        self.text_at(text, &text.location);
    }

    fn text_at(&mut self, text: &Text, at: &Location) {
        text.reads().into_iter().for_each(|read| self.path(read, at));
        text.terms().for_each(|term| self.hide_secrets(term));
    }

    /// Now, since a step may print a variable that it inherits before another step reads it.
    fn hide_secrets(&self, term: &Term) {
        for (name, value) in term.secret_variables().filter_map(|name| Some((name, std::env::var(name).ok()?))) {
            self.project.secrets.add_variable(name, &value);
        }
    }

    fn expr(&mut self, expr: &Located<Expr>) {
        self.expr_at(expr, &expr.location);
    }

    fn expr_at(&mut self, expr: &Expr, at: &Location) {
        expr.term.reads().into_iter().for_each(|read| self.path(read, at));
        self.hide_secrets(&expr.term);
    }

    fn path(&mut self, Read { path, optional }: Read, at: &Location) {
        self.read.extend((!optional).then(|| path.clone()));
        let name = &path[0];
        self.needs.names.insert(name.clone());
        let mut refuse = |message: String, wrong: &str, known: Vec<&String>| {
            if !optional {
                self.problems.push(Diagnostic::new(message).at(at).suggest(wrong, known));
            }
        };
        match (name.as_str(), &path[1..]) {
            _ if !self.known.contains(name) => {
                let when = if self.built_in.contains(name) { " here" } else { "" };
                refuse(format!("`{name}` is not defined{when}"), name, self.known.iter().collect());
            }
            ("files", [file, ..]) if !self.scenario.files.contains_key(file) => {
                refuse(format!("there is no file `{file}` in `files`"), file, self.scenario.files.keys().collect());
            }
            ("stacks" | "failures", [stack, rest @ ..]) if self.scenario.stacks.contains_key(stack) => {
                self.stacks_used.insert(stack.clone());
                let Some(template) = self.scenario.templates.get(stack).filter(|_| name == "stacks") else { return };
                let declared = &template.declares;
                // The target adds facts about file systems, which the template does not declare.
                let storage = |kind: &str| kind.starts_with("AWS::EFS::") || kind.starts_with("AWS::FSx::");
                let has_facts = declared.resources.values().any(|resource| storage(&resource.type_name));
                let known = |output: &String| declared.outputs.contains_key(output) || has_facts;
                if let Some(output) = rest.first().filter(|output| !known(output)) {
                    let message = format!("{} has no output `{output}`", template.path.display());
                    refuse(message, output, declared.outputs.keys().collect());
                }
            }
            ("stacks" | "failures", [stack, ..]) if !optional => drop(self.stack(stack, at)),
            _ => {}
        }
    }

    fn define(&mut self, name: &str, at: &Location) {
        if self.built_in.contains(name) || !is_name(name) {
            self.problem(format!("`{name}` is taken, or is not a name: choose another"), at);
        }
        self.known.insert(name.to_owned());
    }

    fn know<'n>(&mut self, names: impl IntoIterator<Item = &'n str>) {
        self.known.extend(names.into_iter().map(str::to_owned));
    }

    fn forget_output(&mut self) {
        for name in COMMAND_NAMES.into_iter().chain(["result"]) {
            self.known.remove(name);
            self.basis.remove(name);
        }
    }

    fn problem(&mut self, message: String, at: &Location) {
        self.problems.push(Diagnostic::new(message).at(at));
    }
}
