//! The cluster as a whole: its nodes, and the one that does what is needed only once.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stepwell_store::{Backlog, FORMAT, NodeRecord, StoreError};
use tokio::time::Instant;

use crate::catalog::{from_bytes, to_bytes};
use crate::queues::COUNT_MAX;
use crate::{ApiError, Engine, Role};

/// The steward spends at most one part in this many of its time on counting the queues.
const SURVEY_REST_FACTOR: u32 = 50;
const SURVEY_REST_MIN: Duration = Duration::from_secs(4);
const SURVEY_REST_MAX: Duration = Duration::from_mins(1);

#[derive(Serialize, Deserialize)]
pub struct NodeDescription {
    pub host_name: String,
    pub role: Role,
    pub version: String,
    #[serde(default = "first_format")]
    pub format: i32,
    /// Why its writes fail, while they do.
    pub write_fault: Option<String>,
}

fn first_format() -> i32 {
    1
}

/// The steward is the living worker with the lowest id. It counts the backlog and removes expired
/// executions, which is safe, only wasteful, if two nodes do it for a while.
#[derive(Default)]
pub struct Stewardship {
    duties: Mutex<Option<Duties>>,
}

#[derive(Clone, Copy)]
pub struct Duties {
    pub backlog: Backlog,
    pub backlog_age_ms: i64,
    /// When the last sweep that ended began, or when this node took over.
    pub swept_at: i64,
}

impl Stewardship {
    /// `None` unless this node is the steward.
    pub fn duties(&self) -> Option<Duties> {
        *self.duties.lock()
    }

    pub fn record_sweep(&self, began_at: i64) {
        if let Some(duties) = &mut *self.duties.lock() {
            duties.swept_at = began_at;
        }
    }
}

impl Engine {
    pub(crate) fn description(&self) -> NodeDescription {
        NodeDescription {
            host_name: self.config.host_name.clone(),
            role: self.config.role,
            version: env!("CARGO_PKG_VERSION").into(),
            format: FORMAT,
            write_fault: self.store.write_fault(),
        }
    }

    pub(crate) fn describe_self(&self) -> Vec<u8> {
        to_bytes(&self.description())
    }

    pub(crate) async fn nodes(&self) -> Result<Vec<(NodeRecord, NodeDescription)>, StoreError> {
        let nodes = self.store.nodes().await?.into_iter();
        Ok(nodes
            .filter_map(|node| from_bytes(&node.description).ok().map(|description| (node, description)))
            .collect())
    }

    pub(super) async fn survey(&self) -> Result<(), ApiError> {
        let (nodes, now) = (self.nodes().await?, self.clock.now());
        let steward =
            nodes.iter().find(|(node, description)| description.role != Role::Api && node.expires_at >= now);
        let is_steward = steward.is_some_and(|(node, _)| node.id == self.lease.node());
        let backlog = if is_steward { Some(self.store.backlog(now, COUNT_MAX).await?) } else { None };
        let swept_at = self.stewardship.duties().map_or(now, |duties| duties.swept_at);
        let age = |backlog: Backlog| backlog.oldest_due_at.map_or(0, |due_at| now - due_at);
        *self.stewardship.duties.lock() =
            backlog.map(|backlog| Duties { backlog, backlog_age_ms: age(backlog), swept_at });
        Ok(())
    }

    /// For the metrics, which only the steward gives. It also clears away old figures.
    pub(crate) async fn keep_counting_queues(self) {
        let mut cost = Duration::ZERO;
        loop {
            tokio::time::sleep((cost * SURVEY_REST_FACTOR).clamp(SURVEY_REST_MIN, SURVEY_REST_MAX)).await;
            let (began_at, mut loads) = (Instant::now(), Vec::new());
            if self.stewardship.duties().is_some() {
                match self.survey_queues().await {
                    Ok(survey) => loads
                        .extend(survey.queues.iter().map(|(queue, figures)| (queue.clone(), figures.load))),
                    Err(error) => tracing::debug!(%error, "cannot count the queues"),
                }
                // What fails now goes the next time.
                _ = (self.remove_old_reports().await, self.store.sweep_insights(self.clock.now()).await);
            }
            self.breakdown.show_queues(loads, self.clock.now());
            cost = began_at.elapsed();
        }
    }
}
