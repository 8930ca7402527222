//! Describing, stopping and redriving a Standard execution.

use stepwell_interpreter::{Failure, SizeLimits, Standing, Start, Status, Stimulus, Verdict};
use stepwell_json::Payload;
use stepwell_proto::limits::{Limited, Violations};
use stepwell_proto::proto::{self, ExecutionStatus, IncludedData, PayloadInclusion, RedriveStatus};
use stepwell_proto::timestamp;
use stepwell_store::ExecutionRecord;

use crate::runtime::Description;
use crate::{ApiError, Engine, ErrorKind};

impl Engine {
    pub async fn describe_execution(
        &self,
        request: proto::DescribeExecutionRequest,
    ) -> Result<proto::DescribeExecutionResponse, ApiError> {
        request.check_limits()?;
        if let Some(child) =
            self.describe_express_child(&request.execution_arn, request.included_data()).await?
        {
            return Ok(child);
        }
        let (_, Description { start, standing }) = self.described_execution(&request.execution_arn).await?;
        let moved = start.as_of(&standing);
        let mut described =
            describe(&start, standing, request.included_data(), self.clock.now(), self.limits());
        if let Some(membership) = &start.membership
            && described.redrive_status() == RedriveStatus::RedrivableByMapRun
            && self.is_pending_redrive(membership).await?
        {
            described.set_status(ExecutionStatus::PendingRedrive);
        }
        if described.status() == ExecutionStatus::Running {
            // One whose definition or state cannot be read must still be described.
            described.cause =
                Box::pin(self.why_waiting(moved.as_ref().unwrap_or(&start))).await.ok().flatten();
        }
        Ok(described)
    }

    /// What a running execution needs of an operator.
    async fn why_waiting(&self, start: &Start) -> Result<Option<String>, ApiError> {
        match self.why_waiting_for_role(start).await? {
            None => self.why_waiting_for_activity(start).await,
            reason => Ok(reason),
        }
    }

    pub async fn stop_execution(
        &self,
        request: proto::StopExecutionRequest,
    ) -> Result<proto::StopExecutionResponse, ApiError> {
        request.check_limits()?;
        let record = self.execution_record(&request.execution_arn).await?;
        let stopped_at =
            self.stop_by_any_means(record.id, Failure { error: request.error, cause: request.cause }).await?;
        let stopped_at = stopped_at.ok_or_else(|| no_such_execution(&request.execution_arn))?;
        Ok(proto::StopExecutionResponse { stop_date: Some(timestamp(stopped_at)) })
    }

    pub async fn redrive_execution(
        &self,
        request: proto::RedriveExecutionRequest,
    ) -> Result<proto::RedriveExecutionResponse, ApiError> {
        request.check_limits()?;
        check_client_token(request.client_token())?;
        let record = self.execution_record(&request.execution_arn).await?;
        self.check_may_redrive(&record).await?;
        let at =
            self.deliver_redrive(&record, Stimulus::Redrive { client_token: request.client_token }).await?;
        Ok(proto::RedriveExecutionResponse { redrive_date: Some(timestamp(at)) })
    }

    /// The reasons to refuse a redrive that lie outside the execution's own state.
    pub(super) async fn check_may_redrive(&self, record: &ExecutionRecord) -> Result<(), ApiError> {
        if record.summary.machine_name.contains('/') {
            return Err(not_redrivable(
                "The child of a Map Run is redriven by redriving its parent execution",
            ));
        }
        // AWS describes such an execution as redrivable all the same.
        if self.is_machine_deleted(&record.summary.machine_name, record.machine).await? {
            return Err(not_redrivable("State machine is in DELETING status"));
        }
        Ok(())
    }

    /// Gives the time of the redrive.
    pub(super) async fn deliver_redrive(
        &self,
        record: &ExecutionRecord,
        redrive: Stimulus,
    ) -> Result<i64, ApiError> {
        match self.deliver(record.id, redrive).await? {
            Verdict::Redriven { at } => Ok(at),
            Verdict::NotRedrivable(reason) => Err(not_redrivable(reason)),
            _ => Err(self.gone(record)),
        }
    }

