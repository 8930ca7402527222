//! Polls and cancels the jobs of `.sync` tasks. Neither holds the execution in memory or under a lease:
//! the next poll is on a durable timer already, and a cancellation is [owed](super::owed).

use std::sync::Arc;

use stepwell_integrations::Outcome;
use stepwell_interpreter::{Call, Failure, Job, Start, Stimulus};
use stepwell_json::Payload;

use super::calls::request_for;
use super::lanes::beside;
use super::owed::Errand;
use crate::Engine;

impl Engine {
    /// A poll that falls due on an API node, or finds its lane full, is left to the next timer.
    pub(super) fn poll_job(&self, start: &Arc<Start>, Job { call, response, age }: Job) {
        let lane = self.lanes.of(&beside(&self.route(&call, 0), "polls"));
        let Some(permit) = lane.try_enter().filter(|_| self.is_worker()) else { return };
        let (engine, execution, attempt) = (self.clone(), start.id, call.attempt);
        let request = self
            .permissions(start, &call)
            .map(|permissions| request_for(start, call, permissions, self.limits().payload_bytes));
        self.spawn(async move {
            let result = match request {
                Ok(request) => match engine.targets.poll_job(&request, &response, age).await? {
                    Outcome::Returned(description) => Ok(description),
                    Outcome::Failed { error, cause } => Err(Failure { error: Some(error), cause }),
                    Outcome::Unusable(reason) => Err(Failure::new("States.TaskFailed", reason)),
                },
                Err(denial) => Err(denial),
            };
            drop(permit);
            engine.deliver(execution, Stimulus::JobEnded { attempt, result }).await.ok()
        });
    }

    /// For a job whose cancellation no turn has committed.
    pub(super) async fn cancel_job(self, start: Arc<Start>, call: Call, response: Payload) {
        if let Err(error) = self.owe(Errand::Cancellation { response }, &start, &call).await {
            tracing::error!(execution = start.execution_arn, %error, "cannot cancel a job that is no longer wanted");
        }
    }
}
