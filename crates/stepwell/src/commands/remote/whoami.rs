//! `stepwell whoami`.

use std::process::ExitCode;

use clap::Args;
use miette::Result;
use stepwell_proto::proto::DescribeCallerRequest;

use super::terminal::plain;
use super::{Action, Session};

#[derive(Args)]
pub struct Whoami {}

impl Action for Whoami {
    async fn run(self, session: &Session) -> Result<ExitCode> {
        let caller = session.server.call(&DescribeCallerRequest {}).await?;
        let name = caller.name.as_deref().unwrap_or("Nobody: this server checks no credentials");
        session.show(&caller, || plain(name))
    }
}
