//! One execution's calls on this node: permits, the calls that are out, and their outcomes.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use stepwell_access::Permissions;
use stepwell_asl::Pattern;
use stepwell_integrations::{OperationError, Outcome, OwnCall, Request, Route, is_http_task};
use stepwell_interpreter::{AttemptId, Call, CallOutcome, Effect, Failure, Start, Stimulus, Verdict};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::children;
use super::lanes::{Permit, beside};
use super::owed::Errand;
use crate::queues::{QueueKind, queue_of};
use crate::{Caller, Engine};

#[derive(Default)]
pub struct Calls {
    /// How many tasks on this node wait, one for the next, for this execution.
    depth: usize,
    /// A sender tells its call that the outcome is on record. Dropping it abandons the call.
    out: BTreeMap<AttemptId, oneshot::Sender<()>>,
    /// Given to calls in a turn that is not committed yet.
    reserved: BTreeMap<AttemptId, Permit>,
    /// Obtained by waiting, for the next turn.
    granted: BTreeMap<Arc<str>, Permit>,
    awaited_lanes: BTreeSet<Arc<str>>,
    news: FuturesUnordered<BoxFuture<'static, News>>,
}

enum News {
    Ended(AttemptId, CallOutcome),
    Granted(Arc<str>, Option<Permit>),
}

/// What a call takes with it, since it may outlive its execution.
struct Departure {
    permit: Option<Permit>,
    depth: usize,
    reply: oneshot::Sender<CallOutcome>,
    /// Whether a turn recorded the outcome.
    fate: oneshot::Receiver<()>,
}

impl Calls {
    pub fn at_depth(depth: usize) -> Self {
        Self { depth, ..Self::default() }
    }

    /// Counts a call whose outcome has arrived, until [`Calls::settle`].
    pub fn is_out(&self, attempt: AttemptId) -> bool {
        self.out.contains_key(&attempt)
    }

    pub fn out_count(&self) -> usize {
        self.out.len()
    }

    pub fn any_out(&self) -> bool {
        !self.out.is_empty()
    }

    /// Takes what a turn made of a call's outcome, once that turn has happened for good.
    pub fn settle(&mut self, attempt: AttemptId, verdict: &Verdict) {
        if let (Some(recorded), Verdict::Applied) = (self.out.remove(&attempt), verdict) {
            _ = recorded.send(());
        }
    }

    pub fn keep_only(&mut self, wanted: &BTreeSet<AttemptId>) {
        self.out.retain(|attempt, _| wanted.contains(attempt));
    }

    pub fn reserve(&mut self, engine: &Engine, call: &Call) -> bool {
        let route = engine.route(call, self.depth);
        let permit = self.granted.remove(&route.lane).or_else(|| engine.lanes.of(&route).try_enter());
        permit.map(|permit| self.reserved.insert(call.attempt, permit)).is_some()
    }

    /// Gives back the permits that a turn left unused, or took and then lost.
    pub fn release_unused(&mut self) {
        self.reserved.clear();
        self.granted.clear();
    }

    /// Queues for the lanes of `unsent`. Returns false, and does not queue, if a lane's queue is
    /// full and the execution `can_leave` memory instead.
    pub fn await_lanes(&mut self, engine: &Engine, unsent: &[Call], can_leave: bool) -> bool {
        let mut is_queued = false;
        for route in unsent.iter().map(|call| engine.route(call, self.depth)) {
            if !self.awaited_lanes.contains(&route.lane) {
                let lane = engine.lanes.of(&route);
                let place = lane.queue_place();
                if place.is_none() && can_leave {
                    continue;
                }
                self.awaited_lanes.insert(Arc::clone(&route.lane));
                self.news.push(Box::pin(async move {
                    let _place = place;
                    News::Granted(route.lane, lane.enter().await)
                }));
            }
            is_queued = true;
        }
        is_queued
    }

