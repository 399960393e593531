//! What a live run prints.

mod lines;
mod live;
mod outlet;

use std::fmt;
use std::io::Write;
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use shakedown_journal::{Event, Line, Listener, Run};

use self::live::Live;
pub use self::outlet::Outlet;
use crate::present::awaited;
use crate::text::{one_line, plain};

/// `println!` that never blocks or fails, and keeps control characters from the terminal.
#[macro_export]
macro_rules! say {
    ($($format:tt)*) => { $crate::say(format_args!($($format)*)) };
}

/// See [`say!`].
pub fn say(text: impl fmt::Display) {
    Outlet::Stdout.write_all((plain(&text.to_string()) + "\n").as_bytes()).ok();
}

const TIME: &str = "%H:%M:%SZ";
/// A quiet run first speaks up after this long. The time doubles up to the longest, which no CI takes for a hang.
const FIRST_SILENCE: Duration = Duration::from_secs(30);
const LONGEST_SILENCE: Duration = Duration::from_secs(300);
const MOST_AWAITED: usize = 10;

/// Timestamped lines on standard output. On a terminal, the counts and the running cells stay below them.
#[derive(Clone)]
pub struct Console(Arc<Mutex<State>>);

struct State {
    shows_steps: bool,
    live: Option<Live>,
    last_line: Instant,
    silence: Duration,
}

impl Console {
    /// `shows_steps` adds a line for each step that ends.
    pub fn new(shows_steps: bool) -> Self {
        Self(Arc::new(Mutex::new(State { shows_steps, live: None, last_line: Instant::now(), silence: FIRST_SILENCE })))
    }

    pub fn into_listener(self) -> Listener {
        Box::new(move |run, line| self.0.lock().hear(run, line))
    }

    /// Marks each line with where it comes from.
    pub fn print_output(&self, source: &str, lines: &str) {
        let start = format!("{} output   {source} |", Timestamp::now().strftime(TIME));
        self.0.lock().print(&plain(lines).lines().map(|line| format!("{start} {line}")).join("\n"));
    }

    /// Speaks up if there is no terminal and it has long been quiet.
    pub fn say_what_is_awaited(&self, run: &Run) {
        let (mut state, now) = (self.0.lock(), Timestamp::now());
        if state.live.is_none() && state.last_line.elapsed() >= state.silence {
            let (awaited, silence) = (awaited(run, now), state.silence);
            let more = (awaited.len() > MOST_AWAITED).then(|| format!("and {} more", awaited.len() - MOST_AWAITED));
            let lines = awaited.iter().take(MOST_AWAITED).chain(&more);
            state.print(&lines.map(|line| format!("{} waiting  {}", now.strftime(TIME), one_line(line))).join("\n"));
            state.silence = LONGEST_SILENCE.min(2 * silence);
        }
    }
}

impl State {
    fn hear(&mut self, run: &Run, Line { at, event }: &Line) {
        match event {
            Event::RunStarted { .. } => self.live = Live::on_terminal(run),
            Event::RunEnded {} => self.live = None,
            _ => {}
        }
        if let Some(live) = &mut self.live {
            live.update(run, event);
        }
        if let Some(text) = lines::describe(run, event, self.shows_steps) {
            self.print(&format!("{} {text}", at.strftime(TIME)));
        }
    }

    fn print(&mut self, text: &str) {
        (self.last_line, self.silence) = (Instant::now(), FIRST_SILENCE);
        match &self.live {
            _ if text.is_empty() => {}
            Some(live) => live.print(&plain(text)),
            None => say(text),
        }
    }
}
