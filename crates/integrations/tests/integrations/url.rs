use std::sync::Arc;

use serde_json::json;
use stepwell_integrations::{FunctionBinding, Integrations, Outcome};
use stepwell_json::AWS_PAYLOAD_BYTES_MAX;

use crate::server::{Script, Server, reply};
use crate::support::*;

const DECLINED: &str = r#"{"errorType": "Declined", "errorMessage": "no funds"}"#;

async fn bound_to(script: Script) -> (Arc<Server>, Integrations) {
    let server = Server::start(script).await;
    let integrations = bind(url_binding(&format!("{}/charge?key=hidden", server.url)));
    (server, integrations)
}

/// Also checks that the request arrived exactly once.
async fn outcome_of(script: Script) -> Outcome {
    let (server, integrations) = bound_to(script).await;
    let outcome = integrations.call(request(DIRECT, "{}")).await;
    server.only_request();
    outcome
}

#[tokio::test]
async fn a_direct_arn_posts_its_input_unchanged_and_returns_the_body() {
    let input = r#"{"z": "é\u0000", "a": 123456789012345678901234567890}"#;
    let (server, integrations) = bound_to(Script::Echo).await;
    assert_eq!(returned_text(integrations.call(request(DIRECT, input)).await), input);
    let received = server.only_request();
    assert_eq!(received.target, "/charge?key=hidden");
    assert_eq!(received.headers["idempotency-key"], KEY);
    assert_eq!(received.headers["content-type"], "application/json");
}

#[tokio::test]
async fn invoke_wraps_the_result_as_lambda_does() {
    let (_, integrations) = bound_to(Script::Echo).await;
    for arn in [INVOKE, "arn:aws:states:::lambda:invoke.waitForTaskToken"] {
        let parameters = json!({"FunctionName": "charge:live", "Payload": {"cents": 5}});
        let result = returned(integrations.call(request(arn, parameters)).await);
        let fields: Vec<_> = result.as_object().unwrap().keys().collect();
        assert_eq!(
            fields,
            ["ExecutedVersion", "Payload", "SdkHttpMetadata", "SdkResponseMetadata", "StatusCode"]
        );
        assert_eq!(result["Payload"], json!({"cents": 5}));
        assert_eq!(result["StatusCode"], 200);
        assert_eq!(result["SdkResponseMetadata"]["RequestId"], KEY);
    }
}

#[tokio::test]
async fn a_payload_that_is_a_string_holds_json_and_an_absent_one_is_an_empty_object() {
    let (server, integrations) = bound_to(Script::Echo).await;
    let invoke =
        |payload| integrations.call(request(INVOKE, json!({"FunctionName": "charge", "Payload": payload})));
    assert_fails(
        invoke(json!("plain words")).await,
        "Lambda.InvalidRequestContentException",
        "must hold JSON",
    );
    assert!(server.received().is_empty());
    for (payload, sent) in
        [(json!(null), json!({})), (json!("[1]"), json!([1])), (json!(false), json!(false))]
    {
        assert_eq!(returned(invoke(payload).await)["Payload"], sent);
    }
}

#[tokio::test]
async fn a_2xx_body_is_the_result_whatever_it_says() {
    let largest = format!("\"{}\"", "a".repeat(AWS_PAYLOAD_BYTES_MAX - 2));
    for (status, body, result) in
        [(201, "[1]\r\n", "[1]"), (204, "", "null"), (200, DECLINED, DECLINED), (200, &largest, &largest)]
    {
        assert_eq!(returned_text(outcome_of(reply(status, &[], body)).await), result);
    }
}

#[tokio::test]
async fn each_way_to_fail_has_its_name_and_none_is_resent() {
    let cases = [
        (reply(500, &[], DECLINED), "Declined", DECLINED),
        (reply(429, &[], DECLINED), "Declined", DECLINED),
        (reply(200, &[("X-Amz-Function-Error", "Unhandled")], DECLINED), "Declined", DECLINED),
        (reply(500, &[], "<h1>Oops</h1>"), "Lambda.Unknown", "500 Internal Server Error: <h1>Oops</h1>"),
        (reply(503, &[], ""), "Lambda.ServiceException", "503"),
        (reply(429, &[("Retry-After", "0")], ""), "Lambda.TooManyRequestsException", "429"),
        (reply(404, &[], ""), "Lambda.ResourceNotFoundException", "'charge'"),
        (reply(307, &[("Location", "/elsewhere")], ""), "Lambda.Unknown", "307"),
        (reply(200, &[], "done"), "Runtime.MarshalError", "done"),
        (reply(200, &[], b"\"\xff\""), "Runtime.MarshalError", "utf-8"),
        (reply(200, &[], "[".repeat(100_000)), "Runtime.MarshalError", "levels deep"),
        (reply(200, &[], "1".repeat(AWS_PAYLOAD_BYTES_MAX + 1)), "States.DataLimitExceeded", DIRECT),
        (Script::Endless, "States.DataLimitExceeded", "exceeding the maximum"),
        (Script::HangUp, "Lambda.SdkClientException", "Check that the service at http://127.0.0.1:"),
    ];
    for (script, error, part_of_cause) in cases {
        let cause = assert_fails(outcome_of(script).await, error, part_of_cause);
        assert!(!cause.contains("hidden"), "the URL's query leaked into {cause}");
    }
}

