//! Reads a test's scenario with everything that it names.

use std::collections::{BTreeSet, HashMap};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use shakedown_input::jinja::Document;
use shakedown_input::jinja::syntax::Words;
use shakedown_input::{Diagnostic, Located, Location, read_text, yaml};
use shakedown_suite::{Cell, Test};
use shakedown_target::refuse_bad_tag;

use crate::project::{names_in, twin_of};
use crate::stack_template::{JINJA_ENDING, is_url};
use crate::{
    External, Needs, Overlay, Project, ScenarioFile, StackTemplate, StackUpdate, Step, StepFile, Text, Use, pass,
};

const FILE_NAME: &str = "scenario.yaml";
const MAX_VARIANTS: usize = 1000;
const MAX_USE_DEPTH: usize = 16;

/// A scenario whose files exist and whose names are sound.
#[derive(Debug, Default)]
pub struct Scenario {
    file: ScenarioFile,
    pub folder: PathBuf,
    /// Set for a test that has no scenario file. It then has stacks, and the command in place of steps.
    pub external: Option<External>,
    /// By stack, for those that name a plain file which is there.
    pub templates: IndexMap<String, Arc<StackTemplate>>,
    /// The stacks that a `create_stack` makes.
    pub made_by_steps: BTreeSet<String>,
    /// The stacks to which an `update_stack` gives another template.
    pub(crate) given_templates: BTreeSet<String>,
    /// Those of its axes, its variants, its `vars` and its captures.
    pub(crate) own_names: BTreeSet<String>,
    /// The names of its test's own axes.
    pub(crate) axes: Vec<String>,
    /// By their names.
    pub(crate) jinja_templates: IndexMap<String, Document>,
    /// By the location of the `use`.
    pub(crate) step_files: HashMap<Location, Arc<StepFile>>,
    /// Cluster configurations and other Jinja templates, by name.
    pub(crate) configs: IndexMap<String, Document>,
    pub needs: Needs,
    /// The files outside its folder that it reads, or would read if they were there.
    pub inputs: BTreeSet<PathBuf>,
}

impl Deref for Scenario {
    type Target = ScenarioFile;

    fn deref(&self) -> &ScenarioFile {
        &self.file
    }
}

impl Scenario {
    /// Reads the scenario of the cell's test, or gives all that is wrong with it. A finding with no location is about the test.
    pub fn load(project: &Project, cell: &Cell) -> Result<Self, Vec<Diagnostic>> {
        let (test, axes) = (&*cell.test, cell.axes().map(|(name, _)| name.clone()).collect());
        let folder = project.suites.join(test.folder());
        let path = folder.join(FILE_NAME);
        let mut scenario = Self { folder, axes, ..Self::default() };
        match &project.external {
            _ if path.exists() => scenario.file = read(&path).map_err(|fault| vec![fault])?,
            // A folder with a misnamed file in it is a scenario gone wrong, not a test for the command.
            Some(external) if !scenario.folder.is_dir() => {
                let External { stacks, timeout, estimate, watches, .. } = external.value.clone();
                scenario.file = ScenarioFile { stacks, timeout, estimate, watches, ..ScenarioFile::default() };
                scenario.external = Some(external.value.clone());
            }
            _ => return Err(vec![missing(test, &path)]),
        }
        if let Some((_, peak)) = project.peaks.iter().find(|(glob, _)| glob.is_match(test.to_string())) {
            scenario.file.peak_instances = Some(peak.clone());
        }

        let (problems, using, read, inputs, after_a_command) = Default::default();
        let mut loader = Loader { project, problems, using, read, inputs, after_a_command };
        loader.load(&mut scenario);
        scenario.inputs = loader.inputs;
        if loader.problems.is_empty() {
            (scenario.needs, loader.problems) = pass::check_names(&scenario, project);
        }
        let Needs { network, bucket, .. } = scenario.needs;
        let implied = [(network, "vpc"), (network, "subnets"), (bucket, "bucket")];
        for (_, template) in implied.into_iter().filter(|(is_needed, _)| *is_needed) {
            scenario
                .inputs
                .extend(["yaml", "local.yaml"].map(|ending| project.templates.join(template).with_extension(ending)));
        }
        if loader.problems.is_empty() { Ok(scenario) } else { Err(loader.problems.into_iter().unique().collect()) }
    }

    pub fn exists(project: &Project, test: &Test) -> bool {
        project.suites.join(test.folder()).join(FILE_NAME).is_file()
    }

