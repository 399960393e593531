//! Measures for how long the process has been suspended, as by Ctrl-Z. The clocks go on meanwhile.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const HEARTBEAT: Duration = Duration::from_millis(100);
/// A busy machine may hold a thread up for less.
const SHORTEST_SUSPENSION: Duration = Duration::from_millis(700);

/// The default measures nothing.
#[derive(Clone, Debug, Default)]
pub struct Suspensions(Option<Arc<Mutex<Heartbeat>>>);

#[derive(Debug)]
struct Heartbeat {
    last: Instant,
    missed: Duration,
}

impl Suspensions {
    pub fn watch() -> Self {
        let watched = Self(Some(Arc::new(Heartbeat { last: Instant::now(), missed: Duration::ZERO }.into())));
        let beating = watched.clone();
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(HEARTBEAT);
                beating.total();
            }
        });
        watched
    }

    pub(crate) fn total(&self) -> Duration {
        let Some(mut heartbeat) = self.0.as_deref().map(Mutex::lock) else { return Duration::ZERO };
        let gap = std::mem::replace(&mut heartbeat.last, Instant::now()).elapsed();
        if gap > SHORTEST_SUSPENSION {
            heartbeat.missed += gap;
        }
        heartbeat.missed
    }
}
