//! A journal's sink, which can fill up or lose its power.

use std::io;

use shakedown_journal::{Line, Sink};
use shakedown_testkit::memory::MemoryTarget;

/// What befalls a process when it comes to write a line, counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum Accident {
    /// The power fails. Of the lines that were not synced, all but `surviving` are lost.
    Crash {
        line: usize,
        surviving: usize,
    },
    DiskFull {
        line: usize,
    },
}

pub struct Disk {
    pub target: MemoryTarget,
    pub accident: Option<Accident>,
    pub lines: usize,
}

impl Sink for Disk {
    fn append(&mut self, line: &Line, durable: bool) -> io::Result<()> {
        let mut state = self.target.cloud.state();
        let record = state.records.entry(self.target.run.clone()).or_default();
        match self.accident {
            _ if self.target.killed.is_cancelled() => {}
            Some(Accident::DiskFull { line }) if line == self.lines => return Err(io::ErrorKind::StorageFull.into()),
            Some(Accident::Crash { line, surviving }) if line == self.lines => {
                record.written.truncate(record.synced + surviving);
                self.target.killed.cancel();
            }
            _ => {
                record.written.push(line.clone());
                record.synced = if durable { record.written.len() } else { record.synced };
            }
        }
        self.lines += 1;
        Ok(())
    }
}
