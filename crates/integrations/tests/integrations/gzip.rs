//! Replies that a server compresses unasked.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use crate::http_task::{connect, get};
use crate::server::{Script, Server, reply};
use crate::support::*;

const GZIP: &[(&str, &str)] = &[("Content-Encoding", "gzip")];

fn zipped(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// A result, an error, a small reply that unpacks to 20 MB, and one that is cut short.
fn script() -> Script {
    Script::Sequence(vec![
        reply(200, GZIP, zipped("[7]")),
        reply(500, GZIP, zipped(r#"{"errorType":"Declined"}"#)),
        reply(200, GZIP, zipped(&" ".repeat(5_000_000)).repeat(4)),
        reply(200, GZIP, &zipped("[7]")[..14]),
    ])
}

#[tokio::test]
async fn a_functions_reply_is_unpacked_within_the_limit() {
    let server = Server::start(script()).await;
    let integrations = bind(url_binding(&server.url));
    let call = || integrations.call(request(DIRECT, "{}"));
    assert_eq!(returned(call().await), json!([7]));
    assert_fails(call().await, "Declined", "Declined");
    assert_fails(call().await, "States.DataLimitExceeded", "exceeding the maximum");
    assert_fails(call().await, "Lambda.SdkClientException", "gzip");
}

#[tokio::test]
async fn an_http_tasks_reply_is_unpacked_within_the_limit() {
    let (server, integrations) = (Server::start(script()).await, connect(""));
    let call = || get(&integrations, &server.url);
    let result = returned(call().await);
    assert_eq!([&result["ResponseBody"], &result["Headers"]], [&json!([7]), &json!({})]);
    assert_fails(call().await, "States.Http.StatusCode.500", "Declined");
    assert_fails(call().await, "States.DataLimitExceeded", "exceeding the maximum");
    assert_fails(call().await, "States.Http.Socket", "gzip");
}

#[tokio::test]
async fn a_services_reply_is_unpacked_but_an_s3_object_is_not() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (_, integrations) = scripted_aws(script()).await;
    let api = json!({"ApiEndpoint": "a.execute-api.eu-west-1.amazonaws.com", "Method": "GET"});
    let call = || integrations.call(service_request("apigateway:invoke", &api));
    assert_eq!(returned(call().await)["ResponseBody"], json!([7]));
    assert_fails(call().await, "ApiGateway.500", "Declined");
    assert_fails(call().await, "States.DataLimitExceeded", "exceeding the maximum");

    let (_, integrations) = scripted_aws(script()).await;
    let request = service_request("aws-sdk:s3:getObject", json!({"Bucket": "b", "Key": "k"}));
    assert_eq!(returned(integrations.call(request).await)["Body"], BASE64_STANDARD.encode(zipped("[7]")));
}
