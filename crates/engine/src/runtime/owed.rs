//! Calls that are owed whatever becomes of their execution: an event for a bound function, and the
//! cancellation of a `.sync` task's job. Each is stored, and a worker sends it at least once.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stepwell_asl::Resource;
use stepwell_integrations::{OperationError, Request, Route, Setback};
use stepwell_interpreter::{AttemptId, Call, Effect, Kind, Start, VisitId};
use stepwell_json::Payload;
use stepwell_store::{After, Basis, Commit, Entry, Live};
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use super::calls::request_for;
use super::lanes::{Permit, beside};
use super::stored_jobs::{JobState, Next, check_takeovers};
use crate::catalog::to_bytes;
use crate::queues::{Places, QueueKind, queue_of};
use crate::{ApiError, Engine, ErrorKind};

/// The retries are Lambda's for an event: these after an error,
const REFUSAL_DELAYS_MS: [f64; 2] = [60_000.0, 120_000.0];
/// and for a call that does not get through, a doubling delay until it is this old.
const LIFE_MS: i64 = 6 * 60 * 60 * 1000;
const BACK_OFF_MIN: Duration = Duration::from_secs(1);
const BACK_OFF_MAX: Duration = Duration::from_mins(5);

const ROLE_RECHECK_MS: i64 = 30_000;

#[derive(Serialize, Deserialize)]
pub enum Errand {
    Event {
        traceparent: Option<String>,
    },
    /// Of the job that the attempt's `response` names.
    Cancellation {
        response: Payload,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Owed {
    errand: Errand,
    /// Without its input.
    start: Start,
    attempt: AttemptId,
    key: Uuid,
    state: String,
    resource: String,
    parameters: Payload,
    role_arn: Option<String>,
    owed_since: i64,
    refusals: usize,
    faults: u32,
    /// The live row's count when the call was last tried.
    takeovers: u32,
}

impl Owed {
    pub fn new(errand: Errand, start: &Start, call: &Call, now: i64) -> Box<Self> {
        Box::new(Self {
            errand,
            start: Start { input: Payload::empty_object(), ..start.clone() },
            attempt: call.attempt,
            key: call.key,
            state: call.state.to_string(),
            resource: call.resource.arn.clone(),
            parameters: call.parameters.clone(),
            role_arn: call.role_arn.clone(),
            owed_since: now,
            refusals: 0,
            faults: 0,
            takeovers: 0,
        })
    }

    fn call(&self) -> Result<Call, ApiError> {
        let unreadable = || ApiError::new(ErrorKind::InternalFailure, "a stored call names no resource");
        Ok(Call {
            attempt: self.attempt,
            key: self.key,
            state: self.state.as_str().into(),
            visit: VisitId::default(),
            resource: Arc::new(Resource::parse(&self.resource).ok_or_else(unreadable)?),
            parameters: self.parameters.clone(),
            role_arn: self.role_arn.clone(),
            invocation: 0,
        })
    }

    fn title(&self) -> &'static str {
        match self.errand {
            Errand::Event { .. } => "an event for a function",
            Errand::Cancellation { .. } => "the cancellation of a job",
        }
    }

    /// For the log. A function's answer may quote its payload.
    fn describe(&self, error: &OperationError) -> String {
        match self.errand {
            Errand::Event { .. } => error.code.clone().unwrap_or_default(),
            Errand::Cancellation { .. } => error.to_string(),
        }
    }
}

/// The calls that this node has come to owe, or may yet, less those that it has finished with.
#[derive(Default)]
pub struct Balance(watch::Sender<isize>);

impl Balance {
    pub fn add(&self, calls: isize) {
        if calls != 0 {
            self.0.send_modify(|balance| *balance += calls);
        }
    }
}

impl Engine {
    /// For a node that has always been alone on its store: whether an event or a cancellation is still to be sent.
    pub fn owes_calls(&self) -> bool {
        *self.owed.0.borrow() > 0
    }

    /// Returns once [`Self::owes_calls`] is false.
    pub async fn until_nothing_is_owed(&self) {
        _ = self.owed.0.subscribe().wait_for(|balance| *balance <= 0).await;
    }

    /// Turns the cancellations among a turn's effects into rows for its commit, if they may be stored.
    pub(super) fn take_cancellations(
        &self,
        start: &Start,
        effects: &mut Vec<Effect>,
        now: i64,
    ) -> Vec<stepwell_store::Job> {
        let mut rows = Vec::new();
        effects.retain(|effect| match effect {
            Effect::CancelJob(job) if self.may_write_format(2) => {
                let errand = Errand::Cancellation { response: job.response.clone() };
                let entry = to_bytes(&JobState::Owed(Owed::new(errand, start, &job.call, now)));
                rows.push(stepwell_store::Job { id: self.entropy.ordered_uuid(now), due_at: now, entry });
                false
            }
            _ => true,
        });
        rows
    }

