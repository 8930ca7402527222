//! The stored form of a bulk job. As with every document, add only fields that have a default.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::{Failure, Status};
use stepwell_proto::proto::{self, BulkAction, BulkCounts, BulkJobStatus, ExecutionFilter};
use stepwell_proto::timestamp;
use stepwell_store::Place;
use uuid::Uuid;

use crate::catalog::Document;
use crate::operations::fixes::Destination;
use crate::search::millis;

/// Named by its id.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    /// In its AWS JSON form.
    pub shown: proto::BulkJob,
    pub started_at: i64,
    pub destination: Option<Destination>,
    /// What a stop records.
    pub failure: Failure,
    /// The job passes over its matches twice: to count them, and then to act.
    pub counted: i64,
    pub cursor: Option<Place>,
    /// Where it is among its matches, which counting stores. Since format 2: an older job searches for
    /// them again to act, and has `counted` and `cursor` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    pub has_found_all: bool,
    /// Chosen, and perhaps acted on already, but not yet counted.
    pub batch: Vec<Chosen>,
    pub next_batch_at: i64,
    /// It ends once the batch is counted.
    pub is_cancelled: bool,
    /// Only spares repeated work. Two holders at once would still act on each execution once.
    pub holder: i64,
    pub held_until: i64,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub part: u32,
    pub index: usize,
}

/// An execution as the job found it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chosen {
    pub id: Uuid,
    pub arn: String,
    pub redrive_count: i32,
}

/// Bears the name of a job that may not have ended, so that workers need not read all the others.
/// It stays for as long as any of the job's matches are stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Unfinished {
    pub created_at: i64,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

/// The matches of a job that is yet to be started. The job will have the plan's id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub action: i32,
    pub filter: ExecutionFilter,
    /// Set once all are stored.
    pub counts: Option<BulkCounts>,
    pub is_taken: bool,
}

/// The statuses that an action can apply to.
pub(super) fn statuses_for(action: BulkAction) -> &'static [Status] {
    match action {
        BulkAction::Stop => &[Status::Running],
        _ => &[Status::Failed, Status::TimedOut, Status::Aborted],
    }
}

impl Document for Job {
    const KIND: &'static str = "bulk-job";
}

impl Document for Unfinished {
    const KIND: &'static str = "unfinished-bulk-job";
}

impl Unfinished {
    pub fn is_open_plan(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| !plan.is_taken)
    }
}

impl Job {
    pub fn is_running(&self) -> bool {
        self.shown.status() == BulkJobStatus::Running
    }

    pub fn end(&mut self, status: BulkJobStatus, now: i64) {
        self.shown.set_status(status);
        self.shown.stop_date = Some(timestamp(now));
    }

    pub fn statuses(&self) -> &'static [Status] {
        if self.shown.excludes_aborted() {
            &[Status::Failed, Status::TimedOut]
        } else {
            statuses_for(self.shown.action())
        }
    }

    /// Ends the counting, and turns to the first match.
    pub fn set_counts(&mut self, BulkCounts { running, failed, timed_out, aborted }: BulkCounts) {
        let aborted = if self.shown.excludes_aborted() { 0 } else { aborted };
        self.shown.matched_count = Some(running + failed + timed_out + aborted);
        self.position = Some(Position::default());
    }

    /// Acting on an execution moves its date past the job's start, where the job cannot meet it again.
    pub fn filter(&self) -> ExecutionFilter {
        let filter = self.shown.filter.clone().unwrap_or_default();
        let until = filter.until.map_or(i64::MAX, millis).min(self.started_at + 1);
        ExecutionFilter { until: Some(timestamp(until)), ..filter }
    }
}
