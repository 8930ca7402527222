//! The state machine under load.

use std::time::SystemTime;

use axum::body::Bytes;
use miette::{IntoDiagnostic, Result, WrapErr};
use serde::Deserialize;
use serde_json::json;
use stepwell_proto::proto::{CreateStateMachineRequest, DeleteStateMachineRequest, StateMachineType};

use super::BenchArguments;
use crate::commands::remote::connection::Connection;
use crate::commands::remote::values::failure;

pub struct Target {
    pub machine_arn: String,
    server: Connection,
    operation: &'static str,
    request: Bytes,
}

/// The members that matter here. A start's reply has none of them.
#[derive(Deserialize)]
struct Reply {
    status: Option<String>,
    error: Option<String>,
    cause: Option<String>,
}

impl Target {
    pub async fn create(arguments: &BenchArguments, definition: String, input: &str) -> Result<Self> {
        let server = arguments.connection.connect()?;
        let request = CreateStateMachineRequest {
            name: format!(
                "stepwell-bench-{}",
                SystemTime::UNIX_EPOCH.elapsed().into_diagnostic()?.as_micros()
            ),
            r#type: if arguments.express { StateMachineType::Express } else { StateMachineType::Standard }
                .into(),
            definition,
            role_arn: server.role_arn("stepwell").await?,
            ..Default::default()
        };
        let machine_arn =
            server.call(&request).await.wrap_err("cannot create a state machine")?.state_machine_arn;
        Ok(Self {
            request: json!({"stateMachineArn": machine_arn, "input": input}).to_string().into(),
            operation: if arguments.start_only {
                "AWSStepFunctions.StartExecution"
            } else {
                "Stepwell.RunExecution"
            },
            machine_arn,
            server,
        })
    }

    /// Sends once, so that a throttled request counts as a failure.
    pub async fn execute(&self) -> Result<(), String> {
        let body = self
            .server
            .send(self.operation, self.request.clone(), None)
            .await
            .map_err(|error| error.to_string())?;
        let Reply { status, error, cause } =
            serde_json::from_slice(&body).map_err(|error| error.to_string())?;
        match status.as_deref() {
            None | Some("SUCCEEDED") => Ok(()),
            status => Err(failure(error.as_deref().or(status), cause.as_deref())),
        }
    }

    pub async fn delete(&self) -> Result<()> {
        let request = DeleteStateMachineRequest { state_machine_arn: self.machine_arn.clone() };
        self.server
            .call(&request)
            .await
            .map(drop)
            .wrap_err_with(|| format!("cannot delete {}", self.machine_arn))
    }
}
