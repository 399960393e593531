//! A template's file, with the local files that it names.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use shakedown_input::{Diagnostic, Location, read_text};

use crate::deletion::make_deletable;
use crate::local_paths::{drop_bootstrap_check, visit_local_paths};
use crate::template::write;
use crate::{DeletionPolicies, Template, Uploaded, Wrapping};

#[derive(Debug)]
pub struct StackTemplate {
    /// For a built-in one, where a project's own would be.
    pub path: PathBuf,
    pub body: Arc<str>,
    pub declares: Template,
    pub parts: Vec<Part>,
    /// What the local target builds in its place: `X.local.yaml` beside `X.yaml`.
    pub twin: Option<(PathBuf, Arc<str>)>,
}

/// A local file or folder that a template names.
#[derive(Debug)]
pub struct Part {
    pub location: Location,
    pub path: PathBuf,
    pub content: PartContent,
}

#[derive(Debug)]
pub enum PartContent {
    File(Wrapping),
    /// With the parameters that it is given.
    Nested(Arc<StackTemplate>, serde_json::Value),
    Unusable(Diagnostic),
}

/// A copy of a folder, in which steps may have made files. What the copy has takes the place of the original's.
#[derive(Clone, Debug, Default)]
pub struct Overlay(pub Option<(PathBuf, PathBuf)>);

impl Overlay {
    pub fn find(&self, path: &Path) -> PathBuf {
        let in_copy = |(original, copy): &(PathBuf, PathBuf)| {
            let found = copy.join(path.strip_prefix(original).ok()?);
            found.canonicalize().ok()?.starts_with(copy.canonicalize().ok()?).then_some(found)
        };
        self.0.as_ref().and_then(in_copy).unwrap_or_else(|| path.into())
    }
}

struct Reader<'a> {
    overlay: &'a Overlay,
    /// By their real paths. `None` while one is being read.
    read: HashMap<PathBuf, Option<Arc<StackTemplate>>>,
}

impl StackTemplate {
    /// `body` is the text of the file at `path`. The templates nested in it are read too.
    pub fn new(path: &Path, body: &str, overlay: &Overlay) -> Result<Self, Diagnostic> {
        let own = overlay.find(path).canonicalize().ok().map(|real| (real, None));
        Reader { overlay, read: own.into_iter().collect() }.template(path, body)
    }

    /// Itself and those nested in it, each once.
    pub fn with_nested(&self) -> Vec<&Self> {
        let (mut all, mut next) = (vec![self], 0);
        while let Some(&template) = all.get(next) {
            for part in &template.parts {
                match &part.content {
                    PartContent::Nested(nested, _) if !all.iter().any(|it| std::ptr::eq(*it, &**nested)) => {
                        all.push(nested);
                    }
                    _ => {}
                }
            }
            next += 1;
        }
        all
    }

    /// The text to deploy. `uploaded` has an entry for each of its parts.
    pub fn packaged(&self, uploaded: &[Uploaded], policies: DeletionPolicies) -> Arc<str> {
        let (mut root, mut places) = (self.declares.root.clone(), uploaded.iter());
        visit_local_paths(&mut root, &mut |path| path.replace(places.next().expect("each part has been uploaded")));
        let changes = [
            !uploaded.is_empty(),
            policies == DeletionPolicies::Delete && make_deletable(&mut root),
            drop_bootstrap_check(&mut root),
        ];
        if changes.contains(&true) { write(&root, &self.body).into() } else { self.body.clone() }
    }
}

impl Reader<'_> {
    fn template(&mut self, path: &Path, body: &str) -> Result<StackTemplate, Diagnostic> {
        let (declares, mut parts) = (Template::parse(body, path)?, vec![]);
        visit_local_paths(&mut declares.root.clone(), &mut |found| {
            let (location, part) = (found.value.location.clone(), path.with_file_name(&found.written));
            let content = self.part(&part, found.wrapping, found.parameters).unwrap_or_else(|fault| {
                PartContent::Unusable(if fault.location.is_some() { fault } else { fault.at(&location).quoting(body) })
            });
            parts.push(Part { location, path: self.overlay.find(&part), content });
        });
        Ok(StackTemplate { path: path.into(), body: body.into(), declares, parts, twin: None })
    }

    fn part(&mut self, path: &Path, wrapping: Wrapping, given: serde_json::Value) -> Result<PartContent, Diagnostic> {
        let absent = |_| Diagnostic::new(format!("the template names {}, which is not there", path.display()));
        let real = self.overlay.find(path).canonicalize().map_err(absent)?;
        let nested = match self.read.get(&real) {
            _ if wrapping != Wrapping::Template => return Ok(PartContent::File(wrapping)),
            Some(Some(known)) => known.clone(),
            Some(None) => return Err(Diagnostic::new(format!("{} is nested in itself", path.display()))),
            None => {
                self.read.insert(real.clone(), None);
                let nested = read_text(&real).and_then(|body| self.template(path, &body)).map(Arc::new);
                let nested = nested.inspect_err(|_| drop(self.read.remove(&real)))?;
                self.read.insert(real, Some(nested.clone()));
                nested
            }
        };
        Ok(PartContent::Nested(nested, given))
    }
}
