//! What is wrong with a user's file, where, and what to do about it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// An excerpt shows at most this many characters of its line.
const EXCERPT_WIDTH: usize = 160;

/// A place in a file. Lines and columns count from 1, and columns count characters.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: Arc<Path>,
    pub line: u32,
    pub column: u32,
}

impl Location {
    pub fn new(file: impl AsRef<Path>, line: u32, column: u32) -> Self {
        Self { file: file.as_ref().into(), line, column }
    }

    /// The place of a byte of `text`, which is the content of `file`.
    pub fn of_offset(file: impl AsRef<Path>, text: &str, offset: usize) -> Self {
        let before = &text[..text.floor_char_boundary(offset)];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        Self::new(file, before.matches('\n').count() as u32 + 1, last_line.chars().count() as u32 + 1)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

/// A fault in the input. The caller prints `error: ` before it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    pub message: String,
    pub location: Option<Location>,
    /// One line, ready to print.
    pub excerpt: Option<String>,
    pub help: Option<String>,
    /// Whether a template used a name or a key that is not defined.
    pub is_about_undefined: bool,
}

impl Diagnostic {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None, excerpt: None, help: None, is_about_undefined: false }
    }

    pub fn at(self, location: &Location) -> Self {
        Self { location: Some(location.clone()), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Adds "did you mean" as the help, if one of the candidates is near `name`.
    pub fn suggest<'a, S: AsRef<str> + ?Sized + 'a>(self, name: &str, names: impl IntoIterator<Item = &'a S>) -> Self {
        match nearest(name, names) {
            Some(near) => self.help(format!("did you mean `{near}`?")),
            None => self,
        }
    }

    /// Adds the line at fault as the excerpt. `text` is the content of the location's file.
    pub fn quoting(self, text: &str) -> Self {
        let excerpt = self.location.as_ref().and_then(|at| Some(format!("{} | {}", at.line, clipped_line(text, at)?)));
        Self { excerpt, ..self.with_paste_help(text) }
    }

    /// Names the cause if it is one that pasting brings and that an excerpt does not show.
    pub(crate) fn with_paste_help(self, text: &str) -> Self {
        let Some(at) = &self.location else { return self };
        let mut lines = text.lines().take(at.line as usize).skip(at.line.saturating_sub(2) as usize);
        let help = lines.find_map(|line| match line.trim_start_matches(' ') {
            line if line.starts_with("```") => Some("remove the Markdown code fence"),
            line if line.starts_with('\t') && self.message.contains("tab") => Some("indent with spaces, not tabs"),
            line if line.starts_with('\u{a0}') || line.contains(":\u{a0}") || line.starts_with("-\u{a0}") => {
                Some("this line or the one before has a no-break space (U+00A0): replace it with a plain one")
            }
            _ => None,
        });
        if let Some(help) = help { self.help(help) } else { self }
    }
}

/// The part of a line around a location, with no character that could drive a terminal.
pub(crate) fn clipped_line(text: &str, at: &Location) -> Option<String> {
    let line = without_queries(text.lines().nth(at.line.checked_sub(1)? as usize)?);
    let length = line.chars().count();
    let start = (at.column as usize).saturating_sub(EXCERPT_WIDTH / 2).min(length.saturating_sub(EXCERPT_WIDTH));
    let shown = line.chars().skip(start).take(EXCERPT_WIDTH).map(|c| if c.is_control() { ' ' } else { c });
    let (before, after) = ((start > 0).then_some('…'), (start + EXCERPT_WIDTH < length).then_some('…'));
    Some(before.into_iter().chain(shown).chain(after).collect())
}

/// The query of a presigned URL is a secret.
pub(crate) fn without_queries(text: &str) -> String {
    let ends_url = |c: char| c.is_whitespace() || "\"'".contains(c);
    let shown = |word: &'_ str| match word.split_once('?') {
        Some((url, query)) if url.contains("://") => format!("{url}?…{}", query.trim_start_matches(|c| !ends_url(c))),
        _ => word.to_owned(),
    };
    text.split_inclusive(ends_url).map(shown).collect()
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(location) = &self.location {
            write!(f, "\n  {location}:{}", location.column)?;
        }
        if let Some(excerpt) = &self.excerpt {
            write!(f, "\n  {excerpt}")?;
        }
        if let Some(help) = &self.help {
            write!(f, "\n  help: {help}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Diagnostic {}

/// The candidate that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a, S: AsRef<str> + ?Sized + 'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a S>,
) -> Option<&'a str> {
    let folded = name.to_lowercase();
    let tolerance = folded.chars().count().div_ceil(3);
    candidates
        .into_iter()
        .map(AsRef::as_ref)
        .filter(|candidate| *candidate != name && candidate.len().abs_diff(name.len()) <= tolerance)
        .map(|candidate| (strsim::osa_distance(&folded, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance && *distance < name.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
