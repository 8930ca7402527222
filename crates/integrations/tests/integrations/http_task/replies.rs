use serde_json::json;
use stepwell_integrations::{Outcome, in_doubt};

use super::{SECRETS, connect, get, task};
use crate::server::{Script, Server, reply};
use crate::support::*;

async fn outcome(script: Script) -> Outcome {
    let server = Server::start(script).await;
    let outcome = get(&connect(""), &server.url).await;
    server.only_request();
    outcome
}

fn redirect(status: u16, location: String) -> Script {
    reply(status, &[("Location", location.leak())], "")
}

#[tokio::test]
async fn a_result_has_the_status_the_headers_and_the_body() {
    let created = reply(201, &[("Link", "a"), ("Link", "b")], "\u{feff}{\"id\": 7}");
    assert_eq!(
        returned_text(outcome(created).await),
        r#"{"Headers":{"link":["a","b"],"content-length":["12"]},"ResponseBody":{"id":7},"StatusCode":201,"StatusText":"Created"}"#
    );
    for text in ["plain words", ""] {
        assert_eq!(returned(outcome(reply(200, &[], text)).await)["ResponseBody"], text);
    }
}

#[tokio::test]
async fn each_failure_has_its_name_and_is_sent_once() {
    assert_eq!(outcome(reply(404, &[], "")).await, failure("States.Http.StatusCode.404", "Not Found"));
    assert_eq!(outcome(reply(503, &[], "busy")).await, failure("States.Http.StatusCode.503", "busy"));
    let cause =
        assert_fails(outcome(reply(500, &[], vec![b'x'; 300_000])).await, "States.Http.StatusCode.500", "x");
    assert_eq!(cause.len(), 32_768);
    assert_fails(outcome(Script::Endless).await, "States.DataLimitExceeded", "'http'");
    assert_fails(outcome(reply(200, &[], vec![b'x'; 262_100])).await, "States.DataLimitExceeded", "'http'");
    let deep = "[".repeat(300) + &"]".repeat(300);
    assert_fails(outcome(reply(200, &[], deep)).await, "States.DataLimitExceeded", "nested");
    assert_fails(outcome(Script::HangUp).await, "States.Http.Socket", "http://127.0.0.1");
    assert_unusable(
        outcome(reply(200, &[("Content-Type", "Image/PNG")], "x")).await,
        "content type is image",
    );
    assert_unusable(outcome(reply(200, &[], b"caf\xe9")).await, "not UTF-8");
    assert_fails(in_doubt(&resource("arn:aws:states:::http:invoke")), "States.Http.Socket", "may or may not");

    let silent = Server::start(Script::Silence).await;
    assert_fails(get(&connect("timeout_seconds = 1"), &silent.url).await, "States.Http.Socket", "1 seconds");
}

#[tokio::test]
async fn a_redirect_never_repeats_an_effect() {
    let post = json!({"Method": "POST", "RequestBody": {}});
    for status in [301, 302, 307, 308] {
        let server = Server::start(redirect(status, "/again".into())).await;
        let outcome = connect("").call(task(&server.url, post.clone())).await;
        assert_fails(outcome, &format!("States.Http.StatusCode.{status}"), "");
        server.only_request();
    }
    let server =
        Server::start(Script::Sequence(vec![redirect(303, "/7".into()), reply(200, &[], "7")])).await;
    assert_eq!(returned(connect("").call(task(&server.url, post)).await)["ResponseBody"], 7);
    let second = &server.received()[1];
    assert_eq!([&second.method, &second.target, &second.body], ["GET", "/7", ""]);

    let circle = Server::start(redirect(302, "/".into())).await;
    assert_fails(get(&connect(""), &circle.url).await, "States.Http.StatusCode.302", "Found");
    assert_eq!(circle.received().len(), 6);
}

#[tokio::test]
async fn a_redirect_takes_no_secret_to_another_origin() {
    if !isolated(&SECRETS).await {
        return;
    }
    let integrations =
        connect("api_key = { header = 'X-Key', value_env = 'KEY' }\nquery.p.value_env = 'PASSWORD'");
    let other = Server::start(Script::Sequence(vec![redirect(302, "/c".into()), reply(200, &[], "")])).await;
    let hops = vec![redirect(301, "/a".into()), redirect(307, format!("{}/b", other.url))];
    let own = Server::start(Script::Sequence(hops)).await;
    returned(integrations.call(task(&own.url, json!({"Headers": {"Cookie": "session"}}))).await);
    let second = &own.received()[1];
    assert_eq!([&second.target, &second.headers["x-key"]], ["/a?p=open%20sesame", "key/with+signs"]);
    for (request, target) in other.received().iter().zip(["/b", "/c"]) {
        assert_eq!(request.target, target);
        assert!(!request.headers.contains_key("x-key") && !request.headers.contains_key("cookie"));
    }

    for query in ["p=open+sesame", "key=key%2Fwith%2Bsigns"] {
        let careless = Server::start(redirect(302, format!("{}/?{query}", other.url))).await;
        assert_fails(get(&integrations, &careless.url).await, "States.Http.StatusCode.302", "Found");
    }
    assert_eq!(other.received().len(), 2);
}
