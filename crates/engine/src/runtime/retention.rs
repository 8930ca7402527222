//! Removing executions that closed long ago. A Map Run and its children go with their parent.

use std::time::Duration;

use stepwell_interpreter::{REDRIVE_WINDOW_MS, Status};
use stepwell_store::ExecutionQuery;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::status_code;
use crate::catalog::MachineDocument;
use crate::{ApiError, Engine};

const MACHINES_PER_PAGE: u32 = 200;

/// Unless the cluster's retention is shorter.
const EXPRESS_RETENTION: Duration = Duration::from_hours(7 * 24);

/// Histories differ a thousandfold in length, so a batch is sized by how long the last one took.
const BATCH_TIME: Duration = Duration::from_millis(200);
const BATCH_FIRST: u32 = 32;
const BATCH_MAX: u32 = 2048;

impl Engine {
    pub(crate) async fn remove_expired(self) {
        let (mut first_batch, mut last_sweep) = (BATCH_FIRST, None::<Instant>);
        loop {
            let retention = self.cluster.settings().retention();
            let interval = sweep_interval(retention.unwrap_or(EXPRESS_RETENTION));
            if self.stewardship.duties().is_none() || last_sweep.is_some_and(|at| at.elapsed() < interval) {
                sleep(Duration::from_secs(1)).await;
                continue;
            }
            let began_at = self.clock.now();
            match self.sweep(began_at, retention, first_batch).await {
                Ok(()) => {
                    self.stewardship.record_sweep(began_at);
                    first_batch = BATCH_FIRST;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot remove expired executions, and will try again");
                    first_batch = 1;
                }
            }
            last_sweep = Some(Instant::now());
        }
    }

    /// How long past its time an expired execution may have been kept.
    pub(crate) fn retention_lag_ms(&self) -> Option<i64> {
        let next_sweep_at = self.stewardship.duties()?.swept_at
            + millis(sweep_interval(self.cluster.settings().retention()?));
        Some(self.clock.now() - next_sweep_at)
    }

    /// With no `retention`, only Express histories expire.
    async fn sweep(&self, now: i64, retention: Option<Duration>, first_batch: u32) -> Result<(), ApiError> {
        let mut after = String::new();
        loop {
            let machines = self.documents::<MachineDocument>(&after, MACHINES_PER_PAGE).await?;
            let Some(last) = machines.last() else { return Ok(()) };
            after.clone_from(&last.name);
            for machine in &machines {
                for (statuses, kept_ms) in lifetimes(machine, retention) {
                    self.remove_all(
                        retention,
                        ExecutionQuery {
                            machine: machine.id,
                            statuses: statuses.iter().copied().map(status_code).collect(),
                            version: None,
                            alias: None,
                            before: Some((now.saturating_sub(kept_ms), Uuid::nil())),
                            limit: first_batch,
                        },
                    )
                    .await?;
                }
            }
        }
    }

    /// Pages down the listing, so that no read walks over what the batches before it deleted.
    async fn remove_all(
        &self,
        retention: Option<Duration>,
        mut query: ExecutionQuery,
    ) -> Result<(), ApiError> {
        loop {
            let records = self.store.executions(&query).await?;
            let Some(last) = records.last() else { break };
            // The retention may have been lengthened since this node's last heartbeat.
            self.cluster.learn(&self.store.cluster().await?);
            if self.cluster.settings().retention() != retention {
                break;
            }
            let began_at = Instant::now();
            self.metrics.count_removed(self.purge(&records).await?);
            query.before = Some((last.summary.listed_at(), last.id));
            let next = if began_at.elapsed() < BATCH_TIME { query.limit * 2 } else { query.limit / 2 };
            query.limit = next.clamp(1, BATCH_MAX);
        }
        Ok(())
    }
}

/// How many milliseconds a machine's closed executions are kept, by their status.
fn lifetimes(machine: &MachineDocument, retention: Option<Duration>) -> Vec<(&'static [Status], i64)> {
    const UNSUCCESSFUL: &[Status] = &[Status::Failed, Status::TimedOut, Status::Aborted];
    let (succeeded_ms, unsuccessful_ms) = match retention {
        _ if machine.is_express => {
            let kept_ms =
                millis(retention.map_or(EXPRESS_RETENTION, |retention| retention.min(EXPRESS_RETENTION)));
            (kept_ms, kept_ms)
        }
        Some(retention) => (millis(retention), millis(retention).max(REDRIVE_WINDOW_MS)),
        None => return Vec::new(),
    };
    vec![(&[Status::Succeeded], succeeded_ms), (UNSUCCESSFUL, unsuccessful_ms)]
}

fn sweep_interval(retention: Duration) -> Duration {
    (retention / 100).clamp(Duration::from_secs(1), Duration::from_mins(1))
}

fn millis(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX)
}
