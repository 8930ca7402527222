//! A range of a run's children that one worker takes on. It starts or redrives Standard children, which
//! then report their own ends, and runs Express children in memory.
//!
//! A group's work is whichever of its children the roster still shows as running, so a worker that
//! takes it over goes on where the last one stopped.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use stepwell_interpreter::map_run::RUNTIME;
use stepwell_interpreter::redrive::Fix;
use stepwell_interpreter::{Failure, Kind, Start, Status, Stimulus};
use uuid::Uuid;

use crate::{Child, ChildStatus, PAGE_CHILDREN, Run, Selection};

/// A node of format 1 would never find room for a group that asks for more.
const GROUP_BYTES_MAX: u32 = 128 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    pub run: Uuid,
    attempt: u32,
    positions: Range<u32>,
    /// The memory to set aside for running its children.
    pub memory_bytes: u32,
    /// This and `child` are copied from the run's plan.
    state: String,
    pub child: Start,
    /// For Standard children that are still on an earlier revision.
    fix: Option<Box<Fix>>,
}

/// How to set a child going. Each way is safe to repeat.
pub enum Launch {
    /// Start this Standard execution, unless it exists.
    Start(Start),
    /// Give a Standard execution this stimulus. If it is not redrivable, report its last end again.
    Redrive { child: Uuid, stimulus: Stimulus },
    /// Run this Express execution from its beginning, and report its end.
    Express { start: Start, redrive_count: u32 },
}

impl Group {
    pub(crate) fn new(run: &Run, children: &[Child]) -> Self {
        let position = |child: Option<&Child>| child.map_or(0, |child| child.position);
        let bytes: usize = children.iter().map(Child::memory_bytes).sum();
        Self {
            run: run.plan.id,
            attempt: run.attempt,
            positions: position(children.first())..position(children.last()).saturating_add(1),
            memory_bytes: u32::try_from(bytes).unwrap_or(u32::MAX).min(GROUP_BYTES_MAX),
            state: run.plan.state.clone(),
            child: run.plan.child.clone(),
            fix: run.amendment.as_ref().map(|(_, amendment)| Box::new(amendment.fix.clone())),
        }
    }

    /// The group's remaining work is those of these children that it [owns](Self::owns).
    pub fn unfinished(&self) -> Selection {
        Selection {
            status: Some(ChildStatus::Running),
            positions: self.positions.clone(),
            limit: PAGE_CHILDREN,
        }
    }

    /// A group of Standard children may still exist when a later attempt has handed them to another.
    pub fn owns(&self, child: &Child) -> bool {
        child.attempt == self.attempt
    }

    pub fn launch(&self, child: &Child, now: i64) -> Launch {
        let start = || child.start_from(self.run, &self.state, &self.child);
        match (self.child.kind, child.redrive_count) {
            (Kind::Standard, 0) => Launch::Start(start()),
            (Kind::Standard, _) => Launch::Redrive {
                child: child.id(self.run),
                stimulus: Stimulus::RedriveByMapRun { attempt: child.attempt, fix: self.fix.clone() },
            },
            // Its five minutes count from now, or an outage would time it out before it began.
            (_, redrive_count) => {
                Launch::Express { start: Start { started_at: now, ..start() }, redrive_count }
            }
        }
    }

    /// The row of an Express child that had not begun when its run was stopped.
    pub fn aborted(&self, child: &Child, now: i64) -> Child {
        child.closed(Status::Aborted, Failure::default(), now)
    }

    /// The row of an Express child that the host could not run to its end.
    pub fn crashed(&self, child: &Child, cause: String, now: i64) -> Child {
        child.closed(Status::Failed, Failure::new(RUNTIME, cause), now)
    }
}
