//! Reads Jinja's syntax. This module alone uses minijinja's lexer and parser, which are outside its stable interface.

mod depth;
mod parse;
pub(super) mod source;
mod term;
mod words;

pub use parse::{Segment, expression, only_expression, segments};
pub use term::{Form, Operation, Path, Read, TAKE_MISSING, Term, is_name};
pub use words::{Words, refuse_unknown_filters};
