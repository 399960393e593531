//! Adds to a template what gives it three of Jinja2's behaviours: lists can be changed; a module is imported once, so
//! that all who import it see such a change; and an include has a scope of its own.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use minijinja::machinery::{Span, Token, tokenize};
use minijinja::{Environment, State, Value};

use super::depth::{MAX_CHAIN, overlong_chain};
use crate::jinja::{list, syntax_config};
use crate::{Diagnostic, Location};

/// Whether `filter indent` blocks do their work. Skipped, they leave the same lines, written by their true authors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Indents {
    Applied,
    Skipped,
}

/// A template as its author wrote it.
#[derive(Debug)]
pub(crate) struct Source {
    pub path: Arc<Path>,
    pub text: String,
    /// The names that it sets, for suggestions.
    pub names: Vec<String>,
    /// Whether it has a `filter indent` block.
    pub indents: bool,
    /// For each addition, where it ends in the code and where it stands in the text.
    additions: Vec<(usize, usize)>,
    line_starts: Vec<usize>,
}

impl Source {
    /// The source, and the code to compile in its place.
    pub fn prepare(path: &Path, text: String, prelude: &str, indents: Indents) -> Result<(Self, String), Diagnostic> {
        let whole = format!("{prelude}{text}");
        // The compiler reports a fault in the tokens.
        let tokens: Vec<_> = tokenize(&whole, false, syntax_config()).map_while(Result::ok).collect();
        if let Some(offset) = overlong_chain(&tokens) {
            let fault = Diagnostic::new(format!("an expression or an `if` has more than {MAX_CHAIN} parts in a row"));
            return Err(fault
                .at(&Location::of_offset(path, &text, offset.saturating_sub(prelude.len())))
                .quoting(&text));
        }
        let (mut edits, mut names) = (vec![(prelude.len(), String::new())], Vec::new());
        let (mut filters, mut has_indents) = (Vec::new(), false);
        for statement in tokens.split(|(token, _)| matches!(token, Token::BlockStart)).skip(1) {
            let Some(end) = statement.iter().position(|(token, _)| matches!(token, Token::BlockEnd)) else { continue };
            edit(&statement[..end], &mut edits);
            match statement {
                [(Token::Ident("filter"), _), (name, _), ..] => {
                    let is_indent = matches!(name, Token::Ident("indent"));
                    has_indents |= is_indent;
                    filters.push(is_indent && indents == Indents::Skipped);
                    if filters.last() == Some(&true) {
                        edits.push((statement[end - 1].1.end_offset as usize, " %}{% endfilter %}{% with".into()));
                    }
                }
                [(Token::Ident("endfilter"), start), ..] if filters.pop() == Some(true) => {
                    edits.push((start.start_offset as usize, "endwith %}{% filter trim %}{% ".into()));
                }
                _ => {}
            }
            if let [(Token::Ident("set" | "macro" | "for"), _), (Token::Ident(name), _), ..] = statement {
                names.push((*name).to_owned());
            }
        }
        edits.sort_by_key(|(offset, _)| *offset);

        let (mut code, mut additions, mut copied) = (String::new(), Vec::new(), 0);
        for (offset, addition) in edits {
            code.extend([&whole[copied..offset], &addition]);
            additions.push((code.len(), offset.saturating_sub(prelude.len())));
            copied = offset;
        }
        code.push_str(&whole[copied..]);
        let line_starts = line_starts(&text);
        Ok((Self { path: path.into(), text, names, indents: has_indents, additions, line_starts }, code))
    }

    /// The place in the text of a byte of the code.
    pub fn locate(&self, offset: usize) -> Location {
        let next = self.additions.partition_point(|(end, _)| *end <= offset);
        let (end, start) = next.checked_sub(1).map_or((0, 0), |last| self.additions[last]);
        let limit = self.additions.get(next).map_or(self.text.len(), |(_, start)| *start);
        let offset = self.text.floor_char_boundary((start + offset - end).min(limit));
        let line = self.line_starts.partition_point(|start| *start <= offset);
        let column = self.text[self.line_starts[line - 1]..offset].chars().count() + 1;
        Location { file: self.path.clone(), line: line as u32, column: column as u32 }
    }
}

pub(crate) fn line_starts(text: &str) -> Vec<usize> {
    std::iter::once(0).chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect()
}

/// Notes what to add to one `{% ... %}`.
fn edit(statement: &[(Token<'_>, Span)], edits: &mut Vec<(usize, String)>) {
    let Some(end) = statement.last().map(|(_, span)| span.end_offset as usize) else { return };
    match statement {
        // What an included file sets stays there.
        [(Token::Ident("include"), start), ..] => {
            edits.extend([(start.start_offset as usize, "with %}{% ".into()), (end, " %}{% endwith".into())]);
        }
        [(Token::Ident("set"), _), rest @ ..] => {
            // In `set x | indent(width=2)`, the `=` is a filter's.
            let sign = rest.iter().position(|(token, _)| matches!(token, Token::Assign | Token::Pipe));
            if let Some([(Token::Assign, _), value @ ..]) = sign.map(|sign| &rest[sign..])
                && let Some((_, first)) = value.first()
            {
                edits.push((first.start_offset as usize, "__list((".into()));
                // The lists inside, as in `namespace(found=[])` and `{"x86": [...]}`.
                let mut open = Vec::new();
                for ((before, _), (token, span)) in value.iter().zip(&value[1..]) {
                    match token {
                        Token::BracketOpen => open.push(matches!(before, Token::Assign | Token::Colon).then_some(span)),
                        Token::BracketClose if let Some(Some(start)) = open.pop() => {
                            edits.push((start.start_offset as usize, "__list(".into()));
                            edits.push((span.end_offset as usize, ")".into()));
                        }
                        _ => {}
                    }
                }
                let is_attribute = matches!(rest, [_, (Token::Dot, _), ..]);
                edits.push((end, if is_attribute { "), 1)" } else { "))" }.into()));
            }
        }
        [
            (Token::Ident("import"), _),
            (Token::Str(file), _),
            (Token::Ident("as"), _),
            (Token::Ident(name), _),
            rest @ ..,
        ] if !matches!(rest.first(), Some((Token::Ident("with"), _))) => {
            edits.push((end, format!(" %}}{{% set {name} = __module({file:?}, {name})")));
        }
        _ => {}
    }
}

#[derive(Default)]
struct Modules(HashMap<String, Value>);

pub(crate) fn add_functions(env: &mut Environment<'_>) {
    env.add_function("__list", list::changeable);
    env.add_function("__module", |state: &mut State, file: String, module: Value| {
        state.get_or_insert_extension_with(Modules::default).0.entry(file).or_insert(module).clone()
    });
}
