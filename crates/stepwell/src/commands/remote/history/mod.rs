//! `stepwell history`.

mod drawing;
mod events;
mod tree;

use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::{
    DescribeStateVisitRequest, GetExecutionHistoryRequest, PollExecutionHistoryRequest,
};

use self::drawing::Detail;
pub(super) use self::tree::Tree;
use super::connection::short_name;
use super::terminal::{print, print_json, remark};
use super::values::failure;
use super::{Action, Session};

/// The server reads the history again for each.
const EXPLAINED_VISITS_MAX: usize = 20;

#[derive(Args)]
pub struct History {
    /// MACHINE/NAME or an ARN
    execution: String,
    /// Show each state's input and output, and whole causes
    #[arg(long)]
    data: bool,
    /// Show every item of a Map, not only the first few and those in which something failed
    #[arg(long)]
    all: bool,
}

impl Action for History {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let server = &session.server;
        let execution_arn = server.execution_arn(&self.execution).await?;
        if session.is_json {
            let request = GetExecutionHistoryRequest { execution_arn, ..Default::default() };
            print_json(&server.list(request, usize::MAX).await?)?;
            return Ok(ExitCode::SUCCESS);
        }
        let mut poll = PollExecutionHistoryRequest {
            execution_arn,
            include_execution_data: Some(self.data),
            ..Default::default()
        };
        let mut tree = Tree::default();
        // A busy execution's history grows as it is read, so the end is the one that the first page names.
        let mut end = None;
        while end.is_none_or(|end| poll.after_event_id < end) {
            let page = server.call(&poll).await?;
            if end.is_none() && page.omitted_event_count > 0 {
                remark(&format!(
                    "This history had no room for the {} events before its last.",
                    page.omitted_event_count
                ));
            }
            end.get_or_insert(page.latest_event_id);
            page.events.iter().for_each(|placed| _ = tree.add(placed));
            let Some(last) = page.events.last().and_then(|placed| placed.event.as_ref()) else { break };
            poll.after_event_id = last.id;
        }
        for visit_id in tree.unexplained_visits().into_iter().rev().take(EXPLAINED_VISITS_MAX) {
            let execution_arn = poll.execution_arn.clone();
            let request = DescribeStateVisitRequest { execution_arn, visit_id, ..Default::default() };
            // It takes a permission that the history does not.
            let Ok(visit) = server.call(&request).await else { break };
            if let Some(step) = visit.steps.iter().rfind(|step| step.error.is_some() || step.cause.is_some())
            {
                tree.explain(visit_id, failure(step.error.as_deref(), step.cause.as_deref()));
            }
        }
        print(
            &tree.draw(&short_name(&poll.execution_arn), Detail { data: self.data, every_item: self.all }),
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
