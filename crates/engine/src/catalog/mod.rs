//! Machines, activities and revisions: documents in the store, and this node's cache of them.

mod deletion;
mod documents;
mod revisions;
mod settings;

use std::any::Any;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use stepwell_store::Resource;
use tokio::time::Instant;
use uuid::Uuid;

pub use documents::{
    ActivityDocument, Alias, Document, MachineDocument, RevisionDocument, Route, Tags, Tombstone, Version,
};
pub use revisions::Revision;
pub use settings::{Encryption, LogDestination, LogGroup, LogLevel, Logging, Tracing};

use crate::{ApiError, Engine, ErrorKind};

/// How stale a cached document can be when another node's signal was lost.
const CACHE_LIFE: Duration = Duration::from_secs(1);
const CACHED_DOCUMENTS_MAX: usize = 10_000;
const DOCUMENTS_PER_READ: u32 = 1000;

/// A document as it was read.
#[derive(Debug)]
pub struct Stored<T> {
    pub name: String,
    pub generation: i64,
    pub document: T,
}

impl<T> Deref for Stored<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.document
    }
}

/// A revision to store together with its machine's document.
pub struct NewRevision<'a> {
    pub id: Uuid,
    pub machine: Uuid,
    pub document: &'a RevisionDocument,
}

#[derive(Default)]
pub struct Catalog {
    documents: Mutex<DocumentCache>,
    revisions: revisions::RevisionCache,
}

struct CachedDocument {
    read_at: Instant,
    is_being_read_again: bool,
    stored: Arc<dyn Any + Send + Sync>,
}

impl CachedDocument {
    /// One caller is sent to the store halfway through the copy's life, so that they do not all go at its end.
    fn lend(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        let age = self.read_at.elapsed();
        let is_refused = age >= CACHE_LIFE
            || (age >= CACHE_LIFE / 2 && !std::mem::replace(&mut self.is_being_read_again, true));
        (!is_refused).then(|| Arc::clone(&self.stored))
    }
}

#[derive(Default)]
struct DocumentCache {
    /// Rises at each change, so that a read which began before it is not cached after it.
    epoch: u64,
    by_name: HashMap<(&'static str, String), CachedDocument>,
}

impl Catalog {
    /// `None` if the caller is to read the store.
    fn lend<T: Document>(&self, name: &str) -> Option<Arc<Stored<T>>> {
        self.documents.lock().by_name.get_mut(&(T::KIND, name.to_owned()))?.lend()?.downcast().ok()
    }

    pub fn forget_documents(&self) {
        let mut cache = self.documents.lock();
        cache.epoch += 1;
        cache.by_name.clear();
    }
}

impl Engine {
    /// Reads the store.
    pub(crate) async fn document<T: Document>(&self, name: &str) -> Result<Option<Arc<Stored<T>>>, ApiError> {
        let (epoch, read_at) = (self.catalog.documents.lock().epoch, Instant::now());
        let stored = self.store.resource(T::KIND, name).await?.map(decode).transpose()?.map(Arc::new);
        let mut cache = self.catalog.documents.lock();
        if cache.by_name.len() >= CACHED_DOCUMENTS_MAX {
            cache.by_name.clear();
        }
        match &stored {
            Some(stored) if cache.epoch == epoch => cache.by_name.insert(
                (T::KIND, name.to_owned()),
                CachedDocument { read_at, is_being_read_again: false, stored: Arc::clone(stored) as _ },
            ),
            _ => cache.by_name.remove(&(T::KIND, name.to_owned())),
        };
        Ok(stored)
    }

    /// May give what another node replaced a moment ago, so refuse nothing on its word. `None` is
    /// always fresh.
    pub(crate) async fn cached_document<T: Document>(
        &self,
        name: &str,
    ) -> Result<Option<Arc<Stored<T>>>, ApiError> {
        match self.catalog.lend(name) {
            Some(stored) => Ok(Some(stored)),
            None => self.document(name).await,
        }
    }

