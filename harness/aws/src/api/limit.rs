//! A rate limit for one action in one region. It backs off when AWS throttles, and recovers as calls succeed.

use parking_lot::Mutex;
use std::time::Duration;

use tokio::time::{Instant, sleep};

/// Calls a second, however often AWS throttles.
const MIN_CALLS_A_SECOND: f64 = 0.2;

pub struct RateLimit {
    fastest: f64,
    burst: f64,
    bucket: Mutex<Bucket>,
    /// Fair, so callers go in the order in which they came.
    queue: tokio::sync::Mutex<()>,
}

struct Bucket {
    rate: f64,
    tokens: f64,
    filled: Instant,
    slowed: Option<Instant>,
}

impl RateLimit {
    /// Starts at the rate that AWS is known to allow, with a little less than its burst since calls bunch on the way.
    pub fn of(action: &str) -> Self {
        let (fastest, burst) = match action.split_once(':') {
            Some(("s3", _)) => (200.0, 200.0),
            Some(("ec2", name)) if name.starts_with("Describe") => (10.0, 45.0),
            Some(("ec2", _)) => (5.0, 45.0),
            _ => (5.0, 9.0),
        };
        let bucket = Bucket { rate: fastest, tokens: burst, filled: Instant::now(), slowed: None };
        Self { fastest, burst, bucket: bucket.into(), queue: Default::default() }
    }

    pub async fn admit(&self) {
        let _turn = self.queue.lock().await;
        while let Some(wait) = self.take() {
            sleep(wait).await;
        }
    }

    /// Takes a token, or says how long until there is one.
    fn take(&self) -> Option<Duration> {
        let mut bucket = self.bucket.lock();
        let now = Instant::now();
        bucket.tokens = self.burst.min(bucket.tokens + bucket.rate * (now - bucket.filled).as_secs_f64());
        bucket.filled = now;
        if bucket.tokens < 1.0 {
            return Some(Duration::from_secs_f64((1.0 - bucket.tokens) / bucket.rate) + Duration::from_micros(1));
        }
        bucket.tokens -= 1.0;
        None
    }

    pub fn throttled(&self) {
        let mut bucket = self.bucket.lock();
        (bucket.tokens, bucket.filled) = (0.0, Instant::now());
        // The calls of one burst are refused together, and count as one warning.
        if bucket.slowed.is_none_or(|at| at.elapsed() >= Duration::from_secs(1)) {
            (bucket.rate, bucket.slowed) = (MIN_CALLS_A_SECOND.max(bucket.rate * 0.75), Some(Instant::now()));
        }
    }

    pub fn succeeded(&self) {
        let mut bucket = self.bucket.lock();
        bucket.rate = self.fastest.min(bucket.rate * 1.02);
    }
}
