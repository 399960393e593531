//! Measures for how long the process has been suspended, as by Ctrl-Z. The clocks go on meanwhile.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::recorder::lock;

const BEAT: Duration = Duration::from_millis(100);
/// A busy machine may hold a thread up for less.
const SHORTEST: Duration = Duration::from_millis(700);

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
                std::thread::sleep(BEAT);
                beating.total();
            }
        });
        watched
    }

    pub(crate) fn total(&self) -> Duration {
        let Some(mut heartbeat) = self.0.as_deref().map(lock) else { return Duration::ZERO };
        let gap = std::mem::replace(&mut heartbeat.last, Instant::now()).elapsed();
        if gap > SHORTEST {
            heartbeat.missed += gap;
        }
        heartbeat.missed
    }
}
