//! One step of a Standard execution: compute a turn, commit it, and only then act on it.

use std::sync::Arc;
use std::time::Duration;

use stepwell_interpreter::{Call, Effect, Execution, Kind, Stimulus, Turn, Verdict};
use stepwell_store::{After, Basis, Commit, Consumed, Entry, Offer, Queued};
use tokio::sync::oneshot;

use super::reading::{Holder, Loaded};
use super::{Actor, Reply};
use crate::catalog::to_bytes;
use crate::insights::Findable;
use crate::queues::{Load, Places, QueueKind};
use crate::runtime::listing::Listing;
use crate::runtime::requests::NewExecution;
use crate::{ApiError, Engine};

/// How soon a holder looks again at calls that it could not send for want of a safe lease, or of a role.
const LEASE_RECHECK_MS: i64 = 200;

enum Ending {
    Committed,
    /// There was nothing to write.
    Idle,
    Lost,
}

impl Engine {
    pub(crate) fn can_send_calls(&self) -> bool {
        self.is_worker() && !self.draining.is_cancelled() && self.lease.is_safe()
    }

    /// An older node would leave an execution in its queues after it had moved on.
    pub(in crate::runtime) fn if_countable(&self, queued: Option<Queued>) -> Option<Queued> {
        queued.filter(|_| self.may_write_format(2))
    }

    /// Grows with the time already waited, so that a deep backlog is not read over and over.
    pub(in crate::runtime) fn congestion_delay_ms(&self, waiting_since: i64, now: i64) -> i64 {
        let delay = Duration::from_millis(((now - waiting_since) / 4).clamp(1_000, 60_000).unsigned_abs());
        i64::try_from(self.entropy.jitter(delay).as_millis()).unwrap_or_default()
    }
}

impl Actor {
    pub(super) async fn start(&mut self, new: NewExecution, reply: oneshot::Sender<Result<bool, ApiError>>) {
        if new.start.kind != Kind::Standard {
            return Box::pin(self.start_express(new, reply)).await;
        }
        if self.loaded.is_some() || self.calls.any_out() || !self.pending.is_empty() {
            return drop(reply.send(Ok(false)));
        }
        let execution =
            Execution::new(Arc::clone(&new.revision.machine), new.start).with_searchable(new.searchable);
        let mut loaded = Loaded::new(execution, new.revision, Basis::Start(new.origin), Holder::Nobody);
        let has_started = self.take_turn(&mut loaded).await.map(|ending| matches!(ending, Ending::Committed));
        match has_started {
            Ok(true) => self.loaded = Some(loaded),
            _ => self.calls = Default::default(),
        }
        _ = reply.send(has_started);
    }

    pub(super) async fn step(&mut self) -> Result<(), ApiError> {
        let kept = if self.wants_read { None } else { self.loaded.take() };
        let mut loaded = match kept {
            Some(loaded) => loaded,
            None => {
                let Some(loaded) = Box::pin(self.read()).await? else { return Ok(()) };
                loaded
            }
        };
        self.wants_read = false;
        self.wants_turn = true;
        // While it queues behind its machine's slow expressions, the node must claim other work.
        if loaded.revision.turns.available_permits() == 0 {
            self.wake_permits.clear();
        }
        let redrive_count = loaded.execution.standing().redrive_count;
        match self.take_turn(&mut loaded).await? {
            Ending::Lost => self.lose(redrive_count).await,
            Ending::Committed | Ending::Idle => {
                (self.wants_turn, self.setbacks) = (false, 0);
                self.loaded = Some(loaded);
            }
        }
        Ok(())
    }

