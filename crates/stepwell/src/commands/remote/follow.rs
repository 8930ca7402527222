//! `stepwell follow`, and `--follow`: progress on stderr, and the output on stdout, as with `stepwell run`.

use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::{
    DescribeExecutionRequest, DescribeExecutionResponse, ExecutionStatus, PollExecutionHistoryRequest,
};

use super::history::Tree;
use super::terminal::{duration, instant, plain, plain_json, print, print_json, remark};
use super::values::{failure, name_of};
use super::{Action, Session};

/// Under the minute after which proxies tend to give up.
const POLL_SECONDS: i32 = 25;

#[derive(Args)]
pub struct Follow {
    /// MACHINE/NAME or an ARN
    execution: String,
}

impl Action for Follow {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        follow(session, session.server.execution_arn(&self.execution).await?, 0).await
    }
}

/// The events up to `seen_event_id` are read, but not shown.
pub(super) async fn follow(session: &Session, execution_arn: String, seen_event_id: i64) -> Result<ExitCode> {
    let describe = DescribeExecutionRequest { execution_arn: execution_arn.clone(), ..Default::default() };
    let mut poll = PollExecutionHistoryRequest {
        execution_arn,
        wait_seconds: POLL_SECONDS,
        include_execution_data: Some(false),
        ..Default::default()
    };
    let mut tree = Tree::default();
    loop {
        let page = session.server.call_patiently(&poll).await?;
        for placed in &page.events {
            let Some(event) = &placed.event else { continue };
            poll.after_event_id = event.id;
            if let Some(node) = tree.add(placed).filter(|_| event.id > seen_event_id) {
                let time = instant(event.timestamp).unwrap_or_default().format("%H:%M:%S%.3f");
                remark(&format!("{time}  {}", tree.progress(node)));
            }
        }
        if is_closed(page.status()) && poll.after_event_id >= page.latest_event_id {
            let execution = session.server.call_patiently(&describe).await?;
            // Or else it has been redriven since.
            if is_closed(execution.status()) {
                return conclude(session, &execution);
            }
        }
    }
}

fn is_closed(status: ExecutionStatus) -> bool {
    !matches!(status, ExecutionStatus::Running | ExecutionStatus::PendingRedrive)
}

pub(super) fn verdict(execution: &DescribeExecutionResponse) -> String {
    let failure = failure(execution.error.as_deref(), execution.cause.as_deref());
    let took = duration(execution.start_date, execution.stop_date);
    plain(format!("{}  {took}  {failure}", name_of(execution.status())).trim_end())
}

/// Prints what a closed execution gave.
pub(super) fn conclude(session: &Session, execution: &DescribeExecutionResponse) -> Result<ExitCode> {
    match &execution.output {
        _ if session.is_json => print_json(execution)?,
        Some(output) => print(&plain_json(output))?,
        None => {}
    }
    Ok(if execution.status() == ExecutionStatus::Succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
