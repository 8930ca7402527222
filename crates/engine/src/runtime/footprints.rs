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
use tokio::sync::Semaphore;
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
    work_by_revision: Mutex<HashMap<Uuid, Arc<Semaphore>>>,
    pools: Arc<Mutex<Pools>>,
}

struct Pools {
    small: Pool,
    large: Pool,
}

struct Pool {
    capacity: usize,
    used: usize,
    /// As `used`, but a definition that has outgrown its share counts as no more, and so keeps out only itself.
    shares: usize,
    by_revision: HashMap<Uuid, usize>,
}

/// An execution's room in memory, until it is dropped.
pub struct Stay {
    pools: Arc<Mutex<Pools>>,
    revision: Uuid,
    bytes: usize,
    prepaid: usize,
}

impl Footprints {
    /// Executions get 9/16 of the node's memory. The rest is for requests, readers, caches and the allocator.
    pub fn new(node_bytes: usize) -> Self {
        let pool = |capacity| Pool { capacity, used: 0, shares: 0, by_revision: HashMap::new() };
        let work_steps = (node_bytes / 16 / STEP_BYTES).clamp(1, u32::MAX as usize);
        let pools = Pools { small: pool(node_bytes / 8), large: pool(node_bytes / 8 * 3) };
        Self {
            work: Semaphore::new(work_steps),
            work_steps,
            work_by_revision: Mutex::default(),
            pools: Arc::new(Mutex::new(pools)),
        }
    }

    pub fn staying_bytes(&self) -> usize {
        let pools = self.pools.lock();
        pools.small.used + pools.large.used
    }

    /// A definition whose turns are slow queues for its own half of the room, and holds up no other.
    pub async fn room_to_work(&self, revision: Uuid, bytes: usize) -> Option<impl Send + '_> {
        if bytes < LARGE_BYTES {
            return None;
        }
        let half = self.work_steps.div_ceil(2);
        let steps = u32::try_from((bytes / STEP_BYTES).min(half)).ok()?;
        let own = {
            let mut halves = self.work_by_revision.lock();
            halves.retain(|_, own| Arc::strong_count(own) > 1);
            Arc::clone(halves.entry(revision).or_insert_with(|| Arc::new(Semaphore::new(half))))
        };
        Some((own.acquire_many_owned(steps).await.ok()?, self.work.acquire_many(steps).await.ok()?))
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
        Some(Stay { pools: Arc::clone(&self.pools), revision, bytes, prepaid: 0 })
    }

    /// For an execution that cannot be turned away. It still keeps others out.
    pub fn force_stay(&self, revision: Uuid, bytes: usize) -> Stay {
        let bytes = counted(bytes);
        self.pools.lock().of_size(bytes).add(revision, bytes);
        Stay { pools: Arc::clone(&self.pools), revision, bytes, prepaid: 0 }
    }

    /// For an execution whose first `bytes` are part of another stay. Only its growth counts.
    pub fn stay_beyond(&self, revision: Uuid, bytes: usize) -> Stay {
        Stay { pools: Arc::clone(&self.pools), revision, bytes: 0, prepaid: counted(bytes) }
    }

    /// Data arrives whether or not there is room. When there is little, it waits for its turn as text.
    pub fn lighten(&self, payload: Payload) -> Payload {
        let is_crowded = || {
            let large = &self.pools.lock().large;
            self.work.available_permits() < self.work_steps / 4 * 3 || large.used > large.capacity / 2
        };
        if payload.tree_bytes() >= LARGE_BYTES && is_crowded() {
            Payload::restore(payload.text())
        } else {
            payload
        }
    }

    pub fn lighten_outcome(&self, outcome: CallOutcome) -> CallOutcome {
        match outcome {
            CallOutcome::Returned(result) => CallOutcome::Returned(self.lighten(result)),
            outcome => outcome,
        }
    }
}

/// A burst of requests is parsed before any of them has taken room, so the largest trees never wait.
pub fn without_large_tree(payload: Payload) -> Payload {
    if payload.tree_bytes() >= 16 * LARGE_BYTES { Payload::restore(payload.text()) } else { payload }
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
            0 => self.shares < self.overdrawn_at(),
            held => held / SHARE_OF_FREE < self.capacity.saturating_sub(self.shares),
        }
    }

    fn add(&mut self, revision: Uuid, bytes: usize) {
        self.set(revision, self.of(revision) + bytes);
    }

    fn remove(&mut self, revision: Uuid, bytes: usize) {
        self.set(revision, self.of(revision) - bytes);
    }

    fn set(&mut self, revision: Uuid, held: usize) {
        let before = if held == 0 {
            self.by_revision.remove(&revision)
        } else {
            self.by_revision.insert(revision, held)
        };
        let (before, share_max) = (before.unwrap_or(0), self.capacity / (SHARE_OF_FREE + 1) * SHARE_OF_FREE);
        self.used = self.used + held - before;
        self.shares = self.shares + held.min(share_max) - before.min(share_max);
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
        let bytes = counted(bytes).saturating_sub(self.prepaid);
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