    /// Carries out what a committed turn says about calls.
    pub fn apply(&mut self, engine: &Engine, start: &Arc<Start>, effects: Vec<Effect>) {
        for effect in effects {
            match effect {
                Effect::Call(call) => self.send(engine, start, call),
                Effect::PollJob(job) => engine.poll_job(start, job),
                Effect::CancelJob(job) => {
                    let cancellation = engine.clone().cancel_job(Arc::clone(start), job.call, job.response);
                    engine.spawn(engine.under_way.track_future(cancellation));
                }
                Effect::Abandon { attempt, .. } => _ = self.out.remove(&attempt),
                _ => {}
            }
        }
        self.release_unused();
    }

    fn send(&mut self, engine: &Engine, start: &Arc<Start>, call: Call) {
        let attempt = call.attempt;
        let ((recorded, fate), (reply, outcome)) = (oneshot::channel(), oneshot::channel());
        self.out.insert(attempt, recorded);
        let departure = Departure { permit: self.reserved.remove(&attempt), depth: self.depth, reply, fate };
        engine.spawn(engine.under_way.track_future(engine.clone().make_call(
            Arc::clone(start),
            call,
            departure,
        )));
        self.news.push(Box::pin(outcome.map(move |outcome| {
            let fault = |_| CallOutcome::Unusable("Stepwell failed while it made the call".into());
            News::Ended(attempt, outcome.unwrap_or_else(fault))
        })));
    }

    /// The next outcome, or `None` when a permit has come. Never returns if nothing is awaited.
    pub async fn next(&mut self) -> Option<Stimulus> {
        loop {
            match self.news.next().await {
                Some(News::Ended(attempt, outcome)) => {
                    if self.is_out(attempt) {
                        return Some(Stimulus::CallEnded { attempt, outcome });
                    }
                }
                Some(News::Granted(lane, permit)) => {
                    self.awaited_lanes.remove(&lane);
                    self.granted.extend(permit.map(|permit| (lane, permit)));
                    return None;
                }
                None => std::future::pending().await,
            }
        }
    }
}

impl Engine {
    pub(super) fn route(&self, call: &Call, depth: usize) -> Route {
        if let Some(route) = self.route_of_waiter(call, depth) {
            return route;
        }
        let route = self.targets.route(&call.resource, &call.parameters);
        if self.targets.is_event(&call.resource, &call.parameters) {
            // The task only stores the event, which it can do again, and while the function is busy.
            return Route { idempotent: true, ..beside(&route, "events") };
        }
        Route { idempotent: route.idempotent || children::is_child_start(&call.resource), ..route }
    }

    /// What becomes of a call that a node which is gone had started.
    pub(super) fn resolve_doubt(&self, start: &Start, call: &Call) -> Stimulus {
        let attempt = call.attempt;
        if self.route(call, 0).idempotent
            || self.targets.mocked(start, call, self.limits().payload_bytes).is_some()
        {
            Stimulus::Resend { attempt }
        } else {
            Stimulus::CallEnded {
                attempt,
                outcome: outcome_of(stepwell_integrations::in_doubt(&call.resource)),
            }
        }
    }

    /// As on AWS, a call is not interrupted when its task ends without it. It keeps its permit to its end.
    async fn make_call(self, start: Arc<Start>, call: Call, departure: Departure) {
        let Departure { permit, depth, reply, mut fate } = departure;
        // Until a turn has the response, the job may yet need cancelling.
        let jobs = isize::from(starts_job(&call));
        self.owed.add(jobs);
        let (kind, name) = queue_of(&call);
        let running = self.traffic.begin_call(kind, name, self.clock.now());
        let (mut pending, began_at) = (pin!(self.call(&start, call.clone(), depth)), Instant::now());
        let (outcome, is_abandoned) = tokio::select! {
            biased;
            outcome = &mut pending => (outcome, false),
            _ = &mut fate => {
                let is_limited = starts_job(&call) || self.route(&call, depth).concurrency.is_some();
                let room = self.lanes.stragglers.try_acquire();
                if room.is_err() && !is_limited {
                    return;
                }
                (pending.await, true)
            }
        };
        drop((running, permit));
        let has_failed = matches!(outcome, CallOutcome::Failed(_) | CallOutcome::Unusable(_));
        self.metrics.time_call(&call.resource, has_failed, began_at.elapsed());
        // An event is only stored here, and is timed when it is delivered.
        if kind == QueueKind::Function && !self.targets.is_event(&call.resource, &call.parameters) {
            self.breakdown.time_call(name, has_failed, began_at.elapsed());
        }
        let job = match &outcome {
            CallOutcome::Returned(response) if starts_job(&call) => Some(response.clone()),
            _ => None,
        };
        _ = reply.send(self.footprints.lighten_outcome(outcome));
        // The interpreter cancels a job whose response it has recorded. Of any other, only this node knows.
        if let Some(response) = job
            && (is_abandoned || fate.await.is_err())
            && !self.stopped.is_cancelled()
        {
            Box::pin(self.clone().cancel_job(Arc::clone(&start), call, response)).await;
        }
        self.owed.add(-jobs);
    }

