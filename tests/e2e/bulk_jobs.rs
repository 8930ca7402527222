//! Redriving and stopping in bulk.

use futures_util::{StreamExt, stream};
use serde_json::{Value, json};
use stepwell_harness::{Api, Store, eventually, run};

use crate::definitions::{machine, task};
use crate::{SHORT_LEASE, serving};

on_both_stores!(
    a_job_takes_each_execution_once_across_a_kill,
    a_job_takes_what_its_plan_counted_and_accounts_for_each
);

const START: &str = "Stepwell.StartBulkJob";
const PLAN: &str = "Stepwell.PlanBulkJob";

async fn job_when(api: &Api, started: &Value, holds: impl Fn(&Value) -> bool) -> Value {
    let request = json!({"jobId": started["job"]["jobId"]});
    eventually("the job", || async {
        Some(api.call("Stepwell.DescribeBulkJob", request.clone()).await["job"].take()).filter(&holds)
    })
    .await
}

fn failing(state: &str) -> Value {
    json!({"StartAt": state, "States": {state: {"Type": "Fail", "ErrorPath": "$.error"}}})
}

async fn a_job_takes_each_execution_once_across_a_kill(store: Store) {
    let (_deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = &server.api.clone();
    let machine_arn = api.create("m", &failing("Fail")).await;
    for number in 0..40 {
        api.start(
            &machine_arn,
            &format!("n{number}"),
            &json!({"error": if number < 30 { "Wanted" } else { "Other" }}),
        )
        .await;
    }
    let request =
        json!({"action": "REDRIVE", "filter": {"error": "Wanted"}, "rate": 20, "clientToken": "once"});
    let started = api.call(START, request.clone()).await;
    job_when(api, &started, |job| job["doneCount"] != 0).await;
    server.restart().await;
    assert_eq!(api.call(START, request).await["job"]["jobId"], started["job"]["jobId"]);

    let job = job_when(api, &started, |job| job["status"] != "RUNNING").await;
    assert_eq!(
        json!([job["status"], job["matchedCount"], job["doneCount"], job["refusedCount"]]),
        json!(["COMPLETED", 30, 30, 0])
    );
    // The last batch of four need not wait.
    assert!(job["stopDate"].as_f64().unwrap() - job["startDate"].as_f64().unwrap() >= 26.0 / 20.0, "{job}");
    for execution in api.executions(&machine_arn).await {
        let number: u32 = execution["name"].as_str().unwrap()[1..].parse().unwrap();
        assert_eq!(execution["redriveCount"], u32::from(number < 30), "{execution}");
    }
}

#[tokio::test]
async fn a_full_node_still_stops_in_bulk() {
    let (_deployment, server) = serving(Store::Sqlite, &["--max-active-executions", "2"]).await;
    let api = &server.api;
    let machine_arn = api.create("m", &machine(&[("Work", task("work"))])).await;
    for name in ["a", "b"] {
        api.start(&machine_arn, name, &json!({"gate": "never"})).await;
    }
    let started = api.call(START, json!({"action": "STOP", "filter": {}})).await;
    assert_eq!(job_when(api, &started, |job| job["status"] != "RUNNING").await["doneCount"], 2);
}

#[tokio::test]
async fn a_cancelled_job_stops_no_more() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let machine_arn = api.create("m", &machine(&[("Hold", json!({"Type": "Wait", "Seconds": 3600}))])).await;
    for name in ["a", "b", "c"] {
        api.start(&machine_arn, name, &json!({})).await;
    }
    let started =
        api.call(START, json!({"action": "STOP", "filter": {}, "rate": 0.001, "cause": "Enough"})).await;
    job_when(api, &started, |job| job["doneCount"] == 1).await;
    let job = &api.call("Stepwell.CancelBulkJob", json!({"jobId": started["job"]["jobId"]})).await["job"];
    assert_eq!(json!([job["status"], job["matchedCount"], job["doneCount"]]), json!(["CANCELLED", 3, 1]));
    let aborted = api
        .list(
            "ListExecutions",
            json!({"stateMachineArn": machine_arn, "statusFilter": "ABORTED"}),
            "executions",
        )
        .await;
    assert_eq!(aborted.len(), 1);
    assert_eq!(api.describe(aborted[0]["executionArn"].as_str().unwrap()).await["cause"], "Enough");
}

