//! While the host holds an execution's tasks back, the machine's `TimeoutSeconds` does not fail it.
//! That time starts again when the hold ends, as it does at a redrive.

use super::Runner;
use crate::execution::Reprieve;
use crate::state::Frame;

impl Runner<'_> {
    pub(super) fn review_hold(&mut self) {
        if self.machine.timeout_seconds.is_none() || !self.is_open() {
            return;
        }
        let was_held = self.execution.ledger.reprieve.is_some_and(|reprieve| reprieve.is_held);
        let is_held = self.is_held();
        let has_run_out = self.now >= self.execution.times_out_at();
        if is_held == was_held && !(is_held && has_run_out) {
            return;
        }
        if self.host.may_store_holds() {
            self.execution.ledger.reprieve = Some(Reprieve { at: self.now, is_held });
            self.turn.changed = true;
        } else {
            self.execution.ledger.excused_at = Some(self.now);
        }
    }

    fn is_held(&self) -> bool {
        let is_held = |frame: &Frame| {
            let polled = frame.attempt().filter(|attempt| attempt.polling.is_some());
            frame.awaited_run().is_some()
                || polled.is_some_and(|attempt| self.host.holds(attempt.role_arn.as_deref()))
        };
        self.execution.next_calls().iter().any(|call| self.host.holds(call.role_arn.as_deref()))
            || (self.host.holds_map_runs() && self.execution.frames.iter().any(is_held))
    }
}
