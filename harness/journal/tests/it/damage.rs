use std::fs;

use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use shakedown_journal::{Ending, FILE_NAME, JournalError, JournalFile, Run, Sink, read};

use crate::{FORMAT_1, folder_with, lines};

fn whole_lines() -> Vec<&'static str> {
    FORMAT_1.split_inclusive('\n').collect()
}

#[test]
fn a_journal_torn_at_any_byte_reads_as_its_whole_lines() {
    let folder = folder_with(FORMAT_1);
    let file = fs::File::options().write(true).open(folder.path().join(FILE_NAME)).unwrap();
    let state = |run: Run| {
        let cells: Vec<_> = run.cells.iter().map(|cell| (cell.attempts.len(), cell.ended.is_some())).collect();
        (run.ending, run.last_seen, run.leaks().count(), cells)
    };
    let mut end = FORMAT_1.len();
    for line in whole_lines().into_iter().rev() {
        let start = end - line.len();
        let expected = read(folder_with(&FORMAT_1[..start]).path()).map(state).ok();
        for length in (start..end).rev() {
            file.set_len(length as u64).unwrap();
            match read(folder.path()) {
                Ok(run) => assert_eq!(Some(state(run)), expected, "at byte {length}"),
                Err(error) => assert!(start == 0 && matches!(error, JournalError::Empty { .. }), "{length}: {error}"),
            }
        }
        end = start;
    }
}

#[test]
fn reopening_drops_a_torn_line_so_that_the_next_one_is_whole() {
    let last = whole_lines().pop().unwrap();
    let before = FORMAT_1.strip_suffix(last).unwrap();
    for torn in [&last[..1], &last[..last.len() - 1], &last.replace("event", "\0\0\0\0\0")] {
        let folder = folder_with(format!("{before}{torn}"));
        let (mut file, run) = JournalFile::reopen(folder.path()).unwrap();
        assert_eq!(run.ending, Ending::Open);
        file.append(&lines().pop().unwrap(), true).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join(FILE_NAME)).unwrap(), FORMAT_1);
    }
}

#[test]
fn damage_before_the_last_line_is_an_error_with_its_line_and_changes_nothing() {
    for at in 0..whole_lines().len() - 1 {
        let mut lines = whole_lines();
        let damaged = lines[at].replacen("event", "\0\0\0\0\0", 1);
        lines[at] = &damaged;
        let folder = folder_with(lines.concat());
        let error = JournalFile::reopen(folder.path()).err().unwrap();
        assert!(error.to_string().contains(&format!("journal.jsonl:{}: ", at + 1)), "{error}");
        assert_eq!(fs::read_to_string(folder.path().join(FILE_NAME)).unwrap(), lines.concat());
    }
}

#[test]
fn a_line_that_does_not_follow_from_the_others_is_damage() {
    let lines = whole_lines();
    for journal in [
        lines[1..].concat(),
        [lines[0], FORMAT_1].concat(),
        FORMAT_1.replace(lines[2], ""),
        FORMAT_1.replace(r#""cell_ended":{"cell":4"#, r#""cell_ended":{"cell":5"#),
        FORMAT_1.replace(r#""doing":{"cell":0"#, r#""doing":{"cell":3"#),
        FORMAT_1.replace(r#""leaked":{"id":7"#, r#""leaked":{"id":8"#),
        FORMAT_1.replace(r#""needs":[0]"#, r#""needs":[1]"#),
    ] {
        assert!(matches!(read(folder_with(&journal).path()), Err(JournalError::Damaged { .. })), "{journal}");
    }
}

#[test]
fn a_changed_byte_never_loses_a_cell_or_a_resource_in_silence() {
    let outcome = TestRunner::deterministic().run(&(0..FORMAT_1.len(), any::<u8>()), |(at, byte)| {
        let mut bytes = FORMAT_1.as_bytes().to_vec();
        bytes[at] = byte;
        if let Ok(run) = read(folder_with(bytes).path()) {
            prop_assert_eq!((run.cells.len(), run.resources.len()), (5, 8));
        }
        Ok(())
    });
    outcome.unwrap();
}
