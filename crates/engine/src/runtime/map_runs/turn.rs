//! One turn of a Map Run: read its letters, do a bounded amount of work, and commit.

use std::time::Duration;

use stepwell_interpreter::{Kind, Stimulus};
use stepwell_json::Payload;
use stepwell_store::{After, Basis, Commit, Consumed, Entry, ExecutionQuery, Live, Snapshot};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::reading::Pages;
use super::results::Written;
use super::run::Phase;
use super::{Child, ChildStatus, Counts, Ending, JobState, Next, Run, TITLE, check_takeovers};
use crate::catalog::{from_bytes, to_bytes};
use crate::runtime::requests::Envelope;
use crate::runtime::{STATUSES, status_code};
use crate::{ApiError, Engine, ErrorKind};

/// How long a turn waits on a slow bucket before the run looks at its inbox again.
const TASK_PATIENCE: Duration = Duration::from_millis(200);

const EXECUTIONS_PURGED_PER_TURN: u32 = 100;
const MEMBERS_DELETED_PER_TURN: u32 = 5000;

/// Work that outlasts a turn, and is lost with the node.
pub enum Task {
    Reading(Pages),
    Writing(AbortOnDropHandle<Option<Result<Written, ApiError>>>),
}

/// When the run needs its next turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    AtOnce,
    /// When a letter comes, or at this time.
    Idle(Option<i64>),
    /// It has been deleted.
    Never,
}

pub struct RunTurn<'a> {
    pub engine: &'a Engine,
    pub run: &'a mut Run,
    pub commit: &'a mut Commit,
    pub now: i64,
}

impl Engine {
    pub(in crate::runtime) async fn turn_run(
        &self,
        mut run: Box<Run>,
        snapshot: &Snapshot,
        live: Live,
        task: &mut Option<Task>,
    ) -> Result<Next, ApiError> {
        check_takeovers(TITLE, live.takeovers.saturating_sub(run.takeovers))?;
        let (now, phase_before, turn) = (self.clock.now(), run.phase, self.entropy.id());
        let mut commit = Commit::new(snapshot.execution, turn, Basis::Turn(live.turn), After::Closed);
        for message in &snapshot.inbox {
            let verdict = run.read_letter(from_bytes(&message.body)?);
            commit.consumed.push(Consumed { key: message.key, verdict: verdict.as_ref().map(to_bytes) });
        }
        let pace = if self.draining.is_cancelled() {
            Pace::Idle(Some(now))
        } else {
            RunTurn { engine: self, run: &mut run, commit: &mut commit, now }.advance(task).await?
        };
        if run.phase != phase_before || !commit.consumed.is_empty() {
            run.takeovers = live.takeovers;
        }
        commit.after = match pace {
            Pace::AtOnce => After::Open { owner: Some(self.lease.node()), due_at: None },
            Pace::Idle(due_at) => After::Open { owner: None, due_at },
            Pace::Never => After::Closed,
        };
        let next = if pace == Pace::AtOnce { Next::Again } else { Next::Leave };
        let entry = to_bytes(&JobState::Run(run));
        let keeps_owner = matches!(commit.after, After::Open { owner, .. } if owner == live.owner);
        let has_news = !commit.sent.is_empty() || !commit.jobs.is_empty();
        if keeps_owner
            && !has_news
            && commit.consumed.is_empty()
            && commit.members.is_empty()
            && entry == snapshot.latest_entry
        {
            return Ok(next);
        }
        commit.entry = Entry::Unlogged(entry);
        if !self.commit(commit).await? {
            *task = None;
            return Ok(Next::Again);
        }
        if has_news {
            self.announce_work(now, true);
        } else if let Pace::Idle(Some(due_at)) = pace {
            self.announce_work(due_at, false);
        }
        Ok(next)
    }
}

