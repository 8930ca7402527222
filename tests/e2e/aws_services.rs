//! Tasks that call AWS services, against moto.

use serde_json::{Value, json};
use stepwell_harness::{Api, Moto, ROLE_ARN, Store, output_of};

use crate::definitions::{machine, pass, service, with};
use crate::{deployment, serving};

/// Runs the states in order, and gives the last one's result or the error's name.
async fn run(api: &Api, name: &str, states: Vec<Value>) -> Value {
    let names: Vec<_> = (0..states.len()).map(|index| format!("Step{index}")).collect();
    let states: Vec<_> = names.iter().map(String::as_str).zip(states).collect();
    let machine_arn = api.create(name, &machine(&states)).await;
    let execution = api.closed(&api.start(&machine_arn, name, &json!({})).await).await;
    if execution["status"] == "SUCCEEDED" {
        output_of(&execution)
    } else {
        json!([execution["error"], execution["cause"]])
    }
}

fn sdk(action: &str, arguments: Value) -> Value {
    service(&format!("aws-sdk:{action}"), arguments)
}

/// A JSONata expression over the result of the state before.
fn last(path: &str) -> String {
    format!("{{% $states.input.{path} %}}")
}

/// Each row is a workflow, a JSON pointer into its output, and what must be there.
async fn check(rows: Vec<(Vec<Value>, &str, Value)>) {
    let deployment = deployment(Store::Sqlite).await;
    let moto = Moto::start(&deployment).await;
    let server = moto.start_server(&deployment, &[]).await;
    let mut failures = Vec::new();
    for (index, (states, pointer, expected)) in rows.into_iter().enumerate() {
        let output = run(&server.api, &format!("row-{index}"), states).await;
        if output.pointer(pointer) != Some(&expected) {
            failures.push(format!("row {index}: no {expected} at {pointer} in {output}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[tokio::test]
async fn the_json_protocol() {
    let table = json!({
        "TableName": "orders", "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "id", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "id", "AttributeType": "S"}],
    });
    let queue_url = "{% $queue %}";
    let unsent = json!({"QueueUrl": "http://127.0.0.1/123456789012/absent", "MessageBody": "m"});
    let shard = json!({"StreamName": "s", "ShardId": last("ShardId"), "ShardIteratorType": "TRIM_HORIZON"});
    let as_role = json!({"Credentials": {"RoleArn": "arn:aws:iam::210987654321:role/other"}});
    check(vec![
        (
            vec![
                sdk("dynamodb:createTable", table),
                service(
                    "dynamodb:putItem",
                    json!({"TableName": "orders", "Item": {"id": "1", "paid": {"BOOL": true}}}),
                ),
                sdk("dynamodb:scan", json!({"TableName": "orders"})),
            ],
            "/Items/0/paid",
            json!({"Bool": true}),
        ),
        (
            vec![with(
                service("dynamodb:getItem", json!({"TableName": "orders", "Key": {"id": "1"}})),
                as_role,
            )],
            "/0",
            json!("DynamoDB.ResourceNotFoundException"),
        ),
        (
            vec![
                with(
                    sdk("sqs:createQueue", json!({"QueueName": "q"})),
                    json!({"Assign": {"queue": "{% $states.result.QueueUrl %}"}}),
                ),
                service("sqs:sendMessage", json!({"QueueUrl": queue_url, "MessageBody": {"n": 1}})),
                sdk("sqs:receiveMessage", json!({"QueueUrl": queue_url})),
            ],
            "/Messages/0/Body",
            json!(r#"{"n":1}"#),
        ),
        (vec![service("sqs:sendMessage", unsent.clone())], "/0", json!("SQS.QueueDoesNotExistException")),
        (vec![sdk("sqs:sendMessage", unsent)], "/0", json!("Sqs.QueueDoesNotExistException")),
        (
            vec![
                sdk("secretsmanager:createSecret", json!({"Name": "n", "SecretString": "é"})),
                sdk("secretsmanager:getSecretValue", json!({"SecretId": last("Arn")})),
            ],
            "/SecretString",
            json!("é"),
        ),
        (
            vec![
                sdk("kms:createKey", json!({})),
                sdk("kms:encrypt", json!({"KeyId": last("KeyMetadata.KeyId"), "Plaintext": "hello"})),
                sdk("kms:decrypt", json!({"CiphertextBlob": last("CiphertextBlob")})),
            ],
            "/Plaintext",
            json!("hello"),
        ),
        (
            vec![
                sdk("kinesis:createStream", json!({"StreamName": "s", "ShardCount": 1})),
                sdk("kinesis:putRecord", json!({"StreamName": "s", "PartitionKey": "k", "Data": {"n": 1}})),
                sdk("kinesis:getShardIterator", shard),
                sdk("kinesis:getRecords", json!({"ShardIterator": last("ShardIterator")})),
            ],
            "/Records/0/Data",
            json!(r#"{"n":1}"#),
        ),
        (
            vec![
                sdk("cloudwatchlogs:createLogGroup", json!({"LogGroupName": "g"})),
                sdk("cloudwatchlogs:describeLogGroups", json!({})),
            ],
            "/LogGroups/0/LogGroupName",
            json!("g"),
        ),
        (
            vec![sdk("ssm:getParameter", json!({"Name": "none"}))],
            "/0",
            json!("Ssm.ParameterNotFoundException"),
        ),
        (
            vec![service(
                "events:putEvents",
                json!({"Entries": [{"Source": "s", "DetailType": "t", "Detail": {}}]}),
            )],
            "/FailedEntryCount",
            json!(0),
        ),
        (
            vec![
                sdk("glue:createJob", json!({"Name": "j", "Role": ROLE_ARN, "Command": {"Name": "glueetl"}})),
                service("glue:startJobRun.sync", json!({"JobName": "j"})),
            ],
            "/JobRunState",
            json!("SUCCEEDED"),
        ),
    ])
    .await;
}

#[tokio::test]
async fn the_rest_protocols() {
    let object = json!({"Bucket": "files", "Key": "a b/é+%.json"});
    let schedule = json!({
        "Name": "s", "ScheduleExpression": "rate(1 day)", "FlexibleTimeWindow": {"Mode": "OFF"},
        "Target": {"Arn": "arn:aws:sqs:us-east-1:123456789012:q", "RoleArn": ROLE_ARN},
    });
    let record =
        json!({"Name": "a.example.com", "Type": "TXT", "Ttl": 60, "ResourceRecords": [{"Value": "\"<&>\""}]});
    let change = json!({"HostedZoneId": last("HostedZone.Id"), "ChangeBatch": {"Changes": [{"Action": "CREATE", "ResourceRecordSet": record}]}});
    check(vec![
        (
            vec![
                sdk("s3:createBucket", json!({"Bucket": "files"})),
                sdk(
                    "s3:putObject",
                    with(object.clone(), json!({"Body": {"n": 1}, "Metadata": {"by": "me"}})),
                ),
                sdk("s3:getObject", object.clone()),
                pass(last("[Body, Metadata.by, ContentLength]")),
            ],
            "",
            json!([r#"{"n":1}"#, "me", 7]),
        ),
        (vec![sdk("s3:listObjectsV2", json!({"Bucket": "files"}))], "/Contents/0/Key", object["Key"].clone()),
        (
            vec![
                sdk(
                    "s3:deleteObjects",
                    json!({"Bucket": "files", "Delete": {"Objects": [{"Key": object["Key"]}]}}),
                ),
                sdk("s3:headObject", object),
            ],
            "/0",
            json!("S3.NoSuchKeyException"),
        ),
        (
            vec![
                sdk("route53:createHostedZone", json!({"Name": "example.com", "CallerReference": "r"})),
                sdk("route53:changeResourceRecordSets", change),
            ],
            "/ChangeInfo/Status",
            json!("INSYNC"),
        ),
        (
            vec![
                sdk("scheduler:createSchedule", schedule),
                sdk("scheduler:getSchedule", json!({"Name": "s"})),
            ],
            "/FlexibleTimeWindow/Mode",
            json!("OFF"),
        ),
        (
            vec![sdk("lambda:getFunction", json!({"FunctionName": "none"}))],
            "/0",
            json!("Lambda.ResourceNotFoundException"),
        ),
        (
            vec![
                sdk("sesv2:createContactList", json!({"ContactListName": "l"})),
                sdk("sesv2:listContactLists", json!({})),
            ],
            "/ContactLists/0/ContactListName",
            json!("l"),
        ),
        (
            vec![service(
                "eks:createCluster.sync",
                json!({"Name": "c", "RoleArn": ROLE_ARN, "ResourcesVpcConfig": {}}),
            )],
            "/Cluster/Status",
            json!("ACTIVE"),
        ),
        (vec![service("eks:deleteCluster.sync", json!({"Name": "c"}))], "", json!({})),
    ])
    .await;
}

#[tokio::test]
async fn the_query_and_ec2_protocols() {
    let tags = json!([{"Key": "team", "Value": "a&b"}]);
    let attributes = json!({"kind": {"DataType": "String", "StringValue": "v"}});
    check(vec![
        (
            vec![
                sdk("sns:createTopic", json!({"Name": "t"})),
                service("sns:publish", json!({"TopicArn": last("TopicArn"), "Message": {"n": 1}, "MessageAttributes": attributes})),
            ],
            "/SdkHttpMetadata/HttpStatusCode",
            json!(200),
        ),
        (
            vec![sdk("iam:createUser", json!({"UserName": "u", "Tags": tags})), sdk("iam:listUserTags", json!({"UserName": "u"}))],
            "/Tags",
            tags.clone(),
        ),
        (
            vec![with(sdk("sts:getCallerIdentity", json!({})), json!({"Credentials": {"RoleArn": "arn:aws:iam::210987654321:role/other"}}))],
            "/Account",
            json!("210987654321"),
        ),
        (
            vec![sdk("rds:describeDBInstances", json!({"DbInstanceIdentifier": "none"}))],
            "/0",
            json!("Rds.DbInstanceNotFoundException"),
        ),
        (
            vec![
                sdk("ec2:createVpc", json!({"CidrBlock": "10.1.0.0/16", "TagSpecifications": [{"ResourceType": "vpc", "Tags": tags}]})),
                sdk("ec2:describeVpcs", json!({"Filters": [{"Name": "tag:team", "Values": ["a&b"]}]})),
                pass(last("Vpcs.[CidrBlock, IsDefault]")),
            ],
            "",
            json!(["10.1.0.0/16", false]),
        ),
        (vec![sdk("ec2:describeVpcs", json!({"VpcIds": ["vpc-0"]}))], "/0", json!("Ec2.Ec2Exception")),
    ])
    .await;
}

#[tokio::test]
async fn calls_to_step_functions_stay_inside_unless_it_has_an_endpoint() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let child_arn = api.create_of_type("EXPRESS", "child", &machine(&[("Add", pass(last("n + 1")))])).await;
    let start = sdk("sfn:startSyncExecution", json!({"StateMachineArn": child_arn, "Input": {"n": 41}}));
    assert_eq!(run(api, "sync", vec![start.clone()]).await["Output"], "42");

    let answer = json!({"TaskToken": "{% $states.context.Task.Token %}", "Output": {"by": "itself"}});
    assert_eq!(
        run(api, "token", vec![sdk("sfn:sendTaskSuccess.waitForTaskToken", answer)]).await,
        json!({"by": "itself"})
    );
    let missing = sdk("sfn:describeStateMachine", json!({"StateMachineArn": format!("{child_arn}2")}));
    assert_eq!(run(api, "missing", vec![missing]).await[0], "Sfn.StateMachineDoesNotExistException");

    let elsewhere = deployment(Store::Sqlite).await;
    let caller = elsewhere.start(&["--step-functions-endpoint", &api.url().await]).await;
    assert_eq!(run(&caller.api, "remote", vec![start]).await["Output"], "42");
}
