//! One page of a search, in a bounded amount of work.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::sync::Arc;

use futures_util::future::try_join_all;
use stepwell_interpreter::Status;
use stepwell_store::{ExecutionRecord, List, Listed, Place, RUNNING, Scan, Store};
use uuid::Uuid;

use super::Search;
use crate::listing::{Facts, names};
use crate::{ErrorKind, Records, Result};

/// A page's work is counted in index entries, and it ends after this much.
const WORK_MAX: usize = 8_000;
/// Of reading a running execution, to see what state it is in.
const READ_WORK: usize = 25;
const READS_AT_ONCE: usize = 32;
const ENTRIES_AT_ONCE: usize = 2_000;

/// The index of names is not in order of date, so it helps only if all of a prefix's range can be sorted.
const SORTED_NAMES_MAX: u32 = 10_000;

pub struct Found {
    pub record: ExecutionRecord,
    pub facts: Facts,
}

pub struct Page {
    pub found: Vec<Found>,
    /// Where the next page begins, if there may be one.
    pub next: Option<Place>,
}

struct Pager<'a> {
    pages: &'a Pages,
    search: &'a Search<'a>,
    size: usize,
    found: Vec<Found>,
    /// All before this is still to be looked at.
    cursor: Place,
    work: usize,
}

pub struct Pages {
    pub store: Arc<dyn Store>,
    pub records: Arc<Records>,
}

impl Pages {
    pub async fn search(&self, search: &Search<'_>, before: Option<Place>, size: usize) -> Result<Page> {
        let cursor = before.map_or(search.end(), |before| before.min(search.end()));
        let mut pager = Pager { pages: self, search, size, found: Vec::new(), cursor, work: 0 };
        let has_more = pager.fill().await?;
        Ok(Page { found: pager.found, next: has_more.then_some(pager.cursor) })
    }

    pub async fn states_of_running(&self, execution: Uuid) -> Result<Vec<String>> {
        Ok(match self.records.read_execution(execution).await {
            Ok(Some(execution)) if execution.standing().status == Status::Running => {
                names(&execution.current_states())
            }
            // One that cannot be read must not hide the rest.
            Err(error) if error.kind != ErrorKind::InternalFailure => return Err(error),
            _ => Vec::new(),
        })
    }
}

impl Pager<'_> {
    /// Says whether there may be more.
    async fn fill(&mut self) -> Result<bool> {
        let (indexes, mut count) = (self.search.indexes(), self.size + 1);
        let mut prefix = self.search.filter.name_prefix.as_deref();
        loop {
            let entries = self.sparsest(&indexes, count).await?;
            if self.examine(&entries).await?.is_break() {
                return Ok(true);
            }
            if entries.len() < count {
                return Ok(false);
            }
            if let Some(prefix) = prefix.take()
                && let Some(entries) = self.all_named(prefix).await?
            {
                return Ok(self.examine(&entries).await?.is_break());
            }
            count = (count * 8).min(ENTRIES_AT_ONCE);
        }
    }

    /// The next entries of the index that ends, or else reaches furthest back, within so many.
    async fn sparsest(&self, indexes: &[Vec<(List, i16)>], count: usize) -> Result<Vec<Listed>> {
        let (mut best, since) = (Vec::<Listed>::new(), self.search.since());
        for lists in indexes {
            let scan = Scan { lists: lists.clone(), since, before: self.cursor, limit: count as u32 };
            let entries = self.pages.store.scan(&scan).await?;
            if entries.len() < count {
                return Ok(entries);
            }
            if best.last().zip(entries.last()).is_none_or(|(best, last)| last.place < best.place) {
                best = entries;
            }
        }
        Ok(best)
    }

    async fn all_named(&self, prefix: &str) -> Result<Option<Vec<Listed>>> {
        let machines: Vec<_> = self.search.machines.iter().map(|machine| machine.name.clone()).collect();
        let mut entries = self.pages.store.prefixed(&machines, prefix, SORTED_NAMES_MAX + 1).await?;
        if entries.len() > SORTED_NAMES_MAX as usize {
            return Ok(None);
        }
        entries.retain(|entry| entry.place < self.cursor && self.search.may_match(entry));
        entries.sort_unstable_by_key(|entry| Reverse(entry.place));
        Ok(Some(entries))
    }

    /// Breaks at a match that the page has no room for, or when its work is spent.
    async fn examine(&mut self, entries: &[Listed]) -> Result<ControlFlow<()>> {
        let (pages, search) = (self.pages, self.search);
        let may_read =
            search.filter.state_name.is_some() && entries.iter().any(|entry| entry.status == RUNNING);
        for chunk in entries.chunks(if may_read { READS_AT_ONCE } else { (self.size + 1).max(256) }) {
            if self.work >= WORK_MAX {
                return Ok(ControlFlow::Break(()));
            }
            let wanted: Vec<_> = chunk.iter().filter(|entry| search.may_match(entry)).cloned().collect();
            let records = if wanted.is_empty() { Vec::new() } else { pages.store.records(&wanted).await? };
            let candidates =
                records.into_iter().map(|record| Found { facts: Facts::read(&record.summary), record });
            let mut candidates: Vec<_> =
                candidates.filter(|found| search.matches(&found.record, &found.facts)).collect();
            self.work += chunk.len();
            if let Some(state) = &search.filter.state_name {
                self.work += READ_WORK * read_states(pages, &mut candidates).await?;
                candidates.retain(|found| found.facts.states.contains(state));
            }
            for found in candidates {
                if self.found.len() == self.size {
                    return Ok(ControlFlow::Break(()));
                }
                self.cursor = found.record.place();
                self.found.push(found);
            }
            self.cursor = chunk.last().map_or(self.cursor, |last| last.place);
        }
        Ok(ControlFlow::Continue(()))
    }
}

/// For the running executions whose states are not indexed. Returns how many those are.
async fn read_states(pages: &Pages, candidates: &mut [Found]) -> Result<usize> {
    let mut reads = Vec::new();
    for Found { record, facts } in candidates {
        if record.summary.status == RUNNING && facts.states.is_empty() {
            reads.push(async move {
                pages.states_of_running(record.id).await.map(|states| facts.states = states)
            });
        }
    }
    Ok(try_join_all(reads).await?.len())
}
