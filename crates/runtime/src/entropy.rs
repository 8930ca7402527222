//! The node's one source of chance.

use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use uuid::{Builder, Uuid};

pub struct Entropy(Mutex<StdRng>);

impl Entropy {
    pub fn new(seed: Option<u64>) -> Self {
        Self(Mutex::new(seed.map_or_else(|| StdRng::from_rng(&mut rand::rng()), StdRng::seed_from_u64)))
    }

    pub fn number(&self) -> u64 {
        self.0.lock().random()
    }

    /// For turns, nodes, generations and messages.
    pub fn id(&self) -> i64 {
        self.number().cast_signed()
    }

    pub fn uuid(&self) -> Uuid {
        Builder::from_random_bytes(self.0.lock().random()).into_uuid()
    }

    /// An entity's id. It sorts by time, so that new rows are neighbours in every index.
    pub fn ordered_uuid(&self, now: i64) -> Uuid {
        Builder::from_unix_timestamp_millis(now.unsigned_abs(), &self.0.lock().random()).into_uuid()
    }

    /// Between half of `duration` and all of it.
    pub fn jitter(&self, duration: Duration) -> Duration {
        duration.mul_f64(self.0.lock().random_range(0.5..1.0))
    }

    /// When to try again for room. The delay grows with the wait, so that a deep backlog is not read over and over.
    pub fn retry_at(&self, waiting_since: i64, now: i64) -> i64 {
        let delay = Duration::from_millis(((now - waiting_since) / 4).clamp(1_000, 60_000).unsigned_abs());
        now + i64::try_from(self.jitter(delay).as_millis()).unwrap_or_default()
    }

    /// Waits longer after each failure in a row, up to a second.
    pub async fn back_off(&self, failures: u32) {
        tokio::time::sleep(self.jitter(Duration::from_millis(2 << failures.min(9)))).await;
    }
}
