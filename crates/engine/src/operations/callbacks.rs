//! Answers from whoever holds a task's token.

use stepwell_interpreter::{Answer, Failure, Stimulus, TaskToken, Verdict};
use stepwell_proto::limits::Limited;
use stepwell_proto::proto;

use super::payloads;
use crate::{ApiError, Engine, ErrorKind};

impl Engine {
    pub async fn send_task_success(
        &self,
        request: proto::SendTaskSuccessRequest,
    ) -> Result<proto::SendTaskSuccessResponse, ApiError> {
        request.check_limits_within(self.limits().payload_bytes)?;
        let token = read_token(&request.task_token)?;
        let output = payloads::parse(&request.output, ErrorKind::InvalidOutput)?;
        self.answer_task(token, Answer::Success(self.footprints.lighten(output))).await?;
        Ok(proto::SendTaskSuccessResponse {})
    }

    pub async fn send_task_failure(
        &self,
        request: proto::SendTaskFailureRequest,
    ) -> Result<proto::SendTaskFailureResponse, ApiError> {
        request.check_limits()?;
        let failure = Failure { error: request.error, cause: request.cause };
        self.answer_task(read_token(&request.task_token)?, Answer::Failure(failure)).await?;
        Ok(proto::SendTaskFailureResponse {})
    }

    pub async fn send_task_heartbeat(
        &self,
        request: proto::SendTaskHeartbeatRequest,
    ) -> Result<proto::SendTaskHeartbeatResponse, ApiError> {
        request.check_limits()?;
        self.answer_task(read_token(&request.task_token)?, Answer::Heartbeat).await?;
        Ok(proto::SendTaskHeartbeatResponse {})
    }

    async fn answer_task(&self, token: TaskToken, answer: Answer) -> Result<(), ApiError> {
        match self.deliver(token.execution, Stimulus::Callback { token, answer }).await? {
            Verdict::Applied => Ok(()),
            Verdict::BadToken => Err(no_such_task()),
            _ => Err(ApiError::about(ErrorKind::TaskTimedOut, "Provided task does not exist anymore")),
        }
    }
}

fn read_token(text: &str) -> Result<TaskToken, ApiError> {
    text.parse()
        .map_err(|_| if TaskToken::is_lookalike(text) { no_such_task() } else { ApiError::invalid_token() })
}

/// AWS's answer to a token that has been altered.
fn no_such_task() -> ApiError {
    ApiError::about(ErrorKind::TaskTimedOut, "Provided task does not exist.")
}
