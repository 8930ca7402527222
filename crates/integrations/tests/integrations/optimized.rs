//! What optimized integrations do to a call and its result, against scripted replies.

use aws_smithy_eventstream::frame::write_message_to;
use aws_smithy_types::event_stream::{Header, HeaderValue, Message};
use serde_json::{Value, json};
use stepwell_integrations::Outcome;

use crate::server::{Script, reply};
use crate::support::*;

fn without_metadata(outcome: Outcome) -> Value {
    let mut result = returned(outcome);
    result.as_object_mut().unwrap().retain(|name, _| !name.starts_with("Sdk"));
    result
}

#[tokio::test]
async fn requests_and_results_are_reshaped() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let step = json!({"Name": "n", "HadoopJarStep": {"Jar": "j"}});
    let machine_arn = request(DIRECT, 1).machine_arn;
    for (action, parameters, responses, sent, result) in [
        (
            "dynamodb:putItem",
            json!({"TableName": "t", "Item": {"id": "bare"}}),
            vec![json!({"Attributes": {"a": {"BOOL": true}}})],
            json!({"TableName": "t", "Item": {"id": {"S": "bare"}}}),
            json!({"Attributes": {"a": {"BOOL": true}}}),
        ),
        (
            "events:putEvents",
            json!({"Entries": [{"Detail": {"a": 1}, "Resources": ["mine"]}]}),
            vec![json!({"FailedEntryCount": 0})],
            json!({"Entries": [{"Detail": r#"{"a":1}"#, "Resources": ["mine", machine_arn, EXECUTION]}]}),
            json!({"FailedEntryCount": 0}),
        ),
        (
            "glue:startJobRun",
            json!({"JobName": "j"}),
            vec![json!({"JobRunId": "r"})],
            json!({"JobName": "j"}),
            json!({"JobName": "j", "JobRunId": "r"}),
        ),
        (
            "mediaconvert:createJob",
            json!({"Role": "r", "Settings": {}, "ClientRequestToken": "t"}),
            vec![json!({"job": {"id": "7"}})],
            json!({"role": "r", "settings": {}, "clientRequestToken": "t", "tags": {"ManagedByService": "AWSStepFunctions"}}),
            json!({"Job": {"Id": "7"}}),
        ),
        (
            "codebuild:batchDeleteBuilds",
            json!({"Ids": ["p:1", "p:2"]}),
            vec![
                json!({"buildsDeleted": ["p:1"], "buildsNotDeleted": [{"id": "p:2", "statusCode": "BUILD_IN_PROGRESS"}]}),
                json!({"buildsDeleted": ["p:2"], "buildsNotDeleted": []}),
            ],
            json!({"ids": ["p:2"]}),
            json!({"BuildsDeleted": ["p:1", "p:2"], "BuildsNotDeleted": []}),
        ),
        (
            "elasticmapreduce:addStep",
            json!({"ClusterId": "c", "Step": step}),
            vec![json!({"StepIds": ["s"]})],
            json!({"JobFlowId": "c", "Steps": [step]}),
            json!({"StepId": "s"}),
        ),
        (
            "elasticmapreduce:modifyInstanceGroupByName",
            json!({"ClusterId": "c", "InstanceGroupName": "b", "InstanceGroup": {"InstanceCount": 3}}),
            vec![
                json!({"InstanceGroups": [{"Id": "1", "Name": "a"}], "Marker": "m"}),
                json!({"InstanceGroups": [{"Id": "2", "Name": "b"}]}),
            ],
            json!({"ClusterId": "c", "InstanceGroups": [{"InstanceGroupId": "2", "InstanceCount": 3}]}),
            json!({}),
        ),
        (
            "bedrock:invokeModel",
            json!({"ModelId": "m", "Body": {"prompt": "hi"}}),
            vec![json!({"answer": "hello"})],
            json!({"prompt": "hi"}),
            json!({"Body": {"answer": "hello"}, "ContentType": "application/json"}),
        ),
        (
            "bedrock:invokeModel",
            json!({"ModelId": "m", "Input": {"S3Uri": "s3://b/in"}, "Output": {"S3Uri": "s3://b/out"}}),
            vec![json!({"prompt": "hi"}), json!({"answer": "hello"})],
            json!({"answer": "hello"}),
            json!({"Body": "s3://b/out", "ContentType": "application/json"}),
        ),
    ] {
        let (server, integrations) = scripted_aws(replies(&responses)).await;
        assert_eq!(without_metadata(integrations.call(service_request(action, parameters)).await), result);
        assert_eq!(json_body(server.received().last().unwrap()), sent);
    }
}

#[tokio::test]
async fn emr_serverless_names_the_application_that_it_acted_on() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (_, integrations) = scripted_aws(reply(200, &[], "")).await;
    let application = json!({"ApplicationId": "a"});
    for verb in ["start", "stop", "delete"] {
        let request = service_request(&format!("emr-serverless:{verb}Application"), &application);
        assert_eq!(without_metadata(integrations.call(request).await), application);
    }
}

#[tokio::test]
async fn an_error_that_the_first_java_sdk_has_no_class_for_has_the_services_name() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let emr = ("elasticmapreduce:terminateCluster", json!({"ClusterId": "c"}));
    for ((action, parameters), code, error) in [
        (emr.clone(), "ThrottlingException", "EMR.AmazonElasticMapReduceException"),
        (emr.clone(), "ValidationException", "EMR.AmazonElasticMapReduceException"),
        (emr, "InvalidRequestException", "EMR.InvalidRequestException"),
        (("glue:startJobRun", json!({"JobName": "j"})), "ThrottlingException", "Glue.AWSGlueException"),
        (
            ("events:putEvents", json!({"Entries": []})),
            "ThrottlingException",
            "EventBridge.AmazonEventBridgeException",
        ),
    ] {
        let (_, integrations) = scripted_aws(reply(400, &[("x-amzn-ErrorType", code)], "{}")).await;
        assert_fails(integrations.call(service_request(action, parameters)).await, error, code);
    }
}

#[tokio::test]
async fn a_models_input_has_the_type_that_it_was_stored_with() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    for (stored, sent) in [("text/csv", "text/csv"), ("binary/octet-stream", "application/json")] {
        let (server, integrations) = scripted_aws(reply(200, &[("Content-Type", stored)], "1")).await;
        let parameters = json!({"ModelId": "m", "Input": {"S3Uri": "s3://b/in"}});
        returned(integrations.call(service_request("bedrock:invokeModel", parameters)).await);
        assert_eq!(server.received()[1].headers["content-type"], sent);
    }
}