    /// Whether a cell may put something in the bucket for others to share. A larger template than `inline` goes there.
    pub fn may_upload(&self, inline: usize) -> bool {
        let may_be_large = |template: &StackTemplate| template.body.len() > inline / 2;
        let stays_inline = |name| self.templates.get(name).is_some_and(|it| it.parts.is_empty() && !may_be_large(it));
        !self.files.is_empty() || !self.given_templates.is_empty() || !self.stacks.keys().all(stays_inline)
    }

    /// A cluster of which nothing is known, for a forecast.
    pub fn stand_in() -> Self {
        Self { needs: Needs { cluster: true, ..Needs::default() }, ..Self::default() }
    }

    /// The cell, once for each combination of the variants. An axis takes the place of a variant of its name.
    pub fn expand(&self, cell: &Cell) -> Vec<Cell> {
        self.variants.iter().filter(|(name, _)| !cell.has_own(name)).fold(
            vec![cell.clone()],
            |cells, (name, values)| {
                cells
                    .iter()
                    .cartesian_product(values.iter())
                    .map(|(cell, value)| cell.with_variant(name, value.0.clone()))
                    .collect()
            },
        )
    }

    pub fn step_file(&self, file: &Located<String>) -> &StepFile {
        &self.step_files[&file.location]
    }

    pub fn time_limit(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(6 * 3600), Into::into)
    }

    pub fn usual_duration(&self) -> Duration {
        let minutes = if self.needs.cluster || self.external.is_some() { 30 } else { 5 };
        self.estimate.map_or(Duration::from_secs(minutes * 60), Into::into)
    }
}

fn read<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T, Diagnostic> {
    yaml::from_str(&read_text(path)?, path)
}

fn missing(test: &Test, path: &Path) -> Diagnostic {
    let diagnostic = Diagnostic::new(format!("{test} has no scenario: there is no {}", path.display()));
    let absent = path.ancestors().take_while(|path| !path.exists()).last().unwrap_or(path);
    let name = absent.file_name().unwrap_or_default().to_string_lossy();
    diagnostic.suggest(&name, &names_in(absent.parent().unwrap_or(absent)))
}

struct Loader<'a> {
    project: &'a Project,
    problems: Vec<Diagnostic>,
    /// The step files that are being read, outermost first.
    using: Vec<PathBuf>,
    read: HashMap<PathBuf, Arc<StepFile>>,
    inputs: BTreeSet<PathBuf>,
    /// Whether a command may have made files by the step that is being read.
    after_a_command: bool,
}

