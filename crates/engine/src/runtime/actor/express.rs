//! Asynchronous Express: stored when accepted, run in memory, and run again from the top if its
//! node is lost.

use std::sync::Arc;
use std::time::Duration;

use stepwell_interpreter::{Execution, Start};
use stepwell_store::{After, Basis, Commit, Entry, Live, TurnId};
use tokio::sync::{SemaphorePermit, oneshot};
use uuid::Uuid;

use super::Actor;
use crate::catalog::{MachineDocument, Revision};
use crate::queues::{Places, QueueKind};
use crate::runtime::express_run::ExpressRun;
use crate::runtime::footprints::Stay;
use crate::runtime::requests::NewExecution;
use crate::{ApiError, Engine};

const STOP_CHECK_INTERVAL: Duration = Duration::from_secs(1);

impl Actor {
    pub(super) async fn start_express(
        &mut self,
        new: NewExecution,
        reply: oneshot::Sender<Result<bool, ApiError>>,
    ) {
        let NewExecution { start, revision, .. } = &new;
        let started_at = start.started_at;
        let engine = self.engine.clone();
        let room = engine.can_send_calls().then(|| engine.admit_express(revision, start)).flatten();
        let owner = room.as_ref().map(|_| engine.lease.node());
        let due_at = owner.is_none().then_some(started_at);
        let bytes = Execution::new(Arc::clone(&revision.machine), Arc::clone(start)).save(&[]).entry;
        let turn = engine.entropy.id();
        let mut commit = Commit::new(self.id, turn, Basis::StartUnlisted, After::Open { owner, due_at });
        commit.entry = Entry::Logged { last_event: 0, bytes };
        let committed = engine.commit(commit).await;
        // The id is taken only by an earlier copy of the same start.
        _ = reply.send(committed.clone().map(|_| true).map_err(ApiError::from));
        match (committed, room) {
            (Ok(true), None) => engine.announce_work(started_at, false),
            (Ok(true), Some((_room, stay))) => {
                if let Err(error) = self.run_express(new, turn, stay).await {
                    self.recover(error).await;
                }
            }
            _ => {}
        }
    }

    pub(super) async fn restart_express(
        &mut self,
        revision: Arc<Revision>,
        start: Arc<Start>,
        live: Live,
    ) -> Result<(), ApiError> {
        self.wake_permits.clear();
        let engine = self.engine.clone();
        let Some((_room, stay)) = engine.admit_express(&revision, &start) else {
            let now = engine.clock.now();
            let later = After::Open {
                owner: None,
                due_at: Some(now + engine.congestion_delay_ms(start.started_at, now)),
            };
            let mut commit = Commit::new(self.id, engine.entropy.id(), Basis::Turn(live.turn), later);
            let places = Places::one(QueueKind::Machine, &start.machine_name, start.started_at);
            commit.queued = engine.if_countable(places.stored_until_claimed());
            engine.commit(commit).await?;
            return Ok(());
        };
        if live.takeovers > 0 {
            self.engine.entropy.back_off(live.takeovers + 4).await;
        }
        let machine = engine.cached_document::<MachineDocument>(&start.machine_name).await?;
        // The five minutes count from this run, or an outage would end it before it began.
        let start = Arc::new(Start { started_at: engine.clock.now(), ..Arc::unwrap_or_clone(start) });
        let new = NewExecution::resumed(start, machine.as_deref(), revision);
        Box::pin(self.run_express(new, live.turn, stay)).await
    }

    async fn run_express(&mut self, new: NewExecution, accepted: TurnId, stay: Stay) -> Result<(), ApiError> {
        let _calling = self.engine.calling.token();
        let start = Arc::clone(&new.start);
        let is_awaited = start.waiting_parent().is_some();
        let (standing, history) = tokio::select! {
            biased;
            ended = ExpressRun::new(&self.engine, new).run(stay) => Some(ended?),
            () = self.engine.until_told_to_stop(self.id), if is_awaited => None,
        }
        .unzip();
        // If the node dies before the history is stored, the execution runs again and writes another. A parent
        // is not kept waiting for that.
        let history = match history {
            Some(history) if !is_awaited => {
                history.done().await;
                None
            }
            history => history,
        };
        let mut commit =
            Commit::new(self.id, self.engine.entropy.id(), Basis::Turn(accepted), After::Forgotten);
        commit.sent.extend(standing.and_then(|standing| self.engine.end_message(&start, &standing)));
        if self.engine.commit(commit).await? && is_awaited {
            self.engine.announce_work(self.engine.clock.now(), true);
        }
        if let Some(history) = history {
            history.done().await;
        }
        Ok(())
    }
}

impl Engine {
    /// `None` if the run must wait in the database.
    fn admit_express(&self, revision: &Revision, start: &Arc<Start>) -> Option<(SemaphorePermit<'_>, Stay)> {
        let room =
            self.express_room.try_acquire().ok().filter(|_| !self.express_awaits_role(start, revision))?;
        let bytes = Execution::new(Arc::clone(&revision.machine), Arc::clone(start)).memory_bytes();
        Some((room, self.footprints.try_stay(revision.id, bytes)?))
    }

    /// The only message that an Express execution gets is from a parent that no longer waits for it.
    /// This polls for it, since a full node claims no mail.
    async fn until_told_to_stop(&self, execution: Uuid) {
        loop {
            tokio::time::sleep(STOP_CHECK_INTERVAL).await;
            self.actors.discard_mail(execution);
            if let Ok(Some(snapshot)) = self.load(execution).await
                && !snapshot.inbox.is_empty()
            {
                return;
            }
        }
    }
}
