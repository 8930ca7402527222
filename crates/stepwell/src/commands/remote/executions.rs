//! `stepwell start` and `stepwell stop`.

use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::{
    DescribeExecutionRequest, DescribeStateMachineRequest, ExecutionStatus, IncludedData,
    RunExecutionRequest, StartExecutionRequest, StateMachineType, StopExecutionRequest,
};

use super::connection::{Connection, short_name};
use super::terminal::{plain, remark};
use super::values::{Input, name_of};
use super::{Action, Session, follow};

#[derive(Args)]
pub struct Start {
    /// NAME, NAME:VERSION, NAME:ALIAS or an ARN
    machine: String,
    #[command(flatten)]
    input: Input,
    /// The execution's name [default: a new UUID]
    #[arg(long)]
    name: Option<String>,
    /// Show its progress until it closes, and print its output in place of its ARN
    #[arg(long, short)]
    follow: bool,
}

impl Action for Start {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let (server, name, input) = (&session.server, self.name, self.input.read()?);
        let state_machine_arn = server.machine_arn(&self.machine).await?;
        // It has no history until it has ended, if then.
        if self.follow && is_express(server, &state_machine_arn).await {
            let closed = server
                .call(&RunExecutionRequest { state_machine_arn, name, input, trace_header: None })
                .await?;
            let execution = closed.execution.unwrap_or_default();
            remark(&follow::verdict(&execution));
            return follow::conclude(session, &execution);
        }
        let started = server
            .call(&StartExecutionRequest { state_machine_arn, name, input, trace_header: None })
            .await?;
        if !self.follow {
            return session.show(&started, || plain(&started.execution_arn));
        }
        remark(&format!("Started {}", plain(&short_name(&started.execution_arn))));
        follow::follow(session, started.execution_arn, 0).await
    }
}

/// If the machine cannot be described, the start says why.
async fn is_express(server: &Connection, arn: &str) -> bool {
    let state_machine_arn = arn.split([':', '#']).take(7).collect::<Vec<_>>().join(":");
    let request =
        DescribeStateMachineRequest { state_machine_arn, included_data: IncludedData::MetadataOnly.into() };
    server.call(&request).await.is_ok_and(|machine| machine.r#type() == StateMachineType::Express)
}

#[derive(Args)]
pub struct Stop {
    /// MACHINE/NAME or an ARN
    execution: String,
    /// The error to record
    #[arg(long)]
    error: Option<String>,
    /// The cause to record
    #[arg(long)]
    cause: Option<String>,
}

impl Action for Stop {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let server = &session.server;
        let execution_arn = server.execution_arn(&self.execution).await?;
        let name = plain(&short_name(&execution_arn));
        let request = StopExecutionRequest { execution_arn, error: self.error, cause: self.cause };
        let stopped = server.call(&request).await?;

        // The reply is the same for one that had closed.
        let included_data = IncludedData::MetadataOnly.into();
        let described = server
            .call(&DescribeExecutionRequest { execution_arn: request.execution_arn, included_data })
            .await;
        session.show(&stopped, || match described.map(|execution| execution.status()) {
            Ok(ExecutionStatus::Aborted | ExecutionStatus::Running) | Err(_) => format!("Stopped {name}"),
            Ok(status) => format!("{name} had already closed as {}", name_of(status)),
        })
    }
}
