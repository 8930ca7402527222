//! Computing one turn on this node.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;

use stepwell_asl::Machine;
use stepwell_interpreter::{Call, Execution, FULL_STACK_BYTES, Host, Start, Stimulus, Turn};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::calls::Calls;
use crate::catalog::{ActivityDocument, Revision};
use crate::queues::queue_of;
use crate::{ApiError, Engine, ErrorKind};

/// Each may take a core for a second, and 100 MiB.
const HEAVY_EVALUATIONS_MAX: usize = 2;

pub struct HeavyWork(Semaphore);

impl Default for HeavyWork {
    fn default() -> Self {
        Self(Semaphore::new(HEAVY_EVALUATIONS_MAX))
    }
}

impl HeavyWork {
    /// Blocks this thread, after handing its other tasks to another.
    pub fn run(&self, work: &mut (dyn FnMut() + Send)) {
        let mut on_large_stack = || {
            std::thread::scope(|scope| {
                let thread =
                    std::thread::Builder::new().stack_size(FULL_STACK_BYTES).spawn_scoped(scope, &mut *work);
                thread.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
            })
        };
        let runtime = Handle::current();
        let started = if runtime.runtime_flavor() == RuntimeFlavor::CurrentThread {
            on_large_stack()
        } else {
            tokio::task::block_in_place(|| {
                let _permit = runtime.block_on(self.0.acquire());
                on_large_stack()
            })
        };
        if let Err(error) = started {
            tracing::error!(%error, "cannot start a thread for a slow expression");
        }
    }
}

pub struct NodeHost<'turn> {
    engine: &'turn Engine,
    /// `None` outside a turn.
    execution: Option<(&'turn Revision, Arc<Start>)>,
    /// `None` if no call may leave this node.
    calls: Option<&'turn mut Calls>,
    missing_activities: BTreeSet<&'turn str>,
    /// Those that the turn's stimuli may move the execution to.
    other_revisions: &'turn [Arc<Revision>],
    is_start: bool,
    has_skipped_heavy_work: bool,
}

impl Host for NodeHost<'_> {
    fn random(&mut self) -> u64 {
        self.engine.entropy.number()
    }

    fn permit(&mut self, call: &Call) -> bool {
        !self.holds(call.role_arn.as_deref())
            && self.calls.as_mut().is_some_and(|calls| calls.reserve(self.engine, call))
    }

    fn holds(&self, assumed_role: Option<&str>) -> bool {
        (self.execution.as_ref())
            .is_some_and(|(revision, start)| self.engine.task_awaits_role(revision, start, assumed_role))
    }

    fn holds_map_runs(&self) -> bool {
        self.holds(None)
            || (self.execution.as_ref())
                .is_some_and(|(revision, start)| self.engine.express_awaits_role(start, revision))
    }

    fn may_store_holds(&self) -> bool {
        self.engine.may_write_format(2)
    }

    fn lane(&self, call: &Call) -> Arc<str> {
        // A lane's calls are counted in one queue. Those that could leave must not wait behind one that is held.
        if self.calls.is_none() || self.holds(call.role_arn.as_deref()) {
            let ((kind, name), role) = (queue_of(call), call.role_arn.as_deref().unwrap_or_default());
            return format!("held:{role}:{}:{name}", kind.name()).into();
        }
        // Lanes only sort one execution's calls here, so any depth will do.
        self.engine.route(call, 0).lane
    }

    fn activity_exists(&self, name: &str) -> bool {
        !self.missing_activities.contains(name)
    }

    fn machine(&self, revision: Uuid) -> Option<Arc<Machine>> {
        self.other_revisions.iter().find(|other| other.id == revision).map(|other| Arc::clone(&other.machine))
    }

    fn run_heavy(&mut self, work: &mut (dyn FnMut() + Send)) {
        if self.is_start {
            self.has_skipped_heavy_work = true;
        } else {
            self.engine.heavy_work.run(work);
        }
    }
}

impl Engine {
    /// For evaluating queries outside a turn.
    pub(crate) fn query_host(&self) -> impl Host {
        NodeHost {
            engine: self,
            execution: None,
            calls: None,
            missing_activities: BTreeSet::new(),
            other_revisions: &[],
            is_start: false,
            has_skipped_heavy_work: false,
        }
    }

    /// Returns the turn and its time. After an `InternalFailure`, `execution` is not fit for use.
    ///
    /// The turn that commits a start leaves slow expressions to the next one. A caller kept waiting
    /// for them would send its start again, and each try would add to the work that it waits for.
    pub(super) async fn compute_turn(
        &self,
        revision: &Revision,
        execution: &mut Execution,
        stimuli: Vec<Stimulus>,
        calls: Option<&mut Calls>,
        is_start: bool,
    ) -> Result<(Turn, i64), ApiError> {
        let mut other_revisions = Vec::new();
        for stimulus in &stimuli {
            if let Some(id) = stimulus.revision() {
                other_revisions.push(Box::pin(self.revision(id)).await?);
            }
        }
        let mut activities = Vec::from_iter(&revision.activities);
        activities.extend(other_revisions.iter().flat_map(|other| &other.activities));
        let mut missing_activities = BTreeSet::new();
        for name in activities {
            if Box::pin(self.cached_document::<ActivityDocument>(name)).await?.is_none() {
                missing_activities.insert(name.as_str());
            }
        }
        // A start checks its machine as it commits, unless it is a Map Run's child.
        let checks_machine = !is_start || execution.start().membership.is_some();
        if checks_machine && Box::pin(self.has_lost_its_machine(execution.start(), revision)).await {
            execution.note_machine_deleted();
        }
        let _permit = if is_start { None } else { Some(revision.turns.acquire().await) };
        let mut host = NodeHost {
            engine: self,
            execution: Some((revision, Arc::clone(execution.start()))),
            calls,
            missing_activities,
            other_revisions: &other_revisions,
            is_start,
            has_skipped_heavy_work: false,
        };
        let now = self.clock.now().max(execution.start().started_at);
        let settings = self.turn_settings();
        let turn = catch_unwind(AssertUnwindSafe(|| {
            let turn = execution.turn(stimuli, now, settings, &mut host);
            if host.has_skipped_heavy_work { execution.start_over(now, settings, &mut host) } else { turn }
        }));
        Ok((turn.map_err(|_| ApiError::new(ErrorKind::InternalFailure, "the interpreter panicked"))?, now))
    }
}
