//! Nested workflows: `states:startExecution`, answered inside Stepwell.
//!
//! A child's id is its parent's attempt key, so a start that is sent again finds the child it made.
//! The child's end and the parent's order to stop travel as messages, committed with the sender's turn.

use futures_util::future::BoxFuture;
use stepwell_asl::{Pattern, Resource, Target};
use stepwell_integrations::NOT_PERMITTED;
use stepwell_interpreter::map_run::DATA_LIMIT_EXCEEDED;
use stepwell_interpreter::{
    Call, CallOutcome, Effect, Failure, Parent, ParentWaits, SizeLimits, Standing, Start, Status, Stimulus,
};
use stepwell_json::{Object, Payload, Value};
use stepwell_proto::proto::StartExecutionRequest;
use stepwell_store::Message;

use super::requests::Envelope;
use crate::authorization::Requester;
use crate::{ApiError, Engine, ErrorKind};

pub fn is_child_start(resource: &Resource) -> bool {
    matches!(&resource.target, Target::Service { service, action, sdk: false } if service == "states" && action == "startExecution")
}

fn waiting(resource: &Resource) -> ParentWaits {
    match resource.pattern {
        Pattern::Job => ParentWaits::Text,
        Pattern::ParsedJob => ParentWaits::Parsed,
        Pattern::Response | Pattern::Callback => ParentWaits::No,
    }
}

impl Engine {
    /// Boxed, because a child's start leads back to making calls.
    pub(super) fn call_child<'a>(
        &'a self,
        start: &'a Start,
        call: &'a Call,
        requester: Requester,
    ) -> BoxFuture<'a, CallOutcome> {
        Box::pin(async move {
            let request = match read_parameters(call) {
                Ok(request) => request,
                Err(problem) => return CallOutcome::Unusable(problem),
            };
            let parent =
                Parent { execution: start.id, attempt: call.attempt, pattern: waiting(&call.resource) };
            let mut failures = 0;
            // This node's own troubles are not the task's: the start is safe to repeat.
            let started = loop {
                let started = async {
                    let mut pass = self.admit(&requester, "StartExecution", &request).await?;
                    let child = self.start_child(request.clone(), call.key, parent).await;
                    pass.close(child.as_ref().map(|child| Some(child.execution_arn.as_str())));
                    child
                };
                match started.await {
                    Err(error)
                        if matches!(
                            error.kind,
                            ErrorKind::ServiceUnavailable | ErrorKind::ThrottlingException
                        ) =>
                    {
                        self.entropy.back_off(failures).await;
                        failures += 1;
                    }
                    started => break started,
                }
            };
            match started {
                Ok(child) => CallOutcome::Returned(self.start_response(&child)),
                Err(error) => CallOutcome::Failed(self.start_failure(&error)),
            }
        })
    }

    fn start_response(&self, child: &Start) -> Payload {
        let mut response = Object::from_iter([("ExecutionArn".into(), child.execution_arn.as_str().into())]);
        let body_bytes =
            child.execution_arn.len() + r#"{"executionArn":"","startDate":1.000000000000E9}"#.len();
        response.extend(stepwell_integrations::local_metadata(
            self.entropy.uuid(),
            body_bytes,
            self.clock.now(),
        ));
        response.insert("StartDate".into(), child.started_at.into());
        Payload::restore(Value::from(response).to_string())
    }

    fn start_failure(&self, ApiError { kind, message, .. }: &ApiError) -> Failure {
        if *kind == ErrorKind::AccessDeniedException {
            return Failure::new(NOT_PERMITTED, message);
        }
        let code = kind.to_string();
        Failure::new(
            format!("StepFunctions.{}Exception", code.trim_end_matches("Exception")),
            format!(
                "{message} (Service: AWSStepFunctions; Status Code: 400; Error Code: {code}; Request ID: {}; Proxy: null)",
                self.entropy.uuid()
            ),
        )
    }

    /// Stops a child that its parent no longer waits for.
    pub(super) fn stop_message(&self, effect: &Effect) -> Option<Message> {
        let Effect::Abandon { key, resource, .. } = effect else { return None };
        (is_child_start(resource) && waiting(resource) != ParentWaits::No).then(|| {
            let cause = "The Task state that started this execution was aborted or timed out".to_owned();
            let stimulus = Stimulus::Stop(Failure { error: None, cause: Some(cause) });
            self.message(*key, &Envelope { stimulus, redrive_count: Some(0), wants_verdict: false })
        })
    }

    /// Tells a waiting parent that its child has closed.
    pub(super) fn end_message(&self, child: &Start, standing: &Standing) -> Option<Message> {
        let parent = child.waiting_parent()?;
        let description = describe(child, standing, parent.pattern, self.limits());
        let result = match standing.status {
            // The interpreter applies the limit on a result's size, but takes its depth on trust.
            Status::Succeeded => Payload::from_value(description, usize::MAX).map_err(|limit| {
                let arn = &child.execution_arn;
                Failure::new(
                    DATA_LIMIT_EXCEEDED,
                    format!("The result of {arn} cannot be passed on: {limit}."),
                )
            }),
            _ => Err(Failure::new("States.TaskFailed", description.to_string())),
        };
        let stimulus = Stimulus::JobEnded { attempt: parent.attempt, result };
        Some(
            self.message(parent.execution, &Envelope { stimulus, redrive_count: None, wants_verdict: false }),
        )
    }
}

