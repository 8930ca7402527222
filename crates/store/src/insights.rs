//! Counts that nodes keep for each machine, period by period.

use uuid::Uuid;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Period {
    pub machine: Uuid,
    pub length_ms: i64,
    pub begins_at: i64,
}

/// One writer's share of a period's counts. A reader adds up the parts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InsightPart {
    pub period: Period,
    /// Random.
    pub id: i64,
    /// A write replaces the stored part only if this is higher.
    pub sequence: i64,
    pub expires_at: i64,
    pub body: Vec<u8>,
}
