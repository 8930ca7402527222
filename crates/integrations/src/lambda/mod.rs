//! Lambda tasks, as a function's own ARN, as `lambda:invoke` and as `aws-sdk:lambda:invoke`.

mod event;
mod invocation;
mod reply;

use std::sync::Arc;

pub use invocation::{Invocation, InvocationType, function_name};
pub use reply::{FUNCTION_ERROR_HEADER, FunctionOutput, Reply, without_envelope};

use crate::outcome::Fault;

/// The longest that Lambda lets a function run.
pub const TIMEOUT_SECONDS_MAX: u32 = 15 * 60;

pub fn client_error(cause: impl Into<String>) -> Fault {
    Fault::client("Lambda", cause)
}

pub fn lane(function_name: &str) -> Arc<str> {
    format!("lambda:{function_name}").into()
}
