//! An execution's events, a page at a time in either order.

use std::sync::Arc;

use prost::Message;
use stepwell_interpreter::{Event, Standing, read_events};
use stepwell_proto::proto::*;
use stepwell_runtime::{Hints, Lifecycle};
use stepwell_store::Store;

use super::paging::Page;
use crate::records::Joiner;
use crate::{ApiError, Catalog, Cluster, Identity, Records, Result, Turns};

/// A page ends once it passes this, which keeps it under the 4 MiB that gRPC clients take by default.
pub(super) const PAGE_BYTES: usize = 3 << 20;
const ENTRIES_PER_READ: u32 = 32;

pub struct Histories {
    pub hints: Arc<Hints>,
    pub identity: Arc<Identity>,
    pub lifecycle: Arc<Lifecycle>,
    pub store: Arc<dyn Store>,
    pub catalog: Arc<Catalog>,
    pub cluster: Arc<Cluster>,
    pub records: Arc<Records>,
    pub turns: Arc<Turns>,
}

impl Histories {
    pub async fn get_execution_history(
        &self,
        request: GetExecutionHistoryRequest,
    ) -> Result<GetExecutionHistoryResponse> {
        let execution = self.records.described_execution(&request.execution_arn).await?;
        let (start, backwards) = (&execution.start, request.reverse_order);
        let listing = format!("history of {}, backwards: {backwards}", start.id);
        let page = Page::<u32>::new(listing, request.max_results, request.next_token.as_deref())?;

        let mut last_given =
            page.after.unwrap_or(if backwards { execution.standing.event_count + 1 } else { 0 });
        let (mut events, mut bytes, mut joiner) = (Vec::new(), 0, Joiner::new(start.id));
        loop {
            let from = if backwards { last_given.saturating_sub(1) } else { last_given.saturating_add(1) };
            let entries = self.store.log(start.id, from, backwards, ENTRIES_PER_READ).await?;
            let (count_before, is_last_read) = (events.len(), entries.len() < ENTRIES_PER_READ as usize);
            for (_, mut entry) in entries {
                joiner.join(&*self.store, &mut entry).await?;
                let mut logged = read_events(&entry, start)?;
                logged.retain(|event| if backwards { event.id <= from } else { event.id >= from });
                if backwards {
                    logged.reverse();
                }
                for event in &logged {
                    if page.is_full(events.len()) || bytes > PAGE_BYTES {
                        let next_token = Some(page.token_after(&last_given));
                        return Ok(GetExecutionHistoryResponse { events, next_token });
                    }
                    let typed = typed(event, request.include_execution_data.unwrap_or(true))?;
                    bytes += typed.encoded_len();
                    events.push(typed);
                    last_given = event.id;
                }
            }
            if is_last_read || events.len() == count_before {
                return Ok(GetExecutionHistoryResponse { events, next_token: None });
            }
        }
    }
}

/// Refuses an id that the execution has not reached.
pub(super) fn event_id(id: i64, standing: &Standing) -> Result<u32> {
    let found = u32::try_from(id).ok().filter(|id| *id <= standing.event_count);
    found.ok_or_else(|| ApiError::validation(format!("The execution has no event with the id {id}")))
}

pub(super) fn typed(event: &Event, include_execution_data: bool) -> Result<HistoryEvent> {
    serde_json::from_value(event.to_aws_json(include_execution_data))
        .map_err(|error| ApiError::internal(format!("event {} cannot be read: {error}", event.id)))
}
