//! Functions that a URL or a command stands in for. They answer as Lambda would.

mod command;
mod plain_http;
mod url;

use std::path::Path;
use std::time::Duration;

use http::StatusCode;
use stepwell_json::Payload;

use crate::config::FunctionBinding;
use crate::environment::Environment;
use crate::lambda::{self, FunctionOutput, Invocation, InvocationType, Reply};
use crate::outcome::Fault;
use crate::transport::Transport;
use crate::{Request, Route};
use command::CommandTarget;
use url::UrlTarget;

/// Each call to a command is a process, so a burst of executions needs a bound even if none is set.
const COMMAND_CONCURRENCY_DEFAULT: usize = 64;

pub struct BoundFunction {
    target: BoundTarget,
    route: Route,
    timeout: Duration,
}

enum BoundTarget {
    Url(UrlTarget),
    Command(CommandTarget),
}

impl BoundFunction {
    pub fn new(name: &str, binding: FunctionBinding, base_dir: &Path) -> Result<Self, String> {
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(
                "use the function's bare name (letters, digits, `-`, `_`), with no ARN or qualifier".into()
            );
        }
        if binding.concurrency == Some(0) {
            return Err("`concurrency` must be at least 1".into());
        }
        if binding.timeout_seconds == Some(0) {
            return Err("`timeout_seconds` must be at least 1".into());
        }
        let (target, default_concurrency) = match (binding.url, binding.command) {
            (Some(_), None) if !binding.environment.is_empty() => {
                return Err("`environment` is for a `command`, not a `url`".into());
            }
            (Some(url), None) => (BoundTarget::Url(UrlTarget::new(&url)?), None),
            (None, Some(words)) => (
                BoundTarget::Command(CommandTarget::new(
                    &words,
                    Environment::new(binding.environment)?,
                    base_dir,
                )?),
                Some(COMMAND_CONCURRENCY_DEFAULT),
            ),
            (Some(_), Some(_)) => return Err("set `url` or `command`, not both".into()),
            (None, None) => return Err("set `url` or `command`".into()),
        };
        let concurrency = binding.concurrency.or(default_concurrency);
        let route = Route { lane: lambda::lane(name), concurrency, idempotent: binding.idempotent };
        let timeout =
            Duration::from_secs(binding.timeout_seconds.unwrap_or(lambda::TIMEOUT_SECONDS_MAX).into());
        Ok(Self { target, route, timeout })
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub async fn invoke(
        &self,
        invocation: &Invocation<'_>,
        request: &Request,
        transport: &Transport,
    ) -> Result<Reply, Fault> {
        if let Some(Err(error)) = invocation.unchecked_payload.map(stepwell_json::parse) {
            let cause =
                format!("Could not parse request body into json: {error}. A string Payload must hold JSON.");
            return Err(Fault::failed("Lambda.InvalidRequestContentException", cause));
        }
        let request_id = request.idempotency_key;
        Ok(match invocation.invocation_type {
            InvocationType::DryRun => Reply::without_output(StatusCode::NO_CONTENT, request_id),
            // The engine stores it, and delivers it later.
            InvocationType::Event => Reply::without_output(StatusCode::ACCEPTED, request_id),
            InvocationType::RequestResponse => {
                Reply::from_binding(self.run(invocation, request, transport).await?, request_id)
            }
        })
    }

    pub async fn run(
        &self,
        invocation: &Invocation<'_>,
        request: &Request,
        transport: &Transport,
    ) -> Result<FunctionOutput, Fault> {
        let call = async {
            match &self.target {
                BoundTarget::Url(url) => url.post(invocation, request, transport).await,
                BoundTarget::Command(command) => Box::pin(command.run(invocation, request)).await,
            }
        };
        tokio::time::timeout(self.timeout, call).await.unwrap_or_else(|_| {
            let message = format!("Task timed out after {}.00 seconds", self.timeout.as_secs());
            Ok(FunctionOutput::runtime_error("Sandbox.Timedout", message))
        })
    }
}

/// Reads the output of a function that succeeded. One that gave none returned `null`.
fn read_result(output: &[u8]) -> FunctionOutput {
    let result = match str::from_utf8(output).map(str::trim_ascii) {
        Ok("") => Ok(Payload::restore("null")),
        Ok(text) => Payload::parse(text).map_err(|error| error.to_string()),
        Err(error) => Err(error.to_string()),
    };
    result.map(FunctionOutput::Result).unwrap_or_else(|problem| {
        let message = format!("The function's result is not JSON ({problem}): {}", excerpt(output));
        FunctionOutput::runtime_error("Runtime.MarshalError", message)
    })
}

/// The start of some output, to quote in a cause.
fn excerpt(output: &[u8]) -> String {
    const BYTES_MAX: usize = 1024;
    String::from_utf8_lossy(output.get(..BYTES_MAX).unwrap_or(output)).trim().to_owned()
}
