//! What the engine tells the outside about executions. Status events are durable; log records, metrics
//! and spans are a best effort. None is ever awaited by a turn.

mod log_queue;
mod log_records;
mod metrics;
mod outbox;
mod spans;
mod status_events;

use stepwell_interpreter::{Execution, Status, Turn, status_changes};

pub use self::log_queue::{LogQueue, RelayedRecords};
pub use self::log_records::log_group;
pub use self::metrics::Metrics;
pub use self::spans::read_traceparent;
use crate::Engine;
use crate::catalog::Revision;

impl Engine {
    /// Takes a turn once it has happened for good.
    pub(super) fn report_turn(&self, revision: &Revision, execution: &Execution, turn: &Turn) {
        let (start, standing) = (execution.start(), execution.standing());
        self.log_events(revision, start, &turn.events, standing);
        self.metrics.count_transitions(start.kind, turn.transitions);
        self.trace_visits(start, &turn.visits);
        for (_, changed) in status_changes(&turn.events, standing) {
            self.metrics.count_status_change(start.kind, &changed);
            if changed.status != Status::Running {
                self.trace_execution(start, &changed);
            }
        }
    }
}
