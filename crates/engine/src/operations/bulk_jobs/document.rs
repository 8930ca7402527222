//! The stored form of a bulk job. As with every document, add only fields that have a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwell_interpreter::{Failure, Status};
use stepwell_store::Place;
use uuid::Uuid;

use crate::catalog::Document;
use crate::operations::fixes::Destination;

/// Named by its id.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct BulkJobDocument {
    pub shown: Shown,
    pub started_at: i64,
    pub destination: Option<Destination>,
    /// What a stop records.
    pub failure: Failure,
    /// The bulk job passes over its matches twice: to count them, and then to act.
    pub counted: i64,
    pub cursor: Option<Place>,
    /// Where it is among its matches, which counting stores. Since format 2: an older bulk job searches for
    /// them again to act, and has `counted` and `cursor` instead.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    pub has_found_all: bool,
    /// Chosen, and perhaps acted on already, but not yet counted.
    pub batch: Vec<Chosen>,
    pub next_batch_at: i64,
    /// It ends once the batch is counted.
    pub is_cancelled: bool,
    /// The claim of a node of format 1, which works on this document itself. Others respect it at version 1.
    pub holder: i64,
    pub held_until: i64,
}

/// What callers are shown of it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Shown {
    pub job_id: String,
    pub status: Stage,
    pub action: Action,
    pub filter: Filter,
    pub rate: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub onto_state_machine_arn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub requested_by: Option<String>,
    /// Dates are in seconds.
    pub start_date: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_date: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub matched_count: Option<i64>,
    pub done_count: i64,
    pub refused_count: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refusals: Vec<Refusal>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped_count: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excludes_aborted: Option<bool>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Stage {
    #[default]
    Running,
    Completed,
    Cancelled,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(super) enum Action {
    #[default]
    Redrive,
    Stop,
}

/// It refuses a member that it does not know, since dropping one would widen the bulk job.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(super) struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_machine_arn: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_prefix: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state_name: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub input_fields: BTreeMap<String, String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Refusal {
    pub execution_arn: String,
    pub reason: String,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Counts {
    pub running: i64,
    pub failed: i64,
    pub timed_out: i64,
    pub aborted: i64,
}

pub(super) fn seconds_of(milliseconds: i64) -> f64 {
    milliseconds as f64 / 1000.0
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Position {
    pub part: u32,
    pub index: usize,
}

/// An execution as the bulk job found it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chosen {
    pub id: Uuid,
    pub arn: String,
    pub redrive_count: i32,
}

/// A marker with a bulk job's id, so that workers list only the unfinished ones.
/// It stays for as long as any of the bulk job's matches are stored.
#[derive(Serialize, Deserialize)]
pub(super) struct Unfinished {
    pub created_at: i64,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<Plan>,
}

/// The matches of a bulk job that is yet to be started. The bulk job will have the plan's id.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub action: Action,
    pub filter: Filter,
    /// Set once all are stored.
    pub counts: Option<Counts>,
    pub is_taken: bool,
}

/// The statuses that an action can apply to.
pub(super) fn statuses_for(action: Action) -> &'static [Status] {
    match action {
        Action::Stop => &[Status::Running],
        Action::Redrive => &[Status::Failed, Status::TimedOut, Status::Aborted],
    }
}

impl Document for BulkJobDocument {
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

impl BulkJobDocument {
    pub fn is_running(&self) -> bool {
        self.shown.status == Stage::Running
    }

    pub fn end(&mut self, status: Stage, now: i64) {
        (self.shown.status, self.shown.stop_date) = (status, Some(seconds_of(now)));
    }

    pub fn statuses(&self) -> &'static [Status] {
        if self.shown.excludes_aborted == Some(true) {
            &[Status::Failed, Status::TimedOut]
        } else {
            statuses_for(self.shown.action)
        }
    }

    /// Ends the counting, and turns to the first match.
    pub fn set_counts(&mut self, Counts { running, failed, timed_out, aborted }: Counts) {
        let aborted = if self.shown.excludes_aborted == Some(true) { 0 } else { aborted };
        self.shown.matched_count = Some(running + failed + timed_out + aborted);
        self.position = Some(Position::default());
    }

    /// Acting on an execution moves its date past the bulk job's start, where the bulk job cannot meet it again.
    pub fn filter(&self) -> Filter {
        let until = self.shown.filter.until.unwrap_or(f64::MAX).min(seconds_of(self.started_at + 1));
        Filter { until: Some(until), ..self.shown.filter.clone() }
    }
}
