//! PollExecutionHistory: a history that a browser can follow, with each event's place in the workflow.

use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use stepwell_interpreter::{Failure, Placer, Standing, Start, read_standing};
use stepwell_proto::proto::*;
use tokio::time::Instant;

use super::executions::wire_status;
use super::history::{Histories, PAGE_BYTES, event_id, typed};
use crate::catalog::MachineDocument;
use crate::error::no_such_execution;
use crate::express_history::Keeping;
use crate::records::POLL_INTERVAL;
use crate::{ApiError, ErrorKind, Result};

const PAGE_EVENTS_MAX: usize = 1000;

impl Histories {
    pub async fn poll_execution_history(
        &self,
        request: PollExecutionHistoryRequest,
    ) -> Result<PollExecutionHistoryResponse> {
        let deadline = Instant::now() + Duration::from_secs(request.wait_seconds.unsigned_abs().into());
        let start = self.await_logged_start(&request.execution_arn, deadline).await?;
        let mut watch = self.hints.watch(start.id);
        let mut standing = self.logged_standing(&start).await?;
        let after = event_id(request.after_event_id, &standing)?;
        while standing.event_count == after && Instant::now() < deadline {
            self.hints.announce_following();
            let patience = POLL_INTERVAL.min(deadline - Instant::now());
            if self.lifecycle.draining.run_until_cancelled(watch.changed(patience)).await.is_none() {
                // An empty answer would bring the caller straight back.
                return Err(ApiError::stopping());
            }
            standing = self.logged_standing(&start).await?;
        }

        let size =
            usize::try_from(request.max_results).ok().filter(|size| *size > 0).unwrap_or(PAGE_EVENTS_MAX);
        let (mut events, mut bytes, mut placer) = (Vec::new(), 0, Placer::default());
        let mut log = self.records.read_log(&start, Placer::first_needed(after + 1));
        while after as usize + events.len() < standing.event_count as usize
            && events.len() < size
            && bytes <= PAGE_BYTES
            && let Some(event) = log.next().await?
        {
            let placement = placer.place(&event);
            if event.id > after {
                let Failure { error, cause } = event.setback_failure().cloned().unwrap_or_default();
                let placed = PlacedEvent {
                    error,
                    cause,
                    event: Some(typed(&event, request.include_execution_data.unwrap_or(true))?),
                    visit_id: placement.visit.map(i64::from),
                    parent_visit_id: placement.parent_visit.map(i64::from),
                    index: placement.index.map(u32::cast_signed),
                    catch_index: placement.catcher.map(u32::cast_signed),
                };
                bytes += placed.encoded_len();
                events.push(placed);
            }
        }
        Ok(PollExecutionHistoryResponse {
            events,
            status: wire_status(standing.status).into(),
            latest_event_id: standing.event_count.into(),
            omitted_event_count: standing.omitted_events.unwrap_or(0).into(),
        })
    }

    /// An Express history appears only after its execution has ended, and after a synchronous one has answered.
    async fn await_logged_start(&self, arn: &str, deadline: Instant) -> Result<Arc<Start>> {
        let mut pause = Duration::from_millis(10);
        loop {
            match self.records.logged_start(arn).await {
                Err(error)
                    if error.kind == ErrorKind::ExecutionDoesNotExist
                        && Instant::now() + pause < deadline
                        && self.may_keep_history_of(arn).await? => {}
                found => return found,
            }
            let slept = self.lifecycle.draining.run_until_cancelled(tokio::time::sleep(pause)).await;
            slept.ok_or_else(ApiError::stopping)?;
            pause = POLL_INTERVAL.min(pause * 2);
        }
    }

    async fn may_keep_history_of(&self, arn: &str) -> Result<bool> {
        let Some((machine, _)) = self.identity.parse_express(arn) else { return Ok(false) };
        let machine = self.catalog.cached::<MachineDocument>(machine).await?;
        Ok(machine.is_some_and(|machine| Keeping::of(&machine.tags).is_some()))
    }

    /// Unlike a description, it does not read the execution's frames.
    async fn logged_standing(&self, start: &Start) -> Result<Standing> {
        let latest = self.records.last_entry(start.id).await?;
        Ok(read_standing(&latest.ok_or_else(|| no_such_execution(&start.execution_arn))?.1, start)?)
    }
}
