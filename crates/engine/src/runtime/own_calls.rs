//! `aws-sdk:sfn:` tasks, answered by the engine's own operations.

use futures_util::future::BoxFuture;
use serde::Serialize;
use stepwell_asl::Target;
use stepwell_integrations::{NOT_PERMITTED, Outcome, OwnCall, Route};
use stepwell_interpreter::Call;
use stepwell_json::Value;

use crate::authorization::Requester;
use crate::{ApiError, Engine, ErrorKind};

/// Ends a machine that calls itself for ever.
const DEPTH_MAX: usize = 1000;

/// No longer ARN names anything.
const ARN_BYTES_MAX: usize = 256;

tokio::task_local! {
    static DEPTH: usize;
}

/// How many tasks on this node wait, one for the next, for the operation in progress.
pub(crate) fn depth() -> usize {
    DEPTH.try_with(|depth| *depth).unwrap_or(0)
}

impl Engine {
    /// A call that waits for other work holds its permit meanwhile, so it must not share a lane with that
    /// work. It gets one for what it waits on, at its depth. Deeper lanes are narrower, which keeps
    /// recursion from multiplying the executions in memory.
    pub(super) fn route_of_waiter(&self, call: &Call, depth: usize) -> Option<Route> {
        let Target::Service { service, action, sdk: true } = &call.resource.target else { return None };
        let member = match (service.as_str(), action.as_str()) {
            ("sfn", "startSyncExecution") => "StateMachineArn",
            ("sfn", "getActivityTask") => "ActivityArn",
            ("sfn", "testState") => "RoleArn",
            _ => return None,
        };
        let arn = call.parameters.value().get(member).and_then(Value::as_str);
        let arn = arn.filter(|arn| arn.len() <= ARN_BYTES_MAX).unwrap_or_default();
        Some(Route {
            lane: format!("sfn:{action}:{depth}:{arn}").into(),
            concurrency: Some(self.config.call_concurrency.div_ceil(depth + 1)),
            idempotent: false,
        })
    }

    /// Boxed, because an operation may lead back to making calls. `depth` is that of the task's execution.
    pub(super) fn answer_own_call<'a>(
        &'a self,
        call: OwnCall<'a>,
        requester: Requester,
        depth: usize,
    ) -> BoxFuture<'a, Outcome> {
        Box::pin(call.perform(move |operation, body| async move {
            let target = format!("AWSStepFunctions.{operation}");
            let answer = if depth < DEPTH_MAX {
                DEPTH.scope(depth + 1, perform(self, &requester, &target, &body)).await
            } else {
                Err(ApiError::validation(format!("Synchronous executions are nested {DEPTH_MAX} deep")))
            };
            answer.map_err(|error| match error.kind {
                ErrorKind::AccessDeniedException => (NOT_PERMITTED.to_owned(), error.message),
                kind => (kind.to_string(), error.message),
            })
        }))
    }
}

macro_rules! define_perform {
    ($($target:literal => $method:ident($request:ty) -> $response:ty;)*) => {
        async fn perform(engine: &Engine, requester: &Requester, target: &str, body: &str) -> Result<Value, ApiError> {
            let invalid = |error: serde_json::Error| ApiError::validation(error.to_string());
            match target {
                $($target => {
                    let request: $request = serde_json::from_str(body).map_err(invalid)?;
                    written(&Box::pin(engine.perform(requester, $target, request, |request| engine.$method(request))).await?)
                })*
                _ => Err(ApiError::new(ErrorKind::UnknownOperationException, format!("Unknown operation: '{target}'"))),
            }
        }
    };
}

stepwell_proto::with_operations!(define_perform);

fn written(response: &impl Serialize) -> Result<Value, ApiError> {
    let value = serde_json::to_value(response);
    value.map(Value::from).map_err(|error| ApiError::new(ErrorKind::InternalFailure, error.to_string()))
}
