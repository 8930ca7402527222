use std::sync::Arc;

use stepwell_json::{AWS_PAYLOAD_BYTES_MAX, Value, to_text};

/// Leaves room for the sentence around a value within AWS's 32,768 characters of cause.
const QUOTED_BYTES_MAX: usize = 30_000;

/// Why a query failed. It displays as the cause that follows AWS's "An error occurred while
/// executing the state ..." sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct QueryError {
    pub kind: QueryErrorKind,
    pub cause: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum QueryErrorKind {
    Runtime,
    /// A `ResultPath` or an `ItemsPath` does not fit the data. AWS puts no sentence before this cause.
    ReferencePathConflict,
    /// The query would take too much work, or build too large a value.
    DataLimitExceeded,
    /// A JSONata failure in the field at `location`, such as `Output/result`.
    Evaluation {
        location: Arc<str>,
    },
}

impl QueryError {
    pub fn runtime(cause: impl Into<String>) -> Self {
        Self { kind: QueryErrorKind::Runtime, cause: cause.into() }
    }

    pub fn evaluation(location: impl Into<Arc<str>>, cause: impl Into<String>) -> Self {
        Self { kind: QueryErrorKind::Evaluation { location: location.into() }, cause: cause.into() }
    }

    pub(super) fn conflict(cause: String) -> Self {
        Self { kind: QueryErrorKind::ReferencePathConflict, cause }
    }

    pub(super) fn too_large(cause: impl Into<String>) -> Self {
        Self { kind: QueryErrorKind::DataLimitExceeded, cause: cause.into() }
    }

    /// The error's name in the States Language.
    pub fn name(&self) -> &'static str {
        match self.kind {
            QueryErrorKind::Runtime => "States.Runtime",
            QueryErrorKind::ReferencePathConflict => "States.ReferencePathConflict",
            QueryErrorKind::DataLimitExceeded => "States.DataLimitExceeded",
            QueryErrorKind::Evaluation { .. } => "States.QueryEvaluationError",
        }
    }
}

/// A value as a cause shows it.
pub(super) fn quote(value: &Value) -> String {
    let mut text = to_text(value, AWS_PAYLOAD_BYTES_MAX).unwrap_or_else(|too_big| format!("({too_big})"));
    if text.len() > QUOTED_BYTES_MAX {
        text.truncate(text.floor_char_boundary(QUOTED_BYTES_MAX));
        text.push_str("...");
    }
    text
}

pub(super) fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
