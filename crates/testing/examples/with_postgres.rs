//! Runs a command with `STEPWELL_DATABASE_URL` naming an empty database on a throw-away Postgres,
//! whose tools are on the command's path. With `--durable`, commits wait for the disk.

use std::env;
use std::process::{Command, ExitCode};

use stepwell_testing::Postgres;

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1).peekable();
    let is_durable = arguments.next_if_eq("--durable").is_some();
    let program = arguments.next().expect("usage: with_postgres [--durable] COMMAND [ARGUMENT...]");
    let postgres = if is_durable { Postgres::start_durable() } else { Postgres::start() };
    let inherited_path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(env::split_paths(&inherited_path).chain([Postgres::binaries().into()]));
    let status = Command::new(&program)
        .args(arguments)
        .env("PATH", path.expect("build a search path"))
        .env("STEPWELL_DATABASE_URL", postgres.new_database())
        .env("STEPWELL_ALLOW_FSYNC_OFF", (!is_durable).to_string())
        .status()
        .unwrap_or_else(|error| panic!("cannot run {}: {error}", program.display()));
    if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
