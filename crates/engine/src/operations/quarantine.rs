//! What an operator can do about executions in quarantine.

use stepwell_interpreter::{Failure, read_start};
use stepwell_proto::limits::Limited;
use stepwell_proto::proto;
use stepwell_store::Quarantined;
use uuid::Uuid;

use super::paging::Page;
use crate::{ApiError, Engine, ErrorKind};

impl Engine {
    pub async fn list_quarantined_executions(
        &self,
        request: proto::ListQuarantinedExecutionsRequest,
    ) -> Result<proto::ListQuarantinedExecutionsResponse, ApiError> {
        request.check_limits()?;
        let page =
            Page::<Uuid>::new("quarantine".into(), request.max_results, request.next_token.as_deref())?;
        let found = self.store.quarantined(page.after.unwrap_or_default(), page.fetch_limit()).await?;
        let (found, next_token) = page.cut(found, |quarantined| quarantined.execution);
        let mut executions = Vec::new();
        for Quarantined { execution, reason } in found {
            let first = self.first_entry(execution).await?;
            let execution_arn =
                first.and_then(|entry| read_start(&entry).ok()).map(|start| start.execution_arn);
            executions.push(proto::QuarantinedExecution {
                execution_id: execution.to_string(),
                execution_arn,
                reason,
            });
        }
        Ok(proto::ListQuarantinedExecutionsResponse { executions, next_token })
    }

    pub async fn resume_quarantined_execution(
        &self,
        request: proto::ResumeQuarantinedExecutionRequest,
    ) -> Result<proto::ResumeQuarantinedExecutionResponse, ApiError> {
        request.check_limits()?;
        let missing = || not_in_quarantine(&request.execution_id);
        let is_resumed = self.resume(request.execution_id.parse().map_err(|_| missing())?).await?;
        is_resumed.then_some(proto::ResumeQuarantinedExecutionResponse {}).ok_or_else(missing)
    }

    pub async fn stop_quarantined_execution(
        &self,
        request: proto::StopQuarantinedExecutionRequest,
    ) -> Result<proto::StopQuarantinedExecutionResponse, ApiError> {
        request.check_limits()?;
        let missing = || not_in_quarantine(&request.execution_id);
        let id = request.execution_id.parse().map_err(|_| missing())?;
        self.quarantined_snapshot(id).await?.ok_or_else(missing)?;
        self.stop_by_any_means(id, Failure { error: request.error, cause: request.cause }).await?;
        Ok(proto::StopQuarantinedExecutionResponse {})
    }
}

fn not_in_quarantine(id: &str) -> ApiError {
    ApiError::new(ErrorKind::ExecutionDoesNotExist, format!("No execution in quarantine has the id '{id}'"))
}
