//! Makes each distinct request once: within a bound, a time-out and a number of retries.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, Semaphore};

const IN_FLIGHT: usize = 32;
const RETRIES: usize = 3;
const PAUSE: Duration = Duration::from_secs(1);

/// Why a request has no answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The only kind that is retried.
    Connection(String),
    Refused(String),
    TimedOut(Duration),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Connection(reason) => write!(f, "{reason} ({} attempts)", RETRIES + 1),
            Self::Refused(reason) => f.write_str(reason),
            Self::TimedOut(limit) => write!(f, "no answer within {} s", limit.as_secs()),
        }
    }
}

/// The bound that all caches of one check share.
#[derive(Clone)]
pub(crate) struct InFlightLimit(Arc<Semaphore>);

impl Default for InFlightLimit {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(IN_FLIGHT)))
    }
}

type Answer<V> = Arc<OnceCell<Result<V, Failure>>>;

pub(crate) struct Cache<K, V> {
    answers: Mutex<HashMap<K, Answer<V>>>,
    bound: InFlightLimit,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(bound: &InFlightLimit) -> Self {
        Self { answers: Mutex::default(), bound: bound.clone() }
    }

    /// The time-out covers the retries, but not the wait for a turn.
    pub async fn get<F>(&self, key: K, limit: Duration, request: impl Fn() -> F) -> Result<V, Failure>
    where
        F: Future<Output = Result<V, Failure>>,
    {
        let answer = self.answers.lock().entry(key).or_default().clone();
        let ask = || async {
            let _turn = self.bound.0.acquire().await;
            let retries = ConstantBuilder::new().with_delay(PAUSE).with_max_times(RETRIES);
            let attempts = request.retry(retries).when(|failure| matches!(failure, Failure::Connection(_)));
            tokio::time::timeout(limit, attempts).await.unwrap_or(Err(Failure::TimedOut(limit)))
        };
        answer.get_or_init(ask).await.clone()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use futures::future::join_all;
    use tokio::time::{Instant, sleep};

    use super::*;

    const LIMIT: Duration = Duration::from_secs(5);

    /// Asks for all keys at once. Gives the answers, and the second at which each request began.
    async fn ask(
        keys: impl Iterator<Item = usize>,
        takes: u64,
        answer: Result<(), Failure>,
    ) -> (Vec<Result<(), Failure>>, Vec<u64>) {
        let (cache, start, began) = (Cache::new(&InFlightLimit::default()), Instant::now(), RefCell::new(vec![]));
        let request = || async {
            began.borrow_mut().push(start.elapsed().as_secs());
            sleep(Duration::from_secs(takes)).await;
            answer.clone()
        };
        (join_all(keys.map(|key| cache.get(key, LIMIT, request))).await, began.take())
    }

    #[tokio::test(start_paused = true)]
    async fn equal_requests_in_flight_are_made_once() {
        assert_eq!(ask((0..300).map(|key| key % 30), 1, Ok(())).await, (vec![Ok(()); 300], vec![0; 30]));
    }

    #[tokio::test(start_paused = true)]
    async fn requests_beyond_the_bound_wait_without_timing_out() {
        let (answers, began) = ask(0..3 * IN_FLIGHT, 4, Ok(())).await;
        assert!(answers.iter().all(Result::is_ok));
        assert_eq!(began, [[0; IN_FLIGHT], [4; IN_FLIGHT], [8; IN_FLIGHT]].concat());
    }

    #[tokio::test(start_paused = true)]
    async fn only_connection_errors_are_retried() {
        assert_eq!(ask(0..1, 0, Err(Failure::Connection(String::new()))).await.1, [0, 1, 2, 3]);
        assert_eq!(ask(0..1, 0, Err(Failure::Refused(String::new()))).await.1, [0]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_time_out_is_shared_too() {
        assert_eq!(ask([7, 7].into_iter(), 60, Ok(())).await, (vec![Err(Failure::TimedOut(LIMIT)); 2], vec![0]));
    }
}
