//! Finds the template that a stack names.

use std::sync::Arc;

use shakedown_input::jinja::Document;
use shakedown_input::{Diagnostic, Located};

use crate::expression::ENVIRONMENT;
use crate::scope::SET_UP_NAMES;
use crate::{DeletionPolicies, Overlay, Project, Scenario, Scope, StackTemplate, Text};

/// A template with this ending is rendered for each cell.
pub(crate) const JINJA_ENDING: &str = ".jinja2";

#[derive(Clone)]
pub enum ChosenTemplate {
    Url(String),
    File(Arc<StackTemplate>),
}

impl ChosenTemplate {
    pub fn file(&self) -> Option<&Arc<StackTemplate>> {
        if let Self::File(file) = self { Some(file) } else { None }
    }
}

pub(crate) fn is_url(template: &str) -> bool {
    template.starts_with("https://") || template.starts_with("http://")
}

impl Scenario {
    /// `written` is `field` with its `{{ }}` filled in. A step gives an `overlay`, since earlier ones may have made files.
    pub fn choose_template(
        &self,
        project: &Project,
        (field, written): (&Located<Text>, &str),
        scope: &Scope,
        overlay: Option<&Overlay>,
    ) -> Result<ChosenTemplate, Diagnostic> {
        let template = match overlay {
            _ if is_url(written) => return Ok(ChosenTemplate::Url(written.into())),
            _ if written.ends_with(JINJA_ENDING) => self.render_template(project, written, scope, overlay),
            Some(overlay) => project.read_template(written, Some(&self.folder), overlay).map(Arc::new),
            None => project.template(written, Some(&self.folder)),
        };
        let placed = |fault: Diagnostic| if fault.location.is_some() { fault } else { fault.at(&field.location) };
        template.map(ChosenTemplate::File).map_err(placed)
    }

    pub fn policies_of(&self, stack: &str) -> DeletionPolicies {
        self.stacks[stack].deletion_policies.unwrap_or(self.deletion_policies)
    }

    /// What set-up creates is out of its sight, since nothing would say to wait for that.
    fn render_template(
        &self,
        project: &Project,
        name: &str,
        scope: &Scope,
        overlay: Option<&Overlay>,
    ) -> Result<Arc<StackTemplate>, Diagnostic> {
        let mut scope = scope.clone();
        for name in SET_UP_NAMES {
            scope.forbid(name, format!("a stack's template cannot read `{name}`: give it as a parameter"));
        }
        let render = |document: &Document| document.render(&ENVIRONMENT, scope.to_context(Arc::default()));
        let files = overlay.cloned().unwrap_or_default();
        let path = project.template_path(name, Some(&self.folder), &files);
        let rendered = match self.jinja_templates.get(name) {
            Some(document) => render(document),
            None => render(&Document::read(files.find(&path))?),
        };
        project.rendered_template(&path, &rendered?, overlay)
    }
}
