//! What is counted for one machine in one period. This is also its stored form.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use stepwell_interpreter::Status;

use super::durations::Durations;

/// Bounds a stored part, whatever the size of the definition.
const STATES_MAX: usize = 1000;

/// Of each kind, in a stored part.
pub const EXAMPLES_KEPT: usize = 10;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Figures {
    pub started: u64,
    pub executions: Tally,
    pub states: BTreeMap<Arc<str>, Tally>,
}

/// How executions, or the visits to one state, ended. Those that are not counted here succeeded.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub durations: Durations,
    #[serde(skip_serializing_if = "is_zero")]
    pub failed: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub timed_out: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub aborted: u64,
    #[serde(skip_serializing_if = "is_zero")]
    pub retries: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub slowest: Vec<Example>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub latest_failed: Vec<Example>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub latest_retried: Vec<Example>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Example {
    /// The machine's name and the execution's, as the store lists them.
    pub listed_as: (String, String),
    pub at: i64,
    pub millis: Option<u64>,
}

/// Names the execution that is being counted, if it can be looked up afterwards.
#[derive(Clone, Copy)]
pub struct Namer<'a> {
    pub name: Option<&'a dyn Fn() -> (String, String)>,
    /// If not, it must not push those that can be looked up out of the slowest.
    pub is_sure_to_be_kept: bool,
}

impl Figures {
    pub fn state(&mut self, name: &Arc<str>) -> Option<&mut Tally> {
        let has_room = self.states.len() < STATES_MAX || self.states.contains_key(name);
        has_room.then(|| self.states.entry(Arc::clone(name)).or_default())
    }

    pub fn merge(&mut self, other: &Self) {
        self.started += other.started;
        self.executions.merge(&other.executions, EXAMPLES_KEPT);
        for (name, tally) in &other.states {
            self.state(name).into_iter().for_each(|own| own.merge(tally, EXAMPLES_KEPT));
        }
    }
}

impl Tally {
    pub fn count_end(&mut self, status: Status, at: i64, millis: u64, namer: Namer<'_>) {
        self.durations.add(millis);
        match status {
            Status::Running | Status::Succeeded => {}
            Status::Failed => self.failed += 1,
            Status::TimedOut => self.timed_out += 1,
            Status::Aborted => self.aborted += 1,
        }
        let Some(name) = namer.name else { return };
        let example = || Example { listed_as: name(), at, millis: Some(millis) };
        if namer.is_sure_to_be_kept
            && self.slowest.get(EXAMPLES_KEPT - 1).is_none_or(|quickest| quickest.millis < Some(millis))
        {
            keep_best(&mut self.slowest, [example()], EXAMPLES_KEPT, |example| example.millis);
        }
        if matches!(status, Status::Failed | Status::TimedOut) {
            keep_best(&mut self.latest_failed, [example()], EXAMPLES_KEPT, |example| example.at);
        }
    }

    pub fn count_retry(&mut self, at: i64, namer: Namer<'_>) {
        self.retries += 1;
        let example = namer.name.map(|name| Example { listed_as: name(), at, millis: None });
        keep_best(&mut self.latest_retried, example, EXAMPLES_KEPT, |example| example.at);
    }

    pub fn merge(&mut self, other: &Self, examples_max: usize) {
        self.durations.merge(&other.durations);
        self.failed += other.failed;
        self.timed_out += other.timed_out;
        self.aborted += other.aborted;
        self.retries += other.retries;
        keep_best(&mut self.slowest, other.slowest.iter().cloned(), examples_max, |example| example.millis);
        let time = |example: &Example| example.at;
        keep_best(&mut self.latest_failed, other.latest_failed.iter().cloned(), examples_max, time);
        keep_best(&mut self.latest_retried, other.latest_retried.iter().cloned(), examples_max, time);
    }
}

/// Highest rank first, and each execution once.
fn keep_best<Rank: Ord>(
    best: &mut Vec<Example>,
    candidates: impl IntoIterator<Item = Example>,
    count_max: usize,
    rank: fn(&Example) -> Rank,
) {
    for candidate in candidates.into_iter().take(count_max) {
        match best.iter_mut().find(|kept| kept.listed_as == candidate.listed_as) {
            Some(kept) if rank(kept) < rank(&candidate) => *kept = candidate,
            Some(_) => {}
            None => best.push(candidate),
        }
    }
    best.sort_by_key(|example| Reverse(rank(example)));
    best.truncate(count_max);
}
