//! What the runtime needs from the program around it.

use std::time::Duration;

use stepwell_store::ClusterRecord;

pub trait Host: Send + Sync {
    /// Stored with the node's lease, for other nodes to read.
    fn describe_node(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Each heartbeat brings the cluster's record.
    fn learn(&self, _: &ClusterRecord) {}

    /// Takes a peer's hint on a topic that is not the runtime's own.
    fn hear(&self, _topic: &str, _subject: &str) {}

    fn measure(&self, _: Measure) {}
}

pub enum Measure {
    /// How long a batch of turns took to commit.
    Commit(Duration),
    UnconfirmedCommit,
    /// From when a timer fell due until it was claimed.
    TimerLagMs(i64),
    /// How many entities were taken from a node that is gone.
    Takeovers(u64),
}
