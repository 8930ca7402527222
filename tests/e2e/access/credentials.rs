//! Signatures and tokens, what stays open, and reloading.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use stepwell_access::sigv4::Signer;
use stepwell_harness::{Api, Store, run, until};

use super::{
    add_principal, allow, as_principal, configure, deny, guarded, until_listing_gives, write_policy,
};
use crate::examples::blocks;
use crate::{deployment, serving};

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

fn listing_headers() -> HeaderMap {
    HeaderMap::from_iter([(
        "x-amz-target".parse().unwrap(),
        "AWSStepFunctions.ListStateMachines".parse().unwrap(),
    )])
}

async fn post(api: &Api, headers: HeaderMap, body: &'static str) -> (u16, Value) {
    let response = http().post(api.url().await).headers(headers).body(body).send().await.unwrap();
    (response.status().as_u16(), serde_json::from_str(&response.text().await.unwrap()).unwrap())
}

#[tokio::test]
async fn whoami_names_a_caller_who_may_do_nothing() {
    let deployment = guarded().await;
    add_principal(&deployment, "visitor", &[deny("*", "*")]);
    let server = deployment.start(&[]).await;
    let mut command = deployment.stepwell(&["whoami", "--server", &server.api.url().await]);
    command.env("STEPWELL_TOKEN", "visitor-token");
    assert_eq!(run(command).await.success(), "visitor\n");
}

#[tokio::test]
async fn the_aws_cli_signs_as_it_does_for_aws() {
    let deployment = guarded().await;
    let server = deployment.start(&[]).await;
    let aws = async |secret: &str, arguments: &[&str]| {
        let mut command = deployment.client("aws", &server).await;
        command.args(arguments).envs([("AWS_ACCESS_KEY_ID", "admin"), ("AWS_SECRET_ACCESS_KEY", secret)]);
        run(command).await
    };
    let create = ["stepfunctions", "create-activity", "--name", "größe"];
    assert!(aws("admin-secret", &create).await.success().contains("activityArn"));
    assert!(aws("admin-secret", &["sts", "get-caller-identity"]).await.success().contains("123456789012"));
    assert!(aws("wrong", &create).await.stderr.contains("InvalidSignatureException"));
}

