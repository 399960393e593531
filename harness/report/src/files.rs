//! The report files in a run's folder.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::thread;

use itertools::Itertools;
use shakedown_journal::{Ending, Outcome, Run};
use shakedown_suite::suite_file;

use crate::history::{self, Digest};
use crate::report::{Entry, Report};
use crate::status::RunSet;
use crate::{History, counts, html, junit, markdown};

#[derive(Debug, thiserror::Error)]
#[error("cannot write {}: {cause}", path.display())]
pub struct WriteError {
    pub path: PathBuf,
    cause: io::Error,
}

/// Writes the `results.xml` of the cell at position `cell`, below the run's `folder`.
pub fn write_cell(run: &Run, cell: usize, folder: &Path) -> Result<(), WriteError> {
    let entry = Entry::new(folder, run, &run.cells[cell]);
    write(&results_path(&entry), |out| junit::write_cell(&entry, out))
}

/// Saves what [`History`] needs of a run, once its verdicts can no longer change.
pub fn write_digest(run: &Run, folder: &Path) -> Result<(), WriteError> {
    match run.ending {
        Ending::Ended => {
            write(&folder.join(history::FILE_NAME), |out| Ok(serde_json::to_writer(out, &Digest::of(run))?))
        }
        Ending::Open | Ending::Live => Ok(()),
    }
}

/// Writes every report on `runs` to `into`, and returns those that could not be written.
///
/// Anywhere but in a single run's own folder this is a merge, in which a missing shard is an error.
#[must_use]
pub fn write_all(runs: &[(PathBuf, Run)], into: &Path, history: &History) -> Vec<WriteError> {
    let in_place = matches!(runs, [(folder, _)] if folder == into);
    let report = &Report::new(runs, if in_place { RunSet::Own } else { RunSet::Merged });
    let red = report.entries.iter().filter(|entry| entry.is_red()).map(|entry| &entry.record.cell);
    type Content<'a> = &'a (dyn Fn(&mut dyn Write) -> io::Result<()> + Sync);
    let files: [(&str, Content); 6] = [
        ("failed_tests_config.yaml", &|out| out.write_all(suite_file(red.clone()).as_bytes())),
        ("report.html", &|out| html::write(report, history, into, out)),
        ("test_report.xml", &|out| junit::write_report(report, out)),
        ("test_report.json", &|out| writeln!(out, "{:#}", counts::json(report))),
        ("summary.md", &|out| out.write_all(markdown::render(report, history).as_bytes())),
        ("collected_tests.txt", &|out| report.entries.iter().try_for_each(|entry| writeln!(out, "{}", entry.id()))),
    ];
    thread::scope(|scope| {
        let writers = files.map(|(name, content)| scope.spawn(move || write(&into.join(name), content)));
        let mut errors = complete_folders(report);
        for (writer, (name, _)) in writers.into_iter().zip(files) {
            let crashed = |_| Err(WriteError { path: into.join(name), cause: io::Error::other("its writer crashed") });
            errors.extend(writer.join().unwrap_or_else(crashed).err());
        }
        errors
    })
}

/// Adds what the runs' own folders lack.
fn complete_folders(report: &Report) -> Vec<WriteError> {
    let undigested = report.runs.iter().filter(|(folder, _)| !folder.join(history::FILE_NAME).exists());
    let digests = undigested.map(|(folder, run)| write_digest(run, folder));
    let missing =
        report.entries.iter().filter(|entry| entry.outcome != Outcome::Running && !results_path(entry).exists());
    let results = missing.map(|entry| write_cell(entry.run, entry.record.index, entry.folder));
    // A full disk is one problem, not one for each cell.
    digests.chain(results).filter_map(Result::err).unique_by(|error| error.cause.kind()).collect()
}

fn results_path(entry: &Entry) -> PathBuf {
    entry.folder.join(entry.record.folder()).join("results.xml")
}

/// A reader finds the old file or the new one, never a part.
fn write(path: &Path, content: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), WriteError> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let attempt = || {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut out = BufWriter::with_capacity(64 << 10, File::create(&draft)?);
        content(&mut out)?;
        out.flush()?;
        fs::rename(&draft, path)
    };
    attempt().map_err(|cause| {
        let _ = fs::remove_file(&draft);
        WriteError { path: path.to_owned(), cause }
    })
}
