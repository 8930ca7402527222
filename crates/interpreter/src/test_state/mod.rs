//! TestState: an execution that runs one state once, and notes what happens to its data.
//!
//! [`prepare`] gives an [`Execution`] to be run like any other, and [`report`] reads it once closed.

mod checks;
mod probe;

use std::collections::BTreeMap;
use std::sync::Arc;

use stepwell_asl::Machine;
use stepwell_json::Payload;

pub(crate) use self::probe::Probe;
use crate::map_run::Item;
use crate::state::{ROOT, Variable};
use crate::{Execution, Failure, Start};

/// What the context object calls the state under test, and the name of one that is given alone.
pub const STATE_NAME: &str = "StateName";

/// The members of a TestState request that bear on the run. Texts are as the caller sent them.
#[derive(Debug, Default)]
pub struct Test {
    pub state_name: String,
    pub mock: Option<Mock>,
    pub context: Option<String>,
    pub variables: Option<String>,
    pub retrier_retry_count: u32,
    pub error_caused_by_state: Option<String>,
    pub map_iteration_failure_count: Option<u32>,
    /// What the state's `ItemReader` makes of `mapItemReaderData`.
    pub items_read: Vec<Item>,
}

#[derive(Debug)]
pub enum Mock {
    Result(String),
    Error(Failure),
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Validation(String),
    #[error("{0}")]
    InvalidDefinition(String),
}

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub status: TestStatus,
    pub output: Option<Payload>,
    pub failure: Failure,
    pub next_state: Option<String>,
    pub inspection: Inspection,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TestStatus {
    #[default]
    Succeeded,
    Failed,
    Retriable,
    CaughtError,
}

#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// JSON texts.
    pub data: BTreeMap<Checkpoint, String>,
    pub retry_index: Option<usize>,
    pub retry_backoff_seconds: Option<u32>,
    pub catch_index: Option<usize>,
    pub max_concurrency: Option<u64>,
    pub tolerated_failure_count: Option<u64>,
    pub tolerated_failure_percentage: Option<f64>,
}

/// A point in a state's processing at which its data can be inspected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checkpoint {
    Input,
    AfterInputPath,
    AfterParameters,
    AfterArguments,
    AfterItemsPath,
    AfterItemSelector,
    AfterItemBatcher,
    Result,
    AfterResultSelector,
    AfterResultPath,
    /// Those that were given, with what the state assigned.
    Variables,
}

/// `start` is that of a synchronous Express execution. Its `role_arn` is empty if there is none.
pub fn prepare(
    machine: Arc<Machine>,
    start: Arc<Start>,
    test: Test,
    payload_bytes_max: usize,
) -> Result<Execution, Refusal> {
    let state =
        machine.find(&test.state_name).ok_or_else(|| checks::invalid("State not found in definition"))?;
    let probe = checks::probe(&machine, state, &start, test, (2 * payload_bytes_max).max(4 << 20))?;
    let mut execution = Execution::starting_at(state.id, Arc::clone(&machine), start);
    for (name, value) in probe.variables.clone() {
        let value = Payload::from_value(value, payload_bytes_max)
            .map_err(|limit| checks::invalid(format!("Invalid variable '{name}': {limit}")))?;
        execution.variables.assign(Variable { frame: ROOT, name, value }, || execution.ledger.new_key());
    }
    execution.probe = Some(Box::new(probe));
    Ok(execution)
}

/// `None` unless the execution came from [`prepare`].
pub fn report(execution: &Execution) -> Option<Report> {
    Some(execution.probe.as_ref()?.report(execution))
}
