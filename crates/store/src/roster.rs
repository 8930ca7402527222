//! Entities that a turn creates, and numbered lists that are too long to load whole.

use uuid::Uuid;

/// It has no log, and keeps its state in [`Entry::Unlogged`](crate::Entry::Unlogged).
#[derive(Clone, Debug)]
pub struct NewEntity {
    /// Never used before.
    pub id: Uuid,
    pub due_at: i64,
    pub entry: Vec<u8>,
}

/// One place in a roster, such as a Map Run's children. Writing a place replaces what it held.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub roster: Uuid,
    pub position: i64,
    /// Means nothing to the store, which can pick members by it.
    pub status: i16,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug)]
pub struct MemberQuery {
    pub roster: Uuid,
    pub status: Option<i16>,
    pub positions: std::ops::Range<i64>,
    /// From the highest position down.
    pub backwards: bool,
    pub limit: u32,
    /// The page ends with the member whose body takes it to this size.
    pub bytes: u32,
}
