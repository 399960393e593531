//! Where a project's scenarios and templates are, and its settings that concern them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use globset::GlobMatcher;
use include_dir::{Dir, include_dir};
use parking_lot::Mutex;
use shakedown_input::jinja::Rendered;
use shakedown_input::{Diagnostic, Located, read_text};
use shakedown_journal::Secrets;
use shakedown_suite::Facts;
use shakedown_target::ClusterFormat;

use crate::{External, Overlay, Peak, StackTemplate, StepFile};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");

#[derive(Clone, Debug)]
pub struct Project {
    pub root: PathBuf,
    pub suites: PathBuf,
    pub templates: PathBuf,
    pub facts: Facts,
    pub cluster_format: &'static dyn ClusterFormat,
    /// The first whose glob matches a test's name overrides its scenario's `peak_instances`.
    pub peaks: Vec<(GlobMatcher, Located<Peak>)>,
    pub external: Option<Located<External>>,
    pub read: Arc<ReadFiles>,
    /// Those of the run. What a scenario reads from the environment joins them.
    pub secrets: Secrets,
}

/// The files that many scenarios name, each read once. An edit during a run then cannot split what is shared.
#[derive(Debug, Default)]
pub struct ReadFiles {
    templates: Memo<StackTemplate>,
    /// By their text.
    rendered_templates: Memo<StackTemplate>,
    pub(crate) step_files: Memo<StepFile>,
}

#[derive(Debug)]
pub(crate) struct Memo<T>(Mutex<HashMap<PathBuf, Arc<T>>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Memo<T> {
    pub fn get(&self, path: &Path, read: impl FnOnce() -> Result<T, Diagnostic>) -> Result<Arc<T>, Diagnostic> {
        let known = || self.0.lock();
        if let Some(found) = known().get(path) {
            return Ok(found.clone());
        }
        let value = Arc::new(read()?);
        Ok(known().entry(path.into()).or_insert(value).clone())
    }
}

impl Project {
    /// Whether it is the project's own, and not one that comes with shakedown.
    pub fn is_own(template: &StackTemplate) -> bool {
        template.path.file_name().and_then(|name| built_in(name.as_ref())) != Some(&template.body)
    }

    /// The project whose `suites/` and `templates/` are in `root`, with the default settings.
    pub fn new(root: &Path, cluster_format: &'static dyn ClusterFormat) -> Self {
        Self {
            root: root.into(),
            suites: root.join("suites"),
            templates: root.join("templates"),
            facts: Facts::default(),
            cluster_format,
            peaks: vec![],
            external: None,
            read: Arc::default(),
            secrets: Secrets::default(),
        }
    }

    /// The template `name`: in `beside`, else in the project's templates, else built in.
    pub fn template(&self, name: &str, beside: Option<&Path>) -> Result<Arc<StackTemplate>, Diagnostic> {
        let overlay = Overlay::default();
        self.read
            .templates
            .get(&self.template_path(name, beside, &overlay), || self.read_template(name, beside, &overlay))
    }

    pub(crate) fn template_path(&self, name: &str, beside: Option<&Path>, overlay: &Overlay) -> PathBuf {
        let path = beside.map(|folder| folder.join(name)).filter(|path| overlay.find(path).is_file());
        path.unwrap_or_else(|| self.templates.join(name))
    }

    /// With an overlay, the files that it names are read anew.
    pub(crate) fn rendered_template(
        &self,
        path: &Path,
        rendered: &Rendered,
        overlay: Option<&Overlay>,
    ) -> Result<Arc<StackTemplate>, Diagnostic> {
        let read = |overlay| StackTemplate::new(path, &rendered.text, overlay).map_err(|fault| rendered.trace(fault));
        match overlay {
            Some(overlay) => read(overlay).map(Arc::new),
            None => self.read.rendered_templates.get(&path.join(&rendered.text), || read(&Overlay(None))),
        }
    }

    /// As it is now, whatever it was earlier in the run.
    pub(crate) fn read_template(
        &self,
        name: &str,
        beside: Option<&Path>,
        overlay: &Overlay,
    ) -> Result<StackTemplate, Diagnostic> {
        let path = self.template_path(name, beside, overlay);
        let (file, twin) = (overlay.find(&path), overlay.find(&twin_of(&path)));
        let (body, twin) = if file.is_file() {
            (read_text(file)?, twin.is_file().then(|| read_text(twin)).transpose()?)
        } else {
            let Some(body) = built_in(name.as_ref()) else { return Err(self.no_template(name, beside)) };
            (body.into(), built_in(&twin_of(name.as_ref())).map(str::to_owned))
        };
        let twin = twin.map(|twin| (twin_of(&path), twin.into()));
        Ok(StackTemplate { twin, ..StackTemplate::new(&path, &body, overlay)? })
    }

    fn no_template(&self, name: &str, beside: Option<&Path>) -> Diagnostic {
        let mut known: Vec<_> = beside.into_iter().chain([&*self.templates]).flat_map(names_in).collect();
        known.extend(BUILT_IN.files().map(|file| file.path().display().to_string()));
        let message = format!("there is no template `{name}` beside the scenario or in {}", self.templates.display());
        Diagnostic::new(message).suggest(name, &known)
    }
}

fn built_in(name: &Path) -> Option<&'static str> {
    BUILT_IN.get_file(name)?.contents_utf8()
}

pub(crate) fn twin_of(template: &Path) -> PathBuf {
    template.with_extension("local.yaml")
}

/// The names in a folder, for suggestions.
pub(crate) fn names_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}
