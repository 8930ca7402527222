//! Task tokens and activities.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, history, output_of};

use crate::definitions::{callback, machine, with};
use crate::{SHORT_LEASE, serving};

on_both_stores!(
    tokens_callbacks_and_stops_survive_a_kill,
    a_token_is_good_for_one_answer_to_one_attempt,
    a_token_from_before_a_redrive_is_stale,
    an_activity_task_survives_a_kill_before_and_after_it_is_taken,
    the_tasks_of_a_deleted_activity_are_reported_until_it_returns,
);

async fn succeed(api: &Api, token: &Value, output: &str) {
    api.call("SendTaskSuccess", json!({"taskToken": token, "output": json!(output).to_string()})).await;
}

async fn assert_stale(api: &Api, token: &Value) {
    for (operation, request) in [
        ("SendTaskSuccess", json!({"taskToken": token, "output": "\"stale\""})),
        ("SendTaskFailure", json!({"taskToken": token, "error": "Stale"})),
        ("SendTaskHeartbeat", json!({"taskToken": token})),
    ] {
        assert_eq!(api.refusal(operation, request).await, "TaskTimedOut", "{operation}");
    }
}

async fn the_tasks_of_a_deleted_activity_are_reported_until_it_returns(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let create = async || api.call("CreateActivity", json!({"name": "pack"})).await["activityArn"].clone();
    let activity = json!({"activityArn": create().await});
    let problems = async || api.call("Stepwell.DescribeCluster", json!({})).await["problems"].to_string();
    let pack = json!({"Type": "Task", "Resource": activity["activityArn"]});
    let machine_arn = api.create("packing", &machine(&[("Pack", pack)])).await;
    let taken_arn = api.start(&machine_arn, "taken", &json!({})).await;
    let token = &api.call("GetActivityTask", activity.clone()).await["taskToken"];
    let waiting_arn = api.start(&machine_arn, "waiting", &json!({})).await;
    assert!(!problems().await.contains("pack"));

    api.call("DeleteActivity", activity.clone()).await;
    assert!(problems().await.contains(&waiting_arn));
    assert!(api.describe(&waiting_arn).await["cause"].to_string().contains("pack, which has been deleted"));
    assert_eq!(api.describe(&taken_arn).await.get("cause"), None);
    succeed(api, token, "taken").await;

    create().await;
    assert!(!problems().await.contains("pack"));
    succeed(api, &api.call("GetActivityTask", activity.clone()).await["taskToken"], "again").await;
    assert_eq!(output_of(&api.closed(&waiting_arn).await), "again");

    let (poll, _) =
        tokio::join!(api.refusal("GetActivityTask", activity.clone()), api.call("DeleteActivity", activity));
    assert_eq!(poll, "ActivityDoesNotExist");
}

async fn tokens_callbacks_and_stops_survive_a_kill(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = server.api.clone();
    let machine_arn = api.create("approval", &machine(&[("Approve", callback())])).await;
    let approved_arn = api.start(&machine_arn, "approved", &json!({})).await;
    let token = &deployment.functions.nth_call(0).await.payload["token"];
    let stopped_arn = api.start(&machine_arn, "stopped", &json!({})).await;
    server.restart().await;

    succeed(&api, token, "approved").await;
    server.restart().await;
    api.call("StopExecution", json!({"executionArn": stopped_arn, "error": "Withdrawn"})).await;
    server.restart().await;

    assert_eq!(output_of(&api.closed(&approved_arn).await), "approved");
    let stopped = api.describe(&stopped_arn).await;
    assert_eq!([&stopped["status"], &stopped["error"]], ["ABORTED", "Withdrawn"]);
}

async fn a_token_is_good_for_one_answer_to_one_attempt(store: Store) {
    let (deployment, server) = serving(store, &["--wait-time-scale", "0"]).await;
    let api = &server.api;
    let retried = with(callback(), json!({"Retry": [{"ErrorEquals": ["Again"]}]}));
    let machine_arn = api.create("approval", &machine(&[("Approve", retried)])).await;
    let execution_arn = api.start(&machine_arn, "one", &json!({})).await;
    let first = &deployment.functions.nth_call(0).await.payload["token"];
    api.call("SendTaskFailure", json!({"taskToken": first, "error": "Again"})).await;
    let second = &deployment.functions.nth_call(1).await.payload["token"];

    assert_stale(api, first).await;
    assert_eq!(api.refusal("SendTaskHeartbeat", json!({"taskToken": "no token"})).await, "InvalidToken");
    assert_eq!(
        api.refusal("SendTaskSuccess", json!({"taskToken": "no token", "output": "{"})).await,
        "InvalidToken"
    );
    assert_eq!(
        api.refusal("SendTaskSuccess", json!({"taskToken": second, "output": "{"})).await,
        "InvalidOutput"
    );
    api.call("SendTaskHeartbeat", json!({"taskToken": second})).await;
    succeed(api, second, "second").await;
    assert_stale(api, second).await;
    assert_eq!(output_of(&api.closed(&execution_arn).await), "second");
}

async fn a_token_from_before_a_redrive_is_stale(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let machine_arn = api.create("approval", &machine(&[("Approve", callback())])).await;
    let execution_arn = api.start(&machine_arn, "one", &json!({})).await;
    let before = &deployment.functions.nth_call(0).await.payload["token"];
    api.call("StopExecution", json!({"executionArn": execution_arn})).await;
    assert_stale(api, before).await;

    api.call("RedriveExecution", json!({"executionArn": execution_arn})).await;
    let after = &deployment.functions.nth_call(1).await.payload["token"];
    assert_stale(api, before).await;
    succeed(api, after, "after").await;
    assert_eq!(output_of(&api.closed(&execution_arn).await), "after");
    history::assert_complete(&api.history(&execution_arn).await);
}

async fn an_activity_task_survives_a_kill_before_and_after_it_is_taken(store: Store) {
    let (_deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = server.api.clone();
    let activity_arn = &api.call("CreateActivity", json!({"name": "review"})).await["activityArn"];
    let definition = machine(&[("Review", json!({"Type": "Task", "Resource": activity_arn}))]);
    let execution_arn = api.start(&api.create("reviews", &definition).await, "one", &json!([1])).await;
    server.restart().await;

    let task = api.call("GetActivityTask", json!({"activityArn": activity_arn})).await;
    assert_eq!(task["input"], "[1]");
    server.restart().await;

    succeed(&api, &task["taskToken"], "reviewed").await;
    assert_eq!(output_of(&api.closed(&execution_arn).await), "reviewed");
    assert_eq!(history::count(&api.history(&execution_arn).await, "ActivityStarted"), 1);
}
