use futures_util::future::join_all;
use serde_json::json;

use crate::server::{ROLE, Server, WAITING, column, eventually, passing};

#[tokio::test]
async fn a_repeated_create_succeeds_only_with_the_same_settings() {
    let server = Server::start().await;
    let request = json!({"name": "m", "definition": passing(1), "roleArn": ROLE, "publish": true});
    let replies = join_all((0..8).map(|_| server.ok("CreateStateMachine", request.clone()))).await;
    assert!(replies.iter().all(|reply| *reply == replies[0]), "{replies:?}");

    let cases = [
        ("roleArn", json!(format!("{ROLE}2")), None),
        ("tags", json!([{"key": "a", "value": "b"}]), None),
        ("loggingConfiguration", json!({"level": "OFF"}), None),
        ("definition", json!(passing(1) + " "), Some("StateMachineAlreadyExists")),
        ("type", json!("EXPRESS"), Some("StateMachineAlreadyExists")),
        ("tracingConfiguration", json!({"enabled": true}), Some("StateMachineAlreadyExists")),
        ("publish", json!(false), Some("StateMachineAlreadyExists")),
        ("versionDescription", json!("other"), Some("StateMachineAlreadyExists")),
    ];
    for (member, value, expected) in cases {
        let mut request = request.clone();
        request[member] = value;
        match expected {
            None => assert_eq!(server.ok("CreateStateMachine", request).await, replies[0], "{member}"),
            Some(name) => assert_eq!(server.error("CreateStateMachine", request).await, name, "{member}"),
        }
    }
}

#[tokio::test]
async fn an_update_is_seen_at_once_but_not_by_running_executions() {
    let server = Server::start().await;
    let machine = server.create("m", WAITING).await;
    let running = server.start_execution(&machine, "old").await;

    let definition = format!("\r\n\t{}  ", passing("é"));
    let updated =
        server.ok("UpdateStateMachine", json!({"stateMachineArn": machine, "definition": definition})).await;
    let described = server.ok("DescribeStateMachine", json!({"stateMachineArn": machine})).await;
    assert_eq!(described["definition"], definition);
    assert_eq!(described["revisionId"].as_str().unwrap(), updated["revisionId"]);
    assert_eq!(server.run(&machine).await["output"], "\"é\"");

    let old = server.ok("DescribeStateMachineForExecution", json!({"executionArn": running})).await;
    assert_eq!((&old["definition"], old.get("revisionId")), (&json!(WAITING), None));
}

#[tokio::test]
async fn a_deleted_machines_executions_fail_at_their_next_transition_and_then_its_name_is_free() {
    let server = Server::start().await;
    let activity = server.ok("CreateActivity", json!({"name": "work"})).await["activityArn"].take();
    let task = json!({"Type": "Task", "Resource": activity, "End": true});
    let machine = server.create("m", &json!({"StartAt": "A", "States": {"A": task}}).to_string()).await;
    let execution = json!({"executionArn": server.start_execution(&machine, "first").await});
    server.start_execution(&machine, "second").await;
    let named = json!({"stateMachineArn": machine});
    server.ok("DeleteStateMachine", named.clone()).await;
    let finish_task = async || {
        let token = server.ok("GetActivityTask", json!({"activityArn": activity})).await["taskToken"].take();
        server.ok("SendTaskSuccess", json!({"taskToken": token, "output": "1"})).await;
    };
    finish_task().await;
    assert_eq!(server.ok("DescribeStateMachine", named.clone()).await["status"], "DELETING");
    finish_task().await;
    let failed = server.ok("DescribeExecution", execution.clone()).await;
    assert_eq!(
        ["status", "error", "cause", "redriveStatus"].map(|member| &failed[member]),
        ["FAILED", "States.Runtime", "State machine m has been deleted", "REDRIVABLE"]
    );
    assert_eq!(server.error("RedriveExecution", execution).await, "ExecutionNotRedrivable");
    eventually(async || server.call("DescribeStateMachine", named.clone()).await.status != 200).await;
    assert_eq!(server.error("StartExecution", named.clone()).await, "StateMachineDoesNotExist");

    server.create("m", &passing(1)).await;
    assert_eq!(server.ok("ListExecutions", named).await, json!({"executions": []}));
    server.start_execution(&machine, "first").await;
}

#[tokio::test]
async fn an_idle_machine_is_gone_at_once() {
    let server = Server::start().await;
    let named = json!({"stateMachineArn": server.create("m", &passing(1)).await});
    server.ok("DeleteStateMachine", named.clone()).await;
    assert_eq!(server.error("DescribeStateMachine", named).await, "StateMachineDoesNotExist");
}

#[tokio::test]
async fn a_refused_create_names_every_fault_with_the_schemas_first() {
    let server = Server::start().await;
    let states = json!({"A": {"Type": "Pass", "Next": "X"}, "B": {"Type": "Succeed", "Extra": 1}});
    let definition = json!({"StartAt": "A", "States": states}).to_string();
    let request = json!({"name": "m", "definition": definition, "roleArn": ROLE});
    let refused = server.call("CreateStateMachine", request).await;
    let message = refused.message();
    assert!(message.starts_with("Invalid State Machine Definition: 'SCHEMA_VALIDATION_FAILED"), "{message}");
    assert!(message.contains(", MISSING_TRANSITION_TARGET"), "{message}");
}

