//! Jinja as Python's Jinja2 renders it, within limits, with errors that have their place.

mod explain;
mod list;
mod rendered;
pub mod syntax;
mod values;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, UndefinedBehavior, Value};
use parking_lot::Mutex;

pub use explain::reason;
pub use rendered::Rendered;
use syntax::source::{self, Indents, Source};

use crate::text::MAX_MEBIBYTES;
use crate::{Diagnostic, Location, read_text};

/// One unit is one instruction, or 64 bytes made.
const FUEL: u64 = 5_000_000;
/// A macro call costs about 5, and an include 10.
const RECURSION: usize = 200;

/// An environment in which an undefined name is false in a condition, and an error anywhere else.
pub fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    // Without it, a release build would not say which name is undefined.
    env.set_debug(true);
    env.set_syntax(syntax_config());
    env.set_fuel(Some(FUEL));
    env.set_recursion_limit(RECURSION);
    env.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    values::add_to(&mut env);
    env
}

fn syntax_config() -> SyntaxConfig {
    SyntaxConfig::builder().keep_trailing_newline(true).build().unwrap_or_default()
}

/// A template's text, and where it comes from.
#[derive(Clone, Debug)]
pub struct Document {
    /// What messages call it.
    pub name: PathBuf,
    pub text: String,
    /// What its imports and includes are relative to.
    pub folder: PathBuf,
}

impl Document {
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Diagnostic> {
        let path = path.as_ref();
        Ok(Self { name: path.into(), text: read_text(path)?, folder: path.parent().unwrap_or(path).into() })
    }

    pub fn render(&self, env: &Environment<'static>, context: impl Into<Value>) -> Result<Rendered, Diagnostic> {
        self.render_after("", env, context)
    }

    /// Renders the template as if it began with `prelude`, which positions do not count.
    pub fn render_after(
        &self,
        prelude: &str,
        env: &Environment<'static>,
        context: impl Into<Value>,
    ) -> Result<Rendered, Diagnostic> {
        let context = context.into();
        let rendered = self.run(prelude, env, &context, Indents::Applied)?;
        if !rendered.has_indents() {
            return Ok(rendered);
        }
        let (document, prelude, env) = (self.clone(), prelude.to_owned(), env.clone());
        Ok(rendered.with_unindented(Box::new(move || document.run(&prelude, &env, &context, Indents::Skipped).ok())))
    }

    fn run(
        &self,
        prelude: &str,
        env: &Environment<'static>,
        context: &Value,
        indents: Indents,
    ) -> Result<Rendered, Diagnostic> {
        // No import can have this name.
        const MAIN: &str = "\0";
        let loaded = Arc::new(Mutex::new(Sources::new()));
        let mut env = env.clone();
        source::add_functions(&mut env);
        env.set_loader({
            let (document, prelude, loaded) = (self.clone(), prelude.to_owned(), loaded.clone());
            move |name| {
                let path = document.folder.join(name);
                let prepared = if name == MAIN {
                    Source::prepare(&document.name, document.text.clone(), &prelude, indents)
                } else if path.is_file() {
                    // Jinja2 drops an included file's last line end.
                    let without_end = |text: String| text.strip_suffix('\n').unwrap_or(&text).to_owned();
                    read_text(&path).and_then(|text| Source::prepare(&path, without_end(text), "", indents))
                } else {
                    return Ok(None);
                };
                let (source, code) = prepared.map_err(|cause| Error::from(ErrorKind::BadInclude).with_source(cause))?;
                loaded.lock().insert(name.to_owned(), source);
                Ok(Some(code))
            }
        });
        let result = env.get_template(MAIN).and_then(|template| template.render_with_spans(context.clone()));
        let sources = std::mem::take(&mut *loaded.lock());
        match result {
            Ok((text, _)) if text.len() as u64 > MAX_MEBIBYTES << 20 => {
                let fault = Diagnostic::new(format!("the template renders to more than {MAX_MEBIBYTES} MiB"));
                Err(fault.at(&Location::new(&self.name, 1, 1)))
            }
            Ok((text, spans)) => Ok(Rendered::new(&self.name, text, spans, sources)),
            Err(error) => Err(explain::explain(&error, &sources, context)),
        }
    }
}

/// The files that one rendering read, by their names in the environment.
type Sources = HashMap<String, Source>;

/// Renders a file. Its imports and includes are relative to its folder.
pub fn render_file(
    env: &Environment<'static>,
    path: impl AsRef<Path>,
    context: impl Into<Value>,
) -> Result<String, Diagnostic> {
    Ok(Document::read(path)?.render(env, context)?.text)
}
