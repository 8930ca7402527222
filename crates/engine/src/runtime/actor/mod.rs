//! One execution's presence on this node. The actor gathers what has happened, runs it through a
//! turn, and leaves once it has no call out and nothing to commit.

mod express;
mod reading;
mod staying;
mod step;

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use stepwell_interpreter::{Stimulus, Verdict};
use tokio::sync::{OwnedSemaphorePermit, oneshot};
use uuid::Uuid;

pub use self::reading::TAKEOVERS_MAX;
use self::reading::{Holder, Loaded};
use super::calls::Calls;
use super::footprints::Stay;
use super::registry::Mailbox;
use super::requests::NewExecution;
use crate::{ApiError, Engine, ErrorKind};

/// Races that a request may lose in a row before it goes to the durable inbox.
const LOSSES_MAX: u32 = 3;

const OUSTED_READ_INTERVAL_MS: i64 = 5_000;

const KEPT_FRAMES_MIN: usize = 100;
const KEPT_TIME: Duration = Duration::from_secs(2);

pub enum Mail {
    Start(Box<NewExecution>, oneshot::Sender<Result<bool, ApiError>>),
    Request(Stimulus, Requester),
    /// The stored execution may have work to do. The permit is dropped once that is done.
    Wake(Option<OwnedSemaphorePermit>),
}

type Requester = oneshot::Sender<Result<Reply, ApiError>>;

pub enum Reply {
    Verdict(Verdict),
    /// Other nodes keep winning the execution's turns.
    Contended {
        redrive_count: u32,
    },
}

pub struct Actor {
    engine: Engine,
    id: Uuid,
    loaded: Option<Loaded>,
    calls: Calls,
    /// Needed to start calls.
    stay: Option<Stay>,
    /// Outcomes of calls, and requests, that no committed turn has taken yet.
    pending: Vec<(Stimulus, Option<Requester>)>,
    wake_permits: Vec<OwnedSemaphorePermit>,
    wants_read: bool,
    wants_turn: bool,
    /// Lost races and failed reads in a row.
    setbacks: u32,
}

impl Actor {
    pub async fn run(engine: Engine, id: Uuid, mailbox: Arc<Mailbox>) {
        let mut actor = Self {
            engine,
            id,
            loaded: None,
            calls: Calls::default(),
            stay: None,
            pending: Vec::new(),
            wake_permits: Vec::new(),
            wants_read: false,
            wants_turn: false,
            setbacks: 0,
        };
        if AssertUnwindSafe(actor.serve(&mailbox)).catch_unwind().await.is_err() {
            actor.quarantine(ApiError::new(ErrorKind::InternalFailure, "the engine panicked")).await;
            actor.engine.actors.leave(id, false);
        }
    }

    async fn serve(&mut self, mailbox: &Mailbox) {
        let mut calling = None;
        loop {
            for mail in mailbox.take() {
                match mail {
                    Mail::Start(new, reply) => self.start(*new, reply).await,
                    Mail::Request(stimulus, reply) => self.pending.push((stimulus, Some(reply))),
                    Mail::Wake(permit) => {
                        self.wake_permits.extend(permit);
                        self.wants_read = true;
                    }
                }
            }
            calling = self.calls.any_out().then(|| calling.unwrap_or_else(|| self.engine.calling.token()));
            while let Some(outcome) = self.calls.next().now_or_never() {
                self.hear(outcome);
            }
            // An activity task must not go to a poller that has left.
            self.pending.retain(|(_, requester)| !requester.as_ref().is_some_and(Requester::is_closed));

            if self.wants_read || self.wants_turn || !self.pending.is_empty() {
                if let Err(error) = self.step().await {
                    Box::pin(self.recover(error)).await;
                }
                continue;
            }
            self.wake_permits.clear();
            match self.loaded.as_ref().filter(|loaded| loaded.holder == Holder::Me) {
                Some(loaded) => self.wait(mailbox, loaded.wake_at).await,
                None if self.calls.any_out() => {
                    // Another node has the execution now, and only a read tells whether it still wants these calls.
                    self.wait(mailbox, self.engine.clock.now() + OUSTED_READ_INTERVAL_MS).await;
                    self.wants_read = true;
                }
                None if self.is_worth_keeping() => self.linger(mailbox).await,
                None if self.engine.actors.leave(self.id, true) => return,
                None => {}
            }
        }
    }

    async fn wait(&mut self, mailbox: &Mailbox, wake_at: i64) {
        // An execution that only queues for a permit is handed back when the node drains.
        let is_only_queued = !self.calls.any_out();
        tokio::select! {
            biased;
            outcome = self.calls.next() => self.hear(outcome),
            () = mailbox.arrival.notified() => {}
            () = self.engine.clock.sleep_until(wake_at) => self.wants_turn = true,
            () = self.engine.draining.cancelled(), if is_only_queued => self.wants_turn = true,
        }
    }

    /// Reading a wide Map or Parallel again for each callback or timer would cost the square of its width.
    fn is_worth_keeping(&self) -> bool {
        self.loaded.as_ref().is_some_and(|loaded| {
            loaded.holder == Holder::Nobody
                && loaded.execution.deadline().is_some()
                && loaded.execution.frame_count() >= KEPT_FRAMES_MIN
        })
    }

    async fn linger(&mut self, mailbox: &Mailbox) {
        tokio::select! {
            biased;
            () = mailbox.arrival.notified() => {}
            _ = tokio::time::timeout(KEPT_TIME, self.engine.draining.cancelled()) => self.loaded = None,
        }
    }

    fn hear(&mut self, outcome: Option<Stimulus>) {
        self.pending.extend(outcome.map(|stimulus| (stimulus, None)));
        self.wants_turn = true;
    }

    /// Another node committed first. What is pending is kept for a turn on top of that.
    async fn lose(&mut self, redrive_count: u32) {
        self.loaded = None;
        self.wants_read = true;
        self.calls.release_unused();
        self.setbacks += 1;
        if self.setbacks >= LOSSES_MAX {
            self.answer_requests(|| Ok(Reply::Contended { redrive_count }));
            self.engine.entropy.back_off((self.setbacks - LOSSES_MAX).min(4)).await;
        }
    }

    async fn recover(&mut self, error: ApiError) {
        if error.kind != ErrorKind::ServiceUnavailable {
            return self.quarantine(error).await;
        }
        // Outcomes are kept for as long as it takes. Callers can try again by themselves.
        self.answer_requests(|| Err(error.clone()));
        self.calls.release_unused();
        self.engine.entropy.back_off(self.setbacks).await;
        self.setbacks += 1;
    }

    async fn quarantine(&mut self, error: ApiError) {
        tracing::error!(execution = %self.id, reason = error.message, "quarantining an execution");
        // If this fails, the execution stays under this node's lease, and is woken again.
        _ = self.engine.store.quarantine(self.id, self.engine.entropy.id(), &error.message).await;
        self.give_up(|| Err(error.clone()));
    }

    /// Lets go of an execution that no turn can be run on.
    fn give_up(&mut self, reply: impl Fn() -> Result<Reply, ApiError>) {
        self.answer_requests(reply);
        self.pending.clear();
        self.calls = Calls::default();
        (self.loaded, self.wants_read, self.wants_turn) = (None, false, false);
    }

    fn answer_requests(&mut self, reply: impl Fn() -> Result<Reply, ApiError>) {
        for (_, requester) in self.pending.extract_if(.., |(_, requester)| requester.is_some()) {
            _ = requester.map(|requester| requester.send(reply()));
        }
    }
}
