//! Running an execution from start to end with nothing stored, as Express does.

use futures_util::FutureExt;
use stepwell_interpreter::{Execution, Stimulus, Verdict};

use super::calls::Calls;
use super::footprints::Stay;
use super::own_calls;
use crate::catalog::Revision;
use crate::express_history::History;
use crate::insights::Findable;
use crate::queues::Places;
use crate::{ApiError, Engine};

/// How soon a run looks again at calls whose role has no table.
const ROLE_RECHECK_MS: i64 = 1_000;

impl Engine {
    /// Dropping the future abandons the execution.
    pub(crate) async fn run_to_end(
        &self,
        revision: &Revision,
        execution: &mut Execution,
        mut stay: Stay,
        mut history: Option<&mut History>,
    ) -> Result<(), ApiError> {
        let _under_way = self.under_way.token();
        let mut calls = Calls::at_depth(own_calls::depth());
        let mut stimuli = Vec::new();
        loop {
            let (turn, _) = self.compute_turn(revision, execution, stimuli, Some(&mut calls), false).await?;
            self.report_turn(
                revision,
                execution,
                &turn,
                history.as_deref().map_or(Findable::No, History::findable),
            );
            if let Some(history) = &mut history {
                history.add(&turn.events, &self.history_room);
            }
            let Some(mut deadline) = execution.deadline() else { return Ok(()) };
            calls.apply(self, execution.start(), turn.effects);
            stay.resize(execution.memory_bytes());
            let unsent = execution.next_calls();
            let sendable = self.sendable(revision, execution.start(), &unsent);
            calls.await_lanes(self, &sendable, false);
            let _waiter = self.traffic.wait(Places::of_calls(execution, &unsent));
            if sendable.len() < unsent.len() {
                deadline = deadline.min(self.clock.now() + ROLE_RECHECK_MS);
            }
            stimuli = tokio::select! {
                biased;
                outcome = calls.next() => Vec::from_iter(outcome),
                () = self.clock.sleep_until(deadline) => Vec::new(),
            };
            while let Some(outcome) = calls.next().now_or_never() {
                stimuli.extend(outcome);
            }
            for stimulus in &stimuli {
                if let Stimulus::CallEnded { attempt, .. } = stimulus {
                    calls.settle(*attempt, &Verdict::Applied);
                }
            }
        }
    }
}