#[tokio::test]
async fn a_job_names_what_did_not_fit_and_refuses_what_makes_no_sense() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let arn = api.create("m", &failing("Old")).await;
    let execution_arn = api.start(&arn, "one", &json!({"error": "Bug"})).await;
    api.call("UpdateStateMachine", json!({"stateMachineArn": arn, "definition": failing("New").to_string()}))
        .await;
    let started = api
        .call(
            START,
            json!({"action": "REDRIVE", "filter": {"stateMachineArn": arn}, "ontoStateMachineArn": arn}),
        )
        .await;
    let job = job_when(api, &started, |job| job["status"] == "COMPLETED").await;
    assert_eq!(json!([job["doneCount"], job["refusals"][0]["executionArn"]]), json!([0, execution_arn]));
    assert!(job["refusals"][0]["reason"].as_str().unwrap().contains("'Old'"), "{job}");

    let senseless = [
        json!({"action": "STOP"}),
        json!({"filter": {}}),
        json!({"action": "STOP", "filter": {"status": "FAILED"}}),
        json!({"action": "STOP", "filter": {}, "rate": 0}),
        json!({"action": "STOP", "filter": {}, "includeAborted": true}),
        json!({"action": "STOP", "filter": {}, "planId": "00000000-0000-4000-8000-000000000000"}),
        json!({"action": "REDRIVE", "filter": {}, "ontoStateMachineArn": arn}),
    ];
    for request in senseless {
        assert_eq!(api.refusal(START, request.clone()).await, "ValidationException", "{request}");
    }
    let misspelt = json!({"action": "STOP", "filter": {"inputField": {"id": "7"}}});
    assert_eq!(api.refusal(START, misspelt).await, "SerializationException");
}

/// The counts of a job once it has ended: matched, done, refused and skipped.
async fn final_counts(api: &Api, started: &Value) -> Value {
    let job = job_when(api, started, |job| job["status"] != "RUNNING").await;
    json!([job["matchedCount"], job["doneCount"], job["refusedCount"], job["skippedCount"]])
}