fn read_parameters(call: &Call) -> Result<StartExecutionRequest, String> {
    let parameter = |name| call.parameters.value().get(name).filter(|value| !value.is_null());
    let text = |name| match parameter(name) {
        None => Ok(None),
        Some(Value::String(text)) => Ok(Some(text.to_string())),
        Some(_) => Err(format!("The value for the field '{name}' must be a STRING")),
    };
    Ok(StartExecutionRequest {
        state_machine_arn: text("StateMachineArn")?
            .ok_or("The field 'StateMachineArn' is required but was missing")?,
        name: Some(text("Name")?.unwrap_or_else(|| call.key.to_string())),
        input: parameter("Input")
            .map(|input| input.as_str().map_or_else(|| input.to_string(), str::to_owned)),
        trace_header: text("TraceHeader")?,
    })
}

/// DescribeExecution's reply, as the integration spells it.
fn describe(child: &Start, standing: &Standing, pattern: ParentWaits, limits: SizeLimits) -> Value {
    let data = |payload: &Payload| match pattern {
        ParentWaits::Parsed if standing.status == Status::Succeeded => payload.value().clone(),
        _ => payload.text().into(),
    };
    let included = || Value::object([("Included", true.into())]);
    let text = |text: &Option<String>| text.as_deref().map(Value::from);
    let refusal = standing.redrive_refusal(child, standing.stopped_at.unwrap_or(child.started_at), limits);
    let members = [
        ("Cause", text(&standing.failure.cause)),
        ("Error", text(&standing.failure.error)),
        ("ExecutionArn", Some(child.execution_arn.as_str().into())),
        ("Input", Some(data(&child.input))),
        ("InputDetails", Some(included())),
        ("Name", Some(child.name.as_str().into())),
        ("Output", standing.output.as_ref().map(data)),
        ("OutputDetails", standing.output.as_ref().map(|_| included())),
        ("RedriveCount", Some(i64::from(standing.redrive_count).into())),
        ("RedriveStatus", Some(if refusal.is_some() { "NOT_REDRIVABLE" } else { "REDRIVABLE" }.into())),
        ("RedriveStatusReason", refusal.map(Value::from)),
        ("StartDate", Some(child.started_at.into())),
        ("StateMachineAliasArn", text(&child.alias_arn)),
        ("StateMachineArn", Some(child.machine_arn.as_str().into())),
        ("StateMachineVersionArn", text(&child.version_arn)),
        ("Status", Some(standing.status.name().into())),
        ("StopDate", standing.stopped_at.map(Value::from)),
    ];
    Value::object(members.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
