//! `ecs:runTask`.

use stepwell_asl::Pattern;
use stepwell_json::Value;

use crate::Request;
use crate::aws::{CallError, Client};
use crate::outcome::Fault;
use crate::services::Optimized;
use crate::services::template::items;

/// A task that waits would wait for ever for an ECS task that was not placed.
pub async fn run_task(task: Optimized<'_>, client: &Client, request: &Request) -> Result<Value, CallError> {
    let response = task.call_with(client, request, request.parameters.value()).await?;
    match items(&response, "/Failures") {
        failures @ [_, ..] if task.pattern != Pattern::Response => {
            // Nothing would follow those of a `Count` that were placed, and a retry starts them again.
            _ = task.cancel(client, request, &response).await;
            Err(Fault::failed("AmazonECS.Unknown", Value::from(failures.to_vec()).to_string()).into())
        }
        _ => Ok(response),
    }
}

/// Splits the response to a call with a `Count`.
pub fn one_for_each_task(response: &Value) -> Vec<Value> {
    let alone = |task: &Value| Value::object([("Tasks", vec![task.clone()].into())]);
    items(response, "/Tasks").iter().map(alone).collect()
}

/// ECS has one status for a task that has stopped, however it ended. A container that never ran, or
/// whose host was lost, has no exit code.
pub fn has_succeeded(stopped: &Value) -> bool {
    let containers = items(stopped, "/Containers");
    stopped.get("StopCode").and_then(Value::as_str) != Some("TaskFailedToStart")
        && !containers.is_empty()
        && containers.iter().all(|container| container.get("ExitCode").and_then(Value::as_i64) == Some(0))
}