async fn a_job_takes_what_its_plan_counted_and_accounts_for_each(store: Store) {
    let (_deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let activity = api.call("CreateActivity", json!({"name": "step"})).await;
    let task = json!({"Type": "Task", "Resource": activity["activityArn"]});
    let hold = json!({"Type": "Wait", "Seconds": 3600});
    let step = async || {
        let token =
            api.call("GetActivityTask", json!({"activityArn": activity["activityArn"]})).await["taskToken"]
                .take();
        api.call("SendTaskSuccess", json!({"taskToken": token, "output": "{}"})).await;
    };
    let holding = api.create("holding", &machine(&[("Stuck", hold.clone())])).await;
    let (kept, stopped) =
        (api.start(&holding, "a", &json!({})).await, api.start(&holding, "b", &json!({})).await);
    let moving = machine(&[("Stuck", task.clone()), ("Free", hold.clone())]);
    let leaves = api.start(&api.create("leaving", &moving).await, "c", &json!({})).await;
    api.event(&leaves, "ActivityScheduled").await;
    let arriving = api.create("arriving", &machine(&[("Free", task), ("Stuck", hold)])).await;
    let arrives = api.start(&arriving, "d", &json!({})).await;
    for arn in [&kept, &stopped] {
        api.event(arn, "WaitStateEntered").await;
    }

    let mut request = json!({"action": "STOP", "filter": {"stateName": "Stuck"}});
    let plan = api.call(PLAN, request.clone()).await;
    assert_eq!(plan["counts"], json!({"running": 3, "failed": 0, "timedOut": 0, "aborted": 0}));
    assert_eq!(plan["sample"].as_array().unwrap().len(), 3);
    api.call("StopExecution", json!({"executionArn": stopped})).await;
    let later = api.start(&holding, "e", &json!({})).await;
    step().await;
    step().await;
    for arn in [&leaves, &arrives, &later] {
        api.event(arn, "WaitStateEntered").await;
    }

    let wider = json!({"action": "STOP", "filter": {}, "planId": plan["planId"]});
    assert_eq!(api.refusal(START, wider).await, "ValidationException");
    request["planId"] = plan["planId"].clone();
    let started = api.call(START, request.clone()).await;
    assert_eq!(final_counts(api, &started).await, json!([3, 1, 0, 2]));
    assert_eq!(api.call(START, request).await["job"]["jobId"], started["job"]["jobId"]);
    assert_eq!(api.describe(&kept).await["status"], "ABORTED");
    for arn in [&leaves, &arrives, &later] {
        assert_eq!(api.describe(arn).await["status"], "RUNNING", "{arn}");
    }
}

#[tokio::test]
async fn matches_that_fill_several_pages_are_each_taken_once() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let arn = &api.create("m", &failing("Fail")).await;
    let fail = |_| {
        api.call("Stepwell.RunExecution", json!({"stateMachineArn": arn, "input": r#"{"error": "Bug"}"#}))
    };
    stream::iter(0..1005).map(fail).buffer_unordered(50).count().await;
    let request = json!({"action": "REDRIVE", "filter": {}, "rate": 1000});
    let first = api.call(PLAN, request.clone()).await;
    assert_eq!(json!([first["counts"]["failed"], first["planId"]]), json!([1000, null]));
    let last =
        api.call(PLAN, json!({"action": "REDRIVE", "filter": {}, "nextToken": first["nextToken"]})).await;
    assert_eq!(json!([last["counts"]["failed"], last["nextToken"]]), json!([1005, null]));

    assert_eq!(final_counts(api, &api.call(START, request).await).await, json!([1005, 1005, 0, 0]));
    // All have been redriven since this plan counted them.
    let planned = json!({"action": "REDRIVE", "filter": {}, "rate": 1000, "planId": last["planId"]});
    assert_eq!(final_counts(api, &api.call(START, planned).await).await, json!([1005, 0, 0, 1005]));
}

#[tokio::test]
async fn a_redrive_leaves_what_was_stopped_unless_it_is_asked_for() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let waiting =
        api.create("waiting", &machine(&[("Hold", json!({"Type": "Wait", "Seconds": 3600}))])).await;
    let stopped = api.start(&waiting, "stopped", &json!({})).await;
    api.call("StopExecution", json!({"executionArn": stopped})).await;
    let failed =
        api.start(&api.create("m", &failing("Fail")).await, "failed", &json!({"error": "Bug"})).await;
    api.closed(&failed).await;
    let started = api.call(START, json!({"action": "REDRIVE", "filter": {}})).await;
    assert_eq!(final_counts(api, &started).await, json!([1, 1, 0, 0]));
    api.closed(&failed).await;

    let url = api.url().await;
    let answering = async |answer: &str, flags: &str| {
        let mut command = deployment.command("sh");
        let script = format!(
            r#"echo {answer} | "$0" bulk redrive --all-machines --ask --follow {flags} --server {url}"#
        );
        command.args(["-c", &script, env!("CARGO_BIN_EXE_stepwell")]);
        run(command).await
    };
    answering("n", "").await.assert_fails_saying(&[
        "1 ABORTED left out",
        "1 FAILED, 0 TIMED_OUT",
        "m/failed",
        "no job was started",
    ]);
    assert_eq!(api.describe(&stopped).await["status"], "ABORTED");
    assert!(answering("y", "--include-aborted").await.success().contains("2 of 2 done"));
    assert_eq!(api.describe(&stopped).await["status"], "RUNNING");
}
