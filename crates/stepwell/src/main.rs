//! The `stepwell` binary: commands, configuration and telemetry.

mod cli;
mod commands;
mod config;
mod source;
mod telemetry;

use std::io::Write;
use std::process::ExitCode;

use miette::{IntoDiagnostic, MietteHandlerOpts, Result};

use crate::cli::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Unwrapped messages can be searched for and copied.
    _ = miette::set_hook(Box::new(|_| Box::new(MietteHandlerOpts::new().wrap_lines(false).build())));
    run().unwrap_or_else(|report| {
        _ = writeln!(std::io::stderr(), "{report:?}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    let (cli, file) = config::parse_arguments()?;
    telemetry::start_log(&cli.log, cli.log_format)?;

    let runtime = tokio::runtime::Runtime::new().into_diagnostic()?;
    let outcome = runtime.block_on(async {
        match cli.command {
            Command::Dev(arguments) => commands::dev(arguments, file).await,
            Command::Serve(arguments) => commands::serve(arguments, file).await,
            Command::Migrate(arguments) => commands::migrate(&arguments, &file).await,
            Command::Run(arguments) => commands::run(arguments, file).await,
            Command::Bench(arguments) => commands::bench(arguments).await,
            Command::Validate(arguments) => commands::validate(&arguments),
            Command::Test(arguments) => commands::test(arguments).await,
            Command::Import(arguments) => commands::import(arguments).await,
            Command::Remote(command) => commands::remote(command).await,
        }
    });
    runtime.shutdown_timeout(std::time::Duration::from_secs(1));
    outcome
}