    /// Stores a call that no turn commits. While an older node lives, which could not read it, the call
    /// is sent from here instead, once. An error means that it has been neither stored nor taken.
    pub(super) async fn owe(&self, errand: Errand, start: &Start, call: &Call) -> Result<(), OperationError> {
        let owed = Owed::new(errand, start, call, self.clock.now());
        if !self.may_store_job(start.kind == Kind::Standard).await {
            let _permit = self.lanes.of(&self.route_of_owed(&owed, call)).enter().await;
            return match (self.try_owed(&owed, call.clone()).await, &owed.errand) {
                (Ok(()), _) | (Err(Setback::Refused(_)), Errand::Event { .. }) => Ok(()),
                (Err(setback), _) => Err(setback.error().clone()),
            };
        }
        self.owed.add(1);
        // An attempt that is sent again finds its event, unless that has been delivered.
        let state = JobState::Owed(owed);
        let storing = async { Ok(self.store_job(call.key, &state).await?) };
        // The caller of a synchronous run cannot wait for the database to be mended.
        let stored = if start.kind == Kind::SyncExpress {
            self.unless_writes_fail(storing).await
        } else {
            storing.await
        };
        stored.map_err(|error| {
            self.owed.add(-1);
            OperationError { code: None, message: error.to_string() }
        })
    }

    /// One try at a call that this node holds. `permit` is one that it has queued for.
    pub(super) async fn send_owed(
        &self,
        id: Uuid,
        mut owed: Box<Owed>,
        live: Live,
        permit: Option<Permit>,
    ) -> Result<Next, ApiError> {
        check_takeovers(owed.title(), live.takeovers.saturating_sub(owed.takeovers))?;
        let call = owed.call()?;
        let lane = self.lanes.of(&self.route_of_owed(&owed, &call));
        let (_calling, now) = (self.calling.token(), self.clock.now());
        let ((kind, name), mut queued) = (queue_of(&call), None);
        let places = Places::one(kind, name, owed.owed_since);
        let (due_at, entry) = match permit.or_else(|| lane.clone().try_enter()) {
            _ if !self.can_send_calls() => (Some(now), Entry::Unchanged),
            // Waiting for a role's table uses up none of the call's life.
            _ if self.awaits_role(&owed.start, owed.role_arn.as_deref()) => {
                owed.owed_since = now;
                queued = self.if_countable(places.stored_until_claimed());
                (Some(now + ROLE_RECHECK_MS), Entry::Unlogged(to_bytes(&JobState::Owed(owed))))
            }
            None => match lane.queue_place() {
                Some(place) => return Ok(Next::Queue(lane, place, self.traffic.wait(places))),
                None => {
                    queued = self.if_countable(places.stored_until_claimed());
                    (Some(now + self.congestion_delay_ms(owed.owed_since, now)), Entry::Unchanged)
                }
            },
            Some(_permit) => {
                let (_running, began_at) = (self.traffic.begin_call(kind, name, now), Instant::now());
                let setback = self.try_owed(&owed, call.clone()).await.err();
                if kind == QueueKind::Function {
                    self.breakdown.time_call(name, setback.is_some(), began_at.elapsed());
                }
                owed.takeovers = live.takeovers;
                match setback.and_then(|setback| self.plan_retry(&mut owed, &setback)) {
                    Some(due_at) => (Some(due_at), Entry::Unlogged(to_bytes(&JobState::Owed(owed)))),
                    None => (None, Entry::Unchanged),
                }
            }
        };
        let after = if due_at.is_some() { After::Open { owner: None, due_at } } else { After::Closed };
        let commit =
            Commit { entry, queued, ..Commit::new(id, self.entropy.id(), Basis::Turn(live.turn), after) };
        if !self.commit(commit).await? {
            return Ok(Next::Again);
        }
        match due_at {
            Some(due_at) => self.announce_work(due_at, false),
            None => self.owed.add(-1),
        }
        Ok(Next::Leave)
    }

    fn route_of_owed(&self, owed: &Owed, call: &Call) -> Route {
        let route = self.targets.route(&call.resource, &call.parameters);
        match owed.errand {
            Errand::Event { .. } => route,
            Errand::Cancellation { .. } => beside(&route, "cancellations"),
        }
    }

    async fn try_owed(&self, owed: &Owed, call: Call) -> Result<(), Setback> {
        let permissions = self.permissions(&owed.start, &call).map_err(|denial| {
            Setback::Undelivered(OperationError {
                code: denial.error,
                message: denial.cause.unwrap_or_default(),
            })
        })?;
        let request = request_for(&owed.start, call, permissions, self.limits().payload_bytes);
        match &owed.errand {
            Errand::Event { traceparent } => {
                self.targets.deliver_event(&Request { traceparent: traceparent.clone(), ..request }).await
            }
            Errand::Cancellation { response } => self.targets.cancel_job(&request, response).await,
        }
    }

    /// When to try again, if ever.
    fn plan_retry(&self, owed: &mut Owed, setback: &Setback) -> Option<i64> {
        let now = self.clock.now();
        let delay_ms = match setback {
            Setback::Refused(_) => {
                owed.refusals += 1;
                REFUSAL_DELAYS_MS
                    .get(owed.refusals - 1)
                    .map(|delay| delay * self.config.settings.wait_time_scale)
            }
            Setback::Undelivered(_) => {
                let delay = BACK_OFF_MAX.min(BACK_OFF_MIN * (1 << owed.faults.min(16)));
                owed.faults += 1;
                (now - owed.owed_since < LIFE_MS).then(|| self.entropy.jitter(delay).as_secs_f64() * 1000.0)
            }
        };
        let (execution, state) = (owed.start.execution_arn.as_str(), owed.state.as_str());
        let (title, error) = (owed.title(), owed.describe(setback.error()));
        if delay_ms.is_none() {
            tracing::error!(execution, state, error, "gave up on {title}");
        } else if owed.refusals + owed.faults as usize == 1 {
            tracing::warn!(execution, state, error, "{title} will be sent again");
        }
        delay_ms.map(|delay_ms| now.saturating_add(delay_ms as i64))
    }
}
