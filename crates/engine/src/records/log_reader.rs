//! A stored execution's events, in order, with only a few entries in memory at once.

use std::collections::VecDeque;
use std::sync::Arc;

use stepwell_interpreter::{Event, Start, read_events, read_start};
use stepwell_store::Store;

use super::Records;
use super::chunks::Joiner;
use crate::error::no_such_execution;
use crate::express_history::HISTORY_TAG;
use crate::{ApiError, Result};

const ENTRIES_PER_READ_MAX: u32 = 64;

pub struct LogReader {
    store: Arc<dyn Store>,
    pub start: Arc<Start>,
    pub next_id: u32,
    /// Doubles with each read, as many readers want a single event.
    entries_per_read: u32,
    pub entries_max: u32,
    entries: VecDeque<(u32, Vec<u8>)>,
    joiner: Joiner,
    events: VecDeque<Event>,
}

impl Records {
    /// As it was at the start, whatever a redrive has changed since.
    pub async fn logged_start(&self, arn: &str) -> Result<Arc<Start>> {
        let not_kept = || not_kept(arn);
        let record = match self.identity.parse_express(arn) {
            Some((machine, name)) => self.store.execution(machine, name).await?.ok_or_else(not_kept)?,
            None => self.execution_record(arn).await?,
        };
        let first = self.first_entry(record.id).await?.ok_or_else(|| no_such_execution(arn))?;
        Ok(Arc::new(read_start(&first)?))
    }

    pub fn read_log(&self, start: &Arc<Start>, next_id: u32) -> LogReader {
        let (store, start, joiner) = (Arc::clone(&self.store), Arc::clone(start), Joiner::new(start.id));
        let ((entries, events), entries_max) = (Default::default(), ENTRIES_PER_READ_MAX);
        LogReader { store, start, next_id, entries_per_read: 1, entries_max, entries, joiner, events }
    }
}

fn not_kept(arn: &str) -> ApiError {
    let mut error = no_such_execution(arn);
    error.message += &format!(
        " (an Express execution has a history once it has ended, if its machine's '{HISTORY_TAG}' tag keeps it)"
    );
    error
}

impl LogReader {
    pub async fn next(&mut self) -> Result<Option<Event>> {
        while self.events.is_empty() {
            if self.entries.is_empty() {
                self.entries =
                    self.store.log(self.start.id, self.next_id, false, self.entries_per_read).await?.into();
                self.entries_per_read = (2 * self.entries_per_read).min(self.entries_max);
            }
            let Some((last_id, mut entry)) = self.entries.pop_front() else { break };
            self.joiner.join(&*self.store, &mut entry).await?;
            let events = read_events(&entry, &self.start)?.into_iter();
            self.events.extend(events.filter(|event| event.id >= self.next_id));
            self.next_id = last_id.saturating_add(1);
        }
        Ok(self.events.pop_front())
    }
}
