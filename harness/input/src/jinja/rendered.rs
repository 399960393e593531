//! A template's output, and the way back from it to the template.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use minijinja::{OutputSpan, OutputSpanKind};

use super::Sources;
use super::syntax::source::line_starts;
use crate::diagnostic::clipped_line;
use crate::yaml::{self, Node};
use crate::{Diagnostic, Location};

type Rerender = Box<dyn FnOnce() -> Option<Rendered> + Send + Sync>;

#[derive(Debug)]
pub struct Rendered {
    pub text: String,
    name: Arc<Path>,
    line_starts: Vec<usize>,
    spans: Vec<OutputSpan>,
    sources: Sources,
    /// minijinja credits all that a `filter indent` block writes to the block. A second rendering without the filter,
    /// made only if a place is asked for, tells the included file's line.
    unindented: Option<Box<LazyLock<Option<Rendered>, Rerender>>>,
}

impl Rendered {
    pub(super) fn new(name: &Path, text: String, spans: Vec<OutputSpan>, sources: Sources) -> Self {
        Self { name: name.into(), line_starts: line_starts(&text), text, spans, sources, unindented: None }
    }

    pub(super) fn has_indents(&self) -> bool {
        self.sources.values().any(|source| source.indents)
    }

    pub(super) fn with_unindented(self, render: Rerender) -> Self {
        Self { unindented: Some(Box::new(LazyLock::new(render))), ..self }
    }

    /// The output as YAML. Its nodes have their places in the output, which [`Self::origin`] traces back.
    pub fn parse_yaml(&self) -> Result<Node, Diagnostic> {
        yaml::parse(&self.text, &self.name).map_err(|fault| self.trace(fault))
    }

    /// The place in a template that wrote this place in the output.
    pub fn origin(&self, location: &Location) -> Location {
        self.unindented_origin(location).or_else(|| self.find_origin(location)).unwrap_or_else(|| location.clone())
    }

    fn unindented_origin(&self, location: &Location) -> Option<Location> {
        let unindented = LazyLock::force(self.unindented.as_ref()?).as_ref()?;
        let margin = self.line(location)?.strip_suffix(unindented.line(location)?)?.len() as u32;
        unindented.find_origin(&Location { column: location.column.saturating_sub(margin), ..location.clone() })
    }

    fn line(&self, location: &Location) -> Option<&str> {
        self.text[*self.line_starts.get(location.line.checked_sub(1)? as usize)?..].lines().next()
    }

    fn find_origin(&self, location: &Location) -> Option<Location> {
        let start = *self.line_starts.get(location.line.checked_sub(1)? as usize)?;
        let before = self.text[start..].chars().take(location.column.saturating_sub(1) as usize);
        let offset = start + before.map(char::len_utf8).sum::<usize>();
        let span =
            &self.spans[self.spans.partition_point(|span| span.output_range().start <= offset).checked_sub(1)?];
        let inside = if span.kind() == OutputSpanKind::Raw { offset - span.output_range().start } else { 0 };
        Some(self.sources.get(span.name())?.locate(span.source_range().start + inside))
    }

    /// Moves a fault in the output to the template that wrote it, and quotes the output.
    pub fn trace(&self, fault: Diagnostic) -> Diagnostic {
        let Some(location) = &fault.location else { return fault };
        let excerpt = clipped_line(&self.text, location).map(|line| format!("rendered | {line}"));
        Diagnostic { location: Some(self.origin(location)), excerpt, ..fault.with_paste_help(&self.text) }
    }

    /// The files that were read, the template itself among them.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.sources.values().map(|source| &*source.path)
    }
}
