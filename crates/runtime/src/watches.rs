//! Waiting for an entity to change.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use uuid::Uuid;

use crate::Subscription;

#[derive(Clone, Default)]
pub enum Change {
    #[default]
    Advanced,
    /// With what its kind said of the ending, if it closed on this node.
    Closed(Option<Arc<dyn Any + Send + Sync>>),
}

/// The latest change, and how many there have been. tokio's watch channel would do, but it wakes
/// its receivers in an order that no seed fixes.
#[derive(Default)]
pub struct Changes {
    latest: Mutex<(u64, Change)>,
    arrival: Notify,
    /// For those who await only the end, and would be woken for nothing by every turn.
    closure: Notify,
}

impl Changes {
    pub fn publish(&self, change: Change) {
        let mut latest = self.latest.lock();
        if !matches!(change, Change::Advanced) {
            self.closure.notify_waiters();
        }
        *latest = (latest.0 + 1, change);
        self.arrival.notify_waiters();
    }
}

/// Hears of every change after its creation. Subscribe first, then read.
pub struct Watch {
    pub id: Uuid,
    changes: Subscription<Uuid, Changes>,
    seen: u64,
}

impl Watch {
    pub(crate) fn new(id: Uuid, changes: Subscription<Uuid, Changes>) -> Self {
        let seen = changes.latest.lock().0;
        Self { id, changes, seen }
    }

    /// Returns when the entity may have changed, and at the latest after `patience`.
    pub async fn changed(&mut self, patience: Duration) {
        _ = tokio::time::timeout(patience, self.next(|changes| &changes.arrival)).await;
    }

    /// Returns when a close is announced, with the ending if it closed on this node.
    pub async fn closed(&mut self) -> Option<Arc<dyn Any + Send + Sync>> {
        loop {
            if let Change::Closed(ending) = self.next(|changes| &changes.closure).await {
                return ending;
            }
        }
    }

    async fn next(&mut self, waker: fn(&Changes) -> &Notify) -> Change {
        loop {
            let arrival = waker(&self.changes).notified();
            let (count, change) = self.changes.latest.lock().clone();
            if std::mem::replace(&mut self.seen, count) != count {
                return change;
            }
            arrival.await;
        }
    }
}
