//! How a call that no task waits for can fail.

use crate::aws::{CallError, OperationError};

/// Parts of the codes by which services say that they are busy, often with the status 400.
const THROTTLES: [&str; 3] = ["Throttl", "TooManyRequests", "LimitExceeded"];

#[derive(Clone, Debug)]
pub enum Setback {
    /// The target was not reached, or was busy.
    Undelivered(OperationError),
    /// The target took the call, and answered with an error.
    Refused(OperationError),
}

impl Setback {
    pub fn error(&self) -> &OperationError {
        let (Self::Undelivered(error) | Self::Refused(error)) = self;
        error
    }
}

impl From<CallError> for Setback {
    fn from(error: CallError) -> Self {
        let is_refusal = match &error {
            CallError::Service(error) => {
                let code = error.code.as_deref().unwrap_or_default();
                error.status < 500 && error.status != 429 && !THROTTLES.iter().any(|part| code.contains(part))
            }
            CallError::Invalid(_) | CallError::TooBig(_) => true,
            CallError::Client(_) | CallError::Task(_) => false,
        };
        if is_refusal { Self::Refused(error.into()) } else { Self::Undelivered(error.into()) }
    }
}