    /// In order of name, starting after `after`.
    pub(crate) async fn documents<T: Document>(
        &self,
        after: &str,
        limit: u32,
    ) -> Result<Vec<Stored<T>>, ApiError> {
        self.store.resources(T::KIND, after, limit).await?.into_iter().map(decode).collect()
    }

    /// In order of name.
    pub(crate) async fn all_documents<T: Document>(&self) -> Result<Vec<Stored<T>>, ApiError> {
        let mut all = self.documents::<T>("", DOCUMENTS_PER_READ).await?;
        let mut count = all.len();
        while let Some(last) = all.last().filter(|_| count == DOCUMENTS_PER_READ as usize) {
            let page = self.documents(&last.name, DOCUMENTS_PER_READ).await?;
            count = page.len();
            all.extend(page);
        }
        Ok(all)
    }

    /// As [`Engine::put_document`], for a kind that is never taken from a cache.
    pub(crate) async fn put_uncached<T: Document>(
        &self,
        name: &str,
        replaces: Option<i64>,
        document: &T,
    ) -> Result<bool, ApiError> {
        Ok(self.store.put_resource(T::KIND, &self.resource(name, document), replaces, None).await?)
    }

    fn resource(&self, name: &str, document: &impl Document) -> Resource {
        Resource { name: name.to_owned(), generation: self.entropy.id(), body: to_bytes(document) }
    }

    /// False if the stored generation is not `replaces` (`None`: absent). Read again and repeat.
    pub(crate) async fn put_document<T: Document>(
        &self,
        name: &str,
        replaces: Option<i64>,
        document: &T,
        revision: Option<NewRevision<'_>>,
    ) -> Result<bool, ApiError> {
        let resource = self.resource(name, document);
        let revision = revision.map(|NewRevision { id, machine, document }| stepwell_store::Revision {
            id,
            machine,
            body: to_bytes(document),
        });
        let written = self.store.put_resource(T::KIND, &resource, replaces, revision.as_ref()).await;
        self.announce_catalog_change();
        Ok(written?)
    }

    /// Writes `document` over `stored`, unless they are equal. False if another write came first.
    pub(crate) async fn replace_document<T: Document + PartialEq>(
        &self,
        stored: &Stored<T>,
        document: &T,
        revision: Option<NewRevision<'_>>,
    ) -> Result<bool, ApiError> {
        Ok(*document == stored.document
            || self.put_document(&stored.name, Some(stored.generation), document, revision).await?)
    }

    /// Applies `edit` to the latest document until no other write comes between. `None` if there is none.
    pub(crate) async fn edit_document<T: Document + Clone + PartialEq, Answer>(
        &self,
        name: &str,
        edit: impl Fn(&mut T) -> Result<Answer, ApiError>,
    ) -> Result<Option<Answer>, ApiError> {
        let mut lost = 0;
        while let Some(stored) = self.document::<T>(name).await? {
            let mut document = stored.document.clone();
            let answer = edit(&mut document)?;
            if self.replace_document(&stored, &document, None).await? {
                return Ok(Some(answer));
            }
            self.entropy.back_off(lost).await;
            lost += 1;
        }
        Ok(None)
    }

    /// False if the document changed since it was read.
    pub(crate) async fn delete_document<T: Document>(&self, stored: &Stored<T>) -> Result<bool, ApiError> {
        let deleted = self.store.delete_resource(T::KIND, &stored.name, stored.generation).await;
        self.announce_catalog_change();
        Ok(deleted?)
    }
}

fn decode<T: Document>(Resource { name, generation, body }: Resource) -> Result<Stored<T>, ApiError> {
    Ok(Stored { document: from_bytes(&body)?, name, generation })
}

/// Stored forms are plain data with text keys, which always serialise.
pub fn to_bytes(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

pub fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(bytes).map_err(|error| {
        ApiError::new(ErrorKind::InternalFailure, format!("a stored record cannot be read: {error}"))
    })
}
