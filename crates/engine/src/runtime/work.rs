//! Finding work: timers that fall due, mail, and what other nodes have left behind.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use stepwell_store::{Claim, StoreError};
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::actor::Mail;
use crate::Engine;

const CLAIM_INTERVAL_MS: i64 = 500;
const CLAIM_BATCH: u32 = 256;

/// Claimed executions that have not had their turn yet. A node claims no faster than it works,
/// which leaves the rest to its peers.
const UNSERVED_MAX: usize = 768;

/// A timer can be committed after it fell due. The cursor trails by this much to see most such,
/// and a full sweep finds the rest.
const CURSOR_LAG_MS: i64 = 250;
const SWEEP_INTERVAL_MS: i64 = 2_000;

impl Engine {
    pub(crate) async fn claim_work(self) {
        let unserved = Arc::new(Semaphore::new(UNSERVED_MAX));
        let (mut due_from, mut next_sweep_at) = (i64::MIN, 0);
        while !self.draining.is_cancelled() {
            let Ok(mut room) = Arc::clone(&unserved).acquire_many_owned(CLAIM_BATCH).await else { return };
            let now = self.clock.now();
            let horizon = now + CLAIM_INTERVAL_MS;
            self.hints.next_claim_at.store(horizon, Ordering::Relaxed);
            if now >= next_sweep_at {
                (due_from, next_sweep_at) = (i64::MIN, now + SWEEP_INTERVAL_MS);
            }
            let claim = Claim { node: self.lease.node(), due_from, now, horizon, limit: CLAIM_BATCH };
            if self.lease.is_connected()
                && !self.is_full()
                && let Ok(claimed) = self.store.claim(claim).await
            {
                claimed.due.iter().for_each(|(_, due_at)| self.metrics.time_claim(now - due_at));
                let last_due_at = claimed.due.iter().map(|(_, due_at)| *due_at).max();
                let has_more = claimed.due.len() >= CLAIM_BATCH as usize;
                due_from = last_due_at.filter(|_| has_more).unwrap_or(now - CURSOR_LAG_MS);
                let next_at = if has_more || claimed.mailed.len() >= CLAIM_BATCH as usize {
                    Some(now)
                } else {
                    claimed.next_due_at
                };
                self.hints.next_claim_at.fetch_min(next_at.unwrap_or(horizon), Ordering::Relaxed);
                for execution in claimed.due.into_iter().map(|(execution, _)| execution).chain(claimed.mailed)
                {
                    self.send(execution, Mail::Wake(room.split(1)));
                }
            }
            drop(room);
            due_from = due_from.min(self.until_next_claim().await.max(now - SWEEP_INTERVAL_MS));
        }
    }

    /// A claim is also what wakes a holder for its mail. A node that is draining or full makes none, and
    /// the answer to one of its tasks would lie unread until the task timed out.
    pub(crate) async fn wake_held(self) {
        loop {
            sleep(Duration::from_millis(CLAIM_INTERVAL_MS.unsigned_abs())).await;
            if self.draining.is_cancelled() || self.is_full() {
                let news = self.store.held_with_news(self.lease.node(), self.clock.now()).await;
                news.into_iter().flatten().for_each(|execution| self.send(execution, Mail::Wake(None)));
            }
        }
    }

    fn is_full(&self) -> bool {
        self.actors.count() >= self.config.active_executions_max
    }

    /// Returns the time that was asked for, which a late hint puts in the past.
    async fn until_next_claim(&self) -> i64 {
        loop {
            let next_claim_at = self.hints.next_claim_at.load(Ordering::Relaxed);
            tokio::select! {
                biased;
                () = self.clock.sleep_until(next_claim_at) => return self.hints.next_claim_at.load(Ordering::Relaxed),
                () = self.hints.claim_sooner.notified() => {}
            }
        }
    }

    pub(crate) async fn recover_work(self) {
        loop {
            if let Err(error) = self.take_over().await {
                tracing::debug!(%error, "cannot look for abandoned work");
            }
            sleep(self.config.lease / 5).await;
        }
    }

    async fn take_over(&self) -> Result<(), StoreError> {
        let now = self.clock.now();
        let expired_before = if self.lease.may_revoke() { now } else { i64::MIN };
        let freed = self.store.revoke(expired_before, now).await?;
        if freed > 0 {
            self.metrics.count_takeovers(freed);
            tracing::info!(executions = freed, "taking over from a node that is gone");
            self.announce_work(now, true);
        }
        Ok(())
    }

    /// A claim whose reply was lost leaves executions under this lease that no actor knows of.
    pub(crate) async fn reconcile_lease(self) {
        let (period, mut cost) = (self.config.lease, Duration::ZERO);
        loop {
            // The read is slow only while an old snapshot keeps dead rows, and is then made less often.
            sleep((cost * 100).clamp(period, period * 6)).await;
            let began_at = Instant::now();
            let held = self.store.held_by(self.lease.node()).await;
            cost = if held.is_ok() { began_at.elapsed() } else { Duration::ZERO };
            for execution in held.into_iter().flatten().filter(|execution| !self.actors.has(*execution)) {
                self.send(execution, Mail::Wake(None));
            }
        }
    }
}