impl Loader<'_> {
    fn load(&mut self, scenario: &mut Scenario) {
        let file = scenario.file.clone();
        let mut combinations = 1usize;
        for (name, values) in &file.variants {
            combinations = combinations.saturating_mul(values.len());
            if values.is_empty() || !values.iter().all_unique() {
                self.problem(format!("the variant `{name}` needs one or more values, all different"), &values.location);
            } else if combinations > MAX_VARIANTS {
                self.problem(format!("the variants make more than {MAX_VARIANTS} cells of one"), &values.location);
            }
        }
        scenario.own_names = file.vars.keys().chain(file.variants.keys()).chain(&scenario.axes).cloned().collect();
        self.inputs.extend(file.files.values().filter_map(|it| Some(scenario.folder.join(it.path.as_literal()?))));
        if let Some(cluster) = &file.cluster {
            self.config(scenario, &cluster.config);
        }
        for steps in [&file.steps, &file.on_failure, &file.finally] {
            self.steps(scenario, steps);
        }
        self.after_a_command = false;
        for (name, stack) in &file.stacks {
            if !scenario.made_by_steps.contains(name) {
                self.stack(scenario, name);
            }
            for (key, value) in &stack.tags {
                let refusal = refuse_bad_tag(key, value.as_literal().unwrap_or_default());
                self.take(refusal.map_err(Diagnostic::new), &value.location);
            }
        }
    }

    fn stack(&mut self, scenario: &mut Scenario, name: &str) {
        let Some(field) = scenario.stacks.get(name).map(|stack| stack.template.clone()) else { return };
        let template = self.template(scenario, &field);
        scenario.templates.extend(template.map(|template| (name.to_owned(), template)));
    }

    fn template(&mut self, scenario: &mut Scenario, field: &Located<Text>) -> Option<Arc<StackTemplate>> {
        let name = field.as_literal().filter(|name| !is_url(name))?;
        let path = self.project.template_path(name, Some(&scenario.folder), &Overlay::default());
        self.inputs.extend([scenario.folder.join(name), path.clone()].into_iter().flat_map(|it| [twin_of(&it), it]));
        if name.ends_with(JINJA_ENDING) && (path.exists() || !self.after_a_command) {
            let document = self.take(Document::read(&path), &field.location)?;
            scenario.jinja_templates.insert(name.into(), document);
            return None;
        }
        let found = match self.project.template(name, Some(&scenario.folder)) {
            Err(_) if self.after_a_command && !path.exists() => return None,
            found => self.take(found, &field.location)?,
        };
        self.inputs.extend(found.with_nested().iter().flat_map(|it| &it.parts).map(|part| part.path.clone()));
        Some(found)
    }

    fn steps(&mut self, scenario: &mut Scenario, steps: &[Located<Step>]) {
        scenario.own_names.extend(steps.iter().flat_map(|step| step.capture.keys()).cloned());
        for used in steps.iter().flat_map(|step| step.declare().uses) {
            match used {
                Use::Steps(steps) => self.steps(scenario, steps),
                Use::StepFile(name, _) => self.step_file(scenario, name),
                Use::File(name) => drop(self.find(name, &[&scenario.folder])),
                Use::Template(name, _) | Use::ClusterConfig(name, _) => self.config(scenario, name),
                Use::NewCluster(cluster) => self.config(scenario, &cluster.config),
                Use::ClusterUpdate(update) => update.config.iter().for_each(|config| self.config(scenario, config)),
                Use::NewStack(name) => {
                    scenario.made_by_steps.insert(name.value.clone());
                    self.stack(scenario, name);
                }
                Use::StackUpdate(StackUpdate { name, template: Some(field), .. }) => {
                    scenario.given_templates.insert(name.value.clone());
                    self.template(scenario, field);
                }
                Use::Script(_) => self.after_a_command = true,
                Use::Text(_) | Use::Wait(_) | Use::Data(_) | Use::Cluster | Use::OwnStack(_) | Use::StackUpdate(_) => {}
            }
        }
    }

    fn step_file(&mut self, scenario: &mut Scenario, name: &Located<String>) {
        let beside = name.location.file.parent().unwrap_or(&scenario.folder).to_owned();
        let Some(path) = self.find(name, &[&beside, &self.project.suites.join("steps")]) else { return };
        if self.using.contains(&path) || self.using.len() == MAX_USE_DEPTH {
            return self.problem(format!("the step file `{name}` uses itself, or nests too deeply"), &name.location);
        }
        if !self.read.contains_key(&path) {
            let Some(file) = self.take(self.project.read.step_files.get(&path, || read(&path)), &name.location) else {
                return;
            };
            self.using.push(path.clone());
            self.steps(scenario, &file.steps);
            self.using.pop();
            self.read.insert(path.clone(), file);
        }
        scenario.step_files.insert(name.location.clone(), self.read[&path].clone());
    }

    fn config(&mut self, scenario: &mut Scenario, name: &Located<String>) {
        if let Some(path) = self.find(name, &[&scenario.folder])
            && let Some(document) = self.take(Document::read(&path), &name.location)
        {
            self.includes(&document.text, &document.folder);
            scenario.configs.insert(name.value.clone(), document);
        }
    }

    /// Any quoted text that names a file may be included.
    fn includes(&mut self, template: &str, folder: &Path) {
        let words = Words::of(template);
        for path in
            words.texts.iter().filter(|text| words.reads_files() && !text.is_empty()).map(|name| folder.join(name))
        {
            if !path.is_dir()
                && self.inputs.insert(path.clone())
                && let Ok(text) = read_text(&path)
            {
                self.includes(&text, folder);
            }
        }
    }

    fn find(&mut self, name: &Located<String>, folders: &[&Path]) -> Option<PathBuf> {
        let candidates = folders.iter().map(|folder| folder.join(&name.value));
        let tried = candidates.take_while_inclusive(|path| !path.exists()).collect_vec();
        let found = tried.last().filter(|path| path.exists()).cloned();
        self.inputs.extend(tried);
        let absent = || {
            let known = folders.iter().flat_map(|folder| names_in(folder)).collect_vec();
            let places = folders.iter().map(|folder| folder.display()).unique_by(ToString::to_string).join(" or ");
            Diagnostic::new(format!("there is no `{name}` in {places}")).suggest(name, &known)
        };
        self.take(found.ok_or_else(absent), &name.location)
    }

    fn take<T>(&mut self, result: Result<T, Diagnostic>, at: &Location) -> Option<T> {
        result.map_err(|fault| self.problems.push(if fault.location.is_some() { fault } else { fault.at(at) })).ok()
    }

    fn problem(&mut self, message: String, at: &Location) {
        self.problems.push(Diagnostic::new(message).at(at));
    }
}
