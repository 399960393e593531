//! Finds the template that a stack names.

use std::sync::Arc;

use shakedown_input::Diagnostic;
use shakedown_input::jinja::Document;

use crate::expression::ENVIRONMENT;
use crate::scope::SET_UP_NAMES;
use crate::{Project, Scenario, Scope, StackTemplate};

/// A template with this ending is rendered for each cell.
pub(crate) const JINJA_ENDING: &str = ".jinja2";

pub enum ChosenTemplate {
    Url(String),
    File(Arc<StackTemplate>),
}

impl Scenario {
    /// `written` is the stack's `template` with its `{{ }}` filled in.
    pub fn choose_template(
        &self,
        project: &Project,
        stack: &str,
        written: &str,
        scope: &Scope,
    ) -> Result<ChosenTemplate, Diagnostic> {
        let template = match (self.templates.get(stack), self.jinja_templates.get(stack)) {
            (Some(template), _) => Ok(template.clone()),
            (_, Some(document)) => render(document, project, scope),
            _ if written.starts_with("https://") => return Ok(ChosenTemplate::Url(written.into())),
            _ => project.template(written, Some(&self.folder)),
        };
        let placed = |fault: Diagnostic| match fault.location {
            Some(_) => fault,
            None => fault.at(&self.stacks[stack].template.location),
        };
        template.map(ChosenTemplate::File).map_err(placed)
    }
}

/// What set-up creates is out of its sight, since nothing would say to wait for that.
fn render(document: &Document, project: &Project, scope: &Scope) -> Result<Arc<StackTemplate>, Diagnostic> {
    let mut scope = scope.clone();
    for name in SET_UP_NAMES {
        scope.forbid(name, format!("a stack's template cannot read `{name}`: give it as a parameter"));
    }
    let rendered = document.render(&ENVIRONMENT, scope.to_context(Arc::default()))?;
    project.rendered_template(document, &rendered)
}
