//! Finds the verdict in what an external command leaves.

use std::io::{self, BufRead, BufReader};
use std::path::Path;

use itertools::Itertools;
use shakedown_journal::{Cause, Event, Fault};
use shakedown_report::external;
use shakedown_target::{Problem, Result};
use walkdir::WalkDir;

use crate::attempt::AttemptContext;
use crate::files::cannot_write;

pub(super) fn read(output_dir: &Path, pattern: &str) -> Result<String> {
    let glob =
        globset::Glob::new(pattern).map_err(|error| Fault::new(Cause::Input, error.to_string()))?.compile_matcher();
    let files = WalkDir::new(output_dir).into_iter().flatten().filter(|entry| !entry.file_type().is_dir());
    let found = files.filter(|file| file.path().strip_prefix(output_dir).is_ok_and(|path| glob.is_match(path)));
    // The nearest to the top is the one that sums up the others.
    let found = found.min_set_by_key(walkdir::DirEntry::depth);
    let [file] = &found[..] else {
        let summary = format!(
            "the external command left {} files that match `{pattern}`, where one must hold its verdict",
            found.len()
        );
        return Err(Fault::new(Cause::Infrastructure, summary));
    };
    let bytes = std::fs::read(file.path())
        .map_err(|error| Fault::cannot(format_args!("read {}", file.path().display()), error))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Where the command, in its output or its results, shows that it tried to use AWS on a target that has none.
pub(super) fn line_about_no_aws(log: &Path, fault: Option<&Fault>) -> Option<String> {
    let logged =
        std::fs::File::open(log).into_iter().flat_map(|log| BufReader::new(log).split(b'\n').map_while(io::Result::ok));
    let reported = fault.into_iter().flat_map(|fault| fault.summary.lines().chain(fault.detail.lines()));
    let mut lines = reported.map(str::to_owned).chain(logged.map(|line| String::from_utf8_lossy(&line).into_owned()));
    lines.find(|line| Problem::in_runner_output(line) == Some(Problem::NoAws))
}

/// Also publishes the results, without their secrets.
pub(super) fn verdict(attempt: &AttemptContext, results: &str) -> Result<()> {
    let copy = attempt.folder.join("external.xml");
    let redacted = external::without_secrets(results, attempt.secrets());
    std::fs::write(&copy, redacted).map_err(cannot_write(&copy))?;
    let cases = external::read(&copy)?;
    attempt.engine.record(Event::ExternalResults { cell: attempt.index, file: attempt.relative(&copy) });
    external::verdict(&cases).map_or(Ok(()), Err)
}
