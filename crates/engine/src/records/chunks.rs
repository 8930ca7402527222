//! Large payloads on their way to and from the store, which keeps each chunk of them once per execution.

use std::collections::BTreeSet;

use stepwell_interpreter::chunks::{self, Chunks};
use stepwell_runtime::{Row, Writes};
use stepwell_store::{Entry, Store, StoreError};
use uuid::Uuid;

use super::Records;
use crate::Result;

/// Makes one execution's entries and parts whole again.
pub struct Joiner {
    execution: Uuid,
    /// Those of the last large blob, which the next is likely to share.
    chunks: Chunks,
}

impl Joiner {
    pub fn new(execution: Uuid) -> Self {
        Self { execution, chunks: Chunks::new() }
    }

    pub async fn join(&mut self, store: &dyn Store, blob: &mut Vec<u8>) -> Result<(), StoreError> {
        let mut wanted: BTreeSet<Uuid> = chunks::digests(blob).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        self.chunks.retain(|digest, _| wanted.remove(digest));
        if !wanted.is_empty() {
            let stored = store.chunks(self.execution, &Vec::from_iter(wanted)).await?;
            self.chunks
                .extend(stored.iter().filter_map(|(key, body)| Some((*key, chunks::decompress(body)?))));
        }
        chunks::join(blob, &self.chunks);
        Ok(())
    }
}

impl Records {
    /// Leaves out the chunks that the execution `stored_as` has already.
    pub async fn split_into_chunks(&self, writes: &mut Writes, stored_as: Option<Uuid>) {
        let mut chunks = Chunks::new();
        if let Entry::Logged { bytes, .. } | Entry::Unlogged(bytes) = &mut writes.entry {
            chunks::split(bytes, &mut chunks);
        }
        for part in writes.parts.iter_mut().filter_map(|(_, part)| part.as_mut()) {
            chunks::split(part, &mut chunks);
        }
        if let Some(execution) = stored_as.filter(|_| !chunks.is_empty()) {
            let digests: Vec<Uuid> = chunks.keys().copied().collect();
            // With no answer all are sent, and the store skips those that it has.
            for digest in self.store.stored_chunks(execution, &digests).await.unwrap_or_default() {
                chunks.remove(&digest);
            }
        }
        writes.chunks = chunks.iter().map(|(digest, chunk)| (*digest, chunks::compress(chunk))).collect();
    }

    pub async fn join_chunks(&self, row: &mut Row) -> Result<()> {
        let mut joiner = Joiner::new(row.id);
        let parts = row.parts.iter_mut().map(|(_, part)| part);
        let blobs: Vec<_> = [&mut row.first_entry, &mut row.latest_entry].into_iter().chain(parts).collect();
        for blob in blobs {
            joiner.join(&*self.store, blob).await?;
        }
        Ok(())
    }

    pub async fn first_entry(&self, execution: Uuid) -> Result<Option<Vec<u8>>> {
        Ok(self.whole_entry(execution, false).await?.map(|(_, entry)| entry))
    }

    /// With the id of its last event.
    pub async fn last_entry(&self, execution: Uuid) -> Result<Option<(u32, Vec<u8>)>> {
        self.whole_entry(execution, true).await
    }

    async fn whole_entry(&self, execution: Uuid, is_last: bool) -> Result<Option<(u32, Vec<u8>)>> {
        let mut found =
            self.store.log(execution, if is_last { u32::MAX } else { 0 }, is_last, 1).await?.pop();
        if let Some((_, entry)) = &mut found {
            Joiner::new(execution).join(&*self.store, entry).await?;
        }
        Ok(found)
    }
}
