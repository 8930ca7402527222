//! `aws-sdk:` tasks, against scripted replies.

use serde_json::json;
use stepwell_integrations::{Outcome, in_doubt};

use crate::server::{Script, Server, reply};
use crate::support::*;

#[tokio::test]
async fn members_timestamps_and_blobs_are_spelled_as_on_aws() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    for (action, parameters, sent, response, result) in [
        (
            "dynamodb:getItem",
            json!({"TableName": "t", "Key": {"id": {"Bool": true}, "n": {"N": 1}}, "ConsistentRead": "true"}),
            json!({"TableName": "t", "Key": {"id": {"BOOL": true}, "n": {"N": "1"}}, "ConsistentRead": true}),
            json!({"Item": {"URL": {"NULL": true}, "b": {"B": "AAE="}}, "Unmodelled": 1}),
            json!({"Item": {"URL": {"Nul": true}, "b": {"B": "AAE="}}}),
        ),
        (
            "secretsmanager:createSecret",
            json!({"Name": "n", "SecretString": {"a": 1}, "Description": null}),
            json!({"Name": "n", "SecretString": r#"{"a":1}"#, "ClientRequestToken": KEY}),
            json!({"ARN": "a"}),
            json!({"Arn": "a"}),
        ),
        (
            "kinesis:getRecords",
            json!({"ShardIterator": "i"}),
            json!({"ShardIterator": "i"}),
            json!({"Records": [{"Data": "aGk=", "ApproximateArrivalTimestamp": 86400.5}, {"Data": "/w=="}]}),
            json!({"Records": [{"Data": "hi", "ApproximateArrivalTimestamp": "1970-01-02T00:00:00.500Z"}, {"Data": "/w=="}]}),
        ),
    ] {
        let (server, integrations) = scripted_aws(replies(&[response])).await;
        assert_eq!(
            returned(integrations.call(service_request(&format!("aws-sdk:{action}"), parameters)).await),
            result
        );
        assert_eq!(json_body(&server.only_request()), sent);
    }
}

#[tokio::test]
async fn errors_have_the_sdks_names_and_nothing_is_sent_again() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let xml = |status, code| {
        reply(status, &[], format!("<Error><Code>{code}</Code><Message>No.</Message></Error>"))
    };
    let object = json!({"Bucket": "b", "Key": "k", "Range": null});
    let copy = json!({"Bucket": "b", "Key": "k", "CopySource": "a/k"});
    for (action, parameters, script, error) in [
        (
            "rds:describeDBInstances",
            json!({}),
            xml(404, "DBInstanceNotFound"),
            "Rds.DbInstanceNotFoundException",
        ),
        ("ec2:describeVpcs", json!({}), xml(503, "RequestLimitExceeded"), "Ec2.Ec2Exception"),
        ("s3:getObject", object.clone(), xml(403, "Forbidden"), "S3.S3Exception"),
        ("s3:headObject", object.clone(), reply(404, &[], ""), "S3.NoSuchKeyException"),
        ("s3:copyObject", copy, xml(200, "InternalError"), "S3.S3Exception"),
        ("s3:getObject", object.clone(), reply(301, &[("Location", "/elsewhere")], ""), "S3.S3Exception"),
        ("s3:getObject", object, Script::Endless, "States.DataLimitExceeded"),
        ("s3:listBuckets", json!({}), reply(200, &[], "<a>".repeat(100_000)), "S3.SdkClientException"),
        ("dynamodb:listTables", json!({}), Script::HangUp, "DynamoDb.SdkClientException"),
    ] {
        let (server, integrations) = scripted_aws(script).await;
        assert_fails(
            integrations.call(service_request(&format!("aws-sdk:{action}"), parameters)).await,
            error,
            "",
        );
        server.only_request();
    }
    let doubt = in_doubt(&resource("arn:aws:states:::aws-sdk:dynamodb:putItem"));
    assert!(matches!(doubt, Outcome::Failed { error, .. } if error == "DynamoDb.SdkClientException"));
}

#[tokio::test]
async fn wrong_parameters_are_refused_without_a_call() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) = scripted_aws(Script::Echo).await;
    for (parameters, reason) in [
        (json!({"Bucket": "b"}), "The field 'Key' is required"),
        (json!({"Bucket": "b", "Key": "k", "Colour": 1}), "The field 'Colour' is not supported"),
        (json!({"Bucket": "b", "Key": "k", "Metadata": []}), "'Metadata' must be an OBJECT"),
        (json!({"Bucket": "b", "Key": "k", "ObjectLockRetainUntilDate": "soon"}), "must be a timestamp"),
        (json!({"Bucket": "b", "Key": "../other/k"}), "'..' as a segment"),
        (json!({"Bucket": "b", "Key": ""}), "must not be empty"),
        (json!({"Bucket": "..", "Key": "k"}), "'..' as a segment"),
        (json!({"Bucket": "", "Key": "k"}), "must not be empty"),
        (json!({"Bucket": "b", "Key": "k", "Metadata": {"a": "b\r\nc: d"}}), "must be printable"),
    ] {
        assert_unusable(integrations.call(service_request("aws-sdk:s3:putObject", parameters)).await, reason);
    }
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn a_null_in_a_map_is_not_sent_as_text() {
    if !isolated(&DUMMY_KEYS).await {
        return;
    }
    let (server, integrations) = scripted_aws(reply(200, &[], "")).await;
    let map = json!({"kept": "1", "absent": null});
    for (action, parameters) in [
        ("aws-sdk:s3:putObject", json!({"Bucket": "b", "Key": "k", "Metadata": map})),
        ("aws-sdk:sns:createTopic", json!({"Name": "n", "Attributes": map})),
    ] {
        returned(integrations.call(service_request(action, parameters)).await);
        let sent = format!("{:?}", server.received().last());
        assert!(sent.contains("kept") && !sent.contains("absent"), "{sent}");
    }
}

#[tokio::test]
async fn a_bound_function_answers_the_sdks_invoke_too() {
    let server = Server::start(Script::Echo).await;
    let request =
        service_request("aws-sdk:lambda:invoke", json!({"FunctionName": "charge", "Payload": {"a": 1}}));
    assert_eq!(
        returned(bind(url_binding(&server.url)).call(request).await),
        json!({"Payload": r#"{"a":1}"#, "ExecutedVersion": "$LATEST", "StatusCode": 200})
    );
}