#[tokio::test]
async fn the_envelope_counts_towards_the_size_limit() {
    let (_, integrations) =
        bound_to(reply(200, &[], format!("\"{}\"", "a".repeat(AWS_PAYLOAD_BYTES_MAX - 2)))).await;
    let outcome = integrations.call(request(INVOKE, json!({"FunctionName": "charge"}))).await;
    assert_fails(outcome, "States.DataLimitExceeded", "The state/task 'lambda'");
}

#[tokio::test]
async fn a_long_error_is_cut_to_the_limits_of_the_api() {
    let body = json!({"errorType": "é".repeat(300), "errorMessage": "é".repeat(40_000)}).to_string();
    let cause = assert_fails(outcome_of(reply(500, &[], body)).await, &"é".repeat(256), "errorType");
    assert_eq!(cause.chars().count(), 32_768);
}

#[tokio::test]
async fn every_framing_of_a_reply_is_read_and_its_connection_kept_only_if_it_may_be() {
    for (text, result, is_kept) in [
        (
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n2;x=y\r\n[1\r\n3\r\n,2]\r\n0\r\nSum: 3\r\n\r\n",
            "[1,2]",
            true,
        ),
        ("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\ncontent-length: 1 \r\n\r\n7", "7", true),
        ("HTTP/1.1 204 No Content\r\n\r\n", "null", true),
        ("HTTP/1.1 200 OK\nContent-Length: 1\n\n7", "7", true),
        ("HTTP/1.1 200 OK\r\nConnection: TE, Close\r\nContent-Length: 1\r\n\r\n7", "7", false),
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n78", "7", false),
        ("HTTP/1.0 200 OK\r\n\r\n[1]", "[1]", false),
    ] {
        let (server, integrations) = bound_to(Script::Raw(text.into())).await;
        for _ in 0..2 {
            assert_eq!(returned_text(integrations.call(request(DIRECT, "{}")).await), result, "{text}");
        }
        assert_eq!(server.received()[1].connection == 0, is_kept, "{text}");
    }
}

#[tokio::test]
async fn a_malformed_or_cut_reply_is_a_network_error() {
    let long_head = format!("HTTP/1.1 200 OK\r\nA: {}", "a".repeat(70_000));
    for (text, phrase) in [
        ("SSH-2.0-Server\r\n", "not valid HTTP"),
        ("HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n77", "two lengths"),
        ("HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "not valid HTTP"),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n77\r\n0\r\n\r\n", "longer than it says"),
        ("HTTP/1.0 200 OK\r\nContent-Length: 3\r\n\r\n12", "closed before"),
        (&long_head, "too long"),
    ] {
        assert_fails(outcome_of(Script::Raw(text.into())).await, "Lambda.SdkClientException", phrase);
    }
}

#[tokio::test]
async fn calls_share_a_connection() {
    let (server, integrations) = bound_to(Script::Echo).await;
    for number in 0..20 {
        assert_eq!(returned(integrations.call(request(DIRECT, number)).await), number);
    }
    assert!(server.received().windows(2).any(|pair| pair[0].connection == pair[1].connection));
}

#[tokio::test]
async fn a_connection_that_the_server_closed_while_idle_fails_no_call() {
    let (server, integrations) = bound_to(Script::EchoAndClose).await;
    for number in 0..5 {
        assert_eq!(returned(integrations.call(request(DIRECT, number)).await), number);
        server.connection_closed.notified().await;
    }
    assert_eq!(server.received().len(), 5);
}

#[tokio::test]
async fn a_timeout_fails_as_in_lambda_and_closes_the_connection() {
    let server = Server::start(Script::Silence).await;
    let integrations = bind(FunctionBinding { timeout_seconds: Some(1), ..url_binding(&server.url) });
    assert_fails(integrations.call(request(DIRECT, "{}")).await, "Sandbox.Timedout", "after 1.00 seconds");
    server.connection_closed.notified().await;
}

#[tokio::test]
async fn an_event_and_a_dry_run_are_answered_with_no_call() {
    let (server, integrations) = bound_to(reply(500, &[], DECLINED)).await;
    for (invocation_type, status) in [("DryRun", 204), ("Event", 202)] {
        let invoke = request(INVOKE, json!({"FunctionName": "charge", "InvocationType": invocation_type}));
        assert_eq!(integrations.is_event(&invoke.resource, &invoke.parameters), status == 202);
        let result = returned(integrations.call(invoke).await);
        assert_eq!((&result["StatusCode"], result.get("Payload")), (&json!(status), Some(&json!(null))));
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn an_events_delivery_tells_a_functions_error_from_its_absence() {
    let event = request(INVOKE, json!({"FunctionName": "charge", "InvocationType": "Event"}));
    for (status, body, is_refused) in [
        (200, "1", None),
        (500, DECLINED, Some(true)),
        (500, "", Some(true)),
        (429, "", Some(false)),
        (503, "", Some(false)),
    ] {
        let (_server, integrations) = bound_to(reply(status, &[], body)).await;
        let setback = integrations.deliver_event(&event).await.err();
        assert_eq!(
            setback.map(|setback| matches!(setback, stepwell_integrations::Setback::Refused(_))),
            is_refused,
            "{status} {body}"
        );
    }
}

#[tokio::test]
async fn a_user_and_password_in_the_url_become_basic_authentication() {
    let server = Server::start(Script::HangUp).await;
    let integrations = bind(url_binding(&server.url.replace("//", "//ann:hidden@")));
    let cause = assert_fails(integrations.call(request(DIRECT, "{}")).await, "Lambda.SdkClientException", "");
    assert!(!cause.contains("hidden"), "{cause}");
    assert_eq!(server.only_request().headers["authorization"], "Basic YW5uOmhpZGRlbg==");
}
