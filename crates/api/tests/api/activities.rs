use std::time::Duration;

use serde_json::json;

use crate::server::{Server, eventually};

/// An activity, and a machine that only gives it a task.
async fn set_up(server: &Server) -> (serde_json::Value, String) {
    let activity = server.ok("CreateActivity", json!({"name": "work"})).await["activityArn"].take();
    let task = json!({"Type": "Task", "Resource": activity, "End": true});
    let machine = server.create("m", &json!({"StartAt": "A", "States": {"A": task}}).to_string()).await;
    (json!({"activityArn": activity}), machine)
}

#[tokio::test]
async fn a_task_is_answered_once() {
    let server = Server::start().await;
    let (poll, machine) = set_up(&server).await;
    let work = async {
        let token = server.ok("GetActivityTask", poll).await["taskToken"].take();
        let success = |output: &str| json!({"taskToken": token, "output": output});
        server.ok("SendTaskHeartbeat", json!({"taskToken": token})).await;
        let text = token.as_str().unwrap();
        for start in [0, 10, text.len() - 8, text.len() - 4] {
            let altered = json!({"taskToken": format!("{}zzzz{}", &text[..start], &text[start + 4..])});
            assert_eq!(server.error("SendTaskHeartbeat", altered).await, "TaskTimedOut");
        }
        assert_eq!(server.error("SendTaskSuccess", success("{")).await, "InvalidOutput");
        server.ok("SendTaskSuccess", success("42")).await;
        for operation in ["SendTaskSuccess", "SendTaskFailure", "SendTaskHeartbeat"] {
            assert_eq!(server.error(operation, success("43")).await, "TaskTimedOut");
        }
    };
    let (run, ()) = tokio::join!(server.run(&machine), work);
    assert_eq!(run["output"], "42");
    assert_eq!(server.error("SendTaskHeartbeat", json!({"taskToken": "guess"})).await, "InvalidToken");
}

#[tokio::test]
async fn a_poller_that_left_takes_no_task() {
    let server = Server::start().await;
    let (poll, machine) = set_up(&server).await;
    let abandoned =
        tokio::time::timeout(Duration::from_millis(200), server.call("GetActivityTask", poll.clone()));
    assert!(abandoned.await.is_err());

    let execution = json!({"executionArn": server.start_execution(&machine, "e").await});
    let token = server.ok("GetActivityTask", poll).await["taskToken"].take();
    server.ok("SendTaskFailure", json!({"taskToken": token, "error": "Tired"})).await;
    eventually(async || server.ok("DescribeExecution", execution.clone()).await["error"] == "Tired").await;
}

#[tokio::test]
async fn an_activity_takes_tags_until_it_is_deleted() {
    let server = Server::start().await;
    let tags = json!([{"key": "équipe", "value": "a b/c"}]);
    let created = server.ok("CreateActivity", json!({"name": "work", "tags": tags})).await;
    let resource = json!({"resourceArn": created["activityArn"]});
    assert_eq!(server.ok("ListTagsForResource", resource.clone()).await["tags"], tags);
    server.ok("DeleteActivity", created).await;
    assert_eq!(server.error("ListTagsForResource", resource).await, "ResourceNotFound");
}

#[tokio::test]
async fn a_repeated_create_must_have_the_same_key() {
    let server = Server::start().await;
    let first = server.ok("CreateActivity", json!({"name": "work"})).await;
    let with = |encryption| json!({"name": "work", "encryptionConfiguration": encryption});
    assert_eq!(server.ok("CreateActivity", with(json!({"type": "AWS_OWNED_KEY"}))).await, first);
    let other = with(json!({"type": "CUSTOMER_MANAGED_KMS_KEY", "kmsKeyId": "alias/mine"}));
    assert_eq!(server.error("CreateActivity", other).await, "ActivityAlreadyExists");
}
