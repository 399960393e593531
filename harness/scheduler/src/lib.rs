//! Decides when each of shakedown's cells starts and what is reserved for it.
//!
//! The [`Scheduler`] is a synchronous state machine with no clock and no I/O: [`Event`]s go in and [`Action`]s come
//! out. The same code drives a real run and a [`forecast()`].

mod forecast;
mod grouping;
mod hold;
mod need;
mod pool;
mod protocol;
mod queue;
mod scheduler;
mod search;
mod seats;
mod slots;
mod state;

pub use forecast::{Bottleneck, Forecast, LowerBound, Timing, Usage, forecast};
pub use protocol::*;
pub use scheduler::Scheduler;
