//! WatchExecution: an execution's events as they commit. Each comes from the log, by id, so a
//! lost hint can delay an event but never skip or repeat one.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use stepwell_interpreter::{Event, Start, Status, read_events};
use stepwell_proto::proto::{WatchExecutionRequest, WatchExecutionResponse};
use stepwell_runtime::Watch;

use super::history::{Histories, no_such_event, typed};
use crate::Result;
use crate::error::no_such_execution;
use crate::records::{Joiner, POLL_INTERVAL};

/// Few, since they stay in memory for as long as a slow reader takes.
const ENTRIES_PER_READ: u32 = 8;

struct Follower {
    histories: Arc<Histories>,
    start: Arc<Start>,
    watch: Watch,
    last_read: u32,
    unsent: VecDeque<Event>,
}

impl Histories {
    pub async fn watch_execution(
        self: &Arc<Self>,
        request: WatchExecutionRequest,
    ) -> Result<BoxStream<'static, Result<WatchExecutionResponse>>> {
        let (record, execution) = self.records.described_execution(&request.execution_arn).await?;
        let last_read =
            u32::try_from(request.after_event_id).ok().filter(|id| *id <= execution.standing.event_count);
        let last_read = last_read.ok_or_else(|| no_such_event(request.after_event_id))?;
        let (watch, unsent) = (self.hints.watch(record.id), VecDeque::new());
        let follower = Follower { histories: self.clone(), start: execution.start, watch, last_read, unsent };
        let events = stream::try_unfold(follower, |mut follower| async move {
            let Some(event) = follower.next().await? else { return Ok(None) };
            Ok(Some((WatchExecutionResponse { event: Some(typed(&event, true)?) }, follower)))
        });
        Ok(events.boxed())
    }
}

impl Follower {
    async fn next(&mut self) -> Result<Option<Event>> {
        let id = self.start.id;
        while self.unsent.is_empty() {
            self.histories.hints.announce_following();
            for (last_event, mut entry) in
                self.histories.store.log(id, self.last_read + 1, false, ENTRIES_PER_READ).await?
            {
                let is_large = stepwell_interpreter::chunks::digests(&entry).next().is_some();
                Joiner::new(id).join(&*self.histories.store, &mut entry).await?;
                self.unsent.extend(
                    read_events(&entry, &self.start)?.into_iter().filter(|event| event.id > self.last_read),
                );
                self.last_read = last_event;
                // A slow reader then holds one large payload in memory, not dozens.
                if is_large {
                    break;
                }
            }
            if self.unsent.is_empty() {
                let gone = || no_such_execution(&self.start.execution_arn);
                let standing = self.histories.records.describe(id).await?.ok_or_else(gone)?.standing;
                if standing.event_count > self.last_read {
                    continue;
                }
                if standing.status != Status::Running {
                    return Ok(None);
                }
                self.histories.records.check_not_drained()?;
                self.watch.changed(POLL_INTERVAL).await;
            }
        }
        Ok(self.unsent.pop_front())
    }
}
