//! WatchExecution: an execution's events as they commit. Each comes from the log, by id, so a
//! lost hint can delay an event but never skip or repeat one.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use stepwell_interpreter::{Event, Status};
use stepwell_proto::proto::{WatchExecutionRequest, WatchExecutionResponse};
use stepwell_runtime::Watch;

use super::history::{Histories, event_id, typed};
use crate::Result;
use crate::error::no_such_execution;
use crate::records::{LogReader, POLL_INTERVAL};

/// Few, since they stay in memory for as long as a slow reader takes.
const ENTRIES_PER_READ: u32 = 8;

pub type Events = BoxStream<'static, Result<WatchExecutionResponse>>;

impl Histories {
    pub async fn watch_execution(self: &Arc<Self>, request: WatchExecutionRequest) -> Result<Events> {
        let execution = self.records.described_execution(&request.execution_arn).await?;
        let after = event_id(request.after_event_id, &execution.standing)?;
        let mut log = self.records.read_log(&execution.start, after + 1);
        log.entries_max = ENTRIES_PER_READ;
        let follower = (Arc::clone(self), log, self.hints.watch(execution.start.id));
        let events = stream::try_unfold(follower, |(this, mut log, mut watch)| async move {
            let Some(event) = this.next_event(&mut log, &mut watch).await? else { return Ok(None) };
            Ok(Some((WatchExecutionResponse { event: Some(typed(&event, true)?) }, (this, log, watch))))
        });
        Ok(events.boxed())
    }

    async fn next_event(&self, log: &mut LogReader, watch: &mut Watch) -> Result<Option<Event>> {
        loop {
            self.hints.announce_following();
            if let Some(event) = log.next().await? {
                return Ok(Some(event));
            }
            let gone = || no_such_execution(&log.start.execution_arn);
            let standing = self.records.describe(watch.id).await?.ok_or_else(gone)?.standing;
            if standing.event_count < log.next_id {
                if standing.status != Status::Running {
                    return Ok(None);
                }
                self.records.check_not_drained()?;
                watch.changed(POLL_INTERVAL).await;
            }
        }
    }
}
