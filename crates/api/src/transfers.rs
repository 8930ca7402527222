//! What a node holds in memory while it waits for clients: requests that have partly arrived, and replies
//! that have not been read.
//!
//! Anyone can start a transfer, so one is never refused for lack of room: the oldest are cut off instead.
//! To harm a client that way, others must send the whole allowance in the time that its own request takes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

const HELD_BYTES_MAX: usize = 256 << 20;

/// The longest silence in a transfer.
pub const PATIENCE: Duration = Duration::from_secs(20);
const BYTES_PER_SECOND_MIN: f64 = (32 << 10) as f64;

const SWEEP_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Transfers(Arc<Mutex<Ledger>>);

#[derive(Default)]
struct Ledger {
    /// The oldest first.
    entries: BTreeMap<u64, Entry>,
    next_id: u64,
    bytes: usize,
}

struct Entry {
    bytes: usize,
    deadline: Option<Instant>,
    cut_off: CancellationToken,
}

/// Dropping it ends the transfer.
pub struct Transfer {
    transfers: Transfers,
    id: u64,
    deadline: Option<Instant>,
}

impl Transfers {
    /// Cancels `cut_off` if the transfer outlasts `time_allowed`, or must make room.
    pub fn begin(
        &self,
        bytes: usize,
        time_allowed: Option<Duration>,
        cut_off: CancellationToken,
    ) -> Transfer {
        let deadline = time_allowed.map(|time| Instant::now() + time);
        let mut ledger = self.0.lock();
        let id = ledger.next_id;
        ledger.next_id += 1;
        ledger.entries.insert(id, Entry { bytes, deadline, cut_off });
        ledger.add(bytes);
        Transfer { transfers: self.clone(), id, deadline }
    }

    /// Never returns. One sweep costs less than a timer for each request and reply.
    pub async fn enforce_deadlines(&self) {
        loop {
            sleep(SWEEP_PERIOD).await;
            let now = Instant::now();
            for entry in self.0.lock().entries.values() {
                if entry.deadline.is_some_and(|deadline| deadline <= now) {
                    entry.cut_off.cancel();
                }
            }
        }
    }
}

impl Ledger {
    fn add(&mut self, bytes: usize) {
        self.bytes += bytes;
        while self.bytes > HELD_BYTES_MAX
            && let Some((_, oldest)) = self.entries.pop_first()
        {
            self.bytes -= oldest.bytes;
            oldest.cut_off.cancel();
        }
    }
}

impl Transfer {
    /// Counts bytes that have arrived, which earn more time.
    pub fn grow(&mut self, bytes: usize) {
        self.deadline =
            self.deadline.map(|deadline| (deadline + time_for(bytes)).min(Instant::now() + PATIENCE));
        let mut ledger = self.transfers.0.lock();
        if let Some(entry) = ledger.entries.get_mut(&self.id) {
            (entry.bytes, entry.deadline) = (entry.bytes + bytes, self.deadline);
            ledger.add(bytes);
        }
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        let mut ledger = self.transfers.0.lock();
        if let Some(entry) = ledger.entries.remove(&self.id) {
            ledger.bytes -= entry.bytes;
        }
    }
}

/// How long the slowest client that is served takes over `bytes`.
pub fn time_for(bytes: usize) -> Duration {
    Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND_MIN)
}
