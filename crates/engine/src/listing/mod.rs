//! An execution as the store lists it, and what search keeps with that.

mod declaration;
mod facts;

use std::sync::Arc;

use stepwell_interpreter::{Execution, Kind, Standing, Start, Status};
use stepwell_runtime::Writes;
use stepwell_store::{ExecutionQuery, Summary};
use uuid::Uuid;

pub use self::declaration::{Declaration, FIELDS_MAX, SEARCH_TAG, VALUE_BYTES_MAX};
use self::facts::indexed_states;
pub use self::facts::{Facts, Term, names};

/// A status is stored as its place here, so the order is fixed.
pub const STATUSES: [Status; 5] =
    [Status::Running, Status::Succeeded, Status::Failed, Status::TimedOut, Status::Aborted];

pub fn status_code(status: Status) -> i16 {
    STATUSES.iter().position(|listed| *listed == status).map_or(stepwell_store::RUNNING, |code| code as i16)
}

pub fn status_of(summary: &Summary) -> Status {
    STATUSES.into_iter().find(|status| status_code(*status) == summary.status).unwrap_or_default()
}

/// The newest executions of a machine, or children of a Map Run, that have one of `statuses`.
pub fn query_of(machine: Uuid, statuses: &[Status], limit: u32) -> ExecutionQuery {
    let statuses = statuses.iter().copied().map(status_code).collect();
    ExecutionQuery { machine, statuses, version: None, alias: None, before: None, limit }
}

/// The parts of an execution whose change calls for a new listing.
#[derive(PartialEq)]
pub struct Listing {
    pub status: Status,
    pub redrive_count: u32,
    indexed_states: Option<Vec<Arc<str>>>,
}

impl Listing {
    pub fn of(execution: &Execution) -> Self {
        let Standing { status, redrive_count, .. } = *execution.standing();
        Self { status, redrive_count, indexed_states: indexed_states(execution) }
    }

    /// Adds a write of the execution's listing, if it is new or no longer this.
    pub fn update(&self, writes: &mut Writes, execution: &Execution, is_new: bool) {
        if *self == Self::of(execution) && !is_new {
            return;
        }
        let may_have_had_facts = self.status != Status::Running || self.indexed_states.is_some();
        Facts::of(execution).list(writes, summary_of(execution), may_have_had_facts);
        writes.version = execution.standing().onto.as_ref().map(|onto| onto.version.map(u32::cast_signed));
    }
}

/// Without its facts.
pub fn summary_of(execution: &Execution) -> Summary {
    let (start, standing) = (execution.start(), execution.standing());
    Summary {
        machine_name: start.machine_name.clone(),
        name: listed_name(start),
        status: status_code(standing.status),
        started_at: start.started_at,
        stopped_at: standing.stopped_at,
        redrive_count: standing.redrive_count.cast_signed(),
        redriven_at: standing.redriven_at,
        facts: None,
    }
}

/// Express names need not be unique, so there it is `NAME:ID`, as in the ARN. No name holds a colon.
pub fn listed_name(start: &Start) -> String {
    match start.kind {
        Kind::Standard => start.name.clone(),
        Kind::Express | Kind::SyncExpress => format!("{}:{}", start.name, start.id),
    }
}
