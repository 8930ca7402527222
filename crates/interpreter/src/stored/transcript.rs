//! The whole history of a run that was held in memory, as one log entry.

use std::sync::Arc;

use super::Table;
use super::blob::Writer;
use crate::execution::Ledger;
use crate::state::Frame;
use crate::{Event, Standing, Start};

/// Events are written as they come, so it holds each distinct payload once, and only as text.
pub struct Transcript {
    events: Writer,
    event_count: u32,
    /// A reader shares payloads, but gives each event a failure of its own.
    failure_bytes: usize,
}

impl Transcript {
    pub fn new(start: Arc<Start>) -> Self {
        Self { events: Writer::new(Table::new(start, None)), event_count: 0, failure_bytes: 0 }
    }

    /// Takes a history's events from the first on, with no gap.
    pub fn add(&mut self, event: &Event) {
        self.events.add(event);
        self.event_count += 1;
        let texts = event.failures().flat_map(|failure| [&failure.error, &failure.cause]);
        self.failure_bytes += texts.flatten().map(String::len).sum::<usize>();
    }

    pub fn event_count(&self) -> u32 {
        self.event_count
    }

    /// What it takes to hold, or to read back, without the execution's input.
    pub fn bytes(&self) -> usize {
        self.events.bytes() + self.failure_bytes
    }

    /// The id of the last event, and the entry. If events were left out before the `closing` one, it takes the
    /// next free id, since readers rely on there being no gap.
    pub fn finish(mut self, start: &Start, standing: &Standing, mut closing: Event) -> (u32, Vec<u8>) {
        let id = self.event_count + 1;
        let omitted_events = closing.id.checked_sub(id).filter(|omitted| *omitted > 0);
        if omitted_events.is_some() {
            (closing.id, closing.previous_id) = (id, 0);
            closing.visit.take_if(|visit| *visit >= id);
        }
        self.add(&closing);
        let events = self.events.take_records();
        let head = self
            .events
            .with(Standing { event_count: id, omitted_events, ..standing.clone() })
            .with(Ledger { turned_at: closing.at, ..Ledger::default() })
            .with(None::<&Frame>);
        (id, head.with_array(id, &events).finish(Some(start)))
    }
}
