//! YAML and JSON, read into a tree that keeps positions, and from there into types.

mod de;
mod edit;
mod emit;
mod folding;
mod node;
mod parse;
mod spelling;
mod wrappers;

use std::path::Path;

use serde::de::DeserializeOwned;

pub use emit::{to_string, tree_to_string};
pub use folding::Script;
pub use node::{Content, Node};
pub use parse::parse;
pub use spelling::{AsTyped, spelled_number, spelling, without_spelling};
pub use wrappers::{Located, OneOrMany};

use crate::Diagnostic;

/// Reads a document strictly: a tag, a repeated key and a key with no value are errors.
///
/// A `String` gets a scalar's text as typed. serde's `untagged` and `flatten` lose that and the positions.
pub fn from_str<T: DeserializeOwned>(text: &str, file: impl AsRef<Path>) -> Result<T, Diagnostic> {
    let root = parse(text, file).map_err(|fault| match fault.help {
        Some(_) => fault,
        None => fault.help(
            "if the value holds `: ` or ` #`, or starts with a quote, a bracket or another sign, \
             write `>-` after the key and the value on the next line",
        ),
    })?;
    refuse_tags(&root)
        .and_then(|()| root.refuse_repeated_keys())
        .and_then(|()| root.deserialize())
        .map_err(|fault| fault.quoting(text))
}

fn refuse_tags(root: &Node) -> Result<(), Diagnostic> {
    let tagged = root.descendants().find_map(|node| Some((node.tag.as_ref()?, &node.location)));
    tagged.map_or(Ok(()), |(tag, location)| {
        Err(Diagnostic::new(format!("YAML reads `{tag}` as a tag, and would drop it from the value")).at(location).help(
            "`run: ! grep ...` would run `grep ...`; write `>-` after the key and the value on the next line, or quote it",
        ))
    })
}
