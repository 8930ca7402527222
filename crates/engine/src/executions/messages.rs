//! The messages that executions get and send. Each is committed with its sender's turn.

use serde::{Deserialize, Serialize};
use stepwell_interpreter::map_run::DATA_LIMIT_EXCEEDED;
use stepwell_interpreter::{Effect, Failure, ParentWaits, SizeLimits, Standing, Start, Status, Stimulus};
use stepwell_json::{Payload, Value};
use stepwell_map_run::Child;
use stepwell_runtime::{Writes, message};
use stepwell_store::Message;
use uuid::Uuid;

use crate::calls::{TaskKind, parent_waits};
use crate::rosters::report_ends;

/// The stored form of a message to an execution.
#[derive(Serialize, Deserialize)]
pub struct ExecutionMessage {
    pub stimulus: Stimulus,
    /// If set, the message is void once the execution has been redriven more often than this.
    pub redrive_count: Option<u32>,
    pub wants_verdict: bool,
}

pub fn tell(execution: Uuid, stimulus: Stimulus, redrive_count: Option<u32>) -> Message {
    message(execution, &ExecutionMessage { stimulus, redrive_count, wants_verdict: false })
}

/// Tells whoever waits for an execution that it has closed: its parent, or its Map Run.
pub fn report_end(writes: &mut Writes, start: &Start, standing: &Standing, limits: SizeLimits) {
    writes.sent.extend(end_message(start, standing, limits));
    if let Some((membership, child)) = start.membership.as_ref().zip(Child::ended(start, standing)) {
        report_ends(writes, membership.run, &[child], false);
    }
}

/// Stops a child that its parent no longer waits for.
pub fn stop_message(effect: &Effect) -> Option<Message> {
    let Effect::Abandon { key, resource, .. } = effect else { return None };
    (TaskKind::of(resource) == TaskKind::Child && parent_waits(resource) != ParentWaits::No).then(|| {
        let cause = "The Task state that started this execution was aborted or timed out".to_owned();
        tell(*key, Stimulus::Stop(Failure { error: None, cause: Some(cause) }), Some(0))
    })
}

/// Tells a waiting parent that its child has closed.
pub fn end_message(child: &Start, standing: &Standing, limits: SizeLimits) -> Option<Message> {
    let parent = child.waiting_parent()?;
    let description = describe(child, standing, parent.pattern, limits);
    let result = match standing.status {
        // The interpreter applies the limit on a result's size, but takes its depth on trust.
        Status::Succeeded => Payload::from_value(description, usize::MAX).map_err(|limit| {
            let arn = &child.execution_arn;
            Failure::new(DATA_LIMIT_EXCEEDED, format!("The result of {arn} cannot be passed on: {limit}."))
        }),
        _ => Err(Failure::new("States.TaskFailed", description.to_string())),
    };
    Some(tell(parent.execution, Stimulus::JobEnded { attempt: parent.attempt, result }, None))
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