#[tokio::test]
async fn a_log_groups_arn_must_end_in_a_star() {
    let server = Server::start().await;
    let group = json!({"logGroupArn": "arn:aws:logs:us-east-1:123456789012:log-group:orders"});
    let logging = json!({"level": "ALL", "destinations": [{"cloudWatchLogsLogGroup": group}]});
    let request =
        json!({"name": "m", "definition": passing(1), "roleArn": ROLE, "loggingConfiguration": logging});
    let refused = server.call("CreateStateMachine", request).await;
    assert_eq!(refused.error_name(), "InvalidLoggingConfiguration");
    assert!(refused.message().contains("'*' qualifier"), "{}", refused.message());
}

#[tokio::test]
async fn a_synchronous_run_is_billed_to_the_nearest_tenth_of_a_second() {
    let server = Server::start().await;
    let definition = json!({"StartAt": "A", "States": {"A": {"Type": "Wait", "Seconds": 1, "End": true}}});
    let request =
        json!({"name": "m", "definition": definition.to_string(), "roleArn": ROLE, "type": "EXPRESS"});
    let machine = server.ok("CreateStateMachine", request).await["stateMachineArn"].take();
    let run = server.ok("StartSyncExecution", json!({"stateMachineArn": machine})).await;
    let millis = |member: &str| (run[member].as_f64().unwrap() * 1000.0).round() as i64;
    let billed = run["billingDetails"]["billedDurationInMilliseconds"].as_i64().unwrap();
    assert!(billed % 100 == 0 && billed.abs_diff(millis("stopDate") - millis("startDate")) <= 50, "{run}");
}

#[tokio::test]
async fn a_childs_output_that_is_too_deep_for_its_parent_fails_the_task() {
    let server = Server::start().await;
    let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
    for (depth, error) in [(254, json!(null)), (256, json!("States.DataLimitExceeded"))] {
        let parsed = format!("{{% $parse('{}') %}}", nested(depth));
        let output = json!({"Type": "Succeed", "QueryLanguage": "JSONata", "Output": parsed});
        let child = json!({"StartAt": "A", "States": {"A": output}}).to_string();
        let task = json!({
            "Type": "Task", "Resource": "arn:aws:states:::states:startExecution.sync:2", "End": true,
            "Parameters": {"StateMachineArn": server.create(&format!("child{depth}"), &child).await},
            "ResultPath": "$.child", "OutputPath": "$.child",
        });
        let parent = json!({"StartAt": "A", "States": {"A": task}}).to_string();
        let run = server.run(&server.create(&format!("parent{depth}"), &parent).await).await;
        assert_eq!(run["error"], error);
        assert_eq!(run["output"].as_str().is_some_and(|text| text.contains(&nested(depth))), error.is_null());
    }
}

#[tokio::test]
async fn tags_written_at_once_are_all_kept_up_to_the_quota() {
    let server = Server::start().await;
    let machine = server.create("m", &passing(1)).await;
    let tag = |key: i32| json!({"resourceArn": machine, "tags": [{"key": key.to_string(), "value": "v"}]});
    join_all((0..50).map(|key| server.ok("TagResource", tag(key)))).await;
    server.ok("TagResource", tag(49)).await;

    let refused = server.call("TagResource", tag(50)).await;
    assert_eq!((refused.error_name(), &refused.body["resourceName"]), ("TooManyTags", &json!(machine)));
    server.ok("UntagResource", json!({"resourceArn": machine, "tagKeys": ["0", "absent"]})).await;
    let listed = server.ok("ListTagsForResource", json!({"resourceArn": machine})).await;
    assert_eq!(column(&listed["tags"], "key").len(), 49);
}

#[tokio::test]
async fn validation_filters_and_truncates_its_diagnostics() {
    let server = Server::start().await;
    let validate = async |definition: serde_json::Value, severity: &str, max_results: i32| {
        let request =
            json!({"definition": definition.to_string(), "severity": severity, "maxResults": max_results});
        let reply = server.ok("ValidateStateMachineDefinition", request).await;
        json!([reply["result"], column(&reply["diagnostics"], "severity"), reply["truncated"]])
    };
    let suspect =
        json!({"StartAt": "A", "States": {"A": {"Type": "Pass", "Parameters": {"a": "$.a"}, "End": true}}});
    assert_eq!(validate(suspect.clone(), "ERROR", 0).await, json!(["OK", [], false]));
    assert_eq!(validate(suspect, "WARNING", 1).await, json!(["OK", ["WARNING"], false]));
    let broken =
        json!({"StartAt": "A", "States": {"A": {"Type": "Pass", "Next": "X"}, "B": {"Type": "Nap"}}});
    assert_eq!(validate(broken, "ERROR", 1).await, json!(["FAIL", ["ERROR"], true]));
}

#[tokio::test]
async fn terraform_learns_the_account_and_probes_pass() {
    let server = Server::start().await;
    let identity =
        server.http.post(&server.url).body("Action=GetCallerIdentity&Version=2011-06-15").send().await;
    assert!(identity.unwrap().text().await.unwrap().contains("<Account>123456789012</Account>"));
    for path in ["healthz", "readyz"] {
        assert_eq!(server.http.get(format!("{}/{path}", server.url)).send().await.unwrap().status(), 200);
    }
}
