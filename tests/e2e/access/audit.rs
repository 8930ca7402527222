//! The audit log.

use serde_json::{Value, json};
use stepwell_harness::{Deployment, eventually, until};

use super::{add_principal, allow, as_principal, guarded, outcome, write_policy};
use crate::definitions::{machine, task};

fn read(deployment: &Deployment) -> String {
    std::fs::read_to_string(deployment.folder().join("audit.jsonl")).unwrap_or_default()
}

/// Waits for a record that has these members.
pub async fn record_with(deployment: &Deployment, members: Value) {
    let is_wanted =
        |record: Value| members.as_object().unwrap().iter().all(|(name, value)| record[name] == *value);
    eventually(&format!("a record with {members}"), || async {
        read(deployment)
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .any(is_wanted)
            .then_some(())
    })
    .await;
}

#[tokio::test]
async fn changes_and_denials_are_recorded_with_their_principal_and_no_payload() {
    let deployment = guarded().await;
    add_principal(&deployment, "reader", &[allow("states:List*", "*")]);
    write_policy(&deployment, "test", &[allow("states:List*", "*")]);
    let server = deployment.start(&["--audit-log", "audit.jsonl"]).await;
    let (admin, reader) = (as_principal(&server, "admin"), as_principal(&server, "reader"));
    reader.call("ListStateMachines", json!({})).await;
    let arn = admin.create("orders", &machine(&[("Work", task("work"))])).await;
    let execution = admin.start(&arn, "one", &json!({"card": "private-4111"})).await;
    outcome(&reader, "DeleteStateMachine", json!({"stateMachineArn": arn})).await;
    outcome(&admin, "StopExecution", json!({"executionArn": format!("{execution}-absent")})).await;
    outcome(&server.api.with_token("private-guess"), "ListActivities", json!({})).await;

    let expected = [
        json!({"principal": "admin", "operation": "CreateStateMachine", "resource": arn, "outcome": "ok", "address": "127.0.0.1"}),
        json!({"principal": "admin", "operation": "StartExecution", "started": execution, "via": "json"}),
        json!({"principal": "reader", "action": "states:DeleteStateMachine", "resource": arn, "outcome": "denied"}),
        json!({"operation": "StopExecution", "outcome": "error", "reason": "ExecutionDoesNotExist"}),
        json!({"principal": null, "operation": "ListActivities", "outcome": "unauthenticated"}),
        json!({"principal": stepwell_harness::ROLE_ARN, "action": "lambda:InvokeFunction", "executionArn": execution}),
    ];
    for members in expected {
        record_with(&deployment, members).await;
    }
    let log = read(&deployment);
    assert!(!log.contains("private-") && !log.contains("ListStateMachines"), "{log}");

    std::fs::rename(deployment.folder().join("audit.jsonl"), deployment.folder().join("rotated")).unwrap();
    admin.call("CreateActivity", json!({"name": "a"})).await;
    record_with(&deployment, json!({"operation": "CreateActivity"})).await;
}

#[tokio::test]
async fn with_no_file_records_go_to_the_nodes_log() {
    let deployment = guarded().await;
    let server = deployment.start(&[]).await;
    as_principal(&server, "admin").call("CreateActivity", json!({"name": "a"})).await;
    until("the record", || server.log().contains(r#""principal":"admin","operation":"CreateActivity""#))
        .await;
}
