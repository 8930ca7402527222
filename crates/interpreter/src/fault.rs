//! Errors inside a workflow, and which `ErrorEquals` entries they match.

use minicbor::{Decode, Encode};

use crate::Failure;
use crate::stored::Table;

pub const DATA_LIMIT_EXCEEDED: &str = "States.DataLimitExceeded";
pub const ITEM_READER_FAILED: &str = "States.ItemReaderFailed";
pub const RESULT_WRITER_FAILED: &str = "States.ResultWriterFailed";
pub const RUNTIME: &str = "States.Runtime";
pub const TIMEOUT: &str = "States.Timeout";

#[derive(Clone, Debug, Encode, Decode)]
#[cbor(context_bound = "AsMut<Table>")]
pub struct Fault {
    #[n(0)]
    pub origin: Origin,
    #[n(1)]
    pub failure: Failure,
}

/// It stays with the error on its way out of a Parallel or a Map.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Origin {
    /// A task's own failure or timeout.
    #[n(0)]
    Task,
    #[n(1)]
    MissedHeartbeat,
    /// A Fail state, or a state that could not process its data.
    #[n(2)]
    State,
    /// A state's input or output is too large. Unless that state names the error itself, it is fatal.
    #[n(3)]
    DataLimit,
    /// Ends the execution at once, from any depth.
    #[n(4)]
    Fatal,
}

impl Fault {
    pub fn new(origin: Origin, error: &str, cause: impl Into<String>) -> Self {
        Self { origin, failure: Failure::new(error, cause) }
    }

    pub fn runtime(cause: impl Into<String>) -> Self {
        Self::new(Origin::Fatal, RUNTIME, cause)
    }

    pub fn result_too_large(origin: Origin, source: &str) -> Self {
        let cause = format!(
            "The state/task '{source}' returned a result with a size exceeding the maximum number of bytes service limit."
        );
        Self::new(origin, DATA_LIMIT_EXCEEDED, cause)
    }

    pub fn threshold_exceeded() -> Self {
        let cause = "The specified tolerated failure threshold was exceeded";
        Self::new(Origin::State, "States.ExceedToleratedFailureThreshold", cause)
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.failure.error.as_deref() == Some(name)
    }

    pub fn matches(&self, error_equals: &[String]) -> bool {
        error_equals.iter().any(|name| match (name.as_str(), self.origin) {
            (_, Origin::Fatal) => false,
            (name, _) if self.is_named(name) => true,
            ("States.ALL", origin) => origin != Origin::DataLimit,
            ("States.TaskFailed", Origin::Task) => !self.is_named(TIMEOUT),
            ("States.HeartbeatTimeout", Origin::MissedHeartbeat) => true,
            _ => false,
        })
    }
}
