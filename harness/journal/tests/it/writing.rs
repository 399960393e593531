use std::io;
use std::sync::mpsc::{self, Sender};

use shakedown_journal::{
    Cause, Event, FILE_NAME, Fault, Journal, JournalError, JournalFile, Line, Outcome, Resource, Secrets, Sink,
    is_live, read,
};
use tempfile::TempDir;

use crate::{FORMAT_1, folder_with, lines};

fn start(sink: impl Sink + 'static, secrets: Secrets) -> Journal {
    let Line { at, event: Event::RunStarted { info, cells, .. } } = lines().remove(0) else { panic!() };
    Journal::start(Box::new(sink), at, *info, cells, secrets, Box::new(|_, _| ())).unwrap()
}

/// Tells of each line and whether it is durable. The write after `room` lines fails, and later ones would work again.
struct Disk {
    room: isize,
    written: Sender<(Event, bool)>,
}

impl Sink for Disk {
    fn append(&mut self, line: &Line, durable: bool) -> io::Result<()> {
        self.room -= 1;
        if self.room == -1 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        self.written.send((line.event.clone(), durable)).map_err(io::Error::other)
    }
}

#[test]
fn the_file_folds_to_the_run_that_its_writer_had() {
    let folder = TempDir::new().unwrap();
    let journal = start(JournalFile::create(folder.path()).unwrap(), Secrets::default());
    for Line { at, event } in lines().into_iter().skip(1) {
        journal.record(at, event).unwrap();
        let read = format!("{:?}", read(folder.path()).unwrap());
        assert_eq!(read.replace("ending: Live", "ending: Open"), journal.with_run(|run| format!("{run:?}")));
    }
}

#[test]
fn a_live_journal_can_be_read_and_not_reopened() {
    let folder = TempDir::new().unwrap();
    let journal = start(JournalFile::create(folder.path()).unwrap(), Secrets::default());
    assert_eq!(read(folder.path()).unwrap().cells.len(), 5);
    assert!(matches!(JournalFile::reopen(folder.path()), Err(JournalError::Live { .. })));
    assert!(is_live(folder.path()));
    drop(journal);
    assert!(!is_live(folder.path()));
    let _cleaning = JournalFile::reopen(folder.path()).unwrap();
    assert!(matches!(JournalFile::reopen(folder.path()), Err(JournalError::Live { .. })));
}

#[test]
fn a_new_run_never_takes_over_an_old_journal() {
    let folder = folder_with(FORMAT_1);
    assert!(matches!(JournalFile::create(folder.path()), Err(JournalError::Io { .. })));
    assert_eq!(std::fs::read_to_string(folder.path().join(FILE_NAME)).unwrap(), FORMAT_1);
}

#[test]
fn an_intent_is_on_disk_before_its_record_returns() {
    let (written, disk) = mpsc::channel();
    let journal = start(Disk { room: isize::MAX, written }, Secrets::default());
    lines().into_iter().skip(1).for_each(|line| journal.record(line.at, line.event).unwrap());
    let intents: Vec<_> = disk.try_iter().filter(|(event, _)| matches!(event, Event::Intent { .. })).collect();
    assert!(intents.len() == 8 && intents.iter().all(|(_, durable)| *durable));
}

#[test]
fn after_a_failed_write_nothing_more_is_written_and_the_run_is_still_known() {
    let (written, disk) = mpsc::channel();
    let journal = start(Disk { room: 3, written }, Secrets::default());
    let failures = lines().into_iter().skip(1).filter_map(|line| journal.record(line.at, line.event).err());
    assert_eq!(failures.count(), lines().len() - 3);
    assert_eq!((disk.try_iter().count(), journal.with_run(|run| run.resources.len())), (3, 8));
}

#[test]
fn secrets_are_hidden_in_free_text_and_left_in_the_names_that_removal_needs() {
    let (folder, secrets) = (TempDir::new().unwrap(), Secrets::default());
    secrets.add("swordfish");
    let journal = start(JournalFile::create(folder.path()).unwrap(), secrets);
    let text = || "sd-swordfish".to_owned();
    let fault = Some(Fault::new(Cause::Step, text()).detail(text()));
    for event in [
        Event::Intent {
            id: 0,
            resource: Resource::Stack { region: "r".into(), name: text() },
            cell: None,
            needs: vec![],
        },
        Event::Leaked { id: 0, reason: text() },
        Event::Note { cell: None, message: text() },
        Event::CellEnded { cell: 0, outcome: Outcome::Failed, fault },
    ] {
        journal.record(jiff::Timestamp::UNIX_EPOCH, event).unwrap();
    }
    let written = std::fs::read_to_string(folder.path().join(FILE_NAME)).unwrap();
    assert_eq!((written.matches("swordfish").count(), written.matches("sd-****").count()), (1, 4));
    assert!(written.contains(r#""name":"sd-swordfish""#));
}
