mod console;
mod external;
mod files;
mod history;
mod junit;
mod page;
mod page_use;
mod status;
mod summaries;
mod synthetic;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::prelude::*;
use shakedown_journal::{Cause, Event, Fault, Outcome, Resource, Run, TargetKind};
use shakedown_report::{History, write_all};
use shakedown_suite::{Cell, Place};
use tempfile::TempDir;

use crate::synthetic::story::{Story, cell};

const TEST: &str = "disks/test_mount.py::test_it";
/// What breaks XML, HTML, Markdown or a terminal.
const AWKWARD: &str = "\x1b[31mred\x1b[0m \0 ]]> \u{fffe} </script><!-- <b id=made>&amp; ``` \x1b]0;title\x07\x08end";

fn on(os: &str) -> Cell {
    cell(TEST, Place::Region("us-east-1".into()), "c5.xlarge", os)
}

fn fault(cause: Cause) -> Option<Fault> {
    Some(Fault::new(cause, "it went wrong"))
}

fn stack(name: &str) -> Resource {
    Resource::Stack { region: "us-east-1".into(), name: name.into() }
}

/// An ended run on AWS in which the cells ran one after the other, for a minute each.
fn night(nights_ago: u32, cells: impl IntoIterator<Item = (Cell, Option<Fault>)>) -> Story {
    let (cells, faults): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
    let mut story = Story::new(TargetKind::Aws, nights_ago, cells);
    for (cell, fault) in faults.into_iter().enumerate() {
        story.start(cell);
        story.clock += 60;
        story.end(cell, fault.as_ref().map_or(Outcome::Passed, Fault::outcome), fault);
    }
    story.tell(Event::RunEnded {});
    story
}

/// Last night's run, whose cells are on `os0`, `os1` and so on.
fn ending_in(faults: impl IntoIterator<Item = Option<Fault>>) -> Story {
    night(0, faults.into_iter().enumerate().map(|(at, fault)| (on(&format!("os{at}")), fault)))
}

fn folded(story: &Story) -> Run {
    let mut run = Run::new(story.first_line().at, story.info.clone(), story.cells.clone());
    story.lines.iter().for_each(|line| run.apply(line.clone()).unwrap());
    run
}

/// A run's folder, with its reports.
struct Reported {
    folder: PathBuf,
    run: Run,
    _reports: TempDir,
}

impl Reported {
    fn of(story: &Story) -> Self {
        Self::of_saved(|reports| story.save(reports))
    }

    fn of_saved(save: impl FnOnce(&Path) -> (PathBuf, Run)) -> Self {
        let reports = TempDir::with_prefix("it's #1 ").unwrap();
        let runs = [save(reports.path())];
        let history = History::load(reports.path(), runs[0].1.info.target, Some(&runs[0].1.info.id));
        let errors = write_all(&runs, &runs[0].0, &history);
        assert!(errors.is_empty(), "{errors:?}");
        let [(folder, run)] = runs;
        Self { folder, run, _reports: reports }
    }

    fn read(&self, name: impl AsRef<Path>) -> String {
        fs::read_to_string(self.folder.join(name)).unwrap()
    }
}

/// The standard output of a command that must succeed.
fn output_of(command: &mut Command) -> String {
    let program = command.get_program().display().to_string();
    let output =
        command.output().unwrap_or_else(|error| panic!("cannot run {program}, which scripts/test installs: {error}"));
    assert!(output.status.success(), "{program} failed: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn seeded(cases: u32) -> ProptestConfig {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
