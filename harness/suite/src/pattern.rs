//! A positional argument that selects cells: an id, a name or a glob.

use globset::{Glob, GlobMatcher};

use crate::cell::is_copy_label;
use crate::{Cell, Variants};

pub(crate) struct Pattern<'a> {
    text: &'a str,
    glob: Option<GlobMatcher>,
    variants: Variants,
}

impl<'a> Pattern<'a> {
    /// Brackets are those of an id. Only if that selects none of the cells are they a glob's.
    pub fn new(text: &'a str, cells: &[Cell], variants: Variants) -> Self {
        let compile = |glob: &str| Glob::new(glob).ok().map(|glob| glob.compile_matcher());
        let escaped = text.replace('[', r"\[").replace(']', r"\]");
        let literal =
            Self { text, glob: text.contains(['*', '?', '{']).then(|| compile(&escaped)).flatten(), variants };
        if text.contains('[') && !cells.iter().any(|cell| literal.names(cell)) {
            // In `test[us-west-2-*]*`, a class would match half the alphabet.
            let is_class = |rest: &str| rest.split(']').next().is_some_and(|class| !class.contains(['*', '?']));
            if text.split('[').skip(1).all(is_class)
                && let Some(glob) = compile(text)
            {
                return Self { glob: Some(glob), ..literal };
            }
        }
        literal
    }

    pub fn selects(&self, cell: &Cell) -> bool {
        self.names(cell) || self.may_name_a_variant(cell)
    }

    fn names(&self, cell: &Cell) -> bool {
        let (id, base) = (cell.id.as_str(), cell.base_id());
        let test = &cell.test;
        let file_end = test.suite.len() + 1 + test.file.len();
        let name = id.get(..test.name_length()).unwrap_or(id);
        let without_suite = |name: &'_ str| name.get(test.suite.len() + 1..) == Some(self.text);
        let whole = [id, &base, name];
        whole.contains(&self.text)
            || whole.into_iter().any(without_suite)
            || [id.get(..file_end).unwrap_or(id), &test.file, &test.function].contains(&self.text)
            || test.suite == self.text.trim_end_matches('/')
            || self
                .glob
                .as_ref()
                .is_some_and(|glob| whole.into_iter().chain([&*test.function]).any(|it| glob.is_match(it)))
    }

    fn may_name_a_variant(&self, cell: &Cell) -> bool {
        let open = cell.id.strip_suffix(']').unwrap_or(&cell.id);
        let is_variant = |labels: &str| !labels.split(['-', ']']).next().is_some_and(is_copy_label);
        let extends =
            |open: &str| self.text.strip_prefix(open).and_then(|it| it.strip_prefix('-')).is_some_and(is_variant);
        let extends = extends(open) || open.get(cell.test.suite.len() + 1..).is_some_and(extends);
        match self.variants {
            Variants::Applied => false,
            Variants::Unknown => extends,
            Variants::Pending => {
                let fixed = self.text.find(['*', '?', '{']).map(|wildcard| &self.text[..wildcard]);
                extends || fixed.is_some_and(|fixed| open.starts_with(fixed))
            }
        }
    }
}