impl RunTurn<'_> {
    /// Goes on from phase to phase, until it has written members: the next phase may read them.
    async fn advance(&mut self, task: &mut Option<Task>) -> Result<Pace, ApiError> {
        loop {
            self.run.obey(self.now);
            let phase = self.run.phase;
            if !matches!(
                (phase, &task),
                (Phase::Reading, Some(Task::Reading(_))) | (Phase::Writing, Some(Task::Writing(_)))
            ) {
                *task = None;
            }
            let pace = match phase {
                _ if self.needs_role() && self.engine.awaits_role(&self.run.plan.child, None) => {
                    *task = None;
                    let delay_ms = self.engine.congestion_delay_ms(self.run.plan.child.started_at, self.now);
                    Pace::Idle(Some(self.now + delay_ms))
                }
                Phase::Reading => self.read(task).await?,
                Phase::Requeueing => self.requeue().await?,
                Phase::Dispatching => self.dispatch().await?,
                Phase::Stopping => self.stop_children().await?,
                Phase::Restoring => self.restore().await?,
                Phase::Writing => self.write(task).await?,
                Phase::Closed if self.run.is_discarded => self.delete().await?,
                Phase::Closed => Pace::Idle(None),
            };
            if self.run.phase == phase || !self.commit.members.is_empty() {
                return Ok(pace);
            }
        }
    }

    fn needs_role(&self) -> bool {
        match self.run.phase {
            Phase::Reading | Phase::Dispatching => true,
            Phase::Writing => self.run.plan.export.is_some() && self.run.is_read && !self.run.is_discarded,
            _ => false,
        }
    }

    async fn read(&mut self, task: &mut Option<Task>) -> Result<Pace, ApiError> {
        if task.is_none() {
            self.run.counts = Counts::default();
            *task = self.engine.start_reading(&self.run.plan).await?.map(Task::Reading);
        }
        let Some(Task::Reading(pages)) = task else {
            self.run.end(Ending::Aborted);
            return Ok(Pace::AtOnce);
        };
        match timeout(TASK_PATIENCE, pages.next()).await {
            Err(_) => {}
            Ok(None) => return Err(panicked()),
            Ok(Some(Err(failure))) => self.run.end(Ending::Failed(failure)),
            Ok(Some(Ok(page))) => {
                let pending = &mut self.run.counts[ChildStatus::Pending];
                for share in page.shares {
                    let child = Child::pending(pending.executions, share);
                    *pending += child.count();
                    self.commit.members.push(child.to_member(self.run.plan.id));
                }
                if page.is_last {
                    self.run.is_read = true;
                    self.run.enter(Phase::Dispatching);
                }
            }
        }
        Ok(Pace::AtOnce)
    }

    async fn write(&mut self, task: &mut Option<Task>) -> Result<Pace, ApiError> {
        if !self.run.is_read || self.run.is_discarded {
            self.close(Payload::empty_object());
            return Ok(Pace::AtOnce);
        }
        let writing = task.get_or_insert_with(|| {
            Task::Writing(AbortOnDropHandle::new(self.engine.spawn(self.engine.write_results(self.run))))
        });
        if let Task::Writing(writing) = writing
            && let Ok(written) = timeout(TASK_PATIENCE, writing).await
        {
            *task = None;
            match written.ok().flatten().ok_or_else(panicked)?? {
                Ok((result, exported)) => {
                    self.run.results_written = self.run.counts.total();
                    self.run.results_written -= self.run.counts[ChildStatus::Pending];
                    self.run.exported = exported;
                    self.close(result);
                }
                Err(failure) => {
                    // An earlier reason to end is the one that counts.
                    self.run.ending.take_if(|ending| *ending == Ending::Succeeded);
                    self.run.ending.get_or_insert(Ending::Failed(failure));
                    self.close(Payload::empty_object());
                }
            }
        }
        Ok(Pace::AtOnce)
    }

    fn close(&mut self, result: Payload) {
        let run = &mut *self.run;
        run.enter(Phase::Closed);
        run.stopped_at = Some(self.engine.clock.now());
        let result = match &run.ending {
            Some(Ending::Succeeded) => Ok(result),
            Some(Ending::Failed(failure)) => Err(failure.clone()),
            Some(Ending::Aborted) | None => return,
        };
        let stimulus =
            Stimulus::MapRunEnded { frame: run.plan.frame, run: run.plan.id, attempt: run.attempt, result };
        let envelope = Envelope { stimulus, redrive_count: None, wants_verdict: false };
        self.commit.sent.push(self.engine.message(run.plan.parent, &envelope));
    }

    async fn delete(&mut self) -> Result<Pace, ApiError> {
        let (store, run) = (&self.engine.store, self.run.plan.id);
        if self.run.plan.child.kind == Kind::Standard {
            let (statuses, limit) = (STATUSES.map(status_code).into(), EXECUTIONS_PURGED_PER_TURN);
            let query =
                ExecutionQuery { machine: run, statuses, version: None, alias: None, before: None, limit };
            let children = store.executions(&query).await?;
            if !children.is_empty() {
                self.engine.purge(&children).await?;
                return Ok(Pace::AtOnce);
            }
        }
        let deleted = store.delete_members(run, MEMBERS_DELETED_PER_TURN).await?;
        Ok(if deleted == 0 { Pace::Never } else { Pace::AtOnce })
    }
}

fn panicked() -> ApiError {
    ApiError::new(ErrorKind::InternalFailure, "a Map Run's reader or writer panicked")
}