#[tokio::test]
async fn a_body_that_a_result_cannot_hold_is_an_error() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let api = json!({"ApiEndpoint": "a.execute-api.eu-west-1.amazonaws.com", "Method": "GET"});
    let model = json!({"ModelId": "m", "Body": {}});
    for (action, parameters, prefix) in
        [("apigateway:invoke", api, "ApiGateway"), ("bedrock:invokeModel", model, "Bedrock")]
    {
        let deep = "[".repeat(300) + &"]".repeat(300);
        let script = Script::Sequence(vec![reply(200, &[], b"\x89PNG"), reply(200, &[], deep)]);
        let (_, integrations) = scripted_aws(script).await;
        let call = || integrations.call(service_request(action, &parameters));
        assert_fails(call().await, &format!("{prefix}.SdkClientException"), "not UTF-8");
        assert_fails(call().await, "States.DataLimitExceeded", "nested");
    }
}

#[tokio::test]
async fn a_refusal_inside_a_response_fails_the_task() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (_, integrations) =
        scripted_aws(replies(&[json!({"FailedEntryCount": 1, "failures": [{"reason": "MEMORY"}]})])).await;
    let call = |action, parameters| integrations.call(service_request(action, parameters));
    assert_fails(
        call("events:putEvents", r#"{"Entries": [{}]}"#).await,
        "EventBridge.FailedEntry",
        "FailedEntryCount",
    );
    assert_unusable(
        call("events:putEvents", r#"{"Entries": [{"Resources": "r"}]}"#).await,
        "must be an ARRAY",
    );
    assert_fails(call("ecs:runTask.sync", r#"{"TaskDefinition": "d"}"#).await, "AmazonECS.Unknown", "MEMORY");
    assert_eq!(
        returned(call("ecs:runTask", r#"{"TaskDefinition": "d"}"#).await)["Failures"][0]["Reason"],
        "MEMORY"
    );
}

#[tokio::test]
async fn api_gateway_is_called_over_http() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let host = "abc.execute-api.eu-west-1.amazonaws.com";
    let (server, integrations) =
        scripted_aws(Script::Sequence(vec![Script::Echo, reply(404, &[], "No pet")])).await;
    let call = |changes: Value| {
        let mut parameters = json!({
            "ApiEndpoint": host, "Method": "POST", "Stage": "prod", "Path": "/pets?x", "AuthType": "IAM_ROLE",
            "QueryParameters": {"kind": ["a&b", "c"]}, "RequestBody": {"name": "Rex", "age": null},
        });
        parameters.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        integrations.call(service_request("apigateway:invoke", parameters))
    };
    assert_eq!(
        returned(call(json!({})).await),
        json!({"Headers": {"Content-Length": ["14"]}, "ResponseBody": {"name": "Rex"}, "StatusCode": 200, "StatusText": "OK"})
    );
    assert_unusable(call(json!({"ApiEndpoint": format!("localhost/{host}")})).await, "'ApiEndpoint' must be");
    assert_unusable(call(json!({"Path": "%2e%2e/admin"})).await, "'..' as a segment");
    assert_unusable(call(json!({"Headers": {"Host": ["other"]}})).await, "must not set host");
    let received = server.only_request();
    assert_eq!((&*received.target, &*received.headers["host"]), ("/prod/pets%3Fx?kind=a%26b&kind=c", host));
    assert!(received.headers["authorization"].contains("/eu-west-1/execute-api/"));
    assert_eq!(call(json!({})).await, failure("ApiGateway.404", "No pet"));

    assert_unusable(call(json!({"AllowNullValues": "yes"})).await, "must be a BOOLEAN");
    call(json!({"Method": "GET", "RequestBody": {}, "Path": "pets", "QueryParameters": {"kind": null}}))
        .await;
    let received = &server.received()[2];
    assert_eq!([&received.target, &received.body], ["/prod/pets", ""]);
}

#[tokio::test]
async fn a_harnesss_events_become_its_last_message() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let delta = |text| ("contentBlockDelta", json!({"contentBlockIndex": 0, "delta": {"text": text}}));
    let start = ("messageStart", json!({"role": "assistant"}));
    let usage = (
        "metadata",
        json!({"usage": {"inputTokens": 1, "outputTokens": 2, "totalTokens": 3}, "metrics": {"latencyMs": 5}}),
    );
    let stop = ("messageStop", json!({"stopReason": "end_turn"}));
    let tool = ("messageStart", json!({"role": "user"}));
    let events = [
        start.clone(),
        delta("Let me see"),
        usage.clone(),
        start,
        delta("It is "),
        delta("42"),
        tool,
        delta("a tool's words"),
        stop,
        usage,
    ];
    let stream = |events: &[(&'static str, Value)]| {
        let mut bytes = Vec::new();
        for (kind, event) in events {
            let message = Message::new(event.to_string())
                .add_header(Header::new(":message-type", HeaderValue::String("event".into())))
                .add_header(Header::new(":event-type", HeaderValue::String((*kind).into())));
            write_message_to(&message, &mut bytes).unwrap();
        }
        reply(200, &[], bytes)
    };
    let (server, integrations) =
        scripted_aws(Script::Sequence(vec![stream(&events), stream(&events[..5])])).await;
    let call = |parameters| integrations.call(service_request("bedrockagentcore:invokeHarness", parameters));
    assert_eq!(
        returned(call(json!({"HarnessArn": "h", "RuntimeSessionId": "s", "Messages": []})).await),
        json!({
            "Output": {"Message": {"Role": "assistant", "Content": [{"Text": "It is 42"}]}}, "StopReason": "end_turn",
            "Usage": {"InputTokens": 2, "OutputTokens": 4, "TotalTokens": 6}, "Metrics": {"LatencyMs": 10},
        })
    );
    let cut_short = call(json!({"HarnessArn": "h", "Messages": []})).await;
    assert_fails(cut_short, "BedrockAgentCore.SdkClientException", "ended before its last message");
    let received = server.received();
    let sessions = received.iter().map(|call| &call.headers["x-amzn-bedrock-agentcore-runtime-session-id"]);
    assert_eq!(sessions.collect::<Vec<_>>(), ["s", KEY]);
}
