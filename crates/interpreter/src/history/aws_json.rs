//! Events as AWS's API presents them.

use serde_json::{Map, Value, json};
use stepwell_asl::Target;
use stepwell_json::Payload;

use super::{Details, Event, Progress, StateType, Via, resource_type};
use crate::Failure;
use crate::fault::TIMEOUT;

/// The event type that is `$suffix` after the name of the matching variant.
macro_rules! prefixed {
    (state $state_type:expr, $suffix:literal) => {
        prefixed!($state_type, $suffix; StateType::Pass => "Pass", StateType::Task => "Task",
            StateType::Choice => "Choice", StateType::Wait => "Wait", StateType::Succeed => "Succeed",
            StateType::Fail => "Fail", StateType::Parallel => "Parallel", StateType::Map => "Map")
    };
    (task $via:expr, $suffix:literal) => {
        prefixed!($via, $suffix; Via::Activity => "Activity", Via::Function => "LambdaFunction", Via::Service(_) => "Task")
    };
    ($subject:expr, $suffix:literal; $($variant:pat => $prefix:literal),+) => {
        match $subject { $($variant => concat!($prefix, $suffix)),+ }
    };
}

macro_rules! with_progress {
    ($prefix:literal, $progress:expr) => {
        match $progress {
            Progress::Started => concat!($prefix, "Started"),
            Progress::Succeeded => concat!($prefix, "Succeeded"),
            Progress::Failed => concat!($prefix, "Failed"),
            Progress::Aborted => concat!($prefix, "Aborted"),
        }
    };
}

impl Event {
    /// Such as `TaskStateEntered`.
    pub fn type_name(&self) -> &'static str {
        match &self.details {
            Details::ExecutionStarted(_) => "ExecutionStarted",
            Details::ExecutionSucceeded(_) => "ExecutionSucceeded",
            Details::ExecutionFailed(_) => "ExecutionFailed",
            Details::ExecutionAborted(_) => "ExecutionAborted",
            Details::ExecutionTimedOut => "ExecutionTimedOut",
            Details::ExecutionRedriven { .. } => "ExecutionRedriven",
            Details::StateEntered { state_type, .. } => prefixed!(state state_type, "StateEntered"),
            Details::StateExited { state_type, .. } => prefixed!(state state_type, "StateExited"),
            Details::TaskScheduled { resource, .. } => prefixed!(task Via::of(resource), "Scheduled"),
            Details::TaskStarted { via, .. } => prefixed!(task via, "Started"),
            Details::TaskSubmitted(..) => "TaskSubmitted",
            Details::TaskSubmitFailed(..) => "TaskSubmitFailed",
            Details::TaskSucceeded(via, _) => prefixed!(task via, "Succeeded"),
            Details::TaskFailed(via, _) => prefixed!(task via, "Failed"),
            Details::TaskTimedOut(via) => prefixed!(task via, "TimedOut"),
            Details::TaskStateAborted => "TaskStateAborted",
            Details::WaitStateAborted => "WaitStateAborted",
            Details::ParallelState(progress) => with_progress!("ParallelState", progress),
            Details::MapState { progress, .. } => with_progress!("MapState", progress),
            Details::MapIteration { progress, .. } => with_progress!("MapIteration", progress),
            Details::MapRunStarted { .. } => "MapRunStarted",
            Details::MapRunSucceeded(_) => "MapRunSucceeded",
            Details::MapRunFailed(_) => "MapRunFailed",
            Details::MapRunAborted => "MapRunAborted",
            Details::MapRunRedriven { .. } => "MapRunRedriven",
            Details::EvaluationFailed { .. } => "EvaluationFailed",
        }
    }

    /// AWS's `HistoryEvent`, as it is on the wire.
    pub fn to_aws_json(&self, include_execution_data: bool) -> Value {
        let type_name = self.type_name();
        let mut event = json!({
            "timestamp": self.at as f64 / 1000.0,
            "type": type_name,
            "id": self.id,
            "previousEventId": self.previous_id,
        });
        let members = Members { members: Map::new(), include_execution_data };
        if let Some(details) = members.of(&self.details) {
            let key = match self.details {
                Details::StateEntered { .. } => "stateEnteredEventDetails".to_owned(),
                Details::StateExited { .. } => "stateExitedEventDetails".to_owned(),
                _ => format!("{}{}EventDetails", type_name[..1].to_lowercase(), &type_name[1..]),
            };
            event[key] = details.members.into();
        }
        event
    }
}

/// An event's `...EventDetails`.
struct Members {
    members: Map<String, Value>,
    include_execution_data: bool,
}