    async fn take_turn(&mut self, loaded: &mut Loaded) -> Result<Ending, ApiError> {
        let engine = self.engine.clone();
        let bytes = self.memory_bytes(loaded);
        let _room = engine.footprints.room_to_work(loaded.revision.id, bytes).await;
        let is_fresh = std::mem::take(&mut loaded.is_fresh);
        let may_hold = engine.is_worker() && !matches!(loaded.holder, Holder::Other(_));
        let may_send = may_hold && engine.can_send_calls();
        let listing_before = Listing::of(&loaded.execution);

        let mut stimuli = mail(loaded);
        let mail_count = stimuli.len();
        stimuli.extend(self.pending.iter().map(|(stimulus, _)| stimulus.clone()));
        if may_hold && is_fresh {
            // Only a holder makes calls. One that is out, and not from here, was a lost node's.
            let in_doubt =
                loaded.execution.calls_out().into_iter().filter(|call| !self.calls.is_out(call.attempt));
            stimuli.extend(in_doubt.map(|call| engine.resolve_doubt(loaded.execution.start(), &call)));
        }
        let calls = (may_send && self.secure_stay(loaded, bytes)).then_some(&mut self.calls);
        let is_start = matches!(loaded.basis, Basis::Start(_));
        let (mut turn, now) =
            engine.compute_turn(&loaded.revision, &mut loaded.execution, stimuli, calls, is_start).await?;
        if loaded.execution.start().revision != loaded.revision.id {
            loaded.revision = engine.revision(loaded.execution.start().revision).await?;
        }
        if let Some(stay) = &mut self.stay {
            stay.resize(loaded.execution.memory_bytes());
        }
        let unsent = loaded.execution.next_calls();
        let after = self.plan_lease(loaded, &turn, &unsent, (may_hold, may_send), now);

        let keeps_lease = matches!(after, After::Open { due_at: None, .. });
        let is_open = matches!(loaded.basis, Basis::Turn(_));
        let is_released = loaded.holder == Holder::Me && !keeps_lease;
        let is_taken = loaded.holder == Holder::Nobody && keeps_lease;
        let must_commit = turn.changed || is_released || is_taken || (is_open && !loaded.inbox.is_empty());
        if must_commit {
            let mut commit = self.prepare_commit(loaded, &turn, after, &listing_before, now);
            commit.queued = engine.if_countable(places(loaded, &unsent).stored());
            let cancellations = engine.take_cancellations(loaded.execution.start(), &mut turn.effects, now);
            let owed = cancellations.len().cast_signed();
            commit.jobs.extend(cancellations);
            engine.owed.add(owed);
            let (id, has_mail) = (commit.turn, !commit.sent.is_empty() || !commit.jobs.is_empty());
            let has_notices = !commit.notices.is_empty();
            if !engine.commit(commit).await? {
                engine.owed.add(-owed);
                return Ok(Ending::Lost);
            }
            if has_notices {
                engine.outbox_filled.notify_one();
            }
            self.announce(loaded, &turn, after, has_mail, now);
            let redrive_count = loaded.execution.standing().redrive_count.cast_signed();
            (loaded.basis, loaded.holder) = match after {
                After::Open { .. } if keeps_lease => (Basis::Turn(id), Holder::Me),
                After::Open { owner, .. } => (Basis::Turn(id), owner.map_or(Holder::Nobody, Holder::Other)),
                After::Closed | After::Forgotten => (Basis::Reopen { redrive_count }, Holder::Nobody),
            };
        } else if !is_fresh && !self.pending.is_empty() {
            // No fence has vouched for this copy, and a refusal must not rest on a stale one.
            self.wants_read = true;
            return Ok(Ending::Idle);
        }

        loaded.inbox.clear();
        for ((stimulus, requester), verdict) in
            self.pending.drain(..).zip(turn.verdicts.into_iter().skip(mail_count))
        {
            if let Stimulus::CallEnded { attempt, .. } = stimulus {
                self.calls.settle(attempt, &verdict);
            }
            _ = requester.map(|requester| requester.send(Ok(Reply::Verdict(verdict))));
        }
        self.calls.apply(&engine, loaded.execution.start(), turn.effects);
        Ok(if must_commit { Ending::Committed } else { Ending::Idle })
    }

    /// Decides who looks at the execution next, and when. A node keeps the lease only while it has
    /// calls out, queues for a permit, or is in the middle of a long run of states.
    fn plan_lease(
        &mut self,
        loaded: &mut Loaded,
        turn: &Turn,
        unsent: &[Call],
        (may_hold, may_send): (bool, bool),
        now: i64,
    ) -> After {
        let Some(deadline) = loaded.execution.deadline() else { return After::Closed };
        if let Holder::Other(owner) = loaded.holder {
            return After::Open { owner: Some(owner), due_at: Some(now) };
        }
        let sends = turn.effects.iter().any(|effect| matches!(effect, Effect::Call(_)));
        let has_calls_out = sends || loaded.execution.has_calls_out();
        let may_stay = may_send && self.stay.is_some();
        let sendable = if may_stay {
            self.engine.sendable(&loaded.revision, loaded.execution.start(), unsent)
        } else {
            Vec::new()
        };
        let is_busy = has_calls_out || (may_stay && deadline <= now);
        let is_queued = self.calls.await_lanes(&self.engine, &sendable, !is_busy);
        if may_hold && (is_busy || is_queued) {
            loaded.wake_at =
                if sendable.len() == unsent.len() { deadline } else { deadline.min(now + LEASE_RECHECK_MS) };
            return After::Open { owner: Some(self.engine.lease.node()), due_at: None };
        }
        let due_at = match unsent.first() {
            Some(call) if may_send => {
                deadline.min(now + self.engine.congestion_delay_ms(call.scheduled_at(), now))
            }
            None if !has_calls_out => deadline,
            _ => now,
        };
        After::Open { owner: None, due_at: Some(due_at) }
    }

