//! A range of a run's children, in the hands of one worker. It starts or redrives Standard children,
//! which then look after themselves, and runs Express children in memory.
//!
//! A group's work is whichever of its children the roster still shows as running, so a worker that
//! takes one over goes on where the last one left off.

use std::ops::Range;
use std::sync::Arc;

use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use stepwell_interpreter::map_run::RUNTIME;
use stepwell_interpreter::redrive::Fix;
use stepwell_interpreter::{Execution, Failure, Kind, Standing, Start, Status, Stimulus, Verdict};
use stepwell_store::{After, Basis, Commit, Live, Origin, TurnId};
use tokio::task::JoinSet;
use tokio_util::task::TaskTracker;
use uuid::Uuid;

use super::run::Phase;
use super::{Child, ChildStatus, Next, PAGE_BYTES, PAGE_MEMBERS, Run, TITLE, check_takeovers};
use crate::catalog::{Document, MachineDocument, Revision};
use crate::runtime::NewExecution;
use crate::runtime::footprints::Stay;
use crate::{ApiError, Engine, ErrorKind};

/// A node of format 1 never finds room for a group that states more.
const GROUP_BYTES_MAX: u32 = 128 << 20;
const CHILD_BYTES: usize = 4096;

#[derive(Default)]
pub struct Room {
    groups: TaskTracker,
}

impl Room {
    /// How many of the node's actors are groups, which must not take the places of the children that they start.
    pub fn groups(&self) -> usize {
        self.groups.len()
    }
}

fn room_for(child: &Child) -> usize {
    CHILD_BYTES + child.input.text().len() + child.input.tree_bytes()
}

#[derive(Serialize, Deserialize)]
pub struct Group {
    run: Uuid,
    attempt: u32,
    positions: Range<u32>,
    memory_bytes: u32,
    /// As in the run's plan.
    state: String,
    child: Start,
    /// For Standard children that are still on an earlier revision.
    fix: Option<Box<Fix>>,
}

impl Group {
    pub fn new(run: &Run, children: &[Child]) -> Self {
        let position = |child: Option<&Child>| child.map_or(0, |child| child.position);
        let bytes: usize = children.iter().map(room_for).sum();
        Self {
            run: run.plan.id,
            attempt: run.attempt,
            positions: position(children.first())..position(children.last()) + 1,
            memory_bytes: u32::try_from(bytes).unwrap_or(u32::MAX).min(GROUP_BYTES_MAX),
            state: run.plan.state.clone(),
            child: run.plan.child.clone(),
            fix: run.amendment.as_ref().map(|(_, amendment)| Box::new(amendment.fix.clone())),
        }
    }
}

/// A group under this node's lease.
struct Held<'a> {
    engine: &'a Engine,
    id: Uuid,
    group: &'a Group,
    turn: TurnId,
}

impl Engine {
    pub(in crate::runtime) async fn run_group(
        &self,
        id: Uuid,
        group: &Group,
        live: Live,
    ) -> Result<Next, ApiError> {
        check_takeovers(TITLE, live.takeovers)?;
        let _group = self.map_room.groups.token();
        let mut held = Held { engine: self, id, group, turn: live.turn };
        let (revision, now) = (self.revision(group.child.revision).await?, self.clock.now());
        let has_role =
            group.child.kind == Kind::Standard || !self.express_awaits_role(&group.child, &revision);
        let has_won = if has_role
            && self.can_send_calls()
            && let Some(room) = self.footprints.try_stay(revision.id, group.memory_bytes as usize)
        {
            let _calling = self.calling.token();
            held.run(&revision, room).await?
        } else if group.child.kind != Kind::Standard
            && self.map_run(group.run).await?.is_some_and(|run| run.phase == Phase::Stopping)
        {
            held.abort().await?
        } else {
            // Groups are few beside their children, so they can ask again at the shortest interval.
            let due_at =
                Some(now + if self.can_send_calls() { self.congestion_delay_ms(now, now) } else { 0 });
            held.commit(Vec::new(), After::Open { owner: None, due_at }).await?
        };
        Ok(if has_won { Next::Leave } else { Next::Again })
    }

    async fn run_express_child(
        self,
        revision: Arc<Revision>,
        start: Start,
        redrive_count: u32,
    ) -> Result<Option<Child>, ApiError> {
        // The five minutes count from this run, or an outage would end it before it began.
        let start = Arc::new(Start { started_at: self.clock.now(), ..start });
        let mut execution =
            Execution::rerun(Arc::clone(&revision.machine), Arc::clone(&start), redrive_count);
        let stay = self.footprints.stay_beyond(revision.id, execution.memory_bytes());
        let standing = match self.run_to_end(&revision, &mut execution, stay, None).await {
            Ok(()) => execution.standing().clone(),
            Err(error) if error.kind != ErrorKind::ServiceUnavailable => {
                let (failure, stopped_at) = (Failure::new(RUNTIME, error.message), Some(self.clock.now()));
                Standing { status: Status::Failed, failure, stopped_at, redrive_count, ..Standing::default() }
            }
            Err(error) => return Err(error),
        };
        Ok(start.membership.as_ref().map(|membership| Child::ended(membership, &start, &standing)))
    }
}

