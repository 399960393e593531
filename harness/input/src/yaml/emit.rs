//! Writes YAML that versions 1.1 and 1.2 read alike: `pcluster` and the pytest runner use PyYAML, which reads 1.1.

use serde::Serialize;
use serde_json::Value;

use super::{Content, Node};
use crate::Diagnostic;

/// A longer key must be announced with `?`.
const MAX_SIMPLE_KEY: usize = 1000;

pub fn to_string(value: &impl Serialize) -> Result<String, Diagnostic> {
    let value = serde_json::to_value(value).map_err(|cause| Diagnostic::new(format!("cannot write YAML: {cause}")))?;
    let mut out = String::new();
    block(&mut out, &value, 0);
    Ok(out)
}

/// Writes a value and its last line's end. The first line's indentation is already written.
fn block(out: &mut String, value: &Value, indent: usize) {
    let margin = |index: usize| " ".repeat(if index == 0 { 0 } else { indent });
    match (inline(value), value) {
        (None, Value::Array(items)) => {
            for (index, item) in items.iter().enumerate() {
                out.extend([&margin(index), "- "]);
                block(out, item, indent + 2);
            }
        }
        (None, Value::Object(entries)) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                let key = text(key, ":");
                let key = if key.len() > MAX_SIMPLE_KEY { format!("? {key}\n{:indent$}", "") } else { key };
                out.extend([&margin(index), &key, ":"]);
                match inline(value) {
                    Some(line) => out.extend([" ", &line, "\n"]),
                    None => {
                        out.extend(["\n", &" ".repeat(indent + 2)]);
                        block(out, value, indent + 2);
                    }
                }
            }
        }
        (line, _) => out.extend([&line.unwrap_or_default(), "\n"]),
    }
}

/// The value on one line, if it holds no collection.
fn inline(value: &Value) -> Option<String> {
    match value {
        Value::Object(entries) if entries.is_empty() => Some("{}".into()),
        Value::Array(items) => {
            let items: Option<Vec<_>> = items.iter().map(|item| scalar(item, "")).collect();
            Some(format!("[{}]", items?.join(", ")))
        }
        _ => scalar(value, ":"),
    }
}

fn scalar(value: &Value, also_plain: &str) -> Option<String> {
    match value {
        Value::Array(_) | Value::Object(_) => super::spelling(value).map(str::to_owned),
        Value::String(value) => Some(text(value, also_plain)),
        // To YAML 1.1, an exponent needs a point before it and a sign.
        Value::Number(number) => Some(match number.to_string().split_once('e') {
            Some((digits, exponent)) => {
                let point = if digits.contains('.') { "" } else { ".0" };
                let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
                format!("{digits}{point}e{sign}{exponent}")
            }
            None => number.to_string(),
        }),
        Value::Null | Value::Bool(_) => Some(value.to_string()),
    }
}

fn text(text: &str, also_plain: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_./-".contains(c) || also_plain.contains(c))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| word.eq_ignore_ascii_case(text));
    if plain { text.to_owned() } else { quoted(text) }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\0'..='\x1f' | '\x7f'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                quoted.push_str(&format!("\\u{:04x}", c as u32));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// Writes a map or a list with its tags, and with quotes where it had them, so that any reader takes it as before.
pub fn tree_to_string(root: &Node) -> String {
    let mut out = String::new();
    children(&mut out, root, 0);
    out
}

fn children(out: &mut String, parent: &Node, indent: usize) {
    let items = parent.items().iter().map(|item| ("-".to_owned(), item));
    let entries = parent.entries().map(|(_, key, value)| (as_written(key).unwrap_or_default() + ":", value));
    for (start, node) in items.chain(entries) {
        let line = as_written(node);
        out.extend([" ".repeat(indent), start]);
        out.extend(node.tag.as_deref().into_iter().chain(line.as_deref()).flat_map(|word| [" ", word]).chain(["\n"]));
        children(out, node, indent + 2);
    }
}

/// `None` for a collection that has something in it.
fn as_written(node: &Node) -> Option<String> {
    match &node.content {
        Content::Scalar { text, plain: true, .. } if !text.contains('\n') && &**text != "-" => Some(text.to_string()),
        Content::Scalar { text, .. } => Some(quoted(text)),
        Content::List(items) => items.is_empty().then(|| "[]".into()),
        Content::Map(entries) => entries.is_empty().then(|| "{}".into()),
    }
}
