//! `stepwell list`.

use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::{ExecutionListItem, ListExecutionsRequest, ListStateMachinesRequest};

use super::connection::{Named, short_name};
use super::terminal::{date, duration, table};
use super::values::{Limit, Status, name_of};
use super::{Action, Session};

#[derive(Args)]
pub struct List {
    /// List the executions of NAME, NAME:VERSION, NAME:ALIAS, or the ARN of one of those or of a Map Run
    machine: Option<String>,
    /// Only the executions with this status
    #[arg(long, ignore_case = true, requires = "machine")]
    status: Option<Status>,
    /// List every machine, not only those that you may describe
    #[arg(long, conflicts_with = "machine")]
    all_machines: bool,
    #[command(flatten)]
    limit: Limit,
}

impl Action for List {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let server = &session.server;
        let Some(machine) = &self.machine else {
            let request =
                ListStateMachinesRequest { only_visible: Some(!self.all_machines), ..Default::default() };
            let machines = self.limit.apply(server.list(request, self.limit.to_fetch()).await?);
            let rows = machines.iter().map(|machine| {
                [machine.name.clone(), name_of(machine.r#type()), date(machine.creation_date)]
            });
            return session.show(&machines, || table(["MACHINE", "TYPE", "CREATED"], rows));
        };
        let arn = server.machine_arn(machine).await?;
        let mut request =
            ListExecutionsRequest { status_filter: Status::number(self.status), ..Default::default() };
        match Named::by(&arn) {
            Named::MapRun => request.map_run_arn = Some(arn),
            _ => request.state_machine_arn = Some(arn),
        }
        let executions = self.limit.apply(server.list(request, self.limit.to_fetch()).await?);
        session.show(&executions, || table(EXECUTION_COLUMNS, executions.iter().map(execution_row)))
    }
}

const EXECUTION_COLUMNS: [&str; 4] = ["EXECUTION", "STATUS", "STARTED", "DURATION"];

pub(super) fn execution_row(execution: &ExecutionListItem) -> [String; 4] {
    [
        short_name(&execution.execution_arn),
        name_of(execution.status()),
        date(execution.start_date),
        duration(execution.start_date, execution.stop_date),
    ]
}
