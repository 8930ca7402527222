//! Admission by memory.

use futures_util::future::join_all;
use serde_json::{Value, json};
use stepwell_harness::{Api, Store, output_of, until};

use crate::definitions::{chain, child, service, with};
use crate::serving;

const LOW_LIMIT: &[&str] = &["--max-memory-mib", "16"];

/// Each parsed input takes over 1 MiB, and large executions have 6 in all.
const AT_ONCE_MAX: usize = 6;
const COUNT: usize = 9;

/// 24 KB of small records.
fn large(gate: &str) -> Value {
    json!({"gate": gate, "records": vec![json!({"a": 1}); 3_000]})
}

/// Reads its input, which makes a tree of it.
fn work() -> Value {
    let arguments = json!({"FunctionName": "idempotent-work", "Payload.$": "$"});
    json!({"Type": "Task", "Resource": "arn:aws:states:::lambda:invoke", "Parameters": arguments, "OutputPath": "$.Payload.gate"})
}

async fn start_all(api: &Api, arn: &str, gate: &str) -> Vec<String> {
    let (input, names) = (large(gate), Vec::from_iter((0..COUNT).map(|number| format!("{gate}-{number}"))));
    join_all(names.iter().map(|name| api.start(arn, name, &input))).await
}

/// Takes a second, in which whatever waits in the database is looked at again.
async fn assert_small_ones_run(api: &Api, name: &str) {
    let states = [("Pause", json!({"Type": "Wait", "Seconds": 1})), ("Work", work())];
    let arn = api.create(name, &chain(&states)).await;
    assert_eq!(output_of(&api.closed(&api.start(&arn, "one", &json!({"gate": 1})).await).await), 1);
}

#[tokio::test]
async fn large_executions_wait_in_the_database_through_a_takeover() {
    let (deployment, mut server) =
        serving(Store::Postgres, &[LOW_LIMIT, &["--lease-seconds", "4"]].concat()).await;
    let (api, calls) = (&server.api.clone(), || deployment.functions.calls_with("gate", "slow").len());
    let arn = api.create("large", &chain(&[("Work", work())])).await;
    let execution_arns = start_all(api, &arn, "slow").await;
    assert_small_ones_run(api, "small").await;
    assert_eq!(output_of(&api.closed(&api.start(&arn, "small", &json!({"gate": 2})).await).await), 2);
    let before_restart = calls();
    assert!((1..=AT_ONCE_MAX).contains(&before_restart), "{before_restart}");

    server.restart().await;
    until("a call after the takeover", || calls() > before_restart).await;
    assert_small_ones_run(api, "small-again").await;
    assert!(calls() - before_restart <= AT_ONCE_MAX, "{}", calls());

    deployment.functions.open("slow");
    for execution_arn in &execution_arns {
        assert_eq!(output_of(&api.closed(execution_arn).await), "slow");
    }
}

#[tokio::test]
async fn large_express_runs_wait_or_are_throttled() {
    let (deployment, server) = serving(Store::Sqlite, LOW_LIMIT).await;
    let (api, calls) = (&server.api, || deployment.functions.calls_with("gate", "slow").len());
    let arn = api.create_of_type("EXPRESS", "large", &chain(&[("Work", work())])).await;
    start_all(api, &arn, "slow").await;
    assert_small_ones_run(api, "small").await;
    assert!((1..=AT_ONCE_MAX).contains(&calls()), "{}", calls());
    let request = json!({"stateMachineArn": arn, "input": large("open").to_string()});
    deployment.functions.open("open");
    let refusal = api.send("StartSyncExecution", request.to_string()).await.unwrap_err();
    assert_eq!(refusal.name, "ThrottlingException");

    deployment.functions.open("slow");
    until("every run", || calls() == COUNT).await;
    assert_eq!(output_of(&api.call("StartSyncExecution", request).await), "open");
}

#[tokio::test]
async fn a_node_full_of_parents_runs_their_children() {
    let (deployment, server) = serving(Store::Sqlite, LOW_LIMIT).await;
    let api = &server.api;
    deployment.functions.open("open");
    let express = api.create_of_type("EXPRESS", "express", &chain(&[("Work", work())])).await;
    let standard = api.create("standard", &chain(&[("Work", work())])).await;
    let unchanged = || json!({"Output": "{% $states.input %}"});
    let synchronous = json!({"StateMachineArn": express, "Input": "{% $string($states.input) %}"});
    let mode = json!({"ProcessorConfig": {"Mode": "DISTRIBUTED", "ExecutionType": "EXPRESS"}});
    let item = with(work(), json!({"QueryLanguage": "JSONPath"}));
    let map = json!({"Type": "Map", "Items": "{% [$states.input] %}", "ItemProcessor": with(chain(&[("Item", item)]), mode)});
    let states = [
        ("Express", with(service("aws-sdk:sfn:startSyncExecution", synchronous), unchanged())),
        ("Standard", with(child(&standard, ".sync:2"), unchanged())),
        ("Map", map),
    ];
    let jsonata = states.map(|(name, state)| (name, with(state, json!({"QueryLanguage": "JSONata"}))));
    let arn = api.create("parent", &chain(&jsonata)).await;
    for execution_arn in start_all(api, &arn, "open").await {
        assert_eq!(output_of(&api.closed(&execution_arn).await), json!(["open"]));
    }
}
