//! Task attempts: what reached the targets and what clients answered, against the histories.

use std::collections::BTreeMap;

use stepwell_proto::proto::ExecutionStatus;

use super::history::{Attempt, History};
use super::{Findings, Promise};
use crate::journal::{Answer, Call, Journal, Label, TaskResult, label_in};
use crate::machines::{HEARTBEAT_SECONDS, Machine};
use crate::world::World;

const TIMEOUT: &str = "States.Timeout";
const IN_DOUBT: &str = ".SdkClientException";

/// A node's clock is off the database's by up to a reply's time in transit.
const CLOCK_ERROR_MS: i64 = 50;

/// Everything that is known of one attempt.
#[derive(Debug)]
struct Evidence<'a> {
    label: &'a Label,
    attempt: &'a Attempt,
    calls: &'a [Call],
    answers: &'a [Answer],
    children: &'a [ExecutionStatus],
}

pub(super) fn check(
    world: &World,
    journal: &Journal,
    histories: &BTreeMap<String, History>,
    findings: &mut Findings,
) {
    let attempts: BTreeMap<_, _> = histories.values().flat_map(|history| &history.attempts).collect();
    let mut children = BTreeMap::<Label, Vec<_>>::new();
    for child in histories.values().filter(|history| history.machine == Machine::Child) {
        children.entry(label_in(&child.input)).or_default().push(child.status);
    }
    let called = journal.calls.iter().filter(|(_, calls)| !calls[0].is_express).map(|(label, _)| label);
    for label in called.chain(children.keys()) {
        let is_started = attempts.get(label).is_some_and(|attempt| attempt.is_started);
        findings.require(is_started, Promise::SentOnce, || format!("{label} was sent, but never started"));
    }
    for (label, attempt) in attempts {
        let evidence = Evidence {
            label,
            attempt,
            calls: journal.calls.get(label).map_or(&[], Vec::as_slice),
            answers: journal.answers.get(label).map_or(&[], Vec::as_slice),
            children: children.get(label).map_or(&[], Vec::as_slice),
        };
        let checks = [
            (evidence.is_sent_once(), Promise::SentOnce),
            (evidence.has_true_result(), Promise::TrueResults),
            (evidence.keeps_acknowledged_answers(), Promise::AcknowledgedIsDurable),
            (evidence.has_true_refusals(), Promise::TrueRefusals),
            (evidence.has_one_child(), Promise::ChildStartsOnce),
            (!(world.plan.is_gentle && evidence.is_failed_by_engine()), Promise::GracefulStopsFailNothing),
        ];
        for (holds, promise) in checks {
            findings.require(holds, promise, || format!("{}: {evidence:?}", evidence.label));
        }
        world.count("calls sent again", evidence.calls.len().saturating_sub(1));
        world.count("calls left in doubt", usize::from(evidence.is_left_in_doubt()));
    }
}

impl Evidence<'_> {
    fn result(&self) -> Option<&TaskResult> {
        self.attempt.ending.as_ref().map(|(result, _)| result)
    }

    fn timed_out_at(&self) -> Option<i64> {
        match &self.attempt.ending {
            Some((TaskResult::Error(error), at)) if error == TIMEOUT => Some(*at),
            _ => None,
        }
    }

    fn is_left_in_doubt(&self) -> bool {
        matches!(self.result(), Some(TaskResult::Error(error)) if error.ends_with(IN_DOUBT))
    }

    fn is_failed_by_engine(&self) -> bool {
        self.is_left_in_doubt() || self.timed_out_at().is_some()
    }

    fn is_sent_once(&self) -> bool {
        self.calls.windows(2).all(|pair| pair[0].key.is_some() && pair[0].key == pair[1].key)
    }

    fn has_true_result(&self) -> bool {
        let Some(result) = self.result() else { return true };
        if self.attempt.starts_child {
            return matches!(result, TaskResult::Output(_));
        }
        if self.is_left_in_doubt() {
            return self.calls.iter().all(|call| call.key.is_none());
        }
        let given = self
            .calls
            .iter()
            .map(|call| &call.result)
            .chain(self.answers.iter().map(|answer| &answer.result));
        self.timed_out_at().is_some() || given.flatten().any(|given| given == result)
    }

    fn keeps_acknowledged_answers(&self) -> bool {
        // An answer that overtakes its call's response waits for it, and a close then ends both.
        let is_cut_short = self.result().is_none() && !self.attempt.is_submitted;
        let mut acknowledged = self.answers.iter().filter(|answer| answer.reply.outcome.is_ok());
        acknowledged.all(|Answer { result, reply }| match result {
            Some(result) => is_cut_short || self.result() == Some(result),
            None => self
                .timed_out_at()
                .is_none_or(|at| at >= reply.sent_at + HEARTBEAT_SECONDS * 1000 - CLOCK_ERROR_MS),
        })
    }

    fn has_true_refusals(&self) -> bool {
        let mut refused = self.answers.iter().filter(|answer| answer.reply.outcome.is_err());
        refused.all(|Answer { result, reply }| {
            let is_accepted_later =
                |later: &Answer| later.reply.outcome.is_ok() && later.reply.sent_at > reply.received_at;
            let took_effect = result.is_some() && result.as_ref() == self.result();
            (reply.was_in_doubt || !took_effect)
                && !self.answers.iter().any(is_accepted_later)
                && self.timed_out_at().is_none_or(|at| at <= reply.received_at + CLOCK_ERROR_MS)
        })
    }

    /// A child ends well, unless its parent stopped waiting for it.
    fn has_one_child(&self) -> bool {
        match self.children {
            [] => !self.attempt.starts_child || (self.result().is_none() && !self.attempt.is_submitted),
            [ExecutionStatus::Aborted] => self.result().is_none(),
            [status] => matches!(status, ExecutionStatus::Succeeded | ExecutionStatus::Running),
            _ => false,
        }
    }
}
