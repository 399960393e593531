//! An entry of `watches`: files whose change selects a test.

use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use globset::{Glob, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

/// A file, a folder or a glob, written from the working directory or from the repository's root.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Watch {
    source: String,
    /// The part before the first wildcard.
    start: PathBuf,
    rest: Option<GlobMatcher>,
    matches_a_file: OnceLock<bool>,
}

impl Watch {
    /// Whether it names this file, or a folder that holds it. Both paths are absolute.
    pub fn matches(&self, file: &Path, from: &Path) -> bool {
        let start = without_dots(&from.join(&self.start));
        let below = |start: &Path| file.strip_prefix(start).is_ok_and(|below| self.matches_below_start(below));
        below(&start) || start.canonicalize().is_ok_and(|start| below(&start))
    }

    fn matches_below_start(&self, path: &Path) -> bool {
        self.rest.as_ref().is_none_or(|rest| path.ancestors().any(|path| rest.is_match(path)))
    }

    /// `here` is the working directory. The answer is kept, since all the cells of a test ask.
    pub fn matches_a_file(&self, here: &Path) -> bool {
        let any_from = |from: &Path| {
            let start = from.join(&self.start);
            let files = WalkDir::new(&start).into_iter().filter_entry(|entry| entry.file_name() != ".git").flatten();
            let mut files = files.filter(|entry| !entry.path().is_dir());
            files.any(|file| file.path().strip_prefix(&start).is_ok_and(|path| self.matches_below_start(path)))
        };
        *self.matches_a_file.get_or_init(|| {
            let here = std::path::absolute(here.join(".")).unwrap_or_default();
            any_from(&here) || here.ancestors().find(|folder| folder.join(".git").exists()).is_some_and(any_from)
        })
    }
}

/// Without `.` and `..`. It does not ask the disk, where a deleted file is no more.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            part => plain.push(part),
        }
    }
    plain
}

impl TryFrom<String> for Watch {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        // As in .gitignore, `/src` is the one at the root.
        let parts: Vec<_> = source.trim().split('/').filter(|part| !part.is_empty() && *part != ".").collect();
        let (start, rest) =
            parts.split_at(parts.iter().take_while(|part| !part.contains(['*', '?', '[', '{', '\\'])).count());
        let rest =
            (!rest.is_empty()).then(|| Glob::new(&rest.join("/"))).transpose().map_err(|error| error.to_string())?;
        let (start, rest) = (start.iter().collect(), rest.map(|rest| rest.compile_matcher()));
        Ok(Self { source, start, rest, matches_a_file: OnceLock::new() })
    }
}

impl fmt::Display for Watch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}
