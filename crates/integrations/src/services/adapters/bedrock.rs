//! `bedrock:invokeModel` and `bedrockagentcore:invokeHarness`.

use std::collections::BTreeMap;

use aws_smithy_eventstream::frame::read_message_from;
use aws_smithy_eventstream::smithy::parse_response_headers;
use base64::prelude::{BASE64_STANDARD, Engine};
use stepwell_aws::{Dialect, ServiceError};
use stepwell_json::{Object, Value};

use super::web;
use crate::Request;
use crate::aws::{self, CallError, Client};
use crate::parameters::Parameters;
use crate::services::Optimized;
use crate::services::template::{find, merge, without};

const JSON: &str = "application/json";

/// The request's body may come from S3, and the response's may go there.
pub async fn invoke_model(
    task: Optimized<'_>,
    client: &Client,
    request: &Request,
) -> Result<Value, CallError> {
    let parameters = Parameters(&request.parameters);
    let (source, destination) = (s3_object(parameters, "Input")?, s3_object(parameters, "Output")?);
    let (sent_type, body) = match (parameters.optional("Body"), source) {
        (Some(body), None) => {
            (Value::from(JSON), body.as_str().map_or_else(|| body.to_string(), str::to_owned).into_bytes())
        }
        (None, Some((_, object))) => {
            let stored =
                client.exchange(aws::find_operation("s3", "GetObject")?, &object, Some(request)).await?;
            // S3 gives an object that was stored with no type one that says nothing.
            let stored_type = stored.header("content-type").filter(|name| !name.ends_with("/octet-stream"));
            (Value::from(stored_type.unwrap_or(JSON)), stored.body)
        }
        _ => {
            return Err(CallError::Invalid(
                "Exactly one of the fields 'Body' and 'Input' is required".to_owned(),
            ));
        }
    };
    let (operation, defaults) =
        (task.operation()?, Value::object([("Accept", JSON.into()), ("ContentType", sent_type)]));
    let given = merge(&defaults, &without(&task.reshape(request.parameters.value()), |name| name == "Body"));
    let input = Dialect::Optimized.read_input(operation, &given, "").map_err(CallError::Invalid)?;
    let reply = client.exchange(operation, &with_blob(&input, "body", &body), Some(request)).await?;
    let content_type = Value::from(reply.header("content-type").unwrap_or(JSON));
    let body = match destination {
        None => web::parsed(&reply.body)?,
        Some((uri, object)) => {
            let object = merge(&object, &Value::object([("ContentType", content_type.clone())]));
            client
                .call(
                    ("s3", "PutObject"),
                    Dialect::Neutral,
                    &with_blob(&object, "Body", &reply.body),
                    Some(request),
                )
                .await?;
            uri.into()
        }
    };
    Ok(Value::object([("Body", body), ("ContentType", content_type)]))
}

fn with_blob(input: &Value, member: &str, bytes: &[u8]) -> Value {
    merge(input, &Value::object([(member, BASE64_STANDARD.encode(bytes).into())]))
}

/// The `S3Uri` in a field, and the parameters that name its object.
fn s3_object<'a>(parameters: Parameters<'a>, field: &str) -> Result<Option<(&'a str, Value)>, CallError> {
    let Some(place) = parameters.optional(field) else { return Ok(None) };
    let uri = place.get("S3Uri").and_then(Value::as_str).unwrap_or_default();
    let object = uri.strip_prefix("s3://").and_then(|path| path.split_once('/'));
    let (bucket, key) =
        object.ok_or_else(|| parameters.invalid(field, "must have an S3Uri, s3://<bucket>/<key>"))?;
    Ok(Some((uri, Value::object([("Bucket", bucket.into()), ("Key", key.into())]))))
}

/// Gathers the harness's stream of events into its last message, and adds up its usage over all of them.
pub async fn invoke_harness(
    task: Optimized<'_>,
    client: &Client,
    request: &Request,
) -> Result<Value, CallError> {
    // The API requires a session and Step Functions does not, so an attempt with none has its own.
    let session = Value::object([("RuntimeSessionId", request.idempotency_key.to_string().into())]);
    let reply = task.exchange(client, request, &merge(&session, request.parameters.value())).await?;
    let (mut is_assistant, mut stop_reason, mut texts) = (false, Value::Null, BTreeMap::new());
    let mut totals = [
        ("Usage", "InputTokens", "/usage/inputTokens", 0),
        ("Usage", "OutputTokens", "/usage/outputTokens", 0),
        ("Usage", "TotalTokens", "/usage/totalTokens", 0),
        ("Metrics", "LatencyMs", "/metrics/latencyMs", 0_i64),
    ];
    let mut unread = &reply.body[..];
    while !unread.is_empty() {
        let message = read_message_from(&mut unread).map_err(aws::unreadable)?;
        let headers = parse_response_headers(&message).map_err(aws::unreadable)?;
        let (kind, event) = (headers.smithy_type.as_str(), web::parsed(message.payload())?);
        let field = |path| find(&event, path).cloned().unwrap_or_default();
        match kind {
            _ if headers.message_type.as_str() != "event" => {
                let mut code = kind.to_owned();
                code.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
                let message = field("/message").as_str().unwrap_or_default().to_owned();
                let error = ServiceError {
                    status: reply.status.as_u16(),
                    message,
                    ..task.operation()?.error_with_code(&code)
                };
                return Err(CallError::Service(error.into()));
            }
            "messageStart" => {
                // What a tool returns comes as a message from the user.
                (is_assistant, stop_reason) = (field("/role").as_str() == Some("assistant"), Value::Null);
                if is_assistant {
                    texts.clear();
                }
            }
            "contentBlockDelta" if is_assistant => {
                if let Some(text) = field("/delta/text").as_str() {
                    texts
                        .entry(field("/contentBlockIndex").as_i64())
                        .or_insert_with(String::new)
                        .push_str(text);
                }
            }
            "messageStop" => stop_reason = field("/stopReason"),
            "metadata" => totals.iter_mut().for_each(|(.., path, total)| {
                *total = total.saturating_add(field(path).as_i64().unwrap_or_default());
            }),
            _ => {}
        }
    }
    if stop_reason.is_null() {
        return Err(aws::unreadable("the stream of events ended before its last message did"));
    }
    let content: Vec<_> = texts.into_values().map(|text| Value::object([("Text", text.into())])).collect();
    let message = Value::object([("Role", "assistant".into()), ("Content", content.into())]);
    let result = Object::from([
        ("Output".into(), Value::object([("Message", message)])),
        ("StopReason".into(), stop_reason),
    ]);
    Ok(totals.into_iter().fold(result.into(), |result, (group, name, _, total)| {
        merge(&result, &Value::object([(group, Value::object([(name, total.into())]))]))
    }))
}
