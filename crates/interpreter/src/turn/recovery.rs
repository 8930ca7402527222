//! What follows an error: Retry, then Catch, then the enclosing state.

use std::sync::Arc;

use stepwell_asl::{QueryErrorKind, Retrier, StateKind};

use super::lifecycle::Closing;
use super::{Problem, Runner};
use crate::Step;
use crate::fault::{DATA_LIMIT_EXCEEDED, Fault, Origin};
use crate::history::{Details, Progress};
use crate::limits::MAP_RUN_REDRIVES_MAX;
use crate::state::{Frame, Phase};

impl Runner<'_> {
    pub(super) fn raise(&mut self, frame: &mut Frame, problem: Problem) {
        frame.phase = Phase::Failed(self.report(frame, problem));
    }

    pub(super) fn report(&mut self, frame: &mut Frame, problem: Problem) -> Fault {
        let error = match problem {
            Problem::Fault(fault) => return fault,
            Problem::Query(error) => error,
        };
        let origin = match error.kind {
            QueryErrorKind::Runtime => Origin::Fatal,
            QueryErrorKind::DataLimitExceeded => Origin::DataLimit,
            QueryErrorKind::Evaluation { .. } => Origin::State,
            QueryErrorKind::ReferencePathConflict => {
                return Fault::new(Origin::State, error.name(), error.cause);
            }
        };
        let fault = self.state_fault(frame, origin, error.name(), &error.cause);
        if let QueryErrorKind::Evaluation { location } = error.kind {
            let (failure, state) = (fault.failure.clone(), Arc::clone(&self.state(frame).name));
            let location = Some(location).filter(|location| !location.is_empty());
            self.record(frame, Details::EvaluationFailed { failure, state, location });
        }
        fault
    }

    /// A fault whose cause says which state it arose in.
    pub(super) fn state_fault(&self, frame: &Frame, origin: Origin, error: &str, cause: &str) -> Fault {
        let (name, event) = (&self.state(frame).name, frame.entered_event);
        let cause = format!(
            "An error occurred while executing the state '{name}' (entered at the event id #{event}). {cause}"
        );
        Fault::new(origin, error, cause)
    }

    pub(super) fn recover(&mut self, frame: &mut Frame, fault: Fault) {
        let state = self.state(frame);
        if fault.origin == Origin::Fatal {
            return self.give_up(frame, fault);
        }
        if self.retry(frame, &fault) {
            return;
        }
        if !frame.has_joined() {
            self.with_setback(&fault.failure, None, |runner| {
                runner.record_fan_progress(frame, Progress::Failed)
            });
        }
        let mut catchers = state.catchers.iter().enumerate();
        let Some((index, catcher)) = catchers.find(|(_, catcher)| fault.matches(&catcher.error_equals))
        else {
            return self.give_up(frame, fault);
        };
        self.observe(frame, Step::Caught(index));
        match self.catcher_exit(frame, catcher, &fault) {
            Ok(exit) => {
                if let Some(probe) = &mut self.execution.probe {
                    probe.caught(index, fault.failure.clone());
                }
                self.with_setback(&fault.failure, Some(index as u32), |runner| {
                    runner.exit(frame, exit, Some(catcher.next))
                });
            }
            // A Catcher's own error is not for this state's Retry and Catch.
            Err(problem) => {
                let fault = self.report(frame, problem);
                self.give_up(frame, fault);
            }
        }
    }

    /// Only the first retrier that names the error counts, even once it is spent.
    fn retry(&mut self, frame: &mut Frame, fault: &Fault) -> bool {
        let retriers = &self.state(frame).retriers;
        let Some(index) = retriers.iter().position(|retrier| fault.matches(&retrier.error_equals)) else {
            return false;
        };
        let retrier = &retriers[index];
        frame.retries.resize(retriers.len(), 0);
        let made = self.execution.probe.as_ref().map_or(frame.retries[index], |probe| probe.retries_made());
        let delay_seconds = (made < retrier.max_attempts).then(|| self.retry_delay_seconds(retrier, made));
        if let Some(probe) = &mut self.execution.probe {
            probe.consulted_retrier(index, delay_seconds);
        }
        let Some(delay_seconds) = delay_seconds else { return false };
        if self.execution.probe.is_some() {
            self.give_up(frame, fault.clone());
        } else {
            frame.retries[index] += 1;
            self.turn.retries.push(Arc::clone(&self.state(frame).name));
            self.discard_children(frame);
            frame.phase = Phase::BackingOff { until: self.after_delay(delay_seconds * 1000.0) };
        }
        true
    }

    /// Always whole, as on AWS.
    fn retry_delay_seconds(&mut self, retrier: &Retrier, retries_made: u32) -> f64 {
        // Kept finite, so that an interval of 0 stays 0.
        let growth = retrier.backoff_rate.powf(retries_made.into()).min(f64::MAX);
        let uncapped = (retrier.interval_seconds as f64 * growth) as u64;
        let delay = uncapped.min(retrier.max_delay_seconds.unwrap_or(u32::MAX.into()));
        (if retrier.full_jitter { self.host.random() % (delay + 1) } else { delay }) as f64
    }

    fn give_up(&mut self, frame: &mut Frame, fault: Fault) {
        self.end_visit(frame);
        if fault.is_named(DATA_LIMIT_EXCEEDED) {
            // The same results would be too large again, so a redrive runs every child afresh.
            self.discard_children(frame);
        }
        if fault.origin == Origin::Fatal {
            // A redrive after a bad path starts a new Map Run, as on AWS.
            frame.delegation.take_if(|delegation| delegation.attempt < MAP_RUN_REDRIVES_MAX);
        }
        frame.halt(self.machine);
        frame.failed_in = Some(self.execution.standing.redrive_count);
        if matches!(fault.origin, Origin::Fatal | Origin::DataLimit) || frame.place.is_none() {
            self.fail_ancestors(frame);
            return self.close_soon(Closing::Failed(fault.failure, frame.previous_event));
        }
        if let StateKind::Task(_) = self.state(frame).kind {
            self.record_beside(frame, Details::TaskStateAborted);
        }
        self.child_failed(frame, fault);
    }

    /// A fatal error passes by the states around it, but they have failed too.
    fn fail_ancestors(&mut self, frame: &Frame) {
        let (frames, mut place) = (&mut self.execution.frames, frame.place);
        while let Some(mut ancestor) = place.and_then(|place| frames.take(place.parent)) {
            (ancestor.failed_in, place) = (frame.failed_in, ancestor.place);
            frames.put(ancestor);
        }
    }
}
