//! The tower layers that a task's call passes through. [`Dispatcher::make_call`](super::dispatch) has their order.
//!
//! None times a call out: a task's timeout is a durable timer of its execution, and the call runs on past it.

use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::{BoxFuture, OptionFuture, ready};
use stepwell_access::{Access, Permissions};
use stepwell_integrations::{Outcome, Request};
use stepwell_interpreter::{Call, CallOutcome, Failure, SizeLimits, Start};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};
use tokio::time::Instant;
use tower::Service;

use crate::layer::like_inner;
use crate::roles::permissions_of;
use crate::{Result, Targets};

/// A call on its way out.
pub struct Outbound<'a> {
    pub start: &'a Start,
    pub call: &'a Call,
    /// From the call's lane. It was taken in the turn before the commit.
    pub permit: Option<OwnedSemaphorePermit>,
    /// Resolves if the task ends without the call.
    pub abandonment: Option<&'a mut oneshot::Receiver<()>>,
    /// Set by [`CheckRole`], unless the role is not limited.
    pub permissions: Option<Permissions>,
}

/// The call was abandoned, and there was no room to let it run on.
#[derive(Debug)]
pub struct Dropped;

pub type Sending<'a> = BoxFuture<'a, Result<CallOutcome, Dropped>>;

/// The rest of the stack.
pub trait Sender<'a>:
    Service<Outbound<'a>, Response = CallOutcome, Error = Dropped, Future = Sending<'a>>
{
}

impl<'a, S: Service<Outbound<'a>, Response = CallOutcome, Error = Dropped, Future = Sending<'a>>> Sender<'a>
    for S
{
}

/// Holds a call's permit until it ends. As on AWS, a call is not interrupted when its task ends without it.
pub struct Limit<'a, S> {
    /// Room for abandoned calls.
    pub stragglers: &'a Semaphore,
    /// Whether an abandoned call must run on even with no such room.
    pub must_finish: &'a (dyn Fn(&Call) -> bool + Sync),
    pub inner: S,
}

impl<'a, S: Sender<'a>> Service<Outbound<'a>> for Limit<'a, S> {
    like_inner!('a);

    fn call(&mut self, mut outbound: Outbound<'a>) -> Sending<'a> {
        let (permit, abandonment, call) =
            (outbound.permit.take(), outbound.abandonment.take(), outbound.call);
        let (stragglers, must_finish, mut sending) =
            (self.stragglers, self.must_finish, self.inner.call(outbound));
        Box::pin(async move {
            let _permit = permit;
            tokio::select! {
                biased;
                outcome = &mut sending => return outcome,
                Some(_) = OptionFuture::from(abandonment) => {}
            }
            let room = stragglers.try_acquire();
            if room.is_ok() || must_finish(call) { sending.await } else { Err(Dropped) }
        })
    }
}

pub struct Measure<'a, S> {
    /// Takes each call that ends, with whether it failed and how long it took.
    pub record: &'a (dyn Fn(&Call, bool, Duration) + Sync),
    pub inner: S,
}

impl<'a, S: Sender<'a>> Service<Outbound<'a>> for Measure<'a, S> {
    like_inner!('a);

    fn call(&mut self, outbound: Outbound<'a>) -> Sending<'a> {
        let (record, call, began_at) = (self.record, outbound.call, Instant::now());
        Box::pin(self.inner.call(outbound).inspect_ok(move |outcome| {
            let has_failed = matches!(outcome, CallOutcome::Failed(_) | CallOutcome::Unusable(_));
            record(call, has_failed, began_at.elapsed());
        }))
    }
}

/// Answers a call that the execution's test case mocks.
pub struct Mock<'a, S> {
    pub targets: &'a dyn Targets,
    pub payload_bytes_max: usize,
    pub inner: S,
}

impl<'a, S: Sender<'a>> Service<Outbound<'a>> for Mock<'a, S> {
    like_inner!('a);

    fn call(&mut self, outbound: Outbound<'a>) -> Sending<'a> {
        match self.targets.mocked(outbound.start, outbound.call, self.payload_bytes_max) {
            Some(Outcome::Returned(result)) => Box::pin(ready(Ok(CallOutcome::Completed(result)))),
            Some(failure) => Box::pin(ready(Ok(outcome_of(failure)))),
            None => self.inner.call(outbound),
        }
    }
}

/// Fails a call whose role has no table or may not be assumed, and gives any other its role's permissions.
pub struct CheckRole<'a, S> {
    pub access: &'a Arc<Access>,
    pub inner: S,
}

impl<'a, S: Sender<'a>> Service<Outbound<'a>> for CheckRole<'a, S> {
    like_inner!('a);

    fn call(&mut self, outbound: Outbound<'a>) -> Sending<'a> {
        match permissions_of(self.access, outbound.start, outbound.call) {
            Ok(permissions) => self.inner.call(Outbound { permissions, ..outbound }),
            Err(denial) => Box::pin(ready(Ok(CallOutcome::Failed(denial)))),
        }
    }
}

pub(super) fn outcome_of(outcome: Outcome) -> CallOutcome {
    match outcome {
        Outcome::Returned(response) => CallOutcome::Returned(response),
        Outcome::Failed { error, cause } => CallOutcome::Failed(Failure { error: Some(error), cause }),
        Outcome::Unusable(reason) => CallOutcome::Unusable(reason),
    }
}

pub(super) fn request_for(
    start: &Start,
    call: Call,
    permissions: Option<Permissions>,
    limits: SizeLimits,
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
        payload_bytes_max: limits.payload_bytes,
    }
}
