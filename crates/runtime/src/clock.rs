//! The database's time, kept by this process's monotonic clock between heartbeats.

use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use tokio::time::Instant;

pub struct Clock {
    origin: Instant,
    /// The database's time at `origin`, in microseconds.
    origin_us: AtomicI64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { origin: Instant::now(), origin_us: AtomicI64::new(0) }
    }

    /// Milliseconds since the epoch.
    pub fn now(&self) -> i64 {
        (self.origin_us.load(Ordering::Relaxed) + microseconds(self.origin.elapsed())) / 1000
    }

    /// When the process made this clock.
    pub fn started_at(&self) -> i64 {
        self.origin_us.load(Ordering::Relaxed) / 1000
    }

    /// Takes a reading that the database made between `asked_at` and now. The clock moves only if
    /// the reading proves it wrong, so a slow reply does not make it jump.
    pub(crate) fn synchronise(&self, reading: i64, asked_at: Instant) {
        let earliest = reading * 1000 - microseconds(self.origin.elapsed());
        let latest = earliest + microseconds(asked_at.elapsed()) + 1000;
        let kept = self.origin_us.load(Ordering::Relaxed);
        self.origin_us.store(kept.clamp(earliest, latest), Ordering::Relaxed);
    }

    /// May return a little early if the clock is corrected meanwhile, so read it again.
    pub async fn sleep_until(&self, time: i64) {
        let wait_ms = u64::try_from(time.saturating_sub(self.now())).unwrap_or_default();
        if wait_ms == 0 {
            tokio::task::yield_now().await;
        } else {
            tokio::time::sleep(Duration::from_millis(wait_ms)).await;
        }
    }
}

fn microseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_micros()).unwrap_or(i64::MAX)
}
