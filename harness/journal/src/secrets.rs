//! Keeps secrets out of the journal, logs and reports.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use regex::bytes::{Regex, RegexBuilder};

/// Hiding anything shorter would garble the logs and give the secret away by the gaps.
const SHORTEST: usize = 4;
/// How much of an unfinished line a stream holds back. A parameter has at most 4,096 bytes, and a token fewer.
const HELD: usize = 8 << 10;
/// The parts of a presigned URL that grant access, in signature versions 4 and 2.
const SIGNATURES: &str =
    r#"((?:X-Amz-Credential|X-Amz-Security-Token|x-amz-security-token|AWSAccessKeyId|Signature)=)[^&\s"'<>\\]+"#;

/// The values that must not be shown. Clones share them.
#[derive(Clone, Default)]
pub struct Secrets(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    values: BTreeSet<String>,
    pattern: Option<Arc<Regex>>,
}

impl Secrets {
    /// Each line of `value` is hidden from now on, also as JSON and Rust quote it.
    pub fn add(&self, value: &str) {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for line in value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST) {
            for quoted in [format!("\"{line}\""), format!("{line:?}"), serde_json::Value::from(line).to_string()] {
                if known.values.insert(quoted[1..quoted.len() - 1].to_owned()) {
                    known.pattern = None;
                }
            }
        }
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

    fn pattern(&self) -> Arc<Regex> {
        let Known { values, pattern } = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let build = || {
            // In reverse order a value comes before its own prefixes, so the longer one is hidden whole.
            let choices: Vec<_> =
                values.iter().rev().map(|value| regex::escape(value)).chain([SIGNATURES.into()]).collect();
            Arc::new(
                RegexBuilder::new(&choices.join("|")).size_limit(usize::MAX).build().expect("escaped text is valid"),
            )
        };
        pattern.get_or_insert_with(build).clone()
    }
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
        if self.held.len() - whole_lines > 4 * HELD {
            cut = self.held.len() - HELD;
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
