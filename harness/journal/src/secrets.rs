//! Keeps secrets out of the journal, logs and reports.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use regex::bytes::{Regex, RegexBuilder};

use crate::Piece;

/// Hiding anything shorter would garble the logs and give the secret away by the gaps.
const SHORTEST: usize = 4;
/// How much of an unfinished line a stream holds back. A parameter has at most 4,096 bytes, and a token fewer.
const HELD_BACK_BYTES: usize = 8 << 10;
/// The parts of a presigned URL that grant access, in signature versions 4 and 2.
const SIGNATURES: &str =
    r#"((?:X-Amz-Credential|X-Amz-Security-Token|x-amz-security-token|AWSAccessKeyId|Signature)=)[^&\s"'<>\\]+"#;

/// The values that must not be shown. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets")
    }
}

#[derive(Default)]
struct Known {
    lines: BTreeSet<String>,
    /// The environment variables among them: names by value.
    variables: BTreeMap<String, String>,
    pattern: Option<Arc<Regex>>,
}

impl Secrets {
    /// Each line of `value` is hidden from now on, however it is quoted.
    pub fn add(&self, value: &str) {
        let mut known = self.known();
        for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST) {
            if known.lines.insert(line.to_owned()) {
                known.pattern = None;
            }
        }
    }

    /// Hides the value of an environment variable, which [`Self::pieces`] can then name.
    pub fn add_variable(&self, name: &str, value: &str) {
        self.add(value);
        if self.are_in(value) {
            self.known().variables.insert(value.to_owned(), name.to_owned());
        }
    }

    /// The secrets that stand in `text` as they are.
    pub fn found_in(&self, text: &str) -> Vec<String> {
        self.known().lines.iter().filter(|line| text.contains(*line)).cloned().collect()
    }

    pub fn are_in(&self, text: &str) -> bool {
        self.pattern().is_match(text.as_bytes())
    }

    /// `text` with the names of variables in place of their values. `None` if it holds a secret that has no name.
    pub fn pieces(&self, mut text: &str) -> Option<Vec<Piece>> {
        let (variables, mut pieces) = (self.known().variables.clone(), vec![]);
        loop {
            let found = variables.iter().filter_map(|(value, name)| Some((text.find(value)?, value.len(), name)));
            let first = found.min_by_key(|(start, length, _)| (*start, std::cmp::Reverse(*length)));
            let before = &text[..first.map_or(text.len(), |(start, ..)| start)];
            if self.are_in(before) {
                return None;
            }
            pieces.extend((!before.is_empty()).then(|| Piece::Text(before.to_owned())));
            let Some((start, length, name)) = first else { return Some(pieces) };
            pieces.push(Piece::Variable(name.clone()));
            text = &text[start + length..];
        }
    }

    /// The text that [`Self::pieces`] took apart, or the name of a variable that is not set.
    pub fn join<'a>(&self, pieces: &'a [Piece]) -> Result<String, &'a str> {
        let text = |piece: &'a Piece| match piece {
            Piece::Text(text) => Ok(text.clone()),
            Piece::Variable(name) => {
                let value = std::env::var(name).ok().filter(|value| !value.is_empty());
                value.inspect(|value| self.add_variable(name, value)).ok_or(name.as_str())
            }
        };
        pieces.iter().map(text).collect()
    }

    pub fn redact(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.redact_bytes(text.as_bytes())).into_owned()
    }

    /// For output that arrives in pieces, which may cut a secret in two.
    pub fn stream(&self) -> Redactor {
        Redactor { secrets: self.clone(), held: vec![] }
    }

    fn redact_bytes(&self, bytes: &[u8]) -> Vec<u8> {
        self.pattern().replace_all(bytes, &b"${1}****"[..]).into_owned()
    }

    fn known(&self) -> parking_lot::MutexGuard<'_, Known> {
        self.0.lock()
    }

    fn pattern(&self) -> Arc<Regex> {
        let Known { lines, pattern, .. } = &mut *self.known();
        let build = || {
            // In reverse order a value comes before its own prefixes, so the longer one is hidden whole.
            let choices: Vec<_> =
                lines.iter().rev().map(|line| quoted_any_way(line)).chain([SIGNATURES.into()]).collect();
            Arc::new(
                RegexBuilder::new(&choices.join("|")).size_limit(usize::MAX).build().expect("escaped text is valid"),
            )
        };
        pattern.get_or_insert_with(build).clone()
    }
}

/// Encoders differ in which characters they escape, so each character may be written in any of its ways.
fn quoted_any_way(line: &str) -> String {
    let (mut pattern, mut after_sign) = (String::new(), false);
    for character in line.chars() {
        let is_sign = !character.is_ascii_alphanumeric();
        if (is_sign || after_sign) && !pattern.is_empty() {
            // A shell's word may close one quotation and open another around a sign.
            pattern += r#"(?:\\*["']){0,2}?"#;
        }
        pattern += &if is_sign { format!("(?:{})", escapes(character).join("|")) } else { character.into() };
        after_sign = is_sign;
    }
    pattern
}

/// The ways to write a character in XML, URLs, JSON, Python, Rust and shells. A text may be quoted more than once.
fn escapes(character: char) -> Vec<String> {
    let (text, code) = (character.to_string(), u32::from(character));
    let each_byte = |write: fn(u8) -> String| text.bytes().map(write).collect::<String>();
    let entity = match character {
        '&' => "amp|",
        '<' => "lt|",
        '>' => "gt|",
        '"' => "quot|",
        '\'' => "apos|",
        _ => "",
    };
    let mut ways = vec![
        format!("&(?:amp;)*(?:{entity}#0*{code}|(?i-u:#x0*{code:x}));"),
        each_byte(|byte| format!("%(?:25)*(?i-u:{byte:02x})")),
        text.encode_utf16().map(|unit| format!(r"\\+u(?i-u:{unit:04x})")).collect(),
        format!(r"\\+(?i-u:u\{{{code:x}\}}|u{code:08x}|x{code:02x})"),
        each_byte(|byte| format!(r"\\+(?i-u:x{byte:02x}|{byte:03o})")),
        format!(r"\\*{}", regex::escape(&text)),
    ];
    match character {
        ' ' => ways.push(r"\+".into()),
        '\t' => ways.push(r"\\+t".into()),
        _ => {}
    }
    ways
}

pub struct Redactor {
    secrets: Secrets,
    held: Vec<u8>,
}

impl Redactor {
    /// What can safely be written once `piece` has arrived.
    pub fn push(&mut self, piece: &[u8]) -> Vec<u8> {
        self.held.extend_from_slice(piece);
        let whole_lines = self.held.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
        let mut cut = whole_lines;
        if self.held.len() - whole_lines > 4 * HELD_BACK_BYTES {
            cut = self.held.len() - HELD_BACK_BYTES;
            let pattern = self.secrets.pattern();
            let across = pattern.find_iter(&self.held).find(|found| found.range().contains(&cut));
            cut = across.map_or(cut, |found| found.end());
        }
        let rest = self.held.split_off(cut);
        self.secrets.redact_bytes(&std::mem::replace(&mut self.held, rest))
    }

    pub fn finish(self) -> Vec<u8> {
        self.secrets.redact_bytes(&self.held)
    }
}
