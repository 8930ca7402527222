//! Large payloads on their way to and from the store, which keeps each chunk of them once per execution.

use std::collections::BTreeSet;

use stepwell_interpreter::chunks::{self, Chunks};
use stepwell_store::{Basis, Commit, Entry, Snapshot, Store, StoreError};
use uuid::Uuid;

use crate::Engine;

/// Makes one execution's entries and parts whole again.
pub(crate) struct Joiner {
    execution: Uuid,
    /// Those of the last large blob, which the next is likely to share.
    chunks: Chunks,
}

impl Joiner {
    pub fn new(execution: Uuid) -> Self {
        Self { execution, chunks: Chunks::new() }
    }

    pub async fn join(&mut self, engine: &Engine, blob: &mut Vec<u8>) -> Result<(), StoreError> {
        self.join_from(&*engine.store, blob).await
    }

    pub async fn join_from(&mut self, store: &dyn Store, blob: &mut Vec<u8>) -> Result<(), StoreError> {
        let mut wanted: BTreeSet<Uuid> = chunks::digests(blob).collect();
        if wanted.is_empty() {
            return Ok(());
        }
        self.chunks.retain(|digest, _| wanted.remove(digest));
        if !wanted.is_empty() {
            let stored = store.chunks(self.execution, &Vec::from_iter(wanted)).await?;
            self.chunks.extend(
                stored.iter().filter_map(|(digest, body)| Some((*digest, chunks::decompress(body)?))),
            );
        }
        chunks::join(blob, &self.chunks);
        Ok(())
    }
}

impl Engine {
    pub(super) async fn split_into_chunks(&self, commit: &mut Commit) {
        let mut chunks = Chunks::new();
        if let Entry::Logged { bytes, .. } | Entry::Unlogged(bytes) = &mut commit.entry {
            chunks::split(bytes, &mut chunks);
        }
        for part in commit.parts.iter_mut().filter_map(|(_, part)| part.as_mut()) {
            chunks::split(part, &mut chunks);
        }
        if !chunks.is_empty() && matches!(commit.basis, Basis::Turn(_) | Basis::Reopen { .. }) {
            let digests: Vec<Uuid> = chunks.keys().copied().collect();
            // With no answer all are sent, and the store skips those that it has.
            for digest in self.store.stored_chunks(commit.execution, &digests).await.unwrap_or_default() {
                chunks.remove(&digest);
            }
        }
        commit.chunks =
            chunks.into_iter().map(|(digest, chunk)| (digest, chunks::compress(&chunk))).collect();
    }

    pub(super) async fn join_chunks(&self, snapshot: &mut Snapshot) -> Result<(), StoreError> {
        let mut joiner = Joiner::new(snapshot.execution);
        let parts = snapshot.parts.iter_mut().map(|(_, part)| part);
        let blobs: Vec<_> =
            [&mut snapshot.first_entry, &mut snapshot.latest_entry].into_iter().chain(parts).collect();
        for blob in blobs {
            joiner.join(self, blob).await?;
        }
        Ok(())
    }

    pub(crate) async fn first_entry(&self, execution: Uuid) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.whole_entry(execution, 0, false).await?.map(|(_, entry)| entry))
    }

    /// With the id of its last event.
    pub(crate) async fn last_entry(&self, execution: Uuid) -> Result<Option<(u32, Vec<u8>)>, StoreError> {
        self.whole_entry(execution, u32::MAX, true).await
    }

    async fn whole_entry(
        &self,
        execution: Uuid,
        event: u32,
        backwards: bool,
    ) -> Result<Option<(u32, Vec<u8>)>, StoreError> {
        let mut found = self.store.log(execution, event, backwards, 1).await?.pop();
        if let Some((_, entry)) = &mut found {
            Joiner::new(execution).join(self, entry).await?;
        }
        Ok(found)
    }
}
