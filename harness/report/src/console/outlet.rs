//! Standard output and error that never block. Time limits and teardown must not wait for a reader such as `less`.

use std::collections::VecDeque;
use std::io::{self, Seek, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::process::Command;

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A pipe that has room takes this much at once.
const PIECE: usize = 4096;
/// Beyond this, text is left out. The reports have all of it.
const MOST_WAITING: usize = 64 << 20;
/// A reader that takes nothing for this long at the end gets the rest from another process.
const SLOW_READER_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 500_000_000 };

static BACKLOGS: [Mutex<Backlog>; 2] = [const { Mutex::new(Backlog { waiting: VecDeque::new(), draining: false }) }; 2];

#[derive(Clone, Copy, Debug)]
pub enum Outlet {
    Stdout,
    Stderr,
}

struct Backlog {
    waiting: VecDeque<u8>,
    /// Whether a thread is waiting for the reader.
    draining: bool,
}

impl Outlet {
    /// Passes on what the readers have not taken yet. Call it before the process ends.
    pub fn finish() {
        for outlet in [Self::Stdout, Self::Stderr] {
            let mut backlog = outlet.backlog();
            outlet.send(&mut backlog, &SLOW_READER_TIMEOUT);
            if !backlog.waiting.is_empty() {
                outlet.hand_over(std::mem::take(&mut backlog.waiting)).ok();
            }
        }
    }

    fn fd(self) -> BorrowedFd<'static> {
        match self {
            Self::Stdout => rustix::stdio::stdout(),
            Self::Stderr => rustix::stdio::stderr(),
        }
    }

    fn backlog(self) -> MutexGuard<'static, Backlog> {
        BACKLOGS[self as usize].lock()
    }

    fn has_room(self, within: Option<&Timespec>) -> bool {
        poll(&mut [PollFd::from_borrowed_fd(self.fd(), PollFlags::OUT)], within).is_ok_and(|ready| ready > 0)
    }

    fn send(self, backlog: &mut Backlog, patience: &Timespec) {
        while !backlog.waiting.is_empty() && self.has_room(Some(patience)) {
            let (next, _) = backlog.waiting.as_slices();
            match rustix::io::write(self.fd(), &next[..next.len().min(PIECE)]) {
                Ok(length) => drop(backlog.waiting.drain(..length)),
                Err(rustix::io::Errno::INTR | rustix::io::Errno::AGAIN) => {}
                // The reader is gone, as after `| head`.
                Err(_) => backlog.waiting.clear(),
            }
        }
    }

    fn drain(self) {
        loop {
            self.has_room(None);
            let mut backlog = self.backlog();
            self.send(&mut backlog, &Timespec::default());
            if backlog.waiting.is_empty() {
                backlog.draining = false;
                return;
            }
        }
    }

    fn hand_over(self, mut rest: VecDeque<u8>) -> io::Result<()> {
        let mut file = tempfile::tempfile()?;
        file.write_all(rest.make_contiguous())?;
        file.rewind()?;
        let mut cat = Command::new("cat");
        cat.stdin(file).stdout(self.fd().try_clone_to_owned()?).stderr(std::process::Stdio::null()).spawn().map(drop)
    }
}

impl Write for Outlet {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (outlet, mut backlog) = (*self, self.backlog());
        if backlog.waiting.len() < MOST_WAITING {
            backlog.waiting.extend(bytes);
            if backlog.waiting.len() >= MOST_WAITING {
                backlog.waiting.extend(b"\n[output is left out here, since nobody was reading it]\n");
            }
        }
        outlet.send(&mut backlog, &Timespec::default());
        if !backlog.waiting.is_empty() && !backlog.draining {
            backlog.draining = std::thread::Builder::new().spawn(move || outlet.drain()).is_ok();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl AsRawFd for Outlet {
    fn as_raw_fd(&self) -> RawFd {
        self.fd().as_raw_fd()
    }
}