    async fn call(&self, start: &Start, call: Call, depth: usize) -> CallOutcome {
        match self.targets.mocked(start, &call, self.limits().payload_bytes) {
            Some(Outcome::Returned(result)) => return CallOutcome::Completed(result),
            Some(failure) => return outcome_of(failure),
            None => {}
        }
        let permissions = match self.permissions(start, &call) {
            Ok(permissions) => permissions,
            Err(denial) => return CallOutcome::Failed(denial),
        };
        let caller = Caller { traceparent: self.traceparent(start, call.visit), ..Caller::default() };
        if children::is_child_start(&call.resource) {
            let requester = self.task_requester(start, permissions);
            return caller.scope(self.call_child(start, &call, requester)).await;
        }
        let event = self.targets.is_event(&call.resource, &call.parameters).then(|| call.clone());
        let mut request = Request {
            traceparent: caller.traceparent.clone(),
            ..request_for(start, call, permissions, self.limits().payload_bytes)
        };
        if is_http_task(&request.resource) {
            request.trace = self.http_traces.of(start.id);
        }
        match self.targets.is_own_call(&request.resource).then(|| OwnCall::new(&request)).flatten() {
            Some(own_call) => {
                let requester = self.task_requester(start, request.permissions.clone());
                outcome_of(caller.scope(self.answer_own_call(own_call, requester, depth)).await)
            }
            None => match (self.targets.call(request).await, event) {
                (Outcome::Returned(acceptance), Some(event)) => {
                    let errand = Errand::Event { traceparent: caller.traceparent };
                    match Box::pin(self.owe(errand, start, &event)).await {
                        Ok(()) => CallOutcome::Returned(acceptance),
                        Err(OperationError { code, message }) => CallOutcome::Failed(Failure::new(
                            code.as_deref().unwrap_or("Lambda.ServiceException"),
                            message,
                        )),
                    }
                }
                (outcome, _) => outcome_of(outcome),
            },
        }
    }
}

/// A child execution is stopped by a message, whether or not its start was recorded.
fn starts_job(call: &Call) -> bool {
    call.resource.pattern == Pattern::Job && !children::is_child_start(&call.resource)
}

pub(super) fn request_for(
    start: &Start,
    call: Call,
    permissions: Option<Permissions>,
    payload_bytes_max: usize,
) -> Request {
    Request {
        resource: call.resource,
        parameters: call.parameters,
        idempotency_key: call.key,
        role_arn: call.role_arn,
        permissions,
        execution_arn: start.execution_arn.clone(),
        machine_arn: start.machine_arn.clone(),
        trace: None,
        traceparent: None,
        payload_bytes_max,
    }
}

fn outcome_of(outcome: Outcome) -> CallOutcome {
    match outcome {
        Outcome::Returned(response) => CallOutcome::Returned(response),
        Outcome::Failed { error, cause } => CallOutcome::Failed(Failure { error: Some(error), cause }),
        Outcome::Unusable(reason) => CallOutcome::Unusable(reason),
    }
}
