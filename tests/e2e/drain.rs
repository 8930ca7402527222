//! SIGTERM.

use serde_json::json;
use stepwell_harness::{Deployment, Server, Signal, Store, eventually, history, output_of, until};

use crate::definitions::{callback, chain, child, machine, pass, task};
use crate::{deployment, serving};

on_both_stores!(
    a_call_that_is_out_finishes_and_the_next_node_goes_on,
    a_call_that_outlasts_the_drain_is_in_doubt,
    a_second_signal_stops_at_once,
    callbacks_are_taken_during_the_drain,
);

/// Both outlast any test, so nothing here can pass by waiting for them to run out.
const PATIENT: &[&str] = &["--lease-seconds", "3600", "--drain-seconds", "3600"];

/// Gives an execution whose first call, of two, is held at the gate `drain`.
async fn hold_a_call(deployment: &Deployment, server: &Server) -> String {
    let machine_arn =
        server.api.create("two-steps", &machine(&[("A", task("work")), ("B", task("work"))])).await;
    let call_count = deployment.functions.call_count();
    let execution_arn = server.api.start(&machine_arn, "held", &json!({"gate": "drain"})).await;
    deployment.functions.nth_call(call_count).await;
    execution_arn
}

async fn begin_drain(server: &mut Server) {
    server.signal(Signal::TERM);
    eventually("the node to stop being ready", || async {
        (server.api.probe("/readyz").await.unwrap() == 503).then_some(())
    })
    .await;
}

async fn a_call_that_is_out_finishes_and_the_next_node_goes_on(store: Store) {
    let (deployment, mut server) = serving(store, PATIENT).await;
    let execution_arn = hold_a_call(&deployment, &server).await;
    assert_eq!(server.api.probe("/readyz").await.unwrap(), 200);

    begin_drain(&mut server).await;
    assert_eq!(server.api.probe("/healthz").await.unwrap(), 200);
    deployment.functions.open("drain");
    assert!(server.exit_status().await.success());
    assert_eq!(deployment.functions.call_count(), 1, "a draining node started a call");

    server.restart().await;
    assert_eq!(output_of(&server.api.closed(&execution_arn).await), json!({"gate": "drain"}));
    history::assert_complete(&server.api.history(&execution_arn).await);
    assert_eq!(deployment.functions.call_count(), 2);
}

async fn assert_ends_in_doubt(deployment: &Deployment, server: &mut Server, execution_arn: &str) {
    assert!(server.exit_status().await.success());
    assert!(server.log().contains("in doubt"), "{}", server.log());
    server.restart().await;
    assert_eq!(server.api.closed(execution_arn).await["error"], "Lambda.SdkClientException");
    assert_eq!(deployment.functions.call_count(), 1);
}

async fn a_call_that_outlasts_the_drain_is_in_doubt(store: Store) {
    let (deployment, mut server) = serving(store, &["--lease-seconds", "3600", "--drain-seconds", "0"]).await;
    let execution_arn = hold_a_call(&deployment, &server).await;
    server.signal(Signal::TERM);
    assert_ends_in_doubt(&deployment, &mut server, &execution_arn).await;
}

async fn a_second_signal_stops_at_once(store: Store) {
    let (deployment, mut server) = serving(store, PATIENT).await;
    let execution_arn = hold_a_call(&deployment, &server).await;
    begin_drain(&mut server).await;
    server.signal(Signal::INT);
    assert_ends_in_doubt(&deployment, &mut server, &execution_arn).await;
}

async fn callbacks_are_taken_during_the_drain(store: Store) {
    let (deployment, mut server) = serving(store, PATIENT).await;
    let machine_arn = server.api.create("approval", &machine(&[("Approve", callback())])).await;
    let waiting_arn = server.api.start(&machine_arn, "waiting", &json!({})).await;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    hold_a_call(&deployment, &server).await;

    begin_drain(&mut server).await;
    server.api.call("SendTaskSuccess", json!({"taskToken": token, "output": "true"})).await;
    deployment.functions.open("drain");
    assert!(server.exit_status().await.success());

    server.restart().await;
    assert_eq!(output_of(&server.api.closed(&waiting_arn).await), true);
}

#[tokio::test]
async fn the_default_drain_outlasts_the_longest_call_and_an_idle_node_stops_at_once() {
    let deployment = deployment(Store::Sqlite).await;
    let function = "[functions.slow]\ncommand = ['true']\ntimeout_seconds = 3600";
    for (bindings, seconds) in
        [("", 1500), (function, 3900), ("[connections.slow]\ntimeout_seconds = 2000", 2300)]
    {
        deployment.write("stepwell.toml", bindings);
        let mut server = deployment.start(&[]).await;
        server.signal(Signal::TERM);
        assert!(server.exit_status().await.success());
        assert!(server.log().contains(&format!("draining for up to {seconds} seconds")), "{}", server.log());
    }
}

#[tokio::test]
async fn abandoned_calls_and_synchronous_executions_are_waited_for() {
    let deployment = deployment(Store::Sqlite).await;
    let script = "touch started; until test -e go; do sleep 0.05; done; touch finished";
    let url = deployment.functions.url();
    deployment.write(
        "stepwell.toml",
        format!("[functions.slow]\ncommand = ['sh', '-c', '{script}']\n[functions.work]\nurl = '{url}'"),
    );
    let mut server = deployment.start(&[]).await;
    let api = server.api.clone();
    let execution_arn =
        api.start(&api.create("slow", &machine(&[("Work", task("slow"))])).await, "one", &json!({})).await;
    until("the command to start", || deployment.folder().join("started").exists()).await;
    api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    let express_arn =
        api.create_of_type("EXPRESS", "quick", &machine(&[("A", task("work")), ("B", task("work"))])).await;
    let start = json!({"stateMachineArn": express_arn, "input": r#"{"gate": "drain"}"#});

    let (reply, ()) = tokio::join!(api.call("StartSyncExecution", start), async {
        deployment.functions.nth_call(0).await;
        server.signal(Signal::TERM);
        until("the drain", || server.log().contains("draining")).await;
        deployment.functions.open("drain");
    });
    assert_eq!(output_of(&reply), json!({"gate": "drain"}));
    until("the node to wait", || server.log().contains("waiting for abandoned calls")).await;
    deployment.write("go", "");
    assert!(server.exit_status().await.success());
    assert!(deployment.folder().join("finished").exists());
}

#[tokio::test]
async fn a_draining_node_still_hears_of_a_child_s_end() {
    let (deployment, mut server) = serving(Store::Postgres, PATIENT).await;
    let api = server.api.clone();
    let inner = api.create("inner", &machine(&[("Work", task("work"))])).await;
    let at_gate = |gate: &str| pass(json!({"gate": gate}));
    let branches = [
        chain(&[("Short", at_gate("child")), ("Child", child(&inner, ".sync:2"))]),
        chain(&[("Long", at_gate("drain")), ("Hold", task("work"))]),
    ];
    let outer =
        api.create("outer", &machine(&[("Both", json!({"Type": "Parallel", "Branches": branches}))])).await;
    let execution_arn = api.start(&outer, "one", &json!({})).await;
    deployment.functions.nth_call(1).await;
    api.event(&execution_arn, "TaskSubmitted").await;

    begin_drain(&mut server).await;
    deployment.functions.open("child");
    api.event(&execution_arn, "TaskSucceeded").await;
    deployment.functions.open("drain");
    assert!(server.exit_status().await.success());
}
