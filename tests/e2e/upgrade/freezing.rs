//! Has a release write a store, and records what that release answers about it and makes of it.

use std::time::SystemTime;

use aws_lc_rs::digest::{SHA256, digest};
use serde_json::{Value, json};
use stepwell_harness::{Api, Deployment, Store, run};
use stepwell_testing::Postgres;

use super::contents::fill;
use super::thawing::{Frozen, finish};

const FLAGS: &[&str] = &["--region", "eu-west-1", "--max-payload-bytes", "1000000", "--lease-seconds", "2"];

/// Long texts are replaced by their digests, to keep the fixtures small.
pub fn abridged(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > 2000 => format!("{:?}", digest(&SHA256, text.as_bytes())).into(),
        Value::Array(items) => items.into_iter().map(abridged).collect(),
        Value::Object(members) => members.into_iter().map(|(name, value)| (name, abridged(value))).collect(),
        other => other,
    }
}

pub async fn ask(api: &Api, operation: &str, request: &Value) -> Value {
    abridged(
        api.try_call(operation, request.clone()).await.unwrap_or_else(|error| json!({"refusal": error.name})),
    )
}

async fn answers(api: &Api, record: &Value) -> Vec<Value> {
    let mut answers = Vec::new();
    let mut note = async |operation: &str, request: Value| {
        let reply = ask(api, operation, &request).await;
        assert_eq!(reply.get("refusal"), None, "{operation} {request}");
        answers.push(json!({"operation": operation, "request": request, "reply": reply}));
        reply
    };
    note("ListStateMachines", json!({})).await;
    note("DescribeActivity", json!({"activityArn": record["activityArn"]})).await;
    note("Stepwell.SearchExecutions", json!({"filter": {"error": "NotYet"}})).await;
    for (name, arn) in record["still"].as_object().unwrap() {
        let execution = json!({"executionArn": arn});
        let machine_arn = note("DescribeExecution", execution.clone()).await["stateMachineArn"].take();
        note("GetExecutionHistory", execution.clone()).await;
        if name == "fixed" {
            let machine = json!({"stateMachineArn": machine_arn});
            for operation in [
                "DescribeStateMachine",
                "ListExecutions",
                "ListStateMachineVersions",
                "ListStateMachineAliases",
            ] {
                note(operation, machine.clone()).await;
            }
            note("DescribeStateMachineForExecution", execution.clone()).await;
            note("ListTagsForResource", json!({"resourceArn": machine_arn})).await;
            note("Stepwell.PollExecutionHistory", execution).await;
        } else if name.starts_with("run-") {
            let run = json!({"mapRunArn": note("ListMapRuns", execution).await["mapRuns"][0]["mapRunArn"]});
            note("DescribeMapRun", run.clone()).await;
            note("ListExecutions", run).await;
        }
    }
    answers
}

/// As SQL that any later client of the database reads.
async fn dump(deployment: &Deployment) -> String {
    let mut command = deployment.command("sqlite3");
    command.args(["data/stepwell.db", ".dump"]);
    if let Some(url) = &deployment.database_url {
        command = deployment.command(Postgres::binaries().join("pg_dump"));
        command.args(["--no-owner", "--no-privileges", url]);
    }
    let is_needed = |line: &&str| {
        !line.is_empty() && !["--", "\\restrict", "\\unrestrict"].iter().any(|start| line.starts_with(start))
    };
    run(command).await.success().lines().filter(is_needed).map(|line| format!("{line}\n")).collect()
}

/// `make freeze` runs it.
#[tokio::test]
#[ignore = "needs a released binary, and writes fixtures"]
async fn freeze() {
    let (binary, format) =
        (crate::released_binary(), std::env::var("RELEASED_FORMAT").unwrap().parse().unwrap());
    for store in [Store::Sqlite, Store::Postgres] {
        let deployment = Deployment::create(&binary, store).await;
        let mut server = deployment.start(FLAGS).await;
        let mut record = fill(&server.api, &deployment).await;
        // A Map Run counts its children a moment after they start.
        tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        record["answers"] = answers(&server.api, &record).await.into();
        server.kill();
        record["frozenAt"] = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs().into();
        let mut frozen = Frozen { sql: dump(&deployment).await, record };

        let copy = Deployment::create(&binary, store).await;
        let server = frozen.thaw(&copy, copy.node(FLAGS)).await;
        frozen.record["endings"] = finish(&server.api, &copy, &frozen.record).await;
        frozen.write(format, store);
    }
}
