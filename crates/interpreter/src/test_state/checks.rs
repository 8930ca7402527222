//! Whether a request's mock, context and configuration suit the state under test.

use stepwell_asl::{Machine, Pattern, State, StateKind, Target};
use stepwell_json::{Object, Payload, Value, parse};

use super::{Mock, Probe, Refusal, Report, Test};
use crate::Start;
use crate::fault::{Fault, Origin};

pub fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::Validation(message.into())
}

pub fn probe(
    machine: &Machine,
    state: &State,
    start: &Start,
    test: Test,
    shown_bytes_max: usize,
) -> Result<Probe, Refusal> {
    let mock = match test.mock {
        _ if test.mock.is_some() && !can_be_mocked(state) => {
            return Err(invalid(format!(
                "State type '{}' is not supported when a mock is specified",
                state.kind.name()
            )));
        }
        Some(Mock::Result(text)) => Some(Ok(mocked_result(state, text)?)),
        Some(Mock::Error(failure)) => {
            let origin = error_origin(machine, test.error_caused_by_state.as_deref())?;
            let is_fatal = failure.error.as_deref() == Some("States.Runtime");
            Some(Err(Fault { origin: if is_fatal { Origin::Fatal } else { origin }, failure }))
        }
        None if test.context.is_some() => {
            return Err(invalid("A Context object can be provided only with a mock"));
        }
        None if test.map_iteration_failure_count.is_some() => {
            return Err(invalid(
                "TestState does not support MapIterationFailureCount when a mock is not specified.",
            ));
        }
        None => runs_unmocked(state, start).map(|()| None)?,
    };
    let iteration_failures = test.map_iteration_failure_count.unwrap_or(0);
    if let Some(Ok(result)) = &mock
        && result.value().as_array().is_some_and(|results| iteration_failures as usize > results.len())
    {
        return Err(invalid(
            "Map iteration failure count must be less than or equal to the number of Map iterations",
        ));
    }
    let context = test.context.map(|text| {
        context(state, &text).map_err(|reason| invalid(format!("Invalid Context object provided: {reason}")))
    });
    let variables =
        test.variables.map(|text| object(&text).ok_or_else(|| invalid("Variables must be a JSON object")));
    Ok(Probe {
        shown_bytes_max,
        state: state.id,
        context: context.transpose()?,
        variables: variables.transpose()?.unwrap_or_default(),
        retries_made: test.retrier_retry_count,
        iteration_failures,
        items_read: test.items_read,
        mock,
        noted: Report::default(),
    })
}

fn can_be_mocked(state: &State) -> bool {
    matches!(state.kind, StateKind::Task(_) | StateKind::Parallel { .. } | StateKind::Map(_))
}

fn runs_unmocked(state: &State, start: &Start) -> Result<(), Refusal> {
    let unsupported =
        |what: &str| Err(Refusal::InvalidDefinition(format!("TestState API does not support {what}")));
    match &state.kind {
        StateKind::Parallel { .. } | StateKind::Map(_) => unsupported(
            "Map or Parallel states. Supported state types include: [Task, Wait, Pass, Succeed, Fail, Choice]",
        ),
        StateKind::Task(task) if matches!(task.resource.target, Target::Activity { .. }) => {
            unsupported("Activities without a mock")
        }
        StateKind::Task(task) if task.resource.pattern != Pattern::Response => {
            unsupported("the '.sync' or '.waitForTaskToken' service integration patterns without a mock")
        }
        StateKind::Task(_) if start.role_arn.is_empty() => {
            Err(invalid("RoleArn must be specified when testing a Task state"))
        }
        _ => Ok(()),
    }
}

fn mocked_result(state: &State, text: String) -> Result<Payload, Refusal> {
    let result = Payload::parse(text).map_err(|_| invalid("Mocked result must be valid JSON"))?;
    let exports = matches!(&state.kind, StateKind::Map(map) if map.distributed.as_ref()
        .and_then(|map| map.result_writer.as_ref()).is_some_and(|writer| writer.export.is_some()));
    match (&state.kind, result.value()) {
        (_, Value::Object(_)) if exports => Ok(result),
        _ if exports => Err(invalid("Mocked result must be a JSON object.")),
        (StateKind::Parallel { branches }, Value::Array(results)) if results.len() != branches.len() => Err(
            invalid("Mocked result must contain the same number of items as number of Parallel branches."),
        ),
        (StateKind::Task(_), _) | (_, Value::Array(_)) => Ok(result),
        _ => Err(invalid("Mocked result must be an array.")),
    }
}

/// `States.TaskFailed` matches a Parallel's or a Map's error only if a Task inside it failed.
fn error_origin(machine: &Machine, caused_by: Option<&str>) -> Result<Origin, Refusal> {
    let Some(name) = caused_by else { return Ok(Origin::Task) };
    match machine.find(name).map(|state| &state.kind) {
        Some(StateKind::Task(_)) => Ok(Origin::Task),
        Some(_) => Ok(Origin::State),
        None => {
            Err(invalid(format!("errorCausedByState names '{name}', which is not a state in the definition")))
        }
    }
}

fn object(text: &str) -> Option<Object> {
    parse(text).ok()?.as_object().cloned()
}

fn context(state: &State, text: &str) -> Result<Object, String> {
    let context = object(text).ok_or("it must be a JSON object")?;
    let has_token =
        matches!(&state.kind, StateKind::Task(task) if task.resource.pattern != Pattern::Response);
    for (section, members) in &context {
        let fields: &[&str] = match &**section {
            "Execution" => &["Id", "Input", "Name", "RoleArn", "StartTime", "RedriveCount", "RedriveTime"],
            "State" => &["EnteredTime", "Name", "RetryCount"],
            "StateMachine" => &["Id", "Name"],
            "Task" if has_token => &["Token"],
            "Task" => {
                return Err(
                    "Context object contains 'Task' when state is not a Task state with a '.sync' or \
                    '.waitForTaskToken' service integration pattern"
                        .to_owned(),
                );
            }
            "Map" => return Err("'Map' field is not supported when mocking a Context object".to_owned()),
            _ => return Err(format!("Field '{section}' is not allowed")),
        };
        for (field, value) in members.as_object().ok_or_else(|| format!("{section} must be an object"))? {
            let expected = match &**field {
                field if !fields.contains(&field) => return Err(format!("Field '{field}' is not allowed")),
                "Input" => None,
                "RedriveCount" | "RetryCount" => value.as_i64().is_none().then_some("an integer"),
                _ => value.as_str().is_none().then_some("a string"),
            };
            if let Some(expected) = expected {
                return Err(format!("{section}.{field} must be {expected}"));
            }
        }
    }
    Ok(context)
}
