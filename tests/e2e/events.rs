//! `InvocationType: Event` to a bound function.

use serde_json::{Value, json};
use stepwell_harness::{Store, output_of, run, until};

use crate::definitions::{machine, service};
use crate::{SHORT_LEASE, deployment, serving};

on_both_stores!(an_event_is_accepted_at_once_and_outlives_its_execution_and_its_node);

fn event(action: &str, payload: Value) -> Value {
    service(action, json!({"FunctionName": "work", "InvocationType": "Event", "Payload": payload}))
}

async fn an_event_is_accepted_at_once_and_outlives_its_execution_and_its_node(store: Store) {
    let deployment = deployment(store).await;
    let functions = &deployment.functions;
    deployment
        .write("stepwell.toml", format!("[functions.work]\nurl = '{}'\nconcurrency = 1", functions.url()));
    let mut server = deployment.start(SHORT_LEASE).await;
    let api = &server.api.clone();
    let held = |kind: &str| json!({"gate": "slow", "kind": kind});

    let machine_arn =
        api.create("standard", &machine(&[("Tell", event("lambda:invoke", held("standard")))])).await;
    let reply = output_of(&api.closed(&api.start(&machine_arn, "one", &json!({})).await).await);
    assert_eq!((&reply["StatusCode"], reply.get("Payload")), (&json!(202), Some(&Value::Null)));
    assert_eq!(reply.get("ExecutedVersion"), None);
    let first = functions.nth_call(0).await;

    // The function's only permit is taken, which holds up the event and not its task.
    let through_sdk = event("aws-sdk:lambda:invoke", held("express").to_string().into());
    let express_arn = api.create_of_type("EXPRESS", "express", &machine(&[("Tell", through_sdk)])).await;
    let reply = output_of(&api.call("StartSyncExecution", json!({"stateMachineArn": express_arn})).await);
    assert_eq!(reply, json!({"StatusCode": 202}));
    api.closed(&api.start(&machine_arn, "two", &json!({})).await).await;
    assert_eq!(functions.call_count(), 1);

    server.restart().await;
    functions.open("slow");
    functions.nth_call(3).await;
    assert_eq!(functions.calls_with("kind", "express").len(), 1);
    let repeats = functions
        .calls()
        .into_iter()
        .filter(|call| call.header("idempotency-key") == first.header("idempotency-key"));
    assert_eq!(repeats.count(), 2);
}

#[tokio::test]
async fn an_event_waits_out_a_function_that_is_down_and_is_retried_twice_after_errors() {
    let (deployment, server) = serving(Store::Sqlite, &["--wait-time-scale", "0"]).await;
    let (api, functions) = (&server.api, &deployment.functions);
    functions.set_down(true);
    let machine_arn =
        api.create("one", &machine(&[("Tell", event("lambda:invoke", json!({"fail": "Boom"})))])).await;
    output_of(&api.closed(&api.start(&machine_arn, "one", &json!({})).await).await);
    until("a failed delivery", || server.log().contains("an event for a function will be sent again")).await;
    functions.set_down(false);

    until("the last try", || server.log().contains("gave up on an event")).await;
    assert_eq!(server.log().matches("a function failed to handle an event").count(), 3);
    assert!(functions.call_count() > 3);
}

#[tokio::test]
async fn an_event_is_held_to_the_role() {
    let deployment = deployment(Store::Sqlite).await;
    let url = deployment.functions.url();
    let others = json!({"Effect": "Allow", "Action": "lambda:InvokeFunction", "Resource": "arn:aws:lambda:*:*:function:other"});
    deployment.write("test.json", json!({"Version": "2012-10-17", "Statement": [others]}).to_string());
    deployment.write(
        "stepwell.toml",
        format!("[functions.work]\nurl = '{url}'\n[roles.test]\npolicy = 'test.json'"),
    );
    let server = deployment.start(&[]).await;
    let machine_arn =
        server.api.create("one", &machine(&[("Tell", event("lambda:invoke", json!({})))])).await;
    let execution = server.api.closed(&server.api.start(&machine_arn, "one", &json!({})).await).await;
    assert_eq!(execution["error"], "States.Permissions");
}

#[tokio::test]
async fn run_waits_for_its_events() {
    let deployment = deployment(Store::Sqlite).await;
    let definition = machine(&[("Tell", event("lambda:invoke", json!({"fail": "Boom"})))]);
    deployment.write("tell.json", definition.to_string());
    let output =
        run(deployment.stepwell(&["run", "tell.json", "--wait-time-scale", "0.001"])).await.success();
    assert!(output.contains(r#""StatusCode":202"#), "{output}");
    assert_eq!(deployment.functions.call_count(), 3);
}
