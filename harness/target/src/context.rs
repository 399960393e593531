//! What a target knows of the run that it serves.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;

use jiff::Timestamp;
use shakedown_journal::Secrets;

/// Tags, or labels on the local target. The value of the first is a run's id, of the second an RFC 3339 time.
pub const RUN_TAG: &str = "shakedown:run";
pub const EXPIRES_TAG: &str = "shakedown:expires";

/// Why AWS would not take a tag of the user's, or why it would be mistaken for one of ours.
pub fn refuse_bad_tag(key: &str, value: &str) -> Result<(), String> {
    let is_kept = ["aws:", "shakedown:", "parallelcluster:"].iter().any(|start| key.to_lowercase().starts_with(start));
    match (key.chars().count(), value.chars().count()) {
        _ if is_kept => Err(format!("the tag `{key}` begins as those of AWS, shakedown or ParallelCluster do")),
        (1..=128, ..=256) if !key.contains(char::is_control) && !value.contains(char::is_control) => Ok(()),
        _ => Err(format!("the tag `{key}` needs a key of 1 to 128 printable characters, and a value of at most 256")),
    }
}

/// How the names of a run's resources begin, such as `sd-k3x9q2`. A number follows.
pub fn name_start(run: &str) -> String {
    format!("sd-{}", run.rsplit('-').next().unwrap_or_default())
}

/// What an external command ends its stacks' names with. It is short, since those are near their limit already.
pub fn suffix_of(attempt: &str) -> String {
    attempt.replacen('-', "", 2)
}

/// The suffix of one of this run's attempts, if a stack's name ends with one.
pub fn suffix_in<'a>(stack: &'a str, run: &str) -> Option<&'a str> {
    let start = suffix_of(&name_start(run));
    let suffix = &stack[stack.rfind(&start)?..];
    suffix[start.len()..].split('-').next()?.parse::<u32>().ok().map(|_| suffix)
}

#[derive(Clone)]
pub struct RunContext {
    pub id: String,
    /// Absolute. It does not exist for commands that create nothing.
    pub folder: PathBuf,
    pub expires: Timestamp,
    /// A target adds the credentials that it comes to hold.
    pub secrets: Secrets,
    /// The user's own, for everything that the run creates.
    pub user_tags: BTreeMap<String, String>,
}

impl RunContext {
    pub fn tags(&self) -> BTreeMap<String, String> {
        let ours = [(RUN_TAG.into(), self.id.clone()), (EXPIRES_TAG.into(), format!("{:.0}", self.expires))];
        self.user_tags.clone().into_iter().chain(ours).collect()
    }

    /// An empty standard input for a child process that creates something. It carries a lock, so that if the harness
    /// is killed, `clean` waits for the child instead of missing what it goes on to create.
    pub fn creating(&self) -> io::Result<Stdio> {
        let file = self.creation_lock()?;
        file.lock_shared()?;
        Ok(file.into())
    }

    pub fn creation_lock(&self) -> io::Result<File> {
        File::options().read(true).append(true).create(true).open(self.folder.join(".creating"))
    }
}