#[tokio::test]
async fn a_signature_holds_only_for_its_body_its_operation_and_its_time() {
    let deployment = guarded().await;
    let server = deployment.start(&[]).await;
    let (api, now, minute) = (&server.api, SystemTime::now(), Duration::from_mins(1));
    let uri = format!("{}/", api.url().await).parse().unwrap();
    let signed_at = |time| {
        let mut headers = listing_headers();
        Signer::new("admin", "admin-secret", "us-east-1").sign(&uri, &mut headers, b"{}", time).unwrap();
        headers
    };
    assert_eq!(post(api, signed_at(now - minute), "{}").await.0, 200);

    let mut retargeted = signed_at(now);
    retargeted.insert("x-amz-target", "AWSStepFunctions.ListActivities".parse().unwrap());
    let cases = [
        (signed_at(now), r#"{"maxResults":1}"#, "does not match"),
        (retargeted, "{}", "does not match"),
        (signed_at(now - 6 * minute), "{}", "Signature expired"),
        (signed_at(now + 10 * minute), "{}", "Signature not yet current"),
    ];
    for (headers, body, phrase) in cases {
        let (status, reply) = post(api, headers, body).await;
        assert_eq!((status, &reply["__type"]), (403, &json!("InvalidSignatureException")));
        assert!(reply["message"].as_str().unwrap().contains(phrase), "{reply}");
    }
}

#[tokio::test]
async fn only_health_and_the_console_are_open_and_metrics_by_a_setting() {
    let deployment = guarded().await;
    add_principal(&deployment, "reader", &[allow("states:List*", "*")]);
    let server = deployment.start(&[]).await;
    for path in ["/healthz", "/readyz", "/"] {
        assert_eq!(server.api.probe(path).await.unwrap(), 200, "{path}");
    }
    assert_eq!(server.api.probe("/metrics").await.unwrap(), 403);
    assert_eq!(as_principal(&server, "reader").probe("/metrics").await.unwrap(), 403);
    assert_eq!(as_principal(&server, "admin").probe("/metrics").await.unwrap(), 200);
    drop(server);
    assert_eq!(deployment.start(&["--open-metrics"]).await.api.probe("/metrics").await.unwrap(), 200);
}

#[tokio::test]
async fn an_open_node_does_not_listen_beyond_loopback() {
    let deployment = deployment(Store::Sqlite).await;
    run(deployment.node(&["--listen", "0.0.0.0:0"]))
        .await
        .assert_fails_saying(&["--allow-anonymous", "[[principals]]"]);
}

#[tokio::test]
async fn an_open_node_refuses_other_sites_pages() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let url = server.api.url().await;
    let cases: [(&[(&'static str, &str)], u16); 6] = [
        (&[], 200),
        (&[("host", "stepwell.internal")], 200),
        (&[("origin", &url), ("sec-fetch-site", "same-origin")], 200),
        (&[("origin", "https://elsewhere.example")], 403),
        (&[("origin", "http://127.0.0.1:1"), ("sec-fetch-site", "same-site")], 403),
        // A site that has pointed its own name at loopback.
        (
            &[
                ("host", "rebound.example"),
                ("origin", "http://rebound.example"),
                ("sec-fetch-site", "same-origin"),
            ],
            403,
        ),
    ];
    for (more, status) in cases {
        let mut headers = listing_headers();
        more.iter().for_each(|(name, value)| _ = headers.insert(*name, value.parse().unwrap()));
        assert_eq!(post(&server.api, headers, "{}").await.0, status, "{more:?}");
    }
}

#[tokio::test]
async fn rules_reload_and_a_broken_file_changes_nothing() {
    let deployment = guarded().await;
    let server = deployment.start(&[]).await;
    let late = &as_principal(&server, "late");
    until_listing_gives(late, "UnrecognizedClientException").await;
    add_principal(&deployment, "late", &[allow("*", "*")]);
    until_listing_gives(late, "ok").await;

    deployment.write("late.json", "{\"Statement\": ");
    until("the broken policy to be logged", || server.log().contains("keeping the previous access rules"))
        .await;
    until_listing_gives(late, "ok").await;
    write_policy(&deployment, "late", &[deny("*", "*")]);
    until_listing_gives(late, "AccessDeniedException").await;

    deployment.write("late.token", "rotated");
    until_listing_gives(late, "UnrecognizedClientException").await;
    deployment.write("stepwell.toml", "");
    until_listing_gives(&as_principal(&server, "admin"), "UnrecognizedClientException").await;
    until_listing_gives(&server.api, "MissingAuthenticationTokenException").await;
}

#[tokio::test]
async fn a_mistake_in_the_rules_stops_the_start_and_shows_no_secret() {
    let cases = [
        ("[[principals]]\nname = 'a'\ntoken_env = 'UNSET_TOKEN'\npolicy = 'admin.json'", "UNSET_TOKEN"),
        ("[[principals]]\nname = 'a'\naccess_key_id = 'a'\npolicy = 'admin.json'", "go together"),
        ("[[principals]]\nname = 'a'\ntoken_file = 'admin.token'\npolicy = 'admin.json'", "the same token"),
        ("[[principals]]\nname = 'a'\nsecret_access_key = hunter2", "line "),
        ("[roles.a]\npolicy = 'absent.json'", "absent.json"),
        ("[roles.a]\npolicy = 'by-address.json'", "IpAddress"),
        ("[role.a]\npolicy = 'admin.json'", "Did you mean `roles`?"),
        ("[egress]\ndeny = ['intranet']", "neither an IP address nor a range"),
    ];
    for (table, phrase) in cases {
        let deployment = guarded().await;
        let mut statement = allow("*", "*");
        statement["Condition"] = json!({"IpAddress": {"aws:SourceIp": "10.0.0.0/8"}});
        write_policy(&deployment, "by-address", &[statement]);
        configure(&deployment, table);
        let finished = run(deployment.node(&[])).await;
        finished.assert_fails_saying(&[phrase]);
        assert!(!finished.stderr.contains("hunter2"), "{}", finished.stderr);
    }
}

#[tokio::test]
async fn the_guides_configuration_loads_as_windows_would_save_it() {
    const GUIDE: &str = include_str!("../../../docs/security.md");
    let deployment = deployment(Store::Sqlite).await;
    let saved = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    // The third block names files that only a pod has.
    let ([principals, issuer, _, roles, egress], [policy]) = (blocks(GUIDE, "toml"), blocks(GUIDE, "json"));
    deployment.write("stepwell.toml", saved(&[principals, issuer, roles, egress].concat()));
    for name in ["support.json", "deployer.json", "payments.json"] {
        deployment.write(name, saved(policy));
    }
    let mut node = deployment.node(&[]);
    node.envs([("SUPPORT_SECRET", "secret"), ("DEPLOYER_TOKEN", "token")]);
    let server = deployment.start_command(node).await;
    let request = json!({"executionArn": format!("{}:execution:orders:1", super::STATES)});
    let support = server.api.with_keys("SUPPORT", "secret");
    assert_eq!(support.refusal("RedriveExecution", request.clone()).await, "ExecutionDoesNotExist");
    assert_eq!(support.refusal("StopExecution", request).await, "AccessDeniedException");
}
