//! What a live run prints.

mod lines;
mod live;
mod outlet;

use std::fmt;
use std::io::Write;
use std::path::PathBuf;

use shakedown_journal::{Event, Line, Listener, Run};

use self::live::Live;
pub use self::outlet::Outlet;
use crate::plain;

/// `println!` that never blocks or fails, and keeps control characters from the terminal.
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => { $crate::say(format_args!($($format)*)) };
}

/// See [`say!`].
pub fn say(text: impl fmt::Display) {
    Outlet::Stdout.write_all((plain(&text.to_string()) + "\n").as_bytes()).ok();
}

/// Timestamped lines on standard output. On a terminal, the counts and the running cells stay below them.
pub struct Console {
    show_output: bool,
    folder: PathBuf,
    live: Option<Live>,
}

impl Console {
    /// `show_output` prints each step's log, from the run's `folder`, when the step ends.
    pub fn new(show_output: bool, folder: impl Into<PathBuf>) -> Self {
        Self { show_output, folder: folder.into(), live: None }
    }

    pub fn into_listener(mut self) -> Listener {
        Box::new(move |run, line| self.hear(run, line))
    }

    fn hear(&mut self, run: &Run, Line { at, event }: &Line) {
        match event {
            Event::RunStarted { .. } => self.live = Live::on_terminal(run),
            Event::RunEnded {} => self.live = None,
            _ => {}
        }
        if let Some(live) = &mut self.live {
            live.update(run, event);
        }
        if let Some(text) = lines::describe(run, event, &self.folder, self.show_output) {
            let text = format!("{} {text}", at.strftime("%H:%M:%SZ"));
            match &self.live {
                Some(live) => live.print(&plain(&text)),
                None => say(text),
            }
        }
    }
}
