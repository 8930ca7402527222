//! Events and cancellations: each that is owed arrives, and none that is not.

use std::collections::BTreeMap;

use super::history::History;
use super::{Findings, Promise};
use crate::journal::{Journal, TaskResult};
use crate::machines::{EVENT_STATE, JOB_STATE};
use crate::world::World;

pub(super) fn check(
    world: &World,
    journal: &Journal,
    histories: &BTreeMap<String, History>,
    findings: &mut Findings,
) {
    for (label, attempt) in histories.values().flat_map(|history| &history.attempts) {
        let calls = journal.calls.get(label).map_or(&[][..], Vec::as_slice);
        let was_taken = calls.iter().any(|call| matches!(call.result, Some(TaskResult::Output(_))));
        let has_succeeded = matches!(attempt.ending, Some((TaskResult::Output(_), _)));
        // What only one node has heard is lost if that node is.
        let is_known = was_taken && world.plan.is_gentle;
        let (must_arrive, may_arrive, what) = match label.split('/').nth(1) {
            Some(EVENT_STATE) => (has_succeeded || is_known, was_taken, "events delivered"),
            Some(JOB_STATE) => {
                let is_left = was_taken && !has_succeeded;
                (is_left && (attempt.is_submitted || is_known), is_left, "jobs cancelled")
            }
            _ => continue,
        };
        let keys = journal.owed_calls.get(label).map_or(&[][..], Vec::as_slice);
        let most = if world.plan.is_gentle { 1 } else { usize::MAX };
        let holds = match keys {
            [] => !must_arrive,
            [first, ..] => may_arrive && keys.len() <= most && keys.iter().all(|key| key == first),
        };
        findings.require(holds, Promise::OwedCallsArrive, || {
            format!("{label}: {attempt:?}, {calls:?}, {keys:?}")
        });
        world.count(what, keys.len().min(1));
    }
}
