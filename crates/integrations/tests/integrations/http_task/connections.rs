use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::json;
use stepwell_integrations::Integrations;

use super::{SECRETS, connect, get, try_connect};
use crate::server::{Script, Server, reply};
use crate::support::*;

const BASIC: &str = "basic = { username = 'ada', password_env = 'PASSWORD' }";
const API_KEY: &str = "api_key = { header = 'X-Key', value_env = 'KEY' }";

async fn oauth(tokens: Script, more: &str) -> (Arc<Server>, Integrations) {
    let issuer = Server::start(tokens).await;
    let table = format!(
        "oauth = {{ token_url = '{}', client_id = 'app', client_secret_env = 'PASSWORD'{more} }}",
        issuer.url
    );
    (issuer, connect(&table))
}

#[tokio::test]
async fn a_secret_is_sent_and_never_comes_back() {
    if !isolated(&SECRETS).await {
        return;
    }
    let echo = reply(200, &[("X-Seen", "key/with+signs")], r#"["key\/with+signs", "?k=key%2Fwith%2Bsigns"]"#);
    let server = Server::start(echo).await;
    let result = returned(get(&connect(API_KEY), &server.url).await);
    assert_eq!(server.only_request().headers["x-key"], "key/with+signs");
    assert_eq!(result["ResponseBody"], json!(["[redacted]", "?k=[redacted]"]));
    assert_eq!(result["Headers"]["x-seen"], json!(["[redacted]"]));

    let escaped = r#"{"key":"key/with\u002Bsigns"}"#;
    let server =
        Server::start(Script::Sequence(vec![reply(200, &[], escaped), reply(400, &[], escaped)])).await;
    assert_eq!(
        returned(get(&connect(API_KEY), &server.url).await)["ResponseBody"],
        json!({"key": "[redacted]"})
    );
    let outcome = get(&connect(API_KEY), &server.url).await;
    assert_eq!(outcome, failure("States.Http.StatusCode.400", r#"{"key":"[redacted]"}"#));
    let server = Server::start(reply(200, &[], "p=open+sesame")).await;
    assert_eq!(returned(get(&connect(BASIC), &server.url).await)["ResponseBody"], "p=[redacted]");

    let server = Server::start(reply(403, &[], "Basic YWRhOm9wZW4gc2VzYW1l is ada:open sesame")).await;
    let outcome = get(&connect(BASIC), &server.url).await;
    assert_eq!(server.only_request().headers["authorization"], "Basic YWRhOm9wZW4gc2VzYW1l");
    assert_eq!(outcome, failure("States.Http.StatusCode.403", "Basic [redacted] is ada:[redacted]"));
}

#[tokio::test]
async fn a_token_is_shared_until_it_expires_or_is_refused() {
    if !isolated(&SECRETS).await {
        return;
    }
    let tokens = replies(&[
        json!({"access_token": "token-one", "expires_in": 3600}),
        json!({"access_token": "token-two", "expires_in": "0"}),
        json!({"access_token": "token-three"}),
    ]);
    let (issuer, integrations) = oauth(tokens, ", parameters.scope = 'read write'").await;
    let api = Server::start(reply(200, &[], "")).await;
    join_all((0..3).map(|_| get(&integrations, &api.url))).await;
    let request = issuer.only_request();
    assert_eq!(request.body, "grant_type=client_credentials&scope=read%20write");
    assert_eq!(request.headers["authorization"], "Basic YXBwOm9wZW4lMjBzZXNhbWU=");

    let refusing = Server::start(reply(401, &[], "token-one is revoked")).await;
    let outcome = get(&integrations, &refusing.url).await;
    assert_eq!(outcome, failure("States.Http.StatusCode.401", "[redacted] is revoked"));
    refusing.only_request();
    for _ in 0..3 {
        returned(get(&integrations, &api.url).await);
    }
    let sent: Vec<_> =
        api.received().iter().map(|request| request.headers["authorization"].clone()).collect();
    assert_eq!(
        sent,
        ["one", "one", "one", "two", "three", "three"].map(|token| format!("Bearer token-{token}"))
    );
}

#[tokio::test]
async fn with_no_token_no_call_is_made() {
    if !isolated(&SECRETS).await {
        return;
    }
    let api = Server::start(reply(200, &[], "")).await;
    for (script, error, cause) in [
        (
            reply(401, &[], r#"{"error": "not open sesame"}"#),
            "InvalidConnectionState",
            "401 Unauthorized. not [redacted]",
        ),
        (reply(200, &[], "<html>"), "InvalidConnectionState", "no usable `access_token`"),
        (reply(503, &[], ""), "InternalError", "503"),
        (Script::HangUp, "InternalError", "Unable to execute"),
    ] {
        let (issuer, integrations) = oauth(script, ", credentials_in = 'body'").await;
        assert_fails(
            get(&integrations, &api.url).await,
            &format!("Events.ConnectionResource.{error}"),
            cause,
        );
        assert!(issuer.only_request().body.ends_with("&client_id=app&client_secret=open%20sesame"));
    }
    assert!(api.received().is_empty());
}

#[tokio::test]
async fn a_bad_connection_is_named_without_its_secret() {
    if !isolated(&SECRETS).await {
        return;
    }
    for (table, message) in [
        (API_KEY.replace("'KEY'", "'UNSET'"), "[connections.api]: set the environment variable UNSET"),
        (API_KEY.replace("'KEY'", "'BROKEN'"), "the header X-Key has a line break"),
        (API_KEY.replace("X-Key", "X Key"), "not a header name"),
        (format!("{API_KEY}\n{BASIC}"), "only one of"),
        (BASIC.replace("ada", "a:b"), "colon"),
        (
            "oauth = { token_url = 'idp', client_id = 'a', client_secret_env = 'KEY' }".into(),
            "`token_url` must be",
        ),
        ("ca_file = 'absent.pem'".into(), "absent.pem"),
        ("ca_file = 'Cargo.toml'".into(), "no readable PEM certificate"),
        ("concurrency = 0".into(), "at least 1"),
    ] {
        let error = try_connect(&table).err().expect(message).to_string();
        assert!(error.contains(message) && !error.contains("second-line"), "{error}");
    }
}