impl Members {
    fn of(self, details: &Details) -> Option<Self> {
        Some(match details {
            Details::ExecutionStarted(start) => self
                .data("input", &start.input)
                .with("roleArn", start.role_arn.as_str())
                .with("stateMachineAliasArn", start.alias_arn.as_deref())
                .with("stateMachineVersionArn", start.version_arn.as_deref()),
            Details::ExecutionSucceeded(output) => self.data("output", output),
            Details::ExecutionFailed(failure) | Details::ExecutionAborted(failure) => self.failure(failure),
            Details::ExecutionTimedOut => self.with("error", TIMEOUT),
            Details::ExecutionRedriven { count, note, corrected_state, .. } => {
                let members = note.as_deref().and_then(|note| serde_json::from_str(note).ok());
                let fix = members.map(|members| {
                    Self { members, ..self }.with("correctedState", corrected_state.as_deref()).members
                });
                self.with("redriveCount", *count).with("fix", fix)
            }
            Details::StateEntered { name, input, .. } => self.with("name", &**name).data("input", input),
            Details::StateExited { name, output, assigned, .. } => {
                let texts = assigned.iter().map(|(name, value)| (&**name, value.text()));
                let assigned = (!assigned.is_empty()).then(|| texts.collect::<Value>());
                self.with("name", &**name)
                    .data("output", output)
                    .detailed("assignedVariables", || assigned.into())
            }
            Details::TaskScheduled {
                start,
                resource,
                parameters,
                timeout_seconds,
                heartbeat_seconds,
                role_arn,
            } => {
                let members = match Via::of(resource) {
                    via @ Via::Service(_) => {
                        let parameters = self.include_execution_data.then(|| parameters.text());
                        self.via(&via).with("region", start.region.as_str()).with("parameters", parameters)
                    }
                    _ => self.with("resource", resource.arn.as_str()).data("input", parameters),
                };
                members
                    .with("timeoutInSeconds", *timeout_seconds)
                    .with("heartbeatInSeconds", *heartbeat_seconds)
                    .with("taskCredentials", role_arn.as_ref().map(|role_arn| json!({ "roleArn": role_arn })))
            }
            Details::TaskStarted { via: Via::Function, .. } => return None,
            Details::TaskStarted { via, worker_name } => {
                self.via(via).with("workerName", worker_name.as_deref())
            }
            Details::TaskSubmitted(via, output) | Details::TaskSucceeded(via, output) => {
                self.via(via).data("output", output)
            }
            Details::TaskFailed(via, failure) | Details::TaskSubmitFailed(via, failure) => {
                self.via(via).failure(failure)
            }
            Details::TaskTimedOut(via) => self.via(via).with("error", TIMEOUT),
            Details::TaskStateAborted | Details::WaitStateAborted | Details::ParallelState(_) => return None,
            Details::MapState { length, .. } => self.with("length", (*length)?),
            Details::MapIteration { name, index, .. } => self.with("name", &**name).with("index", *index),
            Details::MapRunStarted { arn } => self.with("mapRunArn", arn.as_str()),
            Details::MapRunSucceeded(_) | Details::MapRunAborted => return None,
            Details::MapRunFailed(failure) => self.failure(failure),
            Details::MapRunRedriven { arn, count } => {
                self.with("mapRunArn", arn.as_str()).with("redriveCount", *count)
            }
            Details::EvaluationFailed { failure, state, location } => {
                self.failure(failure).with("location", location.as_deref()).with("state", &**state)
            }
        })
    }

    /// Leaves out a member that is not set.
    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        let value = value.into();
        if !value.is_null() {
            self.members.insert(key.to_owned(), value);
        }
        self
    }

    fn data(self, key: &str, payload: &Payload) -> Self {
        self.detailed(key, || payload.text().into())
    }

    fn detailed(self, key: &str, value: impl FnOnce() -> Value) -> Self {
        match self.include_execution_data.then(value) {
            None | Some(Value::Null) => self,
            Some(value) => {
                self.with(key, value).with(&format!("{key}Details"), json!({ "truncated": false }))
            }
        }
    }

    fn failure(self, failure: &Failure) -> Self {
        self.with("error", failure.error.as_deref()).with("cause", failure.cause.as_deref())
    }

    fn via(self, via: &Via) -> Self {
        let Via::Service(resource) = via else { return self };
        let Target::Service { action, .. } = &resource.target else { return self };
        self.with("resourceType", resource_type(resource))
            .with("resource", format!("{action}{}", resource.pattern.suffix()))
    }
}
