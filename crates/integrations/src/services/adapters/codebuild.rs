//! `codebuild:batchDeleteBuilds` and `codebuild:deleteBuildBatch`.

use std::time::Duration;

use stepwell_json::Value;

use crate::Request;
use crate::aws::{CallError, Client};
use crate::services::Optimized;
use crate::services::template::{items, merge};

const PAUSES_SECONDS: [u64; 5] = [1, 2, 4, 8, 15];

/// A build that was just stopped cannot be deleted yet. As on AWS, the task asks again for what CodeBuild
/// says that it has kept.
pub async fn delete(task: Optimized<'_>, client: &Client, request: &Request) -> Result<Value, CallError> {
    let (mut parameters, mut deleted) = (request.parameters.value().clone(), Vec::new());
    let mut pauses = PAUSES_SECONDS.into_iter();
    loop {
        let response = task.call_with(client, request, &parameters).await?;
        deleted.extend_from_slice(items(&response, "/BuildsDeleted"));
        let kept = items(&response, "/BuildsNotDeleted");
        let Some(pause) = pauses.next().filter(|_| kept.iter().any(is_in_progress)) else {
            let deleted = (!deleted.is_empty()).then(|| ("BuildsDeleted", deleted.into()));
            return Ok(merge(&response, &Value::object(deleted)));
        };
        if parameters.get("Ids").is_some() {
            let ids: Vec<_> = kept.iter().filter_map(|build| build.get("Id").cloned()).collect();
            parameters = Value::object([("Ids", ids.into())]);
        }
        tokio::time::sleep(Duration::from_secs(pause)).await;
    }
}

fn is_in_progress(build: &Value) -> bool {
    build.get("StatusCode").and_then(Value::as_str) == Some("BUILD_IN_PROGRESS")
}
