//! The generated types against the shapes that AWS's clients send and expect.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json, to_value};
use stepwell_proto::aws_json::AwsEnum;
use stepwell_proto::limits::Limited;
use stepwell_proto::proto::{self, history_event::Details};
use stepwell_proto::timestamp;

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned>(json: Value) -> T {
    let message = from_value(json.clone()).unwrap();
    assert_eq!(to_value(&message).unwrap(), json);
    message
}

#[test]
fn a_history_event_has_its_details_beside_its_type() {
    let event: proto::HistoryEvent = round_trip(json!({
        "timestamp": 1_800_000_000.007, "type": "PassStateExited", "id": 3, "previousEventId": 0,
        "stateExitedEventDetails": {
            "name": "A", "output": "1", "outputDetails": {"truncated": false}, "assignedVariables": {"x": "2"},
        },
    }));
    assert_eq!(event.timestamp, Some(timestamp(1_800_000_000_007)));
    assert_eq!(event.r#type(), proto::HistoryEventType::PassStateExited);
    assert!(matches!(event.details, Some(Details::StateExitedEventDetails(details)) if details.name == "A"));

    let bare: proto::HistoryEvent =
        round_trip(json!({"timestamp": 1.5, "type": "MapStateSucceeded", "id": 9, "previousEventId": 8}));
    assert_eq!(bare.details, None);
    assert_eq!(proto::HistoryEventType::NAMES.len(), 62);
}

#[test]
fn members_have_the_names_and_shapes_that_aws_gives_them() {
    round_trip::<proto::BillingDetails>(
        json!({"billedMemoryUsedInMB": 64, "billedDurationInMilliseconds": 100}),
    );
    round_trip::<proto::ListExecutionsResponse>(json!({"executions": []}));
    round_trip::<proto::LoggingConfiguration>(json!({"includeExecutionData": false}));
    round_trip::<proto::LoggingConfiguration>(json!({"includeExecutionData": true, "destinations": []}));
    round_trip::<proto::DescribeStateMachineResponse>(json!({
        "stateMachineArn": "a", "name": "n", "definition": "{}", "roleArn": "r", "type": "EXPRESS",
        "variableReferences": {"State": ["x", "y"]},
    }));
    round_trip::<proto::RunExecutionResponse>(json!({
        "executionArn": "e", "stateMachineArn": "a", "name": "n", "status": "TIMED_OUT", "redriveCount": 0,
    }));
}

#[test]
fn null_is_unset() {
    let nulls =
        json!({"name": null, "type": null, "tags": null, "publish": null, "tracingConfiguration": null});
    assert_eq!(from_value::<proto::CreateStateMachineRequest>(nulls).unwrap(), Default::default());
}

#[test]
fn wrong_types_are_refused() {
    for wrong in [
        json!({"name": 1}),
        json!({"type": 1}),
        json!({"type": "standard"}),
        json!({"type": "UNSPECIFIED"}),
        json!({"publish": "true"}),
        json!({"tags": [["key", "value"]]}),
        json!({"tracingConfiguration": [true]}),
    ] {
        assert!(from_value::<proto::CreateStateMachineRequest>(wrong.clone()).is_err(), "{wrong}");
    }
}

#[test]
fn limits_name_the_member_and_keep_payloads_out_of_the_message() {
    let request = proto::TagResourceRequest {
        resource_arn: "a".into(),
        tags: vec![Default::default()],
        expected: None,
    };
    assert_eq!(
        request.check_limits().unwrap_err().to_string(),
        "1 validation error detected: Value '' at 'tags.1.member.key' failed to satisfy constraint: \
         Member must have length greater than or equal to 1"
    );

    let logging = json!({"destinations": [{"cloudWatchLogsLogGroup": {"logGroupArn": ""}}]});
    let message =
        from_value::<proto::LoggingConfiguration>(logging).unwrap().check_limits().unwrap_err().to_string();
    assert!(message.contains("at 'destinations.1.member.cloudWatchLogsLogGroup.logGroupArn'"), "{message}");

    // A name counts characters, and a payload counts bytes.
    let start = |name_chars, input_chars| proto::StartExecutionRequest {
        state_machine_arn: "a".into(),
        name: Some("é".repeat(name_chars)),
        input: Some("é".repeat(input_chars)),
        trace_header: None,
    };
    assert!(start(80, 131_072).check_limits().is_ok());
    let message = start(81, 131_073).check_limits().unwrap_err().to_string();
    assert!(message.starts_with("2 validation errors detected"), "{message}");
    assert!(message.contains("; Value at 'input' failed"), "{message}");
}
