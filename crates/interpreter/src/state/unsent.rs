//! The calls that wait for a permit. Those that were refused one queue by lane, so that a turn
//! need ask only about the first of each.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::AttemptId;

#[derive(Default)]
pub struct Unsent {
    unasked: BTreeSet<AttemptId>,
    lanes: BTreeMap<AttemptId, Arc<str>>,
    queues: BTreeMap<Arc<str>, BTreeSet<AttemptId>>,
}

impl Unsent {
    pub fn insert(&mut self, attempt: AttemptId) {
        self.unasked.insert(attempt);
    }

    pub fn remove(&mut self, attempt: AttemptId) {
        self.unasked.remove(&attempt);
        if let Some(lane) = self.lanes.remove(&attempt)
            && let Some(queue) = self.queues.get_mut(&lane)
            && queue.remove(&attempt)
            && queue.is_empty()
        {
            self.queues.remove(&lane);
        }
    }

    pub fn queue(&mut self, attempt: AttemptId, lane: impl FnOnce() -> Arc<str>) {
        if self.unasked.remove(&attempt) {
            let lane = lane();
            self.queues.entry(Arc::clone(&lane)).or_default().insert(attempt);
            self.lanes.insert(attempt, lane);
        }
    }

    /// Those that no other call is known to be ahead of.
    pub fn fronts(&self) -> BTreeSet<AttemptId> {
        self.unasked.iter().chain(self.queues.values().filter_map(BTreeSet::first)).copied().collect()
    }

    /// With the call itself.
    pub fn count_in_lane_of(&self, attempt: AttemptId) -> usize {
        self.lanes.get(&attempt).and_then(|lane| self.queues.get(lane)).map_or(1, BTreeSet::len)
    }

    pub fn behind(&self, attempt: AttemptId) -> Option<AttemptId> {
        self.queues.get(self.lanes.get(&attempt)?)?.range(attempt..).nth(1).copied()
    }
}
