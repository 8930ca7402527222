//! `stepwell cluster` and `stepwell quarantine`.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use miette::Result;
use stepwell_proto::proto::{
    ClusterSettings, ListQuarantinedExecutionsRequest, ResumeQuarantinedExecutionRequest,
    StopQuarantinedExecutionRequest, UpdateClusterSettingsRequest,
};

use super::connection::short_name;
use super::terminal::{fields, plain, shortened, table};
use super::values::Limit;
use super::{Action, Session};

const REASON_CHARS_MAX: usize = 200;

pub(super) fn settings(settings: &ClusterSettings) -> [(&'static str, String); 3] {
    let retention = match settings.retention_days {
        None => "not stated".into(),
        Some(0.0) => "for ever".into(),
        Some(days) => format!("{days} days"),
    };
    [
        ("Retention", retention),
        ("Payload limit", format!("{} bytes", settings.max_payload_bytes)),
        ("History limit", format!("{} events", settings.max_history_events)),
    ]
}

#[derive(Args)]
pub struct Cluster {
    #[command(subcommand)]
    command: ClusterCommand,
}

#[derive(Subcommand)]
enum ClusterCommand {
    /// Set them, lower too. A node that starts with a higher value raises it again
    #[command(arg_required_else_help = true)]
    Set {
        /// How long closed executions are kept, and 0 for ever. Older ones are removed for good
        #[arg(long, value_parser = crate::cli::not_negative, value_name = "DAYS")]
        retention_days: Option<f64>,
        /// The largest new input, output or result
        #[arg(long, value_name = "N")]
        max_payload_bytes: Option<i32>,
        /// The longest Standard history
        #[arg(long, value_name = "N")]
        max_history_events: Option<i32>,
    },
}

impl Action for Cluster {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let ClusterCommand::Set { retention_days, max_payload_bytes, max_history_events } = self.command;
        let request = UpdateClusterSettingsRequest { retention_days, max_payload_bytes, max_history_events };
        let updated = session.server.call(&request).await?;
        session.show(&updated, || fields(&updated.settings.iter().flat_map(settings).collect::<Vec<_>>()))
    }
}

#[derive(Args)]
pub struct Quarantine {
    #[command(subcommand)]
    command: QuarantineCommand,
}

#[derive(Subcommand)]
enum QuarantineCommand {
    /// List them, oldest first, with the reason for each
    List(Limit),
    /// Hand one back to the workers. If the cause remains, it returns to quarantine
    Resume {
        /// From the list
        id: String,
    },
    /// Stop one, even if it cannot be read
    Stop {
        /// From the list
        id: String,
        /// The error to record
        #[arg(long)]
        error: Option<String>,
        /// The cause to record
        #[arg(long)]
        cause: Option<String>,
    },
}

impl Action for Quarantine {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let server = &session.server;
        match self.command {
            QuarantineCommand::List(limit) => {
                let listed = limit
                    .apply(server.list(ListQuarantinedExecutionsRequest::default(), limit.to_fetch()).await?);
                let rows = listed.iter().map(|entry| {
                    let reason = shortened(&entry.reason, REASON_CHARS_MAX);
                    [entry.execution_id.clone(), short_name(entry.execution_arn()), reason]
                });
                session.show(&listed, || table(["ID", "EXECUTION", "REASON"], rows))
            }
            QuarantineCommand::Resume { id } => {
                let resumed =
                    server.call(&ResumeQuarantinedExecutionRequest { execution_id: id.clone() }).await?;
                session.show(&resumed, || format!("Resumed {}", plain(&id)))
            }
            QuarantineCommand::Stop { id, error, cause } => {
                let stopped = server
                    .call(&StopQuarantinedExecutionRequest { execution_id: id.clone(), error, cause })
                    .await?;
                session.show(&stopped, || format!("Stopped {}", plain(&id)))
            }
        }
    }
}