    fn prepare_commit(
        &self,
        loaded: &mut Loaded,
        turn: &Turn,
        after: After,
        before: &Listing,
        now: i64,
    ) -> Commit {
        let mut commit = Commit::new(self.id, self.engine.entropy.id(), loaded.basis.clone(), after);
        if turn.changed {
            let saved = loaded.execution.save(&turn.events);
            commit.parts = saved.parts;
            commit.entry = match turn.events.last() {
                Some(event) => Entry::Logged { last_event: event.id, bytes: saved.entry },
                None => Entry::Unlogged(saved.entry),
            };
        }
        let (start, standing) = (loaded.execution.start(), loaded.execution.standing());
        before.update(&mut commit, &loaded.execution);
        if (before.status, before.redrive_count) != (standing.status, standing.redrive_count)
            || matches!(loaded.basis, Basis::Start(_))
        {
            self.engine.add_status_events(&mut commit, start, &turn.events, standing);
        }
        if after == After::Closed {
            commit.sent.extend(self.engine.end_message(start, standing));
            self.engine.report_to_map_run(&mut commit, start, standing);
        }
        for effect in &turn.effects {
            match effect {
                Effect::OfferActivity { attempt, name } => {
                    commit.offers.push(Offer {
                        key: attempt.0.into(),
                        activity: name.clone(),
                        offered_at: now,
                    });
                }
                Effect::WithdrawActivity { attempt } => {
                    commit.offers.retain(|offer| offer.key != i64::from(attempt.0));
                    commit.withdrawn_offers.push(attempt.0.into());
                }
                Effect::MapRun(order) => self.engine.place_order(&mut commit, order, now),
                _ => commit.sent.extend(self.engine.stop_message(effect)),
            }
        }
        let mut verdicts = turn.verdicts.iter();
        for (key, envelope) in &loaded.inbox {
            let verdict = if envelope.is_void(before.redrive_count) { None } else { verdicts.next() };
            let verdict = envelope.wants_verdict.then(|| to_bytes(verdict.unwrap_or(&Verdict::Stale)));
            commit.consumed.push(Consumed { key: *key, verdict });
        }
        commit
    }

    fn announce(&self, loaded: &Loaded, turn: &Turn, after: After, has_mail: bool, now: i64) {
        self.engine.report_turn(&loaded.revision, &loaded.execution, turn, Findable::Yes);
        if !turn.events.is_empty() {
            self.engine
                .announce_events(self.id, (after == After::Closed).then(|| loaded.execution.standing()));
        }
        if let After::Open { owner, due_at: Some(due_at) } = after {
            self.engine.announce_work(due_at, owner.is_some());
        }
        if has_mail {
            self.engine.announce_work(now, true);
        }
        for effect in &turn.effects {
            if let Effect::OfferActivity { name, .. } = effect {
                self.engine.announce_activity_task(name);
            }
        }
    }
}

/// Tasks that no worker has yet are counted by their offers.
fn places(loaded: &Loaded, unsent: &[Call]) -> Places {
    let mut places = Places::of_calls(&loaded.execution, unsent);
    if !loaded.revision.activities.is_empty() {
        let at_work = loaded.execution.activities_at_work();
        at_work.for_each(|activity| places.add(QueueKind::Activity, activity, Load::running(1)));
    }
    places
}

fn mail(loaded: &Loaded) -> Vec<Stimulus> {
    let redrive_count = loaded.execution.standing().redrive_count;
    let current = loaded.inbox.iter().filter(|(_, envelope)| !envelope.is_void(redrive_count));
    current.map(|(_, envelope)| envelope.stimulus.clone()).collect()
}
