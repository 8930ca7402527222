//! The histories that Express machines keep when they are tagged to.

use serde_json::{Value, json};
use stepwell_harness::{Api, Store, eventually, in_time, text, until};
use stepwell_testing::Postgres;

use crate::definitions::{chain, machine, pass, task, with};
use crate::everyday::stepwell;
use crate::{SHORT_LEASE, serving};

on_both_stores!(a_failed_asynchronous_run_is_found_and_read, a_history_outlives_a_killed_node);

async fn express(api: &Api, name: &str, keeping: Option<&str>, definition: &Value) -> String {
    let arn = api.create_of_type("EXPRESS", name, definition).await;
    if let Some(value) = keeping {
        let tags = json!([{"key": "stepwell:history", "value": value}, {"key": "stepwell:search", "value": "order"}]);
        api.call("TagResource", json!({"resourceArn": arn, "tags": tags})).await;
    }
    arn
}

fn charging() -> Value {
    machine(&[("Price", pass("{% $merge([$states.input, {'total': 5}]) %}")), ("Charge", task("work"))])
}

async fn search(api: &Api, filter: Value) -> Vec<Value> {
    api.list("Stepwell.SearchExecutions", json!({"filter": filter}), "executions").await
}

async fn until_found(api: &Api, filter: Value, count: usize) -> Vec<Value> {
    eventually("the histories", || async {
        Some(search(api, filter.clone()).await).filter(|found| found.len() >= count)
    })
    .await
}

async fn poll(api: &Api, arn: &Value, after: u32) -> Value {
    api.call(
        "Stepwell.PollExecutionHistory",
        json!({"executionArn": arn, "afterEventId": after, "waitSeconds": 60}),
    )
    .await
}

fn types(page: &Value) -> Vec<String> {
    page["events"].as_array().unwrap().iter().map(|placed| text(&placed["event"]["type"])).collect()
}

