//! What open executions wait for, as far as the store counts it.

use uuid::Uuid;

/// The queues that an execution is in after a turn.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Queued {
    pub since: i64,
    /// Executions with equal bodies are counted together.
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueuedGroup {
    pub body: Vec<u8>,
    /// Whether a node holds them.
    pub is_held: bool,
    /// Whether they count in [`Backlog::due`](crate::Backlog::due).
    pub is_due: bool,
    pub executions: u32,
    /// The earliest of theirs.
    pub since: i64,
}

/// An activity's tasks that no worker has yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OfferedActivity {
    pub name: String,
    pub tasks: u32,
    pub oldest_execution: Uuid,
    /// In the future if every task is reserved.
    pub oldest_offered_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReservedOffer {
    pub execution: Uuid,
    pub key: i64,
    /// From before the reservation.
    pub offered_at: i64,
}
