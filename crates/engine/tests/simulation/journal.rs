//! What the clients and the targets saw, which is all that the checker knows besides the operations.

use std::collections::BTreeMap;

use serde_json::Value;
use stepwell_engine::ErrorKind;
use stepwell_proto::Timestamp;
use uuid::Uuid;

use crate::machines::Machine;

/// Names one attempt of one task, from values of the context object that the task is sent.
pub type Label = String;

#[derive(Default)]
pub struct Journal {
    pub jobs: Vec<Job>,
    pub calls: BTreeMap<Label, Vec<Call>>,
    pub answers: BTreeMap<Label, Vec<Answer>>,
    /// The key of each event that a function took, and of each cancellation of a job.
    pub owed_calls: BTreeMap<Label, Vec<Uuid>>,
    /// Refusals that no client should ever get.
    pub surprises: Vec<String>,
}

/// An execution that a client started, with what it then did to it.
pub struct Job {
    pub machine: Machine,
    pub name: String,
    pub start: Reply<Option<Timestamp>>,
    pub stop: Option<Reply<Option<Timestamp>>>,
    pub redrive: Option<Reply<Option<Timestamp>>>,
}

/// A task's arrival at a function, a queue or an activity worker.
#[derive(Debug)]
pub struct Call {
    /// Only where the target is idempotent.
    pub key: Option<Uuid>,
    pub is_express: bool,
    /// `None` where the result is to come by callback, or never.
    pub result: Option<TaskResult>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskResult {
    Output(String),
    Error(String),
}

#[derive(Debug)]
pub struct Answer {
    /// `None` for a heartbeat.
    pub result: Option<TaskResult>,
    pub reply: Reply<()>,
}

/// The first definite reply to a request, which was sent until it got one.
#[derive(Clone, Debug)]
pub struct Reply<T> {
    pub outcome: Result<T, ErrorKind>,
    /// An earlier sending may have taken effect, or may yet.
    pub was_in_doubt: bool,
    /// Of the last sending.
    pub sent_at: i64,
    pub received_at: i64,
}

/// The `attempt` member of a task's parameters or a child's input, at any depth.
pub fn label_in(text: &str) -> Label {
    member(&serde_json::from_str(text).unwrap(), "attempt").unwrap_or_else(|| panic!("no label in {text}"))
}

pub fn member(value: &Value, name: &str) -> Option<String> {
    let own = value.get(name).and_then(Value::as_str).map(String::from);
    own.or_else(|| value.as_object()?.values().find_map(|inner| member(inner, name)))
}
