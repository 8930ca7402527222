//! Answers from whoever holds a task's token.

use stepwell_interpreter::{Answer, Failure, Stimulus, TaskToken, Verdict};
use stepwell_proto::proto::*;

use super::activities::Activities;
use crate::payloads::lighten;
use crate::{ApiError, ErrorKind, Result, payloads};

impl Activities {
    pub async fn send_task_success(
        &self,
        request: SendTaskSuccessRequest,
    ) -> Result<SendTaskSuccessResponse> {
        let token = read_token(&request.task_token)?;
        let output = payloads::parse(&request.output, ErrorKind::InvalidOutput)?;
        self.answer_task(token, Answer::Success(lighten(&self.footprints, output))).await?;
        Ok(SendTaskSuccessResponse {})
    }

    pub async fn send_task_failure(
        &self,
        request: SendTaskFailureRequest,
    ) -> Result<SendTaskFailureResponse> {
        let failure = Failure { error: request.error, cause: request.cause };
        self.answer_task(read_token(&request.task_token)?, Answer::Failure(failure)).await?;
        Ok(SendTaskFailureResponse {})
    }

    pub async fn send_task_heartbeat(
        &self,
        request: SendTaskHeartbeatRequest,
    ) -> Result<SendTaskHeartbeatResponse> {
        self.answer_task(read_token(&request.task_token)?, Answer::Heartbeat).await?;
        Ok(SendTaskHeartbeatResponse {})
    }

    async fn answer_task(&self, token: TaskToken, answer: Answer) -> Result<()> {
        match self.executions.deliver(token.execution, Stimulus::Callback { token, answer }).await? {
            Verdict::Applied => Ok(()),
            Verdict::BadToken => Err(no_such_task()),
            _ => Err(ApiError::about(ErrorKind::TaskTimedOut, "Provided task does not exist anymore")),
        }
    }
}

fn read_token(text: &str) -> Result<TaskToken> {
    text.parse()
        .map_err(|_| if TaskToken::is_lookalike(text) { no_such_task() } else { ApiError::invalid_token() })
}

/// AWS's answer to a token that has been altered.
fn no_such_task() -> ApiError {
    ApiError::about(ErrorKind::TaskTimedOut, "Provided task does not exist.")
}
