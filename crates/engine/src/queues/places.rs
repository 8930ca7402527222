//! The queues that one execution is in, and their stored form.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwell_interpreter::{Call, Execution};
use stepwell_runtime::{from_bytes, to_bytes};
use stepwell_store::{Queued, QueuedGroup};

use super::{QueueId, QueueKind, queue_of};

/// A bound, since every commit rewrites the whole list.
const QUEUES_STORED_MAX: usize = 32;

/// Sorts an execution that is in a queue only as running behind every one that waits.
const NOT_WAITING: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub waiting: u32,
    pub running: u32,
    /// When the oldest wait began.
    pub since: Option<i64>,
}

impl Load {
    pub fn waiting(waiting: u32, since: i64) -> Self {
        Self { waiting, running: 0, since: Some(since) }
    }

    pub fn running(running: u32) -> Self {
        Self { running, ..Self::default() }
    }

    pub fn add(&mut self, other: Self) {
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.running = self.running.saturating_add(other.running);
        self.since = self.since.into_iter().chain(other.since).min();
    }
}

#[derive(Default)]
pub struct Places(pub BTreeMap<QueueId, Load>);

/// Its times count from the row's own, so that executions in the same queue have equal bodies, which the
/// database counts together.
#[derive(Serialize, Deserialize)]
struct Stored {
    loads: Vec<(QueueId, Load)>,
    /// They hold only until a node claims the row, since it then starts the work with no commit.
    until_claimed: bool,
}

impl Places {
    pub fn one(kind: QueueKind, name: &str, since: i64) -> Self {
        let mut places = Self::default();
        places.add(kind, name, Load::waiting(1, since));
        places
    }

    /// `unsent` is the execution's next calls.
    pub fn of_calls(execution: &Execution, unsent: &[Call]) -> Self {
        let mut places = Self::default();
        for call in unsent {
            let (kind, name) = queue_of(call);
            let count = execution.count_waiting_with(call) as u32;
            places.add(kind, name, Load::waiting(count, call.scheduled_at()));
        }
        places
    }

    pub fn add(&mut self, kind: QueueKind, name: &str, load: Load) {
        self.0.entry(QueueId(kind, name.to_owned())).or_default().add(load);
    }

    /// For a commit. It holds until the next.
    pub fn stored(self) -> Option<Queued> {
        self.write(false)
    }

    pub fn stored_until_claimed(self) -> Option<Queued> {
        self.write(true)
    }

    fn write(self, until_claimed: bool) -> Option<Queued> {
        let since = self.0.values().map(|load| load.since.unwrap_or(NOT_WAITING)).min()?;
        let relative =
            |(queue, load): (QueueId, Load)| (queue, Load { since: load.since.map(|at| at - since), ..load });
        let loads = self.0.into_iter().take(QUEUES_STORED_MAX).map(relative).collect();
        Some(Queued { since, body: to_bytes(&Stored { loads, until_claimed }) })
    }

    /// Of all the group's executions together.
    pub fn of_group(group: &QueuedGroup) -> Self {
        let stored =
            from_bytes::<Stored>(&group.body).ok().filter(|stored| !(stored.until_claimed && group.is_held));
        let of_all = |Load { waiting, running, since }| Load {
            waiting: waiting.saturating_mul(group.executions),
            running: running.saturating_mul(group.executions),
            since: since.map(|later_by| group.since.saturating_add(later_by)),
        };
        let loads = stored.into_iter().flat_map(|stored| stored.loads);
        Self(loads.map(|(queue, load)| (queue, of_all(load))).collect())
    }
}
