//! The job of a `.sync` task. A timer says when to ask after it, so a poll that is lost costs only time.

use std::time::Duration;

use stepwell_asl::{Pattern, Resource, Target};
use stepwell_json::Payload;

use crate::state::{Frame, Polling};
use crate::turn::Runner;
use crate::{Effect, Job};

const INTERVAL_MILLIS_MIN: u32 = 1000;
const INTERVAL_MILLIS_MAX: u32 = 60_000;

/// A child execution reports its own end.
fn is_polled(resource: &Resource) -> bool {
    resource.pattern == Pattern::Job
        && matches!(&resource.target, Target::Service { service, .. } if service != "states")
}

impl Runner<'_> {
    pub(super) fn start_polling(&self, frame: &mut Frame, response: &Payload) {
        if let (true, Some(attempt)) =
            (self.resource(frame).is_some_and(|resource| is_polled(resource)), frame.attempt_mut())
        {
            let due_at = self.now.saturating_add(INTERVAL_MILLIS_MIN.into());
            attempt.polling =
                Some(Polling { response: response.clone(), due_at, interval_millis: INTERVAL_MILLIS_MIN });
        }
    }

    /// Each interval is a quarter longer than the last, so the delay stays small beside the job's own length.
    pub(in crate::turn) fn fire_attempt_timer(&mut self, frame: &mut Frame) {
        let polling = frame.attempt_mut().and_then(|attempt| attempt.polling.as_mut());
        let Some(polling) = polling.filter(|polling| polling.due_at <= self.now) else {
            return self.time_out_attempt(frame);
        };
        let longer = polling.interval_millis.saturating_add(polling.interval_millis / 4);
        polling.interval_millis = longer.clamp(INTERVAL_MILLIS_MIN, INTERVAL_MILLIS_MAX);
        polling.due_at = self.now.saturating_add(polling.interval_millis.into());
        self.turn.effects.extend(self.job(frame).map(Effect::PollJob));
    }

    pub(super) fn job(&self, frame: &Frame) -> Option<Job> {
        let Polling { response, interval_millis, .. } = frame.attempt()?.polling.as_ref()?;
        // The interval has grown by a quarter of all the intervals that have passed.
        let age = Duration::from_millis(4 * u64::from(interval_millis.saturating_sub(INTERVAL_MILLIS_MIN)));
        Some(Job { call: self.execution.call_of(frame)?, response: response.clone(), age })
    }
}