impl Held<'_> {
    async fn unfinished_children(&self) -> Result<Vec<Child>, ApiError> {
        let Group { run, attempt, positions, .. } = self.group;
        let (mut children, mut positions) = (Vec::new(), positions.clone());
        while !positions.is_empty() {
            let page = self
                .engine
                .children(*run, Some(ChildStatus::Running), positions.clone(), false, PAGE_MEMBERS)
                .await?;
            positions.start = page.last().map_or(positions.end, |last| last.position + 1);
            // A group of Standard children can outlive them, and the attempt.
            children.extend(page.into_iter().filter(|child| child.attempt == *attempt));
        }
        Ok(children)
    }

    /// Ends Express children that were still waiting for room or a role when their run was stopped.
    async fn abort(&mut self) -> Result<bool, ApiError> {
        let (mut ended, stopped_at) = (Vec::new(), Some(self.engine.clock.now()));
        for child in self.unfinished_children().await? {
            let (start, redrive_count) = (self.start_of(&child), child.redrive_count);
            let standing =
                Standing { status: Status::Aborted, stopped_at, redrive_count, ..Standing::default() };
            ended.extend(
                start.membership.as_ref().map(|membership| Child::ended(membership, &start, &standing)),
            );
        }
        self.commit(ended, After::Closed).await
    }

    /// False if a commit lost its fence.
    async fn run(&mut self, revision: &Arc<Revision>, room: Stay) -> Result<bool, ApiError> {
        let children = self.unfinished_children().await?;
        if self.group.child.kind != Kind::Standard {
            return self.run_express(revision, children, room).await;
        }
        let refused = try_join_all(children.iter().map(|child| self.start_standard(revision, child))).await?;
        self.commit(refused.into_iter().flatten().collect(), After::Closed).await
    }

    fn start_of(&self, child: &Child) -> Start {
        child.start(self.engine.identity(), self.group.run, &self.group.state, &self.group.child)
    }

    /// Safe to repeat. Gives the child as it last ended, if it cannot be redriven.
    async fn start_standard(
        &self,
        revision: &Arc<Revision>,
        child: &Child,
    ) -> Result<Option<Child>, ApiError> {
        let (engine, start) = (self.engine, Arc::new(self.start_of(child)));
        let mut failures = 0;
        let is_refused = loop {
            let answer = if child.redrive_count == 0 {
                // Children are listed under their run, and not under the machine.
                let origin = Origin {
                    machine: self.group.run,
                    kind: MachineDocument::KIND,
                    generation: None,
                    version: None,
                    alias: None,
                };
                let new = NewExecution {
                    start: Arc::clone(&start),
                    revision: Arc::clone(revision),
                    origin,
                    searchable: None,
                    keeping: None,
                };
                engine.start(new).await.map(|_| false)
            } else {
                let redrive =
                    Stimulus::RedriveByMapRun { attempt: child.attempt, fix: self.group.fix.clone() };
                let verdict = engine.deliver(start.id, redrive).await;
                verdict.map(|verdict| matches!(verdict, Verdict::NotRedrivable(_)))
            };
            match answer {
                Err(error) if error.kind == ErrorKind::ThrottlingException => {
                    engine.entropy.back_off(failures).await
                }
                answer => break answer?,
            }
            failures += 1;
        };
        let Some(membership) = start.membership.as_ref().filter(|_| is_refused) else { return Ok(None) };
        Ok(engine.describe(start.id).await?.map(|last| Child::ended(membership, &last.start, &last.standing)))
    }

    /// Each commit records the children that ended while the one before was in flight.
    async fn run_express(
        &mut self,
        revision: &Arc<Revision>,
        children: Vec<Child>,
        mut room: Stay,
    ) -> Result<bool, ApiError> {
        let mut running = JoinSet::new();
        for child in children {
            let engine = self.engine.clone();
            running.spawn(engine.run_express_child(
                Arc::clone(revision),
                self.start_of(&child),
                child.redrive_count,
            ));
        }
        loop {
            let (mut ended, mut bytes) = (Vec::new(), 0);
            let mut next = running.join_next().await;
            while let Some(joined) = next {
                let child = joined
                    .map_err(|_| ApiError::new(ErrorKind::InternalFailure, "a Map Run's child panicked"))??;
                bytes += child.as_ref().map_or(0, Child::bytes);
                ended.extend(child);
                next = if bytes < PAGE_BYTES as usize { running.try_join_next() } else { None };
            }
            // Or a few slow children would keep the room of all the quick ones.
            room.give_back(ended.iter().map(room_for).sum());
            if running.is_empty() {
                return self.commit(ended, After::Closed).await;
            }
            if !self
                .commit(ended, After::Open { owner: Some(self.engine.lease.node()), due_at: None })
                .await?
            {
                return Ok(false);
            }
        }
    }

    /// The only Standard children that a group reports are those that refused a redrive.
    async fn commit(&mut self, ended: Vec<Child>, after: After) -> Result<bool, ApiError> {
        let Self { engine, group, .. } = *self;
        let turn = engine.entropy.id();
        let mut commit = Commit::new(self.id, turn, Basis::Turn(self.turn), after);
        engine.report_ends(&mut commit, group.run, ended, group.child.kind == Kind::Standard);
        let has_news = !commit.sent.is_empty() || matches!(after, After::Open { owner: None, .. });
        let has_won = engine.commit(commit).await?;
        self.turn = turn;
        if has_news {
            engine.announce_work(engine.clock.now(), true);
        }
        Ok(has_won)
    }
}
