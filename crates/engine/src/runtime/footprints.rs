//! Admission by memory. An execution takes room in two ways, and holds neither while it waits for the other.
//!
//! - To **work**: for one turn and its commit. A large execution queues for this, and a small one needs none.
//! - To **stay**: while it has calls out, or queues for them. One that is refused waits in the database.
//!
//! Large and small executions stay in separate pools, and one definition is never given all of either. So
//! small ones do not wait for large ones, nor a child for the room that its parents hold.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use stepwell_interpreter::CallOutcome;
use stepwell_json::Payload;
use tokio::sync::{Semaphore, SemaphorePermit};
use uuid::Uuid;

/// What an execution takes besides its data, and the step in which stays are counted.
const STEP_BYTES: usize = 4 << 10;
const LARGE_BYTES: usize = 128 << 10;

/// A definition's executions may hold up to this many times the room that is still free.
const SHARE_OF_FREE: usize = 7;

pub struct Footprints {
    /// In steps.
    work: Semaphore,
    work_steps: usize,
    pools: Arc<Mutex<Pools>>,
}

struct Pools {
    small: Pool,
    large: Pool,
}

struct Pool {
    capacity: usize,
    used: usize,
    by_revision: HashMap<Uuid, usize>,
}

/// An execution's room in memory, until it is dropped.
pub struct Stay {
    pools: Arc<Mutex<Pools>>,
    revision: Uuid,
    bytes: usize,
}

impl Footprints {
    /// Executions get 9/16 of the node's memory. The rest is for requests, readers, caches and the allocator.
    pub fn new(node_bytes: usize) -> Self {
        let pool = |capacity| Pool { capacity, used: 0, by_revision: HashMap::new() };
        let work_steps = (node_bytes / 16 / STEP_BYTES).clamp(1, u32::MAX as usize);
        let pools = Pools { small: pool(node_bytes / 8), large: pool(node_bytes / 8 * 3) };
        Self { work: Semaphore::new(work_steps), work_steps, pools: Arc::new(Mutex::new(pools)) }
    }

    pub fn staying_bytes(&self) -> usize {
        let pools = self.pools.lock();
        pools.small.used + pools.large.used
    }

    pub async fn room_to_work(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        if bytes < LARGE_BYTES {
            return None;
        }
        self.work.acquire_many((bytes / STEP_BYTES).min(self.work_steps).try_into().ok()?).await.ok()
    }

    /// `None` if there is no room. An execution's own size does not count against it, or the largest
    /// would never get in.
    pub fn try_stay(&self, revision: Uuid, bytes: usize) -> Option<Stay> {
        let (bytes, mut pools) = (counted(bytes), self.pools.lock());
        // Executions that arrive small can grow, and some cannot leave when they do.
        let has_outgrown = pools.large.of(revision) > pools.large.overdrawn_at();
        let pool = pools.of_size(bytes);
        if has_outgrown || !pool.admits(revision) {
            return None;
        }
        pool.add(revision, bytes);
        Some(Stay { pools: Arc::clone(&self.pools), revision, bytes })
    }

    /// For an execution that cannot be turned away. It still keeps others out.
    pub fn force_stay(&self, revision: Uuid, bytes: usize) -> Stay {
        let bytes = counted(bytes);
        self.pools.lock().of_size(bytes).add(revision, bytes);
        Stay { pools: Arc::clone(&self.pools), revision, bytes }
    }

    /// A result has arrived whether or not there is room. When there is little, it waits for its turn as text.
    pub fn lighten(&self, outcome: CallOutcome) -> CallOutcome {
        let is_crowded = || {
            let large = &self.pools.lock().large;
            self.work.available_permits() < self.work_steps / 2 || large.used > large.capacity / 2
        };
        match outcome {
            CallOutcome::Returned(result) if result.tree_bytes() >= LARGE_BYTES && is_crowded() => {
                CallOutcome::Returned(without_large_tree(result))
            }
            outcome => outcome,
        }
    }
}

/// For what a request brings, of which thousands may be waiting for their commits.
pub fn without_large_tree(payload: Payload) -> Payload {
    if payload.tree_bytes() >= LARGE_BYTES { Payload::restore(payload.text()) } else { payload }
}

fn counted(bytes: usize) -> usize {
    (bytes + STEP_BYTES).next_multiple_of(STEP_BYTES)
}

impl Pools {
    fn of_size(&mut self, bytes: usize) -> &mut Pool {
        if bytes < LARGE_BYTES { &mut self.small } else { &mut self.large }
    }
}

impl Pool {
    fn of(&self, revision: Uuid) -> usize {
        self.by_revision.get(&revision).copied().unwrap_or(0)
    }

    /// The last execution to be let in may take the pool past its capacity.
    fn overdrawn_at(&self) -> usize {
        self.capacity + self.capacity / 4
    }

    fn admits(&self, revision: Uuid) -> bool {
        match self.of(revision) {
            0 => self.used < self.overdrawn_at(),
            held => held / SHARE_OF_FREE < self.capacity.saturating_sub(self.used),
        }
    }

    fn add(&mut self, revision: Uuid, bytes: usize) {
        self.used += bytes;
        *self.by_revision.entry(revision).or_default() += bytes;
    }

    fn remove(&mut self, revision: Uuid, bytes: usize) {
        self.used -= bytes;
        match self.of(revision) - bytes {
            0 => self.by_revision.remove(&revision),
            left => self.by_revision.insert(revision, left),
        };
    }
}

impl Stay {
    pub fn covers(&self, bytes: usize) -> bool {
        counted(bytes) <= self.bytes
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.resize(self.bytes.saturating_sub(bytes + STEP_BYTES));
    }

    pub fn resize(&mut self, bytes: usize) {
        let bytes = counted(bytes);
        if bytes != self.bytes {
            let mut pools = self.pools.lock();
            pools.of_size(self.bytes).remove(self.revision, self.bytes);
            pools.of_size(bytes).add(self.revision, bytes);
            self.bytes = bytes;
        }
    }
}

impl Drop for Stay {
    fn drop(&mut self) {
        self.pools.lock().of_size(self.bytes).remove(self.revision, self.bytes);
    }
}
