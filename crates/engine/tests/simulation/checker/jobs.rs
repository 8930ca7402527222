//! Starts, stops and redrives: what clients were told, against what happened.

use std::collections::BTreeMap;

use stepwell_proto::proto::ExecutionStatus;

use super::history::History;
use super::{Findings, Promise, millis};
use crate::journal::{Job, Journal};
use crate::machines::{LAST_EXPRESS_STATE, Machine};

pub(super) fn check(journal: &Journal, histories: &BTreeMap<String, History>, findings: &mut Findings) {
    for name in unfinished_express(journal) {
        findings.require(false, Promise::ExpressRuns, || format!("{name} never reached its last state"));
    }
    for job in journal.jobs.iter().filter(|job| job.machine != Machine::Express) {
        match histories.get(&job.name) {
            Some(history) => check_job(job, history, findings),
            None => {
                findings.require(false, Promise::AcknowledgedIsDurable, || format!("{} is gone", job.name))
            }
        }
    }
}

pub fn unfinished_express(journal: &Journal) -> Vec<&str> {
    let has_finished = |name: &&str| {
        let last_state = format!("{name}/{LAST_EXPRESS_STATE}/");
        journal.calls.keys().any(|label| label.starts_with(&last_state))
    };
    let express = journal.jobs.iter().filter(|job| job.machine == Machine::Express);
    express.map(|job| job.name.as_str()).filter(|name| !has_finished(name)).collect()
}

fn check_job(Job { name, start, stop, redrive, machine }: &Job, history: &History, findings: &mut Findings) {
    let History { started_at, closes, redriven_at, status, .. } = history;
    let mut require = |holds, promise| {
        findings.require(holds, promise, || {
            format!(
                "{name} started at {started_at}, closed {closes:?} and was redriven at {redriven_at:?}; \
                 its client has start {start:?}, stop {stop:?}, redrive {redrive:?}"
            )
        });
    };
    match start.outcome {
        Ok(date) => require(millis(date) == *started_at, Promise::AcknowledgedIsDurable),
        Err(_) => require(start.was_in_doubt, Promise::TrueRefusals),
    }
    if let Some(Ok(date)) = stop.as_ref().map(|stop| stop.outcome) {
        require(closes.first().is_some_and(|(_, at)| *at == millis(date)), Promise::AcknowledgedIsDurable);
    }
    let has_succeeded_at_once = matches!(closes[..], [(ExecutionStatus::Succeeded, _)]);
    match redrive.as_ref().map(|redrive| redrive.outcome) {
        Some(Ok(date)) => require(*redriven_at == [millis(date)], Promise::AcknowledgedIsDurable),
        Some(Err(_)) => require(has_succeeded_at_once, Promise::TrueRefusals),
        None => require(redriven_at.is_empty(), Promise::WholeHistory),
    }
    // A stop that was in doubt can still arrive after the redrive.
    let may_be_stopped = stop.as_ref().is_some_and(|stop| stop.was_in_doubt || redrive.is_none());
    match status {
        ExecutionStatus::Succeeded | ExecutionStatus::Running => {}
        ExecutionStatus::Aborted => require(may_be_stopped, Promise::TrueResults),
        _ => require(false, Promise::TrueResults),
    }
    let failures = closes.iter().filter(|(status, _)| *status == ExecutionStatus::Failed).count();
    require(failures <= usize::from(*machine == Machine::Fragile), Promise::TrueResults);
}
