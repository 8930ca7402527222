//! A Map Run's stored state, and how messages change it.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::Failure;
use stepwell_interpreter::map_run::{Amendment, Limits, Plan};

use crate::export::Exported;
use crate::{ChildStatus, Count, Counts, Message, PAGE_CHILDREN, Selection};

/// AWS's limit, and what a `MaxConcurrency` of 0 means.
const CONCURRENCY_MAX: u32 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub plan: Plan,
    pub limits: Limits,
    pub(crate) phase: Phase,
    /// Decided when the run stops dispatching, some time before it closes.
    pub(crate) ending: Option<Ending>,
    pub stopped_at: Option<i64>,
    /// How often it has been redriven.
    pub attempt: u32,
    pub redriven_at: Option<i64>,
    /// The highest attempts that the parent has asked for, and aborted. Messages can come in any order.
    wanted_attempt: u32,
    aborted_attempt: Option<u32>,
    /// The newest amendment, with the attempt of the redrive that brought it.
    pub(crate) amendment: Option<(u32, Box<Amendment>)>,
    pub(crate) is_discarded: bool,
    /// Whether the roster holds every child.
    pub(crate) is_read: bool,
    pub counts: Counts,
    pub not_redrivable: Count,
    pub results_written: Count,
    /// The status of the children that the phase is paging through, and the next position to read.
    pub(crate) cursor: (ChildStatus, u32),
    /// When the Standard children that still run are told again to stop.
    pub(crate) next_stop_at: i64,
    pub(crate) exported: Exported,
    /// Stored for the host, which notes here its count of takeovers when the run makes progress.
    pub takeovers: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// No child starts before every item is stored. If the reader is lost, reading begins again.
    Reading,
    /// A redrive marks the unsuccessful children.
    Requeueing,
    Dispatching,
    /// Standard children are stopped, and Express ones run to their end.
    Stopping,
    /// The children that a redrive did not reach get their last status back.
    Restoring,
    Writing,
    Closed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Succeeded,
    Failed(Failure),
    Aborted,
}

impl Run {
    pub fn new(plan: Plan, limits: Limits) -> Self {
        Self {
            plan,
            limits,
            phase: Phase::Reading,
            ending: None,
            stopped_at: None,
            attempt: 0,
            redriven_at: None,
            wanted_attempt: 0,
            aborted_attempt: None,
            amendment: None,
            is_discarded: false,
            is_read: false,
            counts: Counts::default(),
            not_redrivable: Count::default(),
            results_written: Count::default(),
            cursor: Default::default(),
            next_stop_at: 0,
            exported: Exported::default(),
            takeovers: 0,
        }
    }

    pub fn arn(&self) -> String {
        self.plan.child.map_run_arn(self.plan.id)
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// `None` while it is open.
    pub fn outcome(&self) -> Option<&Ending> {
        self.ending.as_ref().filter(|_| self.phase == Phase::Closed)
    }

    /// How many children have ever started. They start in order, so they are the roster's first.
    pub fn started(&self) -> u32 {
        self.counts.total().executions - self.counts[ChildStatus::Pending].executions
    }

    pub fn all_children(&self) -> Selection {
        Selection { status: None, positions: 0..self.counts.total().executions, limit: PAGE_CHILDREN }
    }

    pub(crate) fn concurrency(&self) -> u32 {
        u32::try_from(self.limits.max_concurrency)
            .ok()
            .filter(|limit| (1..CONCURRENCY_MAX).contains(limit))
            .unwrap_or(CONCURRENCY_MAX)
    }

    /// A child that somebody stopped has left its items undone, and counts as a failure.
    pub(crate) fn has_too_many_failures(&self) -> bool {
        let (failures, tolerance) =
            (self.counts.sum(&ChildStatus::UNSUCCESSFUL).items, self.limits.tolerance);
        if tolerance.is_set() {
            tolerance.is_exceeded(failures.into(), self.counts.total().items.into())
        } else {
            failures > 0
        }
    }

    /// Notes a message, for the next turn to act on. Gives the verdict, if the sender waits for one.
    pub fn receive(&mut self, message: Message) -> Option<bool> {
        match message {
            Message::Ended { counts, were_refused } => {
                for status in ChildStatus::ALL {
                    self.counts.shift(counts[status], ChildStatus::Running, status);
                }
                if were_refused {
                    self.not_redrivable += counts.total();
                }
            }
            Message::Abort { attempt } => self.aborted_attempt = self.aborted_attempt.max(Some(attempt)),
            Message::Redrive { attempt, amendment } => {
                self.wanted_attempt = self.wanted_attempt.max(attempt);
                let amendments =
                    self.amendment.take().into_iter().chain(amendment.map(|amendment| (attempt, amendment)));
                self.amendment = amendments.max_by_key(|(attempt, _)| *attempt);
            }
            Message::Discard => self.is_discarded = true,
            Message::Update(_) if self.phase == Phase::Closed => return Some(false),
            Message::Update(update) => {
                let Limits { max_concurrency, tolerance } = &mut self.limits;
                *max_concurrency = update.max_concurrency.unwrap_or(*max_concurrency);
                tolerance.count = update.tolerated_failure_count.or(tolerance.count);
                tolerance.percentage = update.tolerated_failure_percentage.or(tolerance.percentage);
                return Some(true);
            }
        }
        None
    }

    /// Acts on the parent's latest orders. A redrive waits until the attempt before it has closed.
    pub(crate) fn obey(&mut self, now: i64) {
        if self.phase == Phase::Closed && self.wanted_attempt > self.attempt {
            (self.attempt, self.redriven_at) = (self.wanted_attempt, Some(now));
            (self.ending, self.stopped_at, self.not_redrivable, self.results_written) = Default::default();
            if let Some((_, amendment)) = &self.amendment {
                self.plan.amend(amendment);
            }
            self.is_read = self.started() > 0;
            if self.is_read {
                self.enter(Phase::Requeueing);
            } else {
                self.counts = Counts::default();
                self.enter(Phase::Reading);
            }
        }
        if self.ending.is_none() && self.aborted_attempt >= Some(self.attempt) {
            self.end(Ending::Aborted);
        }
    }

    pub(crate) fn end(&mut self, ending: Ending) {
        if !self.is_read {
            self.counts = Counts::default();
        }
        self.ending = Some(ending);
        self.enter(Phase::Stopping);
    }

    pub(crate) fn enter(&mut self, phase: Phase) {
        (self.phase, self.cursor, self.next_stop_at) = (phase, Default::default(), 0);
    }
}