    pub(super) fn gone(&self, record: &ExecutionRecord) -> ApiError {
        no_such_execution(&self.identity().execution_arn(&record.summary.machine_name, &record.summary.name))
    }

    pub(super) async fn described_execution(
        &self,
        arn: &str,
    ) -> Result<(ExecutionRecord, Description), ApiError> {
        let record = self.readable_record(arn).await?;
        let description = self.describe(record.id).await?.ok_or_else(|| no_such_execution(arn))?;
        Ok((record, description))
    }

    /// Also finds an Express execution whose history is kept. Any other Express ARN is refused, as AWS does.
    pub(super) async fn readable_record(&self, arn: &str) -> Result<ExecutionRecord, ApiError> {
        if let Some((machine, name)) = self.identity().parse_express(arn)
            && let Some(record) = self.store.execution(machine, name).await?
        {
            return Ok(record);
        }
        self.execution_record(arn).await
    }

    pub(super) async fn execution_record(&self, arn: &str) -> Result<ExecutionRecord, ApiError> {
        let (machine, name) = self.identity().parse_execution(arn)?;
        self.store.execution(machine, name).await?.ok_or_else(|| no_such_execution(arn))
    }
}

pub(super) fn describe(
    start: &Start,
    standing: Standing,
    included_data: IncludedData,
    now: i64,
    limits: SizeLimits,
) -> proto::DescribeExecutionResponse {
    let moved = start.as_of(&standing);
    let start = moved.as_ref().unwrap_or(start);
    let included = included_data != IncludedData::MetadataOnly;
    let text = |payload: &Payload| included.then(|| payload.text().to_owned());
    let refusal = standing.redrive_refusal(start, now, limits);
    let redrivable =
        start.membership.as_ref().map_or(RedriveStatus::Redrivable, |_| RedriveStatus::RedrivableByMapRun);
    let redrive_status = refusal.map_or(redrivable, |_| RedriveStatus::NotRedrivable);
    proto::DescribeExecutionResponse {
        execution_arn: start.execution_arn.clone(),
        state_machine_arn: start.machine_arn.clone(),
        name: start.name.clone(),
        status: wire_status(standing.status).into(),
        start_date: Some(timestamp(start.started_at)),
        stop_date: standing.stopped_at.map(timestamp),
        input: text(&start.input),
        input_details: Some(PayloadInclusion { included }),
        output: standing.output.as_ref().and_then(text),
        output_details: standing.output.map(|_| PayloadInclusion { included }),
        error: standing.failure.error.filter(|_| included),
        cause: standing.failure.cause.filter(|_| included),
        trace_header: start.trace_header.clone(),
        map_run_arn: start.membership.as_ref().map(|membership| start.map_run_arn(membership.run)),
        state_machine_version_arn: start.version_arn.clone(),
        state_machine_alias_arn: start.alias_arn.clone(),
        redrive_count: standing.redrive_count.cast_signed(),
        redrive_date: standing.redriven_at.map(timestamp),
        redrive_status: redrive_status.into(),
        redrive_status_reason: refusal.map(String::from),
    }
}

pub(super) fn wire_status(status: Status) -> ExecutionStatus {
    match status {
        Status::Running => ExecutionStatus::Running,
        Status::Succeeded => ExecutionStatus::Succeeded,
        Status::Failed => ExecutionStatus::Failed,
        Status::TimedOut => ExecutionStatus::TimedOut,
        Status::Aborted => ExecutionStatus::Aborted,
    }
}

pub(super) fn check_client_token(token: &str) -> Result<(), Violations> {
    let is_printable = token.bytes().all(|byte| byte.is_ascii_graphic());
    if is_printable { Ok(()) } else { Err(Violations::of_pattern("clientToken", token, "[!-~]+")) }
}

pub(super) fn not_redrivable(reason: impl Into<String>) -> ApiError {
    ApiError::new(ErrorKind::ExecutionNotRedrivable, reason)
}

pub(super) fn no_such_execution(arn: &str) -> ApiError {
    ApiError::about(ErrorKind::ExecutionDoesNotExist, arn)
}
