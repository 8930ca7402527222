use futures_util::future::join_all;
use serde_json::json;

use crate::server::{ROLE, Server, WAITING, column, eventually, passing};

#[tokio::test]
async fn a_name_starts_one_execution() {
    let server = Server::start().await;
    let machine = server.create("m", WAITING).await;
    let start = |input: &str| json!({"stateMachineArn": machine, "name": "once", "input": input});
    let replies = join_all((0..8).map(|_| server.ok("StartExecution", start("1")))).await;
    assert!(replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");
    assert_eq!(server.error("StartExecution", start("2")).await, "ExecutionAlreadyExists");

    let stop = json!({"executionArn": replies[0]["executionArn"], "error": "Enough"});
    assert_eq!(server.ok("StopExecution", stop.clone()).await, server.ok("StopExecution", stop).await);
    assert_eq!(server.error("StartExecution", start("1")).await, "ExecutionAlreadyExists");
    let listed = server.ok("ListExecutions", json!({"stateMachineArn": machine})).await;
    assert_eq!(column(&listed["executions"], "status"), ["ABORTED"]);
}

#[tokio::test]
async fn stopping_a_closed_execution_succeeds_and_changes_nothing() {
    let server = Server::start().await;
    let run = server.run(&server.create("m", &passing(1)).await).await;
    let named = json!({"executionArn": run["executionArn"]});
    assert_eq!(server.ok("StopExecution", named.clone()).await["stopDate"], run["stopDate"]);
    assert_eq!(server.ok("DescribeExecution", named).await["status"], "SUCCEEDED");
}

#[tokio::test]
async fn a_childs_dates_are_milliseconds_and_an_sdk_calls_are_text() {
    let server = Server::start().await;
    let states = json!({
        "Run": {
            "Type": "Task", "Resource": "arn:aws:states:::states:startExecution.sync:2", "Next": "Describe",
            "Parameters": {"StateMachineArn": server.create("child", &passing(1)).await}, "ResultPath": "$.child",
        },
        "Describe": {
            "Type": "Task", "Resource": "arn:aws:states:::aws-sdk:sfn:describeExecution", "End": true,
            "Parameters": {"ExecutionArn.$": "$.child.ExecutionArn"}, "ResultPath": "$.sdk",
        },
    });
    let parent = server.create("parent", &json!({"StartAt": "Run", "States": states}).to_string()).await;
    let run = server.run(&parent).await;
    let output: serde_json::Value = serde_json::from_str(run["output"].as_str().unwrap()).unwrap();
    let (child, sdk) = (&output["child"], &output["sdk"]);
    assert_eq!((&child["RedriveCount"], &child["RedriveStatus"]), (&json!(0), &json!("NOT_REDRIVABLE")));
    assert!(child["RedriveStatusReason"].is_string(), "{child}");
    for date in ["StartDate", "StopDate"] {
        assert!(child[date].as_i64().is_some_and(|millis| millis > 1_000_000_000_000), "{child}");
        assert!(sdk[date].as_str().is_some_and(|text| text.contains('T') && text.ends_with('Z')), "{sdk}");
    }
}

#[tokio::test]
async fn a_run_answers_with_the_description_and_keeps_the_input_as_it_came() {
    let server = Server::start().await;
    let definition = r#"{"StartAt": "A", "States": {"A": {"Type": "Wait", "Seconds": 1, "End": true}}}"#;
    let machine = server.create("m", definition).await;
    let input = r#"{ "z": "\u0000é", "a": 123456789012345678901234567890 }"#;
    let run = server.ok("RunExecution", json!({"stateMachineArn": machine, "input": input})).await;
    assert_eq!((&run["status"], &run["input"]), (&json!("SUCCEEDED"), &json!(input)));
    assert_eq!(server.ok("DescribeExecution", json!({"executionArn": run["executionArn"]})).await, run);

    let request = json!({"executionArn": run["executionArn"], "includedData": "METADATA_ONLY"});
    let bare = server.ok("DescribeExecution", request).await;
    assert_eq!((bare.get("input"), bare.get("output")), (None, None));
    assert_eq!(bare["inputDetails"], json!({"included": false}));
}

#[tokio::test]
async fn a_redrive_happens_once_for_each_client_token() {
    let server = Server::start().await;
    let machine = server.create("m", r#"{"StartAt": "A", "States": {"A": {"Type": "Fail"}}}"#).await;
    let named = json!({"executionArn": server.run(&machine).await["executionArn"]});
    let redrive = json!({"executionArn": named["executionArn"], "clientToken": "first"});
    let first = server.ok("RedriveExecution", redrive.clone()).await;
    eventually(async || server.ok("DescribeExecution", named.clone()).await["status"] == "FAILED").await;
    assert_eq!(server.ok("RedriveExecution", redrive).await, first);
    let described = server.ok("DescribeExecution", named).await;
    assert_eq!((&described["redriveCount"], &described["redriveDate"]), (&json!(1), &first["redriveDate"]));

    let succeeded = server.run(&server.create("fine", &passing(1)).await).await;
    let refused = server.error("RedriveExecution", json!({"executionArn": succeeded["executionArn"]})).await;
    assert_eq!(refused, "ExecutionNotRedrivable");
}

#[tokio::test]
async fn express_executions_share_names_and_cannot_be_looked_up() {
    let server = Server::start().await;
    let create = json!({"name": "m", "definition": passing(7), "roleArn": ROLE, "type": "EXPRESS"});
    let machine = server.ok("CreateStateMachine", create).await["stateMachineArn"].take();
    let start = json!({"stateMachineArn": machine, "name": "same"});
    let first = server.ok("StartExecution", start.clone()).await;
    assert_ne!(first["executionArn"], server.ok("StartExecution", start.clone()).await["executionArn"]);
    for operation in ["StartSyncExecution", "RunExecution"] {
        assert_eq!(server.ok(operation, start.clone()).await["output"], "7");
    }
    assert_eq!(server.error("DescribeExecution", first).await, "InvalidArn");
    assert_eq!(server.error("ListExecutions", start).await, "StateMachineTypeNotSupported");

    let standard = json!({"stateMachineArn": server.create("standard", &passing(1)).await});
    assert_eq!(server.error("StartSyncExecution", standard).await, "StateMachineTypeNotSupported");
}
