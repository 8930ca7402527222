//! Delivers the status events that turns have committed. An event leaves the outbox only once its
//! destination has taken it, or it has outlasted the cluster's retention.

use std::time::Duration;

use stepwell_json::Value;
use stepwell_store::{Notice, StoreError};
use uuid::Uuid;

use crate::{ApiError, Engine, StatusEvents};

const BATCH: u32 = 64;

/// Finds what other nodes committed, and what is due for another try.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

/// After batches in a row of which nothing arrived.
const PAUSE_MIN: Duration = Duration::from_millis(250);
const PAUSE_MAX: Duration = Duration::from_secs(8);

/// An event that fails waits for a quarter of its age, within these limits.
const RETRY_MS_MIN: i64 = 500;
const RETRY_MS_MAX: i64 = 60_000;

/// However short the retention. It is as long as EventBridge itself tries a target.
const LIFE_MIN: Duration = Duration::from_hours(24);
const OVERDUE_MINUTES: i64 = 5;
const SWEEP_INTERVAL: Duration = Duration::from_secs(60);
const SWEEP_PAGE: u32 = 5_000;

const NOT_YOURS: &str = "NotAuthorizedForSourceException";

enum Round {
    Empty,
    SomeArrived,
    NoneArrived,
}

impl Engine {
    pub(crate) fn spawn_outbox(&self) {
        let Some(settings) = &self.config.status_events else { return };
        self.spawn(self.clone().expire_status_events());
        if self.is_worker() {
            self.spawn(self.clone().deliver_status_events(settings.clone()));
        }
    }

    pub(crate) async fn outbox_problem(&self) -> Result<Option<String>, ApiError> {
        let minutes = self.store.oldest_notice().await?.map(|id| (self.clock.now() - time_of(id)) / 60_000);
        Ok(minutes.filter(|minutes| *minutes >= OVERDUE_MINUTES).map(|minutes| {
            format!(
                "A status event has waited {minutes} minutes for its destination. Check that the workers have \
                 --status-events, and read their logs for the cause."
            )
        }))
    }

    async fn deliver_status_events(self, settings: StatusEvents) {
        let mut pause = PAUSE_MIN;
        loop {
            match self.deliver_batch(&settings).await {
                Ok(Round::SomeArrived) => pause = PAUSE_MIN,
                Ok(Round::Empty) => {
                    _ = tokio::time::timeout(POLL_INTERVAL, self.outbox_filled.notified()).await
                }
                Ok(Round::NoneArrived) | Err(_) => {
                    tokio::time::sleep(self.entropy.jitter(pause)).await;
                    pause = PAUSE_MAX.min(pause * 2);
                }
            }
        }
    }

    async fn deliver_batch(&self, settings: &StatusEvents) -> Result<Round, StoreError> {
        let now = self.clock.now();
        let until = now.saturating_add(i64::try_from(self.config.lease.as_millis()).unwrap_or_default());
        let notices = self.store.reserve_notices(now, until, BATCH).await?;
        if notices.is_empty() {
            return Ok(Round::Empty);
        }
        let events: Vec<_> = notices.iter().map(|notice| event_in(notice, &settings.source)).collect();
        let deliveries = self.targets.send_events(&settings.destination, &events).await;
        let (mut arrived, mut failed, mut problem) = (Vec::new(), Vec::new(), None);
        for (notice, delivery) in notices.iter().zip(deliveries) {
            match delivery {
                Ok(()) => arrived.push(notice.id),
                Err(error) => {
                    failed.push(notice.id);
                    problem = Some(error);
                }
            }
        }
        if !arrived.is_empty() {
            self.store.settle_notices(&arrived, None).await?;
        }
        if let (Some(error), Some(youngest)) = (problem, failed.last()) {
            let is_reserved = error.code.as_deref() == Some(NOT_YOURS);
            let advice = if is_reserved {
                "; set --status-events-source to a name that does not start with aws."
            } else {
                ""
            };
            tracing::warn!(events = failed.len(), to = ?settings.destination, %error, "status events will be sent again{advice}");
            let now = self.clock.now();
            let delay = ((now - time_of(*youngest)) / 4).clamp(RETRY_MS_MIN, RETRY_MS_MAX);
            self.store.settle_notices(&failed, Some(now + delay)).await?;
        }
        Ok(if arrived.is_empty() { Round::NoneArrived } else { Round::SomeArrived })
    }

    async fn expire_status_events(self) {
        loop {
            tokio::time::sleep(self.entropy.jitter(SWEEP_INTERVAL)).await;
            let Some(retention) = self.cluster.settings().retention() else { continue };
            let life_ms = i64::try_from(retention.max(LIFE_MIN).as_millis()).unwrap_or(i64::MAX);
            let before = first_id_at(self.clock.now().saturating_sub(life_ms));
            while let Ok(events @ 1..) = self.store.sweep_outbox(before, SWEEP_PAGE).await {
                tracing::error!(events, "dropped status events that were not delivered within the retention");
            }
        }
    }
}

/// With today's source, so that correcting one that EventBridge refuses also saves the events that wait.
fn event_in(notice: &Notice, source: &str) -> Value {
    let event = stepwell_json::parse(&String::from_utf8_lossy(&notice.body)).unwrap_or_default();
    let mut members = event.as_object().cloned().unwrap_or_default();
    members.insert("source".into(), source.into());
    members.into()
}

/// The first 48 bits of a notice's id are its time.
fn time_of(id: Uuid) -> i64 {
    (id.as_u64_pair().0 >> 16).cast_signed()
}

fn first_id_at(time: i64) -> Uuid {
    Uuid::from_u64_pair(time.max(0).cast_unsigned() << 16, 0)
}
