//! The executions that a bulk job or a plan counted, stored so that the bulk job acts on no others.
//!
//! They are kept in numbered parts. A part is written once and says where the next begins, so all who
//! count at the same time agree. Parts are large, and bypass the catalog's cache.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::Status;
use stepwell_runtime::from_bytes;
use stepwell_store::{ExecutionRecord, Listed, Place};

use super::BulkJobs;
use super::document::Counts;
use crate::catalog::Document;
use crate::listing::{status_code, status_of};
use crate::search::{Found, Search};
use crate::{ApiError, Result};

const MATCHES_PER_PART: usize = 1000;
const PARTS_DELETED_AT_ONCE: u32 = 16;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Matches {
    pub matches: Vec<Match>,
    /// With those of the parts before it.
    pub counts: Counts,
    /// Unset in the last part.
    pub next: Option<Place>,
}

impl Document for Matches {
    const KIND: &'static str = "bulk-job-part";
}

/// An execution's place, status, machine and name. A tuple, since there can be millions.
#[derive(Serialize, Deserialize)]
pub(super) struct Match(Place, i16, String, String);

impl Match {
    pub fn has_status(&self, status: Status) -> bool {
        self.1 == status_code(status)
    }
}

impl BulkJobs {
    pub(super) async fn part(&self, id: &str, number: u32) -> Result<Matches> {
        let stored = self.store.resource(Matches::KIND, &part_name(id, number)).await?;
        Ok(from_bytes(&stored.ok_or_else(matches_gone)?.body)?)
    }

    /// Searches on from the part before. If the part is there already, that one stands.
    pub(super) async fn add_part(&self, id: &str, number: u32, search: &Search<'_>) -> Result<Matches> {
        let (mut counts, cursor) = match number.checked_sub(1) {
            Some(previous) => {
                let Matches { counts, next, .. } = self.part(id, previous).await?;
                (counts, Some(next.ok_or_else(ApiError::invalid_token)?))
            }
            None => Default::default(),
        };
        let page = self.pages.search(search, cursor, MATCHES_PER_PART).await?;
        let mut matches = Vec::new();
        for Found { record, .. } in page.found {
            match status_of(&record.summary) {
                Status::Running => counts.running += 1,
                Status::Failed => counts.failed += 1,
                Status::TimedOut => counts.timed_out += 1,
                Status::Aborted => counts.aborted += 1,
                Status::Succeeded => continue,
            }
            let Listed { place, status, machine_name, name } = record.listed();
            matches.push(Match(place, status, machine_name, name));
        }
        let part = Matches { matches, counts, next: page.next };
        if self.catalog.put_uncached(&part_name(id, number), None, &part).await? {
            Ok(part)
        } else {
            self.part(id, number).await
        }
    }

    /// Those that have not closed, been redriven or been removed since they were counted.
    pub(super) async fn unchanged(&self, matches: &[&Match]) -> Result<Vec<ExecutionRecord>> {
        let mut listed = Vec::new();
        for Match(place, status, machine_name, name) in matches {
            let (machine_name, name) = (machine_name.clone(), name.clone());
            listed.push(Listed { place: *place, status: *status, machine_name, name });
        }
        Ok(if listed.is_empty() { Vec::new() } else { self.store.records(&listed).await? })
    }

    /// Says whether those were the last.
    pub(super) async fn delete_some_parts(&self, id: &str) -> Result<bool> {
        let mut parts = self.store.resources(Matches::KIND, id, PARTS_DELETED_AT_ONCE).await?;
        parts.retain(|part| part.name.starts_with(id));
        for part in &parts {
            self.store.delete_resource(Matches::KIND, &part.name, part.generation).await?;
        }
        Ok(parts.len() < PARTS_DELETED_AT_ONCE as usize)
    }
}

fn part_name(id: &str, number: u32) -> String {
    format!("{id}/{number}")
}

pub(super) fn matches_gone() -> ApiError {
    ApiError::validation("The plan has expired, or has another action or filter. Count the matches again")
}
