//! Housekeeping. Every worker does it, and any two may do it at once.

use std::time::Duration;

use crate::{ApiError, Engine};

const INTERVAL: Duration = Duration::from_secs(4);

/// Long enough for a sender to read its verdict, and for a child to be started after its parent's
/// order to stop.
const MESSAGE_LIFE_MS: i64 = 10 * 60 * 1000;

impl Engine {
    pub(crate) async fn keep_up(self) {
        // Through a drain too: the node stays the steward for as long as it has its lease.
        loop {
            tokio::time::sleep(self.entropy.jitter(INTERVAL)).await;
            if let Err(error) = self.tidy().await {
                tracing::debug!(%error, "upkeep will be tried again");
            }
        }
    }

    async fn tidy(&self) -> Result<(), ApiError> {
        self.survey().await?;
        self.store.sweep_inbox(self.clock.now() - MESSAGE_LIFE_MS).await?;
        if !self.draining.is_cancelled() {
            self.resume_bulk_jobs().await?;
        }
        self.bury_deleted_machines().await
    }
}
