//! The cluster as a whole: its nodes, and the one that does what is needed only once.

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use stepwell_store::{Backlog, FORMAT, NodeRecord, StoreError};

use crate::catalog::{from_bytes, to_bytes};
use crate::{Engine, Role};

/// Counting further would make the question costly just when the cluster is behind.
const COUNT_MAX: u32 = 100_000;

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
pub struct Stewardship(Mutex<Option<Duties>>);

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
        *self.0.lock()
    }

    pub fn record_sweep(&self, began_at: i64) {
        if let Some(duties) = &mut *self.0.lock() {
            duties.swept_at = began_at;
        }
    }
}

impl Engine {
    pub(crate) fn describe_self(&self) -> Vec<u8> {
        to_bytes(&NodeDescription {
            host_name: self.config.host_name.clone(),
            role: self.config.role,
            version: env!("CARGO_PKG_VERSION").into(),
            format: FORMAT,
            write_fault: self.store.write_fault(),
        })
    }

    pub(crate) async fn nodes(&self) -> Result<Vec<(NodeRecord, NodeDescription)>, StoreError> {
        let nodes = self.store.nodes().await?.into_iter();
        Ok(nodes
            .filter_map(|node| from_bytes(&node.description).ok().map(|description| (node, description)))
            .collect())
    }

    pub(crate) async fn backlog(&self) -> Result<Backlog, StoreError> {
        self.store.backlog(self.clock.now(), COUNT_MAX).await
    }

    pub(super) async fn survey(&self) -> Result<(), StoreError> {
        let (nodes, now) = (self.nodes().await?, self.clock.now());
        let steward =
            nodes.iter().find(|(node, description)| description.role != Role::Api && node.expires_at >= now);
        let is_steward = steward.is_some_and(|(node, _)| node.id == self.lease.node());
        let backlog = if is_steward { Some(self.backlog().await?) } else { None };
        let mut duties = self.stewardship.0.lock();
        *duties = backlog.map(|backlog| Duties {
            backlog,
            backlog_age_ms: backlog.oldest_due_at.map_or(0, |due_at| now - due_at),
            swept_at: duties.map_or(now, |duties| duties.swept_at),
        });
        Ok(())
    }
}