async fn a_failed_asynchronous_run_is_found_and_read(store: Store) {
    let (deployment, server) = serving(store, &[]).await;
    let api = &server.api;
    let arn = express(api, "pay", Some("failed"), &charging()).await;
    let succeeded =
        api.call("StartSyncExecution", json!({"stateMachineArn": arn})).await["executionArn"].clone();
    let mut failed = Vec::new();
    for order in [7, 8] {
        failed.push(api.start(&arn, "same-name", &json!({"order": order, "fail": "Declined"})).await);
    }

    assert_eq!(until_found(api, json!({}), 2).await.len(), 2);
    let filter = json!({"stateMachineArn": arn, "error": "Declined", "stateName": "Charge", "namePrefix": "same", "inputFields": {"order": "7"}});
    let [found] = &search(api, filter).await[..] else { panic!("not one match") };
    let run = &found["execution"]["executionArn"];
    assert_eq!((run, &found["execution"]["name"]), (&json!(failed[0]), &json!("same-name")));
    let page = poll(api, run, 0).await;
    assert_eq!((&page["status"], &page["omittedEventCount"]), (&json!("FAILED"), &json!(0)));
    assert_eq!(
        types(&page).join(" "),
        "ExecutionStarted PassStateEntered PassStateExited TaskStateEntered LambdaFunctionScheduled \
         LambdaFunctionStarted LambdaFunctionFailed ExecutionFailed"
    );
    let visit = api.call("Stepwell.DescribeStateVisit", json!({"executionArn": run, "visitId": 4})).await;
    assert_eq!(visit["steps"][0]["value"], r#"{"order":7,"fail":"Declined","total":5}"#);
    let described = api.describe(&failed[0]).await;
    assert_eq!(
        (&described["error"], &described["redriveStatus"]),
        (&json!("Declined"), &json!("NOT_REDRIVABLE"))
    );
    assert!(stepwell(&deployment, &server, &["history", &failed[0]]).await.success().contains("Declined"));

    for (operation, request, error) in [
        ("Stepwell.PollExecutionHistory", json!({"executionArn": succeeded}), "ExecutionDoesNotExist"),
        ("DescribeExecution", json!({"executionArn": succeeded}), "InvalidArn"),
        ("RedriveExecution", json!({"executionArn": run}), "InvalidArn"),
        ("ListExecutions", json!({"stateMachineArn": arn}), "StateMachineTypeNotSupported"),
        (
            "TagResource",
            json!({"resourceArn": arn, "tags": [{"key": "stepwell:history", "value": "yes"}]}),
            "ValidationException",
        ),
    ] {
        assert_eq!(api.refusal(operation, request).await, error, "{operation}");
    }
    let bulk = json!({"action": "REDRIVE", "filter": {"stateMachineArn": arn}});
    assert_eq!(api.refusal("Stepwell.StartBulkJob", bulk).await, "StateMachineTypeNotSupported");
}

async fn a_history_outlives_a_killed_node(store: Store) {
    let (deployment, mut server) = serving(store, SHORT_LEASE).await;
    let api = server.api.clone();
    let arn = express(&api, "pay", Some("all"), &charging()).await;
    let version = api.call("PublishStateMachineVersion", json!({"stateMachineArn": arn})).await["stateMachineVersionArn"].clone();
    let run = json!(api.start(&text(&version), "once", &json!({"gate": "later"})).await);
    deployment.functions.nth_call(0).await;
    server.restart().await;
    deployment.functions.open("later");

    assert_eq!(types(&poll(&api, &run, 0).await).last().unwrap(), "ExecutionSucceeded");
    server.restart().await;
    let [found] = &search(&api, json!({"stateMachineArn": version})).await[..] else {
        panic!("not one match")
    };
    assert_eq!(found["execution"]["executionArn"], run);
}

#[tokio::test]
async fn with_no_tag_only_a_run_that_asks_is_kept() {
    let (deployment, server) = serving(Store::Postgres, &[]).await;
    let api = &server.api;
    let arn = express(api, "pay", None, &charging()).await;
    api.call("StartSyncExecution", json!({"stateMachineArn": arn, "input": r#"{"fail": "Declined"}"#})).await;
    let refusal =
        api.try_call("Stepwell.SearchExecutions", json!({"filter": {"stateMachineArn": arn}})).await;
    assert!(refusal.unwrap_err().message.contains("stepwell:history"));
    let asked = api.call("StartSyncExecution", json!({"stateMachineArn": arn, "keepHistory": true})).await;

    assert_eq!(api.history(&text(&asked["executionArn"])).await.len(), 9);
    let rows =
        Postgres::shared().query(deployment.database_url.as_ref().unwrap(), "SELECT count(*) FROM event_log");
    assert_eq!(rows.trim(), "1");
    assert_eq!(
        search(api, json!({"stateMachineArn": arn})).await[0]["execution"]["executionArn"],
        asked["executionArn"]
    );
}

#[tokio::test]
async fn a_repeated_failure_counts_each_time_since_a_reader_copies_it() {
    let (_deployment, server) = serving(Store::Sqlite, &["--wait-time-scale", "0"]).await;
    let failing = json!({"Type": "Fail", "Error": "Long", "Cause": "{% $pad('', 200000) %}"});
    let branches = [json!({"StartAt": "Fail", "States": {"Fail": failing}})];
    let tolerant = json!({"Type": "Parallel", "Branches": branches, "Catch": [{"ErrorEquals": ["Long"], "Next": "Drop", "Output": 0}]});
    let each = json!({"Type": "Map", "Items": "{% [1..60] %}", "ItemProcessor": chain(&[("Try", tolerant), ("Drop", pass(0))])});
    let arn = express(&server.api, "causes", Some("all"), &machine(&[("Each", each)])).await;
    let run = server.api.call("StartSyncExecution", json!({"stateMachineArn": arn})).await;
    assert_eq!(run["status"], "SUCCEEDED");
    assert!(poll(&server.api, &run["executionArn"], 0).await["omittedEventCount"].as_u64() > Some(0));
}

#[tokio::test]
async fn a_long_history_keeps_its_beginning_and_its_end() {
    let (_deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let then_failing = |items: &str, step: Value| {
        let each = json!({"Type": "Map", "Items": items, "MaxConcurrency": 1, "ItemProcessor": chain(&[("Step", step), ("Drop", pass(0))])});
        machine(&[("Each", each), ("Charge", with(task("work"), json!({"Arguments": {"fail": "Declined"}})))])
    };
    let many = then_failing("{% [1..4500] %}", pass(1));
    let large = then_failing("{% [1..60] %}", pass("{% $pad($string($states.input), 200000) %}"));
    for (name, definition, event_count, kept) in
        [("many", many, 27_010, 25_000..25_001), ("large", large, 370, 200..300)]
    {
        let arn = express(api, name, Some("failed"), &definition).await;
        let run =
            api.call("StartSyncExecution", json!({"stateMachineArn": arn})).await["executionArn"].clone();
        let first = poll(api, &run, 0).await;
        let [last_id, omitted] =
            ["latestEventId", "omittedEventCount"].map(|member| first[member].as_u64().unwrap() as u32);
        assert!(kept.contains(&last_id), "{name} kept {last_id}");
        assert_eq!(last_id + omitted, event_count, "{name}");
        let end = poll(api, &run, last_id - 1).await;
        assert_eq!(end["events"][0]["event"]["executionFailedEventDetails"]["error"], "Declined");
        assert_eq!(search(api, json!({"stateMachineArn": arn})).await[0]["stateNames"], json!(["Charge"]));
    }
}

#[tokio::test]
async fn a_run_whose_caller_leaves_is_kept_as_aborted() {
    let (deployment, server) = serving(Store::Sqlite, &[]).await;
    let api = &server.api;
    let arn = express(api, "pay", Some("failed"), &charging()).await;
    let request = json!({"stateMachineArn": arn, "input": json!({"gate": "never"}).to_string()});
    tokio::select! {
        reply = api.call("StartSyncExecution", request) => panic!("{reply}"),
        _ = in_time("the call", deployment.functions.nth_call(0)) => {}
    }
    let found = until_found(api, json!({"status": "ABORTED"}), 1).await;
    assert_eq!(found[0]["stateNames"], json!(["Charge"]));
}

#[tokio::test]
async fn histories_last_a_week_or_the_retention_if_that_is_shorter() {
    let (deployment, mut server) = serving(Store::Postgres, &["--retention-days", "0"]).await;
    let sql = |sql: &str| {
        Postgres::shared().query(deployment.database_url.as_ref().unwrap(), sql).trim().to_owned()
    };
    let api = server.api.clone();
    let arn = express(&api, "pay", Some("all"), &charging()).await;
    let standard = api.create("standard", &charging()).await;
    api.closed(&api.start(&standard, "8", &json!({})).await).await;
    for days in ["8", "6", "1"] {
        api.start(&arn, days, &json!({"fail": "Declined"})).await;
    }
    until_found(&api, json!({}), 4).await;
    let age = "86400000::bigint * split_part(full_name, ':', 2)::int";
    sql(&format!("UPDATE executions SET listed_at = listed_at - {age}, stopped_at = stopped_at - {age}"));

    server.kill();
    sql("DELETE FROM nodes");
    server.restart().await;
    let left = "SELECT string_agg(left(full_name, 5), ' ' ORDER BY full_name), (SELECT count(DISTINCT execution) FROM event_log) FROM executions";
    until("the oldest to go", || sql(left) == "pay:1 pay:6 stand|3").await;
    api.call("Stepwell.UpdateClusterSettings", json!({"retentionDays": 0.0001})).await;
    until("the rest to go", || sql("SELECT count(*) FROM event_log") == "0").await;
}
