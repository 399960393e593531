//! Renders a scenario's Jinja files: cluster configurations, and the templates of `render` steps.

use std::sync::Arc;

use shakedown_input::Diagnostic;
use shakedown_input::jinja::Rendered;
use shakedown_input::yaml::Node;

use crate::expression::ENVIRONMENT;
use crate::scope::StandInsRead;
use crate::{Scenario, Scope};

impl Scenario {
    /// Renders the template `name`, with `vars` over everything in `scope`.
    pub fn render(&self, name: &str, scope: &Scope, vars: &Scope) -> Result<Rendered, Diagnostic> {
        self.render_noting_stand_ins(name, scope, vars, Arc::default())
    }

    pub(crate) fn render_noting_stand_ins(
        &self,
        name: &str,
        scope: &Scope,
        vars: &Scope,
        stand_ins: Arc<StandInsRead>,
    ) -> Result<Rendered, Diagnostic> {
        let mut context = Scope::default();
        context.extend(&scope.template_names);
        scope.get("network").into_iter().for_each(|network| context.extend(network));
        context.add(scope);
        context.add(vars);
        self.configs[name].render(&ENVIRONMENT, context.over(scope).to_context(stand_ins))
    }

    pub fn render_config(&self, name: &str, scope: &Scope, vars: &Scope) -> Result<(Rendered, Node), Diagnostic> {
        parse_config(self.render(name, scope, vars)?)
    }
}

pub(crate) fn parse_config(rendered: Rendered) -> Result<(Rendered, Node), Diagnostic> {
    let root = rendered.parse_yaml()?;
    let is_map = root.as_map().map(drop).ok_or_else(|| root.expected("a cluster configuration"));
    is_map.and_then(|()| root.refuse_repeated_keys()).map_err(|fault| rendered.trace(fault))?;
    Ok((rendered, root))
}
